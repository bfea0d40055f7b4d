"""Tests of a mean, and of a regression's intercept, in a time series."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from outsample._core.arrays import Floats

# On shorter samples Newey-West errors are too small, and claim too much.
_NEWEY_WEST_FROM = 60
_FEWEST_DEGREES = 3


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error. Both are NaN when the sample cannot give them."""

    value: float
    error: float
    degrees: int

    @property
    def t(self) -> float:
        return self.value / self.error if self.error > 0 else math.nan


def newey_west_lag(periods: int) -> int:
    """⌊4 (T/100)^(2/9)⌋: fixed by the sample's length, so that nobody can tune it."""
    return int(4 * (periods / 100) ** (2 / 9))


def mean_test(series: ArrayLike, overlap: int = 0) -> Estimate:
    """The mean of a series, with the error described in `alpha`."""
    values = np.asarray(series, float)
    return alpha(values, np.empty((len(values), 0)), overlap)


def alpha(returns: ArrayLike, factors: ArrayLike, overlap: int = 0) -> Estimate:
    """The intercept of `returns` (T) on `factors` (T × k). Periods with no return are left out.

    The error is Newey-West with Bartlett weights and the T/(T−k−1) correction, or the ordinary
    least-squares one under 60 periods. If each return shares days with the next `overlap`, the
    error is at least Hansen and Hodrick's, and only whole horizons count as degrees of freedom.
    """
    return alphas(np.asarray(returns, float)[:, None], np.asarray(factors, float), overlap)[0]


def alphas(returns: Floats, factors: Floats, overlap: int = 0) -> list[Estimate]:
    """`alpha` for each column of `returns`."""
    known, alike = ~np.isnan(returns), defaultdict(list)
    for column, periods in enumerate(known.T):
        alike[periods.tobytes()].append(column)
    design = np.column_stack([np.ones(len(returns)), factors])
    found: dict[int, Estimate] = {}
    for columns in alike.values():
        rows = known[:, columns[0]]
        found |= dict(zip(columns, _intercepts(returns[:, columns][rows], design[rows], overlap), strict=True))
    return [found[column] for column in range(returns.shape[1])]


def _intercepts(y: Floats, design: Floats, overlap: int) -> list[Estimate]:
    periods, degrees = len(y), len(y) - design.shape[1]
    if degrees < _FEWEST_DEGREES:
        return [Estimate(math.nan, math.nan, degrees)] * y.shape[1]
    inverse = np.linalg.pinv(design)
    errors = y - design @ (inverse @ y)
    influence, squares = inverse[0, :, None] * errors, (errors**2).sum(axis=0)

    def long_run(weights: list[float]) -> Floats:
        lagged = (
            2 * weight * (influence[lag:] * influence[:-lag]).sum(axis=0) for lag, weight in enumerate(weights, 1)
        )
        return sum(lagged, (influence**2).sum(axis=0))

    if periods < _NEWEY_WEST_FROM:
        variance = squares / degrees * (inverse[0] @ inverse[0])
    else:
        lags = newey_west_lag(periods)
        variance = long_run([1 - lag / (lags + 1) for lag in range(1, lags + 1)]) * periods / degrees
    if overlap:
        degrees = periods // (overlap + 1) - design.shape[1]
        flat = long_run([1.0] * overlap) * periods / max(periods - 2 * overlap - 1, 1)
        variance = np.maximum(variance, flat) if degrees >= _FEWEST_DEGREES else np.nan * variance
    error = np.where(squares > 1e-24 * (y**2).sum(axis=0), np.sqrt(variance), np.nan)
    return [Estimate(*pair, degrees) for pair in zip((inverse[0] @ y).tolist(), error.tolist(), strict=True)]


def level_of_one_trial(level: float, trials: int) -> float:
    """The chance for each of `trials` independent tries that makes `level` for any of them."""
    return -math.expm1(math.log1p(-level) / trials)


def critical_t(level: float, degrees: int, trials: int = 1) -> float:
    """The t that the best of `trials` independent tries passes with one-sided chance `level`.

    This is Šidák's correction. Tries that resemble each other pass it less often.
    """
    from scipy.special import stdtrit

    return -float(stdtrit(degrees, level_of_one_trial(level, trials)))
