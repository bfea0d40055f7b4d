"""Tests of a mean, and of a regression's intercept, in a time series."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from outsample._core.arrays import Floats, or_zero

_FEWEST_DEGREES = 3
# A control that is this small, or this nearly a sum of the others, is rounding error.
_NEGLIGIBLE = 1e-10
_MOST_AUTOCORRELATION = 0.97


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error. Both are NaN when the sample cannot give them."""

    value: float
    error: float
    degrees: int

    @property
    def t(self) -> float:
        return self.value / self.error if self.error > 0 else math.nan


@dataclass(frozen=True)
class Alpha(Estimate):
    """A regression's intercept, with two series over the periods that were given. Both are NaN where the return was."""

    adjusted: Floats = field(repr=False, compare=False)
    """The returns less what the controls explain. Their mean is the intercept."""
    influence: Floats = field(repr=False, compare=False)
    """Each period's part of the intercept's sampling error."""


def newey_west_lag(periods: int) -> int:
    """⌊4 (T/100)^(2/9)⌋: fixed by the sample's length, so that nobody can tune it."""
    return int(4 * (periods / 100) ** (2 / 9))


def mean_test(series: ArrayLike, overlap: int = 0) -> Alpha:
    """The mean of a series, with the error described in `alpha`."""
    values = np.asarray(series, float)
    return alpha(values, np.empty((len(values), 0)), overlap)


def alpha(returns: ArrayLike, factors: ArrayLike, overlap: int = 0) -> Alpha:
    """The intercept of `returns` (T) on `factors` (T × k). Periods with no return are left out.

    The error is the larger of the ordinary one and Newey-West's, with Bartlett weights and the
    T/(T−k−1) correction: either alone is too small in some samples. If each return shares days
    with the next `overlap`, the error is also at least Hansen and Hodrick's, and only whole
    horizons count as degrees of freedom.
    """
    return alphas(np.asarray(returns, float)[:, None], np.asarray(factors, float), overlap)[0]


def alphas(returns: Floats, factors: Floats, overlap: int = 0, own: Floats | None = None) -> list[Alpha]:
    """`alpha` for each column of `returns` (T × n). `own` (T × n × j) holds further controls for each."""
    known, alike = ~np.isnan(returns), defaultdict(list)
    for column, periods in enumerate(known.T):
        alike[periods.tobytes()].append(column)
    shared = np.column_stack([np.ones(len(returns)), factors])
    found: dict[int, Alpha] = {}
    for columns in alike.values():
        rows = np.flatnonzero(known[:, columns[0]])
        more = None if own is None else or_zero(own.transpose(1, 2, 0)[columns][:, :, rows])
        adjusted, influence = np.full((2, len(columns), len(returns)), np.nan)
        estimates, adjusted[:, rows], influence[:, rows] = _intercepts(
            returns.T[columns][:, rows], shared[rows], more, overlap
        )
        for column, estimate, *series in zip(columns, estimates, adjusted, influence, strict=True):
            found[column] = Alpha(*estimate, *series)
    return [found[column] for column in range(returns.shape[1])]


def slopes(returns: Floats, factors: Floats) -> Floats:
    """The least-squares slopes of `returns` (T) on a constant and `factors` (T × k). NaN is a missing return."""
    known = ~np.isnan(returns)
    design = np.vstack([np.ones(known.sum()), factors[known].T])
    if known.sum() < len(design) + _FEWEST_DEGREES:
        return np.full(factors.shape[1], np.nan)
    return _pseudo_inverse(design, design)[0][1:] @ returns[known]


def _intercepts(
    y: Floats, shared: Floats, own: Floats | None, overlap: int
) -> tuple[list[tuple[float, float, int]], Floats, Floats]:
    """`y` is series × periods, `shared` periods × regressors, and `own` series × controls × periods."""
    periods = y.shape[1]
    inverse, rank = _pseudo_inverse(shared.T, shared.T)
    # The intercept is the sum of these weights times the returns.
    weights, residuals = inverse[:1], y - y @ inverse.T @ shared.T
    if own is not None:
        # Frisch-Waugh-Lovell, so that each series has only a small system of its own.
        fitted = own @ inverse.T
        left = own - fitted @ shared.T
        own_inverse, own_rank = _pseudo_inverse(left, own)
        weights = weights - np.einsum("nj,njt->nt", fitted[:, :, 0], own_inverse)
        residuals = residuals - np.einsum("nj,njt->nt", np.einsum("njt,nt->nj", own_inverse, residuals), left)
        rank = rank + own_rank
    degrees = np.broadcast_to(periods - rank, len(y))
    influence, squares = weights * residuals, (residuals**2).sum(axis=1)

    divisor = np.where(degrees >= _FEWEST_DEGREES, degrees, np.nan)
    ordinary = squares * (weights**2).sum(axis=1)
    variance = np.maximum(ordinary, periods * newey_west_variance(influence)) / divisor
    if overlap:
        degrees = np.broadcast_to(periods // (overlap + 1) - rank, len(y))
        flat = _long_run(influence, np.ones(overlap)) * periods / max(periods - 2 * overlap - 1, 1)
        variance = np.where(degrees >= _FEWEST_DEGREES, np.maximum(variance, flat), np.nan)
    error = np.where(squares > 1e-24 * (y**2).sum(axis=1), np.sqrt(variance), np.nan)
    value = np.where(np.isnan(divisor), np.nan, (weights * y).sum(axis=1))
    estimates = list(zip(value.tolist(), error.tolist(), degrees.tolist(), strict=True))
    return estimates, residuals + value[:, None], influence


def _pseudo_inverse(regressors: Floats, original: Floats) -> tuple[Floats, np.ndarray]:
    """(XᵀX)⁺Xᵀ and the rank, for … × regressors × periods. Each is judged against the size of its `original`."""
    sizes = np.sqrt(np.einsum("...t,...t", original, original))
    scale = np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > _NEGLIGIBLE)
    scales = scale[..., None] * scale[..., None, :]
    values, vectors = np.linalg.eigh(regressors @ regressors.swapaxes(-1, -2) * scales)
    kept = values > _NEGLIGIBLE
    reciprocal = np.divide(1, values, out=np.zeros_like(values), where=kept)
    inverse_gram = (vectors * reciprocal[..., None, :]) @ vectors.swapaxes(-1, -2) * scales
    return inverse_gram @ regressors, kept.sum(axis=-1)


def newey_west_variance(terms: Floats) -> Floats:
    """The variance of the sum along the last axis, for terms whose mean is zero."""
    lags = newey_west_lag(terms.shape[-1])
    return _long_run(terms, 1 - np.arange(1, lags + 1) / (lags + 1))


def _long_run(terms: Floats, weights: Floats) -> Floats:
    total = np.einsum("...t,...t", terms, terms)
    for lag, weight in enumerate(weights, 1):
        total = total + 2 * weight * np.einsum("...t,...t", terms[..., lag:], terms[..., :-lag])
    return total


def variance_inflation(returns: Floats) -> float:
    """How many times autocorrelation multiplies the variance of the mean; never under 1.

    Newey-West's few lags miss most of a long overlap. So this is the larger of that estimate and
    one with the first-order autocorrelation filtered out and put back (Andrews and Monahan).
    """
    centred = returns - returns.mean()
    squares = centred @ centred
    if len(centred) <= _FEWEST_DEGREES or not squares > 0:
        return 1.0
    first = min(centred[1:] @ centred[:-1] / squares, _MOST_AUTOCORRELATION)
    filtered = centred[1:] - first * centred[:-1]
    prewhitened = newey_west_variance(filtered) / (1 - first) ** 2
    return float(max(squares, newey_west_variance(centred), prewhitened) / squares)


def level_of_one_trial(level: float, trials: float) -> float:
    """The chance for each of `trials` independent tries that makes `level` for any of them."""
    return -math.expm1(math.log1p(-level) / trials)


def critical_t(level: float, degrees: int, trials: float = 1) -> float:
    """The t that the best of `trials` independent tries passes with one-sided chance `level`.

    This is Šidák's correction. For tries that resemble each other, give their `effective_tries`.
    """
    from scipy.special import stdtrit

    return -float(stdtrit(degrees, level_of_one_trial(level, trials)))


def p_value(t: float, degrees: int, trials: float = 1, sides: int = 1) -> float:
    """The chance that the best of `trials` independent tries without skill passes `t`; in size, if `sides` is 2."""
    from scipy.special import stdtr

    single = sides * float(stdtr(degrees, -t))
    return -math.expm1(trials * math.log1p(-single)) if single < 1 else single
