"""Gaussian GARCH(1,1) by maximum likelihood, for one series or thousands."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from outsample._core.arrays import Floats, Ints, kernel, solve_small
from outsample._core.errors import InputError
from outsample._core.labels import as_wide
from outsample._core.threads import in_threads

FEWEST_VALUES = 20
_SERIES_PER_TASK = 250
_MOST_STEPS = 200
# A climb ends when the next step promises less log-likelihood than this.
_PRECISION = 1e-9
_REFIT_PRECISION = 1e-2
# Bounds on mu, omega, alpha and beta, for a series scaled to unit variance. Nothing bounds α + β.
_LOWER = np.array([-np.inf, 1e-8, 0.0, 0.0])
_UPPER = np.array([np.inf, np.inf, 10.0, 1.0])
# The likelihood often has one peak at a low β and another at a high one, so climbs start from the
# best of each group of these (α, β). The shorter the series, the more peaks, and the smaller the groups.
_STARTS = np.array(
    [
        [(0.03, 0.0), (0.2, 0.0), (0.6, 0.0), (0.9, 0.0), (0.02, 0.3), (0.1, 0.3), (0.3, 0.3), (0.6, 0.3)],
        [(alpha, beta) for beta in (0.6, 0.78) for alpha in (0.02, 0.06, 0.12, 0.2)],
        [
            (0.01, 0.9),
            (0.04, 0.9),
            (0.08, 0.9),
            (0.01, 0.95),
            (0.04, 0.95),
            (0.015, 0.98),
            (0.002, 0.98),
            (0.001, 0.998),
        ],
    ]
)
_START_ALPHAS, _START_BETAS = (np.ascontiguousarray(_STARTS[..., at]).ravel() for at in (0, 1))


@dataclass(frozen=True)
class Garch:
    """A fitted GARCH(1,1), as `garch` returns it.

    Each attribute is a number, or an array with one for each series.

    Attributes
    ----------
    mu : float or ndarray
        The mean. A shock is a value less `mu`.
    omega, alpha, beta : float or ndarray
        The terms of variance(t) = omega + alpha · shock(t − 1)² + beta · variance(t − 1).
    log_likelihood : float or ndarray
        The Gaussian log-likelihood at the estimates.
    explosive : bool or ndarray
        Whether alpha + beta ≥ 1, so that the variance has no long-run level.

    Examples
    --------
    >>> from outsample import stats
    >>> stats.Garch(mu=0.0, omega=1e-6, alpha=0.1, beta=0.85, log_likelihood=0.0).explosive
    False
    """

    mu: Any
    omega: Any
    alpha: Any
    beta: Any
    log_likelihood: Any

    @property
    def explosive(self) -> Any:
        return self.alpha + self.beta >= 1


def garch(series: ArrayLike) -> Garch:
    """Fit a Gaussian GARCH(1,1) with a constant mean, by maximum likelihood.

    The variance and the squared shock before the sample are both the mean squared shock, as in
    the benchmark of Fiorentini, Calzolari and Panattoni.

    Parameters
    ----------
    series : array-like of shape (periods,) or (periods, series), or a Series by date and asset
        Returns in order of time, in any unit. NaN is passed over.

    Returns
    -------
    Garch
        Numbers for one series, and otherwise arrays in the order of the columns, or of the assets in the
        index's level. A column that is constant, or has fewer than 20 values, gets NaN.

    Raises
    ------
    InputError
        If a single series is constant or that short.

    Examples
    --------
    >>> import numpy as np
    >>> from outsample import stats
    >>> calm_then_wild = np.random.default_rng(0).normal(0, np.repeat([0.01, 0.03, 0.01], 300))
    >>> fit = stats.garch(calm_then_wild)
    >>> fit.alpha + fit.beta > 0.9
    True
    """
    table = np.asarray(as_wide(series, "series"), float)
    if table.ndim not in (1, 2) or np.isinf(table).any():
        raise InputError("GARCH needs one series, or periods × series, of finite numbers.")
    columns = np.atleast_2d(table.T)
    known = ~np.isnan(columns)
    edges = np.append(0, known.sum(axis=1).cumsum())
    fits = garch_spans(columns[known], edges[:-1], edges[1:])
    if table.ndim == 2:
        return fits
    if edges[-1] < FEWEST_VALUES:
        raise InputError(
            f"The series is too short for GARCH: it has {edges[-1]} values. Give at least {FEWEST_VALUES}."
        )
    if np.isnan(fits.alpha[0]):
        raise InputError("The series is constant, so GARCH is undefined. Give one that varies.")
    return Garch(*(float(values[0]) for values in vars(fits).values()))


def garch_spans(values: Floats, starts: Ints, stops: Ints, earlier: Floats | None = None) -> Garch:
    """Fit `values[start:stop]` for each start and stop.

    `earlier` is for series that are refitted as they grow: their last mu, omega, alpha and beta, or
    a row of NaN. Each climbs on from there, and stops when a step no longer matters statistically.
    """
    fits = np.full((len(starts), 5), np.nan)
    if earlier is not None:
        fits[:, :4] = earlier

    def fit_batch(first: int) -> None:
        batch = slice(first, first + _SERIES_PER_TASK)
        scaled = np.empty(int((stops[batch] - starts[batch]).max()))
        grid = np.empty((3, len(_START_ALPHAS)))
        work = np.empty((15, 5))
        thorough = earlier is None
        _fit_each(values, starts[batch], stops[batch], scaled, grid, work, thorough, fits[batch])

    list(in_threads(fit_batch, range(0, len(starts), _SERIES_PER_TASK)))
    return Garch(*fits.T)


@kernel
def _fit_each(
    values: Floats, starts: Ints, stops: Ints, scaled: Floats, grid: Floats, work: Floats, thorough: bool, fits: Floats
) -> None:
    """Fill each row of `fits`. `scaled`, `grid` and `work` are scratch space."""
    for series in range(len(starts)):
        count = stops[series] - starts[series]
        mean = 0.0
        squares = 0.0
        x = scaled[:count]
        fit = fits[series]
        point = work[0]
        for t in range(count):
            x[t] = values[starts[series] + t]
            mean += x[t] / count
        for t in range(count):
            squares += (x[t] - mean) ** 2
        deviation = math.sqrt(squares / count)
        if count < FEWEST_VALUES or not deviation > 1e-12 * abs(mean):
            continue
        for t in range(count):
            x[t] = (x[t] - mean) / deviation
        _score_starts(x, grid)
        resumes = not np.isnan(fit[0])
        least_loss = np.inf
        best_start = np.inf
        for at in range(grid.shape[1]):
            best_start = min(best_start, grid[2, at] / 2)
        if not thorough or count >= 600:
            group = 8
        elif count >= 200:
            group = 4
        else:
            group = 2
        # A negative `first` stands for the climb from the earlier fit.
        for first in range(-group if resumes else 0, grid.shape[1], group):
            if first < 0:
                point[0] = (fit[0] - mean) / deviation
                point[1] = max(fit[1] / deviation**2, _LOWER[1])
                point[2] = fit[2]
                point[3] = fit[3]
            else:
                best = first
                for at in range(first, first + group):
                    if grid[2, at] < grid[2, best]:
                        best = at
                if resumes and grid[2, best] / 2 > min(least_loss, best_start):
                    continue  # Only a start that already beats the old peak is worth a climb.
                alpha = _START_ALPHAS[best]
                beta = _START_BETAS[best]
                point[0] = 0.0
                point[1] = 1 - alpha - beta
                point[2] = alpha
                point[3] = beta
            loss = _climb(x, work, _PRECISION if thorough else _REFIT_PRECISION)
            if loss < least_loss:
                least_loss = loss
                fit[0] = mean + deviation * point[0]
                fit[1] = point[1] * deviation**2
                fit[2] = point[2]
                fit[3] = point[3]
        fit[4] = -least_loss - count * (math.log(deviation) + 0.5 * math.log(2 * math.pi))


@kernel
def _score_starts(x: Floats, grid: Floats) -> None:
    """Twice the loss at every start, into the last row. Logs are taken of long products."""
    variance = grid[0]
    product = grid[1]
    loss = grid[2]
    for at in range(len(loss)):
        variance[at] = 1.0
        product[at] = 1.0
        loss[at] = 0.0
    for t in range(len(x)):
        square = x[t] * x[t]
        for at in range(len(loss)):
            product[at] *= variance[at]
            loss[at] += square / variance[at]
            variance[at] = 1 + _START_ALPHAS[at] * (square - 1) + _START_BETAS[at] * (variance[at] - 1)
        if t % 48 == 47 or t == len(x) - 1:
            for at in range(len(loss)):
                loss[at] = loss[at] + math.log(product[at])
                product[at] = 1.0


@kernel
def _climb(x: Floats, work: Floats, precision: float) -> float:
    """Damped Newton steps from the first row of `work`, inside the bounds. Returns the loss."""
    point = work[0]
    trial = work[1]
    step = work[2]
    here = work[3:7]
    there = work[7:11]
    system = work[11:15]
    scratch = work[7:11]
    loss = _derivatives(x, point, here)
    damping = 1e-3
    for _ in range(_MOST_STEPS):
        for i in range(4):
            for j in range(i, 5):
                system[i, j] = here[i, j]
            system[i, i] += damping * (abs(here[i, i]) + 1)
        # A parameter that presses against its bound is held there.
        for i in range(4):
            if (point[i] <= _LOWER[i] and here[i, 4] < 0) or (point[i] >= _UPPER[i] and here[i, 4] > 0):
                for j in range(4):
                    system[i, j] = system[j, i] = 0.0
                system[i, i] = 1.0
                system[i, 4] = 0.0
        if not solve_small(system, scratch, step):
            damping = 8 * damping + 1e-4
            continue
        promise = 0.0
        for i in range(4):
            promise += step[i] * system[i, 4]
            trial[i] = min(max(point[i] + step[i], _LOWER[i]), _UPPER[i])
        if promise < precision:
            break
        new_loss = _derivatives(x, trial, there)
        if new_loss < loss:
            loss = new_loss
            damping = damping / 12
            for i in range(4):
                point[i] = trial[i]
                for j in range(i, 5):
                    here[i, j] = there[i, j]
        else:
            damping = 8 * damping + 1e-4
    return loss


@kernel
def _derivatives(x: Floats, point: Floats, out: Floats) -> float:
    """The loss ½Σ(log h + e²/h); into `out` go its Hessian and, last, its downhill gradient.

    h is the variance, e the shock and q its square. The letters m, w, a and b stand for derivatives by mu,
    omega, alpha and beta: `hab` is ∂²h/∂α∂β, `ga` is the loss's gradient in α, and `ab` a cell of its Hessian.
    """
    mu = point[0]
    omega = point[1]
    alpha = point[2]
    beta = point[3]
    h = q = 1 + mu * mu
    hm = qm = 2 * mu
    hmm = 2.0
    hw = ha = hb = hma = hmb = hwb = hab = hbb = 0.0
    gm = gw = ga = gb = mm = mw = ma = mb = ww = wa = wb = aa = ab = bb = 0.0
    loss = 0.0
    product = 1.0
    for t in range(len(x)):
        # Second derivatives come first, since they need the last period's first derivatives.
        hmm = 2 * alpha + beta * hmm
        hma = qm + beta * hma
        hmb = hm + beta * hmb
        hwb = hw + beta * hwb
        hab = ha + beta * hab
        hbb = 2 * hb + beta * hbb
        hm = alpha * qm + beta * hm
        hw = 1 + beta * hw
        ha = q + beta * ha
        hb = h + beta * hb
        h = omega + alpha * q + beta * h
        e = x[t] - mu
        q = e * e
        qm = -2 * e
        inverse = 1 / h
        loss = loss + q * inverse
        product = product * h
        if t % 16 == 15:  # One logarithm serves 16 periods.
            loss = loss + math.log(product)
            product = 1.0
        slope = 0.5 * inverse * (1 - q * inverse)
        bend = inverse * inverse * (q * inverse - 0.5)
        cross = e * inverse * inverse
        by_m = bend * hm + cross
        by_w = bend * hw
        by_a = bend * ha
        gm = gm + (slope * hm - e * inverse)
        gw = gw + slope * hw
        ga = ga + slope * ha
        gb = gb + slope * hb
        mm = mm + (slope * hmm + (by_m + cross) * hm + inverse)
        mw = mw + by_m * hw
        ma = ma + (slope * hma + by_m * ha)
        mb = mb + (slope * hmb + by_m * hb)
        ww = ww + by_w * hw
        wa = wa + by_w * ha
        wb = wb + (slope * hwb + by_w * hb)
        aa = aa + by_a * ha
        ab = ab + (slope * hab + by_a * hb)
        bb = bb + (slope * hbb + bend * hb * hb)
    out[0, 0], out[0, 1], out[0, 2], out[0, 3], out[0, 4] = mm, mw, ma, mb, -gm
    out[1, 1], out[1, 2], out[1, 3], out[1, 4] = ww, wa, wb, -gw
    out[2, 2], out[2, 3], out[2, 4] = aa, ab, -ga
    out[3, 3], out[3, 4] = bb, -gb
    return 0.5 * (loss + math.log(product))
