"""Gaussian GARCH(1,1) by maximum likelihood, for one series or thousands."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from outsample._core.arrays import Floats, Ints, kernel, solve_small
from outsample._core.errors import InputError
from outsample._core.threads import in_threads

FEWEST_VALUES = 20
_SERIES_A_TASK = 250
_MOST_STEPS = 200
# A climb ends when the next step promises less log-likelihood than this.
_PRECISION, _REFIT_PRECISION = 1e-9, 1e-2
# For a series scaled to unit variance. Nothing bounds α + β.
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
    """variance(t) = omega + alpha · shock(t−1)² + beta · variance(t−1), with shock = value − mu.

    Each field is a number, or an array with one for each series.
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
    """Fit one series, or each column of periods × series. Missing values are passed over.

    The variance and the squared shock before the sample are both the mean squared shock, as in
    the benchmark of Fiorentini, Calzolari and Panattoni. A column that is constant, or has fewer
    than 20 values, gets NaN; a single such series is an error.
    """
    table = np.asarray(series, float)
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

    def some(first: int) -> None:
        part = slice(first, first + _SERIES_A_TASK)
        scaled = np.empty(int((stops[part] - starts[part]).max()))
        _fit_each(
            values,
            starts[part],
            stops[part],
            scaled,
            np.empty((3, len(_START_ALPHAS))),
            np.empty((15, 5)),
            earlier is None,
            fits[part],
        )

    list(in_threads(some, range(0, len(starts), _SERIES_A_TASK)))
    return Garch(*fits.T)


@kernel
def _fit_each(
    values: Floats, starts: Ints, stops: Ints, scaled: Floats, grid: Floats, work: Floats, thorough: bool, fits: Floats
) -> None:
    for series in range(len(starts)):
        count, mean, squares = stops[series] - starts[series], 0.0, 0.0
        x, fit, point = scaled[:count], fits[series], work[0]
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
        resumes, least, best_start = not np.isnan(fit[0]), np.inf, np.inf
        for at in range(grid.shape[1]):
            best_start = min(best_start, grid[2, at] / 2)
        group = 8 if not thorough or count >= 600 else 4 if count >= 200 else 2
        for first in range(-group if resumes else 0, grid.shape[1], group):
            if first < 0:
                point[0], point[1], point[2], point[3] = (
                    (fit[0] - mean) / deviation,
                    max(fit[1] / deviation**2, _LOWER[1]),
                    fit[2],
                    fit[3],
                )
            else:
                best = first
                for at in range(first, first + group):
                    best = at if grid[2, at] < grid[2, best] else best
                if resumes and grid[2, best] / 2 > min(least, best_start):
                    continue  # Only a start that already beats the old peak is worth a climb.
                alpha, beta = _START_ALPHAS[best], _START_BETAS[best]
                point[0], point[1], point[2], point[3] = 0.0, 1 - alpha - beta, alpha, beta
            loss = _climb(x, work, _PRECISION if thorough else _REFIT_PRECISION)
            if loss < least:
                least = loss
                fit[0], fit[1], fit[2], fit[3] = (
                    mean + deviation * point[0],
                    point[1] * deviation**2,
                    point[2],
                    point[3],
                )
        fit[4] = -least - count * (math.log(deviation) + 0.5 * math.log(2 * math.pi))


@kernel
def _score_starts(x: Floats, grid: Floats) -> None:
    """Twice the loss at every start, into the last row. Logs are taken of long products."""
    variance, product, loss = grid[0], grid[1], grid[2]
    for at in range(len(loss)):
        variance[at], product[at], loss[at] = 1.0, 1.0, 0.0
    for t in range(len(x)):
        square = x[t] * x[t]
        for at in range(len(loss)):
            product[at] *= variance[at]
            loss[at] += square / variance[at]
            variance[at] = 1 + _START_ALPHAS[at] * (square - 1) + _START_BETAS[at] * (variance[at] - 1)
        if t % 48 == 47 or t == len(x) - 1:
            for at in range(len(loss)):
                loss[at], product[at] = loss[at] + math.log(product[at]), 1.0


@kernel
def _climb(x: Floats, work: Floats, precision: float) -> float:
    """Damped Newton steps from the first row of `work`, inside the bounds. Returns the loss."""
    point, trial, step = work[0], work[1], work[2]
    here, there, system, scratch = work[3:7], work[7:11], work[11:15], work[7:11]
    loss, damping = _derivatives(x, point, here), 1e-3
    for _ in range(_MOST_STEPS):
        for i in range(4):
            for j in range(i, 5):
                system[i, j] = here[i, j]
            system[i, i] += damping * (abs(here[i, i]) + 1)
        for i in range(4):
            if (point[i] <= _LOWER[i] and here[i, 4] < 0) or (point[i] >= _UPPER[i] and here[i, 4] > 0):
                for j in range(4):
                    system[i, j] = system[j, i] = 0.0
                system[i, i], system[i, 4] = 1.0, 0.0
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
            loss, damping = new_loss, damping / 12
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

    In the names, m, w, a and b stand for derivatives by mu, omega, alpha and beta.
    """
    mu, omega, alpha, beta = point[0], point[1], point[2], point[3]
    h = q = 1 + mu * mu
    hm = qm = 2 * mu
    hmm = 2.0
    hw = ha = hb = hma = hmb = hwb = hab = hbb = 0.0
    gm = gw = ga = gb = mm = mw = ma = mb = ww = wa = wb = aa = ab = bb = 0.0
    loss, product = 0.0, 1.0
    for t in range(len(x)):
        hmm, hma, hmb = 2 * alpha + beta * hmm, qm + beta * hma, hm + beta * hmb
        hwb, hab, hbb = hw + beta * hwb, ha + beta * hab, 2 * hb + beta * hbb
        hm, hw, ha, hb = alpha * qm + beta * hm, 1 + beta * hw, q + beta * ha, h + beta * hb
        h = omega + alpha * q + beta * h
        e = x[t] - mu
        q, qm, inverse = e * e, -2 * e, 1 / h
        loss, product = loss + q * inverse, product * h
        if t % 16 == 15:
            loss, product = loss + math.log(product), 1.0
        slope, bend = 0.5 * inverse * (1 - q * inverse), inverse * inverse * (q * inverse - 0.5)
        cross = e * inverse * inverse
        by_m, by_w, by_a = bend * hm + cross, bend * hw, bend * ha
        gm, gw, ga, gb = gm + (slope * hm - e * inverse), gw + slope * hw, ga + slope * ha, gb + slope * hb
        mm, mw = mm + (slope * hmm + (by_m + cross) * hm + inverse), mw + by_m * hw
        ma, mb = ma + (slope * hma + by_m * ha), mb + (slope * hmb + by_m * hb)
        ww, wa, wb = ww + by_w * hw, wa + by_w * ha, wb + (slope * hwb + by_w * hb)
        aa, ab, bb = aa + by_a * ha, ab + (slope * hab + by_a * hb), bb + (slope * hbb + bend * hb * hb)
    out[0, 0], out[0, 1], out[0, 2], out[0, 3], out[0, 4] = mm, mw, ma, mb, -gm
    out[1, 1], out[1, 2], out[1, 3], out[1, 4] = ww, wa, wb, -gw
    out[2, 2], out[2, 3], out[2, 4], out[3, 3], out[3, 4] = aa, ab, -ga, bb, -gb
    return 0.5 * (loss + math.log(product))
