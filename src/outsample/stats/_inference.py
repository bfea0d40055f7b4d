"""Tests of a mean, and of a regression's intercept, in a time series."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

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


def mean_test(series: ArrayLike) -> Estimate:
    """The mean of a series, with the error described in `alpha`."""
    values = np.asarray(series, float)
    return alpha(values, np.empty((len(values), 0)))


def alpha(returns: ArrayLike, factors: ArrayLike) -> Estimate:
    """The intercept of `returns` (T) on `factors` (T × k). Periods with no return are left out.

    The error is Newey-West with Bartlett weights and the T/(T−k−1) correction, or the ordinary
    least-squares one under 60 periods.
    """
    y = np.asarray(returns, float)
    known = ~np.isnan(y)
    design = np.column_stack([np.ones(len(y)), np.asarray(factors, float)])[known]
    y = y[known]
    periods, degrees = len(y), len(y) - design.shape[1]
    if degrees < _FEWEST_DEGREES:
        return Estimate(math.nan, math.nan, degrees)
    inverse = np.linalg.pinv(design)
    errors = y - design @ (inverse @ y)
    intercept = float(inverse[0] @ y)
    if errors @ errors <= 1e-24 * (y @ y):
        return Estimate(intercept, math.nan, degrees)
    if periods < _NEWEY_WEST_FROM:
        variance = (errors @ errors) / degrees * (inverse[0] @ inverse[0])
    else:
        influence, lags = inverse[0] * errors, newey_west_lag(periods)
        variance = influence @ influence
        for lag in range(1, lags + 1):
            variance += 2 * (1 - lag / (lags + 1)) * (influence[lag:] @ influence[:-lag])
        variance *= periods / degrees
    return Estimate(intercept, math.sqrt(variance), degrees)


def level_of_one_trial(level: float, trials: int) -> float:
    """The chance for each of `trials` independent tries that makes `level` for any of them."""
    return -math.expm1(math.log1p(-level) / trials)


def critical_t(level: float, degrees: int, trials: int = 1) -> float:
    """The t that the best of `trials` independent tries passes with one-sided chance `level`.

    This is Šidák's correction. Tries that resemble each other pass it less often.
    """
    from scipy.special import stdtrit

    return -float(stdtrit(degrees, level_of_one_trial(level, trials)))
