"""Tests of a mean, and of a regression's intercept, in a time series."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from outsample._core.arrays import Floats, or_zero
from outsample._core.errors import InputError
from outsample._core.labels import align, as_wide

_FEWEST_DEGREES = 3
# A control that is this small, or this nearly a sum of the others, is rounding error.
_NEGLIGIBLE = 1e-10
_MOST_AUTOCORRELATION = 0.97


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error. Both are NaN when the sample cannot give them.

    Attributes
    ----------
    value : float
        The estimate.
    error : float
        Its standard error.
    degrees : int
        The degrees of freedom of its t-statistic.
    t : float
        The t-statistic, `value` / `error`.

    Examples
    --------
    >>> from outsample import stats
    >>> stats.Estimate(value=0.5, error=0.25, degrees=59).t
    2.0
    """

    value: float
    error: float
    degrees: int

    @property
    def t(self) -> float:
        return self.value / self.error if self.error > 0 else math.nan


@dataclass(frozen=True)
class Alpha(Estimate):
    """A regression's intercept, as `alpha`, `mean_test` and `skill_test` return it.

    Attributes
    ----------
    value, error, degrees, t
        As in `Estimate`.
    adjusted : ndarray of shape (periods,)
        The returns less what the regressors explain, or NaN where the return was. Its mean is the intercept.
    influence : ndarray of shape (periods,)
        Each period's part of the intercept's sampling error, or NaN where the return was.

    Examples
    --------
    >>> from outsample import stats
    >>> result = stats.mean_test([0.01, 0.03, 0.02, 0.00, 0.04])
    >>> round(result.value, 3), result.degrees
    (0.02, 4)
    """

    adjusted: Floats = field(repr=False, compare=False)
    influence: Floats = field(repr=False, compare=False)


def newey_west_lag(periods: int) -> int:
    """The number of lags in a Newey-West error: ⌊4 (T / 100)^(2/9)⌋.

    It is fixed by the sample's length, so that nobody can tune it.

    Parameters
    ----------
    periods : int
        The sample's length, T.

    Returns
    -------
    int
        The number of lags.

    Examples
    --------
    >>> from outsample import stats
    >>> stats.newey_west_lag(360)
    5
    """
    return int(4 * (periods / 100) ** (2 / 9))


def mean_test(series: ArrayLike, overlap: int = 0) -> Alpha:
    """The mean of a time series, with the standard error that `alpha` describes.

    Parameters
    ----------
    series : array-like of shape (periods,)
        The values, in order of time. NaN is left out.
    overlap : int, default 0
        How many later values share days with each one: 11 for yearly returns taken every month.

    Returns
    -------
    Alpha
        The mean as `value`, with its `error` and `t`.

    Examples
    --------
    >>> from outsample import stats
    >>> round(stats.mean_test([0.01, 0.03, 0.02, 0.00, 0.04]).t, 2)
    2.83
    """
    values = np.asarray(series, float)
    return alphas(values[:, None], np.empty((len(values), 0)), overlap)[0]


def alpha(returns: ArrayLike, factors: ArrayLike, overlap: int = 0) -> Alpha:
    """The intercept of a time-series regression of returns on factors.

    The standard error is the larger of the ordinary one and Newey-West's, with Bartlett weights and
    the T / (T − k − 1) correction, since either alone is too small in some samples.

    Parameters
    ----------
    returns : array-like of shape (periods,)
        The returns, in order of time. Periods with NaN are left out.
    factors : array-like of shape (periods, k) or (periods,)
        The factors' returns, with no NaN where there is a return. Pandas inputs are paired by label, so
        the factors may cover more dates than the returns.
    overlap : int, default 0
        How many later returns share days with each one. Above zero, the error is also at least Hansen
        and Hodrick's, and only whole horizons count as degrees of freedom.

    Returns
    -------
    Alpha
        The intercept for one period as `value`, with its `error` and `t`.

    Examples
    --------
    >>> import numpy as np
    >>> from outsample import stats
    >>> random = np.random.default_rng(0)
    >>> market = random.normal(0.01, 0.04, 240)
    >>> returns = 0.005 + 1.2 * market + random.normal(0, 0.002, 240)
    >>> round(stats.alpha(returns, market).value, 3)
    0.005
    """
    series, factors = regression_inputs(returns, factors=factors)
    return alphas(series, factors, overlap)[0]


def regression_inputs(returns: ArrayLike, **regressors: ArrayLike) -> list[Floats]:
    """The returns and each table of regressors as periods × columns, paired by label if they have labels."""
    tables = {name: as_wide(table, name) for name, table in regressors.items()}
    arrays = [np.asarray(values, float) for values in align({"returns": returns, **tables})]
    arrays = [array[:, None] if array.ndim == 1 else array for array in arrays]
    if arrays[0].shape[1:] != (1,) or any(array.ndim != 2 or len(array) != len(arrays[0]) for array in arrays):
        raise InputError(f"Give one series of returns, and a row of {' and '.join(regressors)} for each of them.")
    return arrays


def alphas(returns: Floats, factors: Floats, overlap: int = 0, controls: Floats | None = None) -> list[Alpha]:
    """`alpha` for each column of `returns` (T × n). `controls` (T × n × j) holds further regressors for each."""
    known = ~np.isnan(returns)
    # Columns that have the same periods share one inversion of the factors.
    columns_by_periods = defaultdict(list)
    for column, periods in enumerate(known.T):
        columns_by_periods[periods.tobytes()].append(column)
    shared = np.column_stack([np.ones(len(returns)), factors])
    results: dict[int, Alpha] = {}
    for columns in columns_by_periods.values():
        rows = np.flatnonzero(known[:, columns[0]])
        their_controls = None if controls is None else or_zero(controls.transpose(1, 2, 0)[columns][:, :, rows])
        adjusted, influence = np.full((2, len(columns), len(returns)), np.nan)
        estimates, adjusted[:, rows], influence[:, rows] = _intercepts(
            returns.T[columns][:, rows], shared[rows], their_controls, overlap
        )
        for at, (value, error, degrees) in enumerate(estimates):
            results[columns[at]] = Alpha(value, error, degrees, adjusted=adjusted[at], influence=influence[at])
    return [results[column] for column in range(returns.shape[1])]


def slopes(returns: Floats, factors: Floats) -> Floats:
    """The least-squares slopes of `returns` (T) on a constant and `factors` (T × k). NaN is a missing return."""
    known = ~np.isnan(returns)
    design = np.vstack([np.ones(known.sum()), factors[known].T])
    if known.sum() < len(design) + _FEWEST_DEGREES:
        return np.full(factors.shape[1], np.nan)
    return _pseudo_inverse(design, design)[0][1:] @ returns[known]


def _intercepts(
    y: Floats, shared: Floats, controls: Floats | None, overlap: int
) -> tuple[list[tuple[float, float, int]], Floats, Floats]:
    """`y` is series × periods, `shared` periods × regressors, and `controls` series × controls × periods."""
    periods = y.shape[1]
    inverse, rank = _pseudo_inverse(shared.T, shared.T)
    # The intercept is the sum of these weights times the returns.
    weights = inverse[:1]
    residuals = y - y @ inverse.T @ shared.T
    if controls is not None:
        # Frisch-Waugh-Lovell, so that each series has only a small system of its own.
        fitted = controls @ inverse.T
        unexplained = controls - fitted @ shared.T
        controls_inverse, controls_rank = _pseudo_inverse(unexplained, controls)
        weights = weights - np.einsum("nj,njt->nt", fitted[:, :, 0], controls_inverse)
        residuals = residuals - np.einsum(
            "nj,njt->nt", np.einsum("njt,nt->nj", controls_inverse, residuals), unexplained
        )
        rank = rank + controls_rank
    degrees = np.broadcast_to(periods - rank, len(y))
    influence = weights * residuals
    squares = (residuals**2).sum(axis=1)

    divisor = np.where(degrees >= _FEWEST_DEGREES, degrees, np.nan)
    ordinary = squares * (weights**2).sum(axis=1)
    variance = np.maximum(ordinary, periods * newey_west_variance(influence)) / divisor
    if overlap:
        degrees = np.broadcast_to(periods // (overlap + 1) - rank, len(y))
        hansen_hodrick = _long_run_variance(influence, np.ones(overlap)) * periods / max(periods - 2 * overlap - 1, 1)
        variance = np.where(degrees >= _FEWEST_DEGREES, np.maximum(variance, hansen_hodrick), np.nan)
    # An exact fit leaves only rounding error, which is no basis for a t.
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
    return _long_run_variance(terms, 1 - np.arange(1, lags + 1) / (lags + 1))


def _long_run_variance(terms: Floats, weights: Floats) -> Floats:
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
    autocorrelation = min(centred[1:] @ centred[:-1] / squares, _MOST_AUTOCORRELATION)
    filtered = centred[1:] - autocorrelation * centred[:-1]
    prewhitened = newey_west_variance(filtered) / (1 - autocorrelation) ** 2
    return float(max(squares, newey_west_variance(centred), prewhitened) / squares)


def level_of_one_trial(level: float, trials: float) -> float:
    """The level at which to test each of `trials` independent trials, so that any passes with chance `level`."""
    return -math.expm1(math.log1p(-level) / trials)


def critical_t(level: float, degrees: int, trials: float = 1) -> float:
    """The t-statistic that the best of several trials without skill passes with a given chance.

    Each trial is tested at 1 − (1 − level)^(1 / trials), which is Šidák's correction.

    Parameters
    ----------
    level : float
        The one-sided chance that any trial passes.
    degrees : int
        The degrees of freedom of each t-statistic.
    trials : float, default 1
        The number of independent trials. Trials that resemble each other count as fewer.

    Returns
    -------
    float
        The critical value.

    Examples
    --------
    >>> from outsample import stats
    >>> round(stats.critical_t(0.025, degrees=120), 2), round(stats.critical_t(0.025, degrees=120, trials=30), 2)
    (1.98, 3.21)
    """
    from scipy.special import stdtrit

    return -float(stdtrit(degrees, level_of_one_trial(level, trials)))


def p_value(t: float, degrees: int, trials: float = 1, sides: int = 1) -> float:
    """The chance that the best of several trials without skill passes a t-statistic: 1 − (1 − p)^trials.

    Parameters
    ----------
    t : float
        The t-statistic, or its absolute value if `sides` is 2. NaN gives NaN.
    degrees : int
        Its degrees of freedom.
    trials : float, default 1
        The number of independent trials.
    sides : {1, 2}, default 1
        With 2, a trial passes if its t is that large with either sign.

    Returns
    -------
    float
        The p-value.

    Examples
    --------
    >>> from outsample import stats
    >>> round(stats.p_value(1.98, degrees=120), 3), round(stats.p_value(1.98, degrees=120, trials=30), 2)
    (0.025, 0.53)
    """
    from scipy.special import stdtr

    single = sides * float(stdtr(degrees, -t))
    return -math.expm1(trials * math.log1p(-single)) if single < 1 else single
