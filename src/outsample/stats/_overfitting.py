"""What a Sharpe ratio is worth after many tries (Bailey, López de Prado and co-authors)."""

import math
from dataclasses import dataclass
from itertools import chain, combinations
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from outsample._core.arrays import Floats, ratio
from outsample._core.errors import InputError
from outsample.stats._inference import variance_inflation
from outsample.stats._sharpe import known_returns, sharpe

MOST_BLOCKS = 22
_EULER = 0.5772156649015329
_CELLS_A_STEP = 1 << 15
_NORMAL = NormalDist()


@dataclass(frozen=True)
class SharpeSample:
    """A Sharpe ratio for one period, with the moments on which its error depends."""

    sharpe: float
    periods: int
    skew: float = 0.0
    kurtosis: float = 3.0
    inflation: float = 1.0
    """How many times autocorrelation multiplies the variance of the mean."""

    @classmethod
    def of(cls, returns: ArrayLike, autocorrelated: bool = False) -> "SharpeSample":
        """The published formulas take returns as independent. With `autocorrelated`, they may not be."""
        values = known_returns(returns)
        if math.isnan(found := sharpe(values, 1)):
            return cls(math.nan, len(values))
        standard = (values - values.mean()) / values.std()
        squares = standard * standard
        return cls(
            found,
            len(values),
            skew=float(np.mean(squares * standard)),
            kurtosis=float(np.mean(squares * squares)),
            inflation=variance_inflation(values) if autocorrelated else 1.0,
        )

    @property
    def _spread(self) -> float:
        independent = 1 - self.skew * self.sharpe + (self.kurtosis - 1) * self.sharpe**2 / 4
        return math.sqrt(self.inflation * max(independent, 1e-12))

    def probability(self, benchmark: float = 0.0) -> float:
        """The probabilistic Sharpe ratio: the confidence that the true one is above `benchmark`."""
        return _NORMAL.cdf((self.sharpe - benchmark) * math.sqrt(max(self.periods - 1, 0)) / self._spread)

    def track_record(self, benchmark: float = 0.0, confidence: float = 0.95) -> float:
        """The fewest periods that would give that confidence; infinite if it is not above `benchmark`."""
        if self.sharpe <= benchmark:
            return math.inf
        return 1 + (self._spread * _NORMAL.inv_cdf(confidence) / (self.sharpe - benchmark)) ** 2

    def deflated(self, n_trials: int, trial_variance: float | None = None) -> "DeflatedSharpe":
        if n_trials < 1 or (trial_variance is not None and not trial_variance >= 0):
            raise InputError("A deflated Sharpe ratio needs at least one trial, and a variance that is not negative.")
        threshold = 0.0
        if n_trials > 1:
            best = -(1 - _EULER) * _NORMAL.inv_cdf(1 / n_trials) - _EULER * _NORMAL.inv_cdf(1 / (n_trials * math.e))
            by_luck = self.inflation / max(self.periods, 1)
            threshold = best * math.sqrt(by_luck if trial_variance is None else trial_variance)
        return DeflatedSharpe(self.probability(threshold), threshold, self.sharpe)


@dataclass(frozen=True)
class DeflatedSharpe:
    """In units of one period."""

    probability: float
    threshold: float
    """The best Sharpe ratio that so many trials give by luck."""
    sharpe: float


def deflated_sharpe(returns: ArrayLike, n_trials: int, trial_variance: float | None = None) -> DeflatedSharpe:
    """`trial_variance` is that of the trials' Sharpe ratios for one period; by default 1/T, as with no skill."""
    return SharpeSample.of(returns).deflated(n_trials, trial_variance)


def probabilistic_sharpe(returns: ArrayLike, benchmark: float = 0.0) -> float:
    return SharpeSample.of(returns).probability(benchmark)


@dataclass(frozen=True)
class Pbo:
    probability: float
    """How often the best trial in sample ranks in the lower half out of sample. The median counts half."""
    logits: Floats
    """For each split, ln(ω/(1 − ω)), where ω is that rank over the number of trials plus one."""


def pbo(returns_by_trial: ArrayLike, n_blocks: int = 16) -> Pbo:
    """The probability of backtest overfitting, from periods × trials. Under ten trials it says little.

    Every choice of half of `n_blocks` blocks is in sample once. Missing returns are passed over, and
    a trial that has no Sharpe ratio in a half counts as zero there.
    """
    returns = np.asarray(returns_by_trial, float)
    if returns.ndim != 2 or returns.shape[1] < 2 or np.isinf(returns).any():
        raise InputError("PBO needs finite returns of two or more trials, as periods × trials.")
    if n_blocks % 2 or not 2 <= n_blocks <= min(MOST_BLOCKS, len(returns) // 2):
        raise InputError(
            f"n_blocks is {n_blocks}. Give an even number up to {MOST_BLOCKS}, and at most half the periods."
        )
    known, starts = ~np.isnan(returns), np.arange(n_blocks) * len(returns) // n_blocks
    values = np.where(known, returns, 0.0)
    sums = np.stack([np.add.reduceat(each, starts, dtype=float) for each in (known, values, values**2)])
    # Each half that holds the first block gives two splits: it is in sample, or its complement is.
    others = np.fromiter(chain.from_iterable(combinations(range(1, n_blocks), n_blocks // 2 - 1)), np.int8)
    halves = np.zeros((math.comb(n_blocks - 1, n_blocks // 2 - 1), n_blocks))
    np.put_along_axis(halves, others.reshape(len(halves), -1), 1.0, axis=1)
    halves[:, 0] = 1.0
    ranks, step = [], max(1, _CELLS_A_STEP // returns.shape[1])
    for start in range(0, len(halves), step):
        first, second = (
            _order_of_sharpe(*(mask @ sums))
            for mask in (halves[start : start + step], 1 - halves[start : start + step])
        )
        for inside, outside in ((first, second), (second, first)):
            winner = np.take_along_axis(outside, inside.argmax(axis=1)[:, None], axis=1)
            ranks.append((outside < winner).sum(axis=1) + ((outside == winner).sum(axis=1) + 1) / 2)
    rank, middle = np.concatenate(ranks), (returns.shape[1] + 1) / 2
    return Pbo(float(np.mean(rank < middle) + np.mean(rank == middle) / 2), np.log(rank / (2 * middle - rank)))


def _order_of_sharpe(count: Floats, total: Floats, squares: Floats) -> Floats:
    """The Sharpe ratio squared, with its sign: it ranks the same and needs no root."""
    scatter = squares * count - total * total
    return np.nan_to_num(
        ratio(total * np.abs(total) * (count - 1), np.where(scatter > 1e-13 * squares * count, scatter * count, 0))
    )


def split_pbo(train: Floats, test: Floats) -> float:
    """Of the splits in the top half by training Sharpe, the share under the median test Sharpe."""
    top = np.argsort(-train, kind="stable")[: math.ceil(len(train) / 2)]
    return float(np.mean(test[top] < np.median(test)))
