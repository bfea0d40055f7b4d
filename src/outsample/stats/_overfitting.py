"""What a Sharpe ratio is worth after many tries (Bailey, López de Prado and co-authors)."""

import math
from dataclasses import dataclass
from itertools import chain, combinations
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from outsample._core.arrays import Floats, ratio
from outsample._core.errors import InputError
from outsample._core.labels import aligned_arrays, as_wide
from outsample.stats._inference import variance_inflation
from outsample.stats._sharpe import known_returns, sharpe

MOST_BLOCKS = 22
_EULER_GAMMA = 0.5772156649015329
_CELLS_PER_BATCH = 1 << 15
_NORMAL = NormalDist()


@dataclass(frozen=True)
class SharpeSample:
    """A Sharpe ratio for one period, with the moments on which its standard error depends.

    The squared error is inflation · (1 − skew · SR + (kurtosis − 1) · SR² / 4) / (periods − 1).
    `SharpeSample.of(returns)` measures all of these.

    Parameters
    ----------
    sharpe : float
        The Sharpe ratio for one period, not annualised.
    periods : int
        The number of returns.
    skew : float, default 0
        The skewness of the returns.
    kurtosis : float, default 3
        Their kurtosis, which is 3 for normal returns.
    inflation : float, default 1
        How many times autocorrelation multiplies the variance of the mean.

    Examples
    --------
    >>> from outsample import stats
    >>> sample = stats.SharpeSample(sharpe=0.2, periods=60)
    >>> round(sample.probability(), 2), round(sample.track_record())
    (0.94, 70)
    """

    sharpe: float
    periods: int
    skew: float = 0.0
    kurtosis: float = 3.0
    inflation: float = 1.0

    @classmethod
    def of(cls, returns: ArrayLike, autocorrelated: bool = False) -> "SharpeSample":
        """Measure `returns`, leaving out NaN. They count as independent, as published, unless `autocorrelated`."""
        values = known_returns(returns)
        sharpe_ratio = sharpe(values, 1)
        if math.isnan(sharpe_ratio):
            return cls(math.nan, len(values))
        standard = (values - values.mean()) / values.std()
        squares = standard * standard
        return cls(
            sharpe=sharpe_ratio,
            periods=len(values),
            skew=float(np.mean(squares * standard)),
            kurtosis=float(np.mean(squares * squares)),
            inflation=variance_inflation(values) if autocorrelated else 1.0,
        )

    @property
    def _deviation(self) -> float:
        """The standard error of the Sharpe ratio, times √(periods − 1)."""
        independent = 1 - self.skew * self.sharpe + (self.kurtosis - 1) * self.sharpe**2 / 4
        return math.sqrt(self.inflation * max(independent, 1e-12))

    def probability(self, benchmark: float = 0.0) -> float:
        """The probabilistic Sharpe ratio: the confidence that the true one is above `benchmark`."""
        return _NORMAL.cdf((self.sharpe - benchmark) * math.sqrt(max(self.periods - 1, 0)) / self._deviation)

    def track_record(self, benchmark: float = 0.0, confidence: float = 0.95) -> float:
        """The fewest periods that would give that confidence; infinite if it is not above `benchmark`."""
        if self.sharpe <= benchmark:
            return math.inf
        return 1 + (self._deviation * _NORMAL.inv_cdf(confidence) / (self.sharpe - benchmark)) ** 2

    def deflated(self, n_trials: int, trial_variance: float | None = None) -> "DeflatedSharpe":
        """The deflated Sharpe ratio, with the arguments of `deflated_sharpe`."""
        if n_trials < 1 or (trial_variance is not None and not trial_variance >= 0):
            raise InputError("A deflated Sharpe ratio needs at least one trial, and a variance that is not negative.")
        threshold = 0.0
        if n_trials > 1:
            # The expected largest of that many standard normal draws.
            expected_best = -(1 - _EULER_GAMMA) * _NORMAL.inv_cdf(1 / n_trials)
            expected_best -= _EULER_GAMMA * _NORMAL.inv_cdf(1 / (n_trials * math.e))
            if trial_variance is None:
                trial_variance = self.inflation / max(self.periods, 1)
            threshold = expected_best * math.sqrt(trial_variance)
        return DeflatedSharpe(probability=self.probability(threshold), threshold=threshold, sharpe=self.sharpe)


@dataclass(frozen=True)
class DeflatedSharpe:
    """The result of `deflated_sharpe`. Its Sharpe ratios are for one period, not annualised.

    Attributes
    ----------
    probability : float
        The confidence that the true Sharpe ratio is above `threshold`.
    threshold : float
        The best Sharpe ratio that so many trials are expected to give by luck.
    sharpe : float
        The Sharpe ratio that was observed.

    Examples
    --------
    >>> from outsample import stats
    >>> round(stats.SharpeSample(sharpe=0.2, periods=100).deflated(n_trials=100).threshold, 2)
    0.25
    """

    probability: float
    threshold: float
    sharpe: float


def deflated_sharpe(returns: ArrayLike, n_trials: int, trial_variance: float | None = None) -> DeflatedSharpe:
    """The confidence that a Sharpe ratio beats the best of many trials without skill (Bailey and López de Prado).

    This is `probabilistic_sharpe` against the benchmark √V · ((1 − γ) Φ⁻¹(1 − 1/N) + γ Φ⁻¹(1 − 1/(Ne))),
    where γ is the Euler-Mascheroni constant.

    Parameters
    ----------
    returns : array-like of shape (periods,)
        The excess returns of the trial that was chosen. NaN is left out.
    n_trials : int
        The number of independent trials, N.
    trial_variance : float, optional
        The variance V of the trials' Sharpe ratios for one period. The default is 1 / periods, as with no skill.

    Returns
    -------
    DeflatedSharpe
        The confidence as `probability`, and the benchmark as `threshold`.

    Examples
    --------
    >>> from outsample import stats
    >>> returns = [0.05, -0.03] * 50
    >>> [round(stats.deflated_sharpe(returns, n_trials).probability, 2) for n_trials in (1, 100)]
    [0.99, 0.48]
    """
    return SharpeSample.of(returns).deflated(n_trials, trial_variance)


def probabilistic_sharpe(returns: ArrayLike, benchmark: float = 0.0) -> float:
    """The confidence that the true Sharpe ratio is above a benchmark (Bailey and López de Prado).

    It is Φ((SR − benchmark) · √(T − 1) / √(1 − skew · SR + (kurtosis − 1) · SR² / 4)).

    Parameters
    ----------
    returns : array-like of shape (periods,)
        Excess returns, taken as independent. NaN is left out.
    benchmark : float, default 0
        A Sharpe ratio for one period, not annualised.

    Returns
    -------
    float
        From 0 to 1, or NaN if the returns have no Sharpe ratio.

    Examples
    --------
    >>> from outsample import stats
    >>> round(stats.probabilistic_sharpe([0.05, -0.03] * 50), 3)
    0.993
    """
    return SharpeSample.of(returns).probability(benchmark)


@dataclass(frozen=True)
class Pbo:
    """The result of `pbo`.

    Attributes
    ----------
    probability : float
        How often the best trial in sample ranks in the lower half out of sample. The median counts half.
    logits : ndarray of shape (splits,)
        For each split, ln(ω / (1 − ω)), where ω is that rank over the number of trials plus one.

    Examples
    --------
    >>> import numpy as np
    >>> from outsample import stats
    >>> stats.pbo(np.random.default_rng(0).normal(size=(120, 10)), n_blocks=4).logits.shape
    (6,)
    """

    probability: float
    logits: Floats


def pbo(returns_by_trial: ArrayLike, n_blocks: int = 16) -> Pbo:
    """The probability of backtest overfitting (Bailey, Borwein, López de Prado and Zhu).

    The periods are cut into blocks, and every choice of half of them is in sample once. The trial with
    the best Sharpe ratio there is then ranked on the other half. With under ten trials this says little.

    Parameters
    ----------
    returns_by_trial : array-like of shape (periods, trials), or a Series by date and trial
        Returns in order of time. NaN is passed over, and a trial that has no Sharpe ratio in a half
        counts as zero there.
    n_blocks : int, default 16
        An even number, up to 22 and at most half the periods.

    Returns
    -------
    Pbo
        The `probability`, which is about a half for trials without skill, and the `logits`.

    Examples
    --------
    >>> import numpy as np
    >>> from outsample import stats
    >>> returns = np.random.default_rng(0).normal(0, 0.01, (240, 20))
    >>> returns[:, 0] += 0.01  # One trial has real skill.
    >>> stats.pbo(returns, n_blocks=8).probability
    0.0
    """
    returns = np.asarray(as_wide(returns_by_trial, "returns_by_trial"), float)
    if returns.ndim != 2 or returns.shape[1] < 2 or np.isinf(returns).any():
        raise InputError("PBO needs finite returns of two or more trials, as periods × trials.")
    if n_blocks % 2 or not 2 <= n_blocks <= min(MOST_BLOCKS, len(returns) // 2):
        raise InputError(
            f"n_blocks is {n_blocks}. Give an even number up to {MOST_BLOCKS}, and at most half the periods."
        )
    known = ~np.isnan(returns)
    values = np.where(known, returns, 0.0)
    starts = np.arange(n_blocks) * len(returns) // n_blocks
    sums = np.stack([np.add.reduceat(power, starts, dtype=float) for power in (known, values, values**2)])
    halves = _halves_with_first_block(n_blocks)
    batch_size = max(1, _CELLS_PER_BATCH // returns.shape[1])
    ranks = []
    for start in range(0, len(halves), batch_size):
        batch = halves[start : start + batch_size]
        first = _order_of_sharpe(*(batch @ sums))
        second = _order_of_sharpe(*((1 - batch) @ sums))
        # Each half gives two splits: it is in sample, or its complement is.
        ranks += [_rank_of_winner(first, second), _rank_of_winner(second, first)]
    rank = np.concatenate(ranks)
    middle = (returns.shape[1] + 1) / 2
    probability = float(np.mean(rank < middle) + np.mean(rank == middle) / 2)
    return Pbo(probability=probability, logits=np.log(rank / (2 * middle - rank)))


def _halves_with_first_block(n_blocks: int) -> Floats:
    """Halves × blocks, with a one for each block that is in the half."""
    others = np.fromiter(chain.from_iterable(combinations(range(1, n_blocks), n_blocks // 2 - 1)), np.int8)
    halves = np.zeros((math.comb(n_blocks - 1, n_blocks // 2 - 1), n_blocks))
    np.put_along_axis(halves, others.reshape(len(halves), -1), 1.0, axis=1)
    halves[:, 0] = 1.0
    return halves


def _rank_of_winner(in_sample: Floats, out_of_sample: Floats) -> Floats:
    """For each split, the rank out of sample of the best trial in sample. The worst is 1, and ties share a rank."""
    winner = np.take_along_axis(out_of_sample, in_sample.argmax(axis=1)[:, None], axis=1)
    return (out_of_sample < winner).sum(axis=1) + ((out_of_sample == winner).sum(axis=1) + 1) / 2


def _order_of_sharpe(count: Floats, total: Floats, squares: Floats) -> Floats:
    """The Sharpe ratio squared, with its sign: it ranks the same and needs no root."""
    scatter = squares * count - total * total
    return np.nan_to_num(
        ratio(total * np.abs(total) * (count - 1), np.where(scatter > 1e-13 * squares * count, scatter * count, 0))
    )


def split_pbo(train: ArrayLike, test: ArrayLike) -> float:
    """Of the splits in the top half by training Sharpe ratio, the share below the median test Sharpe ratio.

    Unlike `pbo`, this describes the cross-validation of one strategy, not a choice among many.

    Parameters
    ----------
    train, test : array-like of shape (splits,)
        Each split's Sharpe ratio in and out of sample, with no NaN. Pandas inputs are paired by label.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> from outsample import stats
    >>> stats.split_pbo(train=[2.0, 1.5, 1.0, 0.5], test=[0.1, 0.2, 0.8, 0.9])
    1.0
    """
    train, test = aligned_arrays({"train": train, "test": test})
    top = np.argsort(-train, kind="stable")[: math.ceil(len(train) / 2)]
    return float(np.mean(test[top] < np.median(test)))
