"""The elastic net on cross-products: coordinate descent with a certificate of optimality."""

from functools import cache
from typing import NamedTuple

import numpy as np

from outsample._core.arrays import Floats, Ints, kernel, subtract
from outsample.models._settings import Model

# Descent crawls between correlated columns, so a Newton step follows every so many sweeps.
_FEWEST_SWEEPS_BETWEEN_STEPS = 8
_ORDERS = 64
_NO_COLUMN = -1


class Solution(NamedTuple):
    """The fits of `solve`."""

    coefficients: Floats
    """Targets × steps × columns. A fit that hit the iteration cap is NaN."""
    kkt: Floats
    """Targets × steps: the largest violation of optimality, for columns of unit second moment."""


def solve(
    gram: Floats,
    targets: Floats,
    penalties: Floats,
    l1_ratio: float,
    tolerance: float,
    max_iterations: int,
    start: Floats | None = None,
    without: Ints | None = None,
) -> Solution:
    """Minimise b′Gb/2 − c′b + λ(α‖b‖₁ + (1−α)‖b‖²/2) for each row c of `targets`.

    `gram` is G = X′X/n, and `penalties` is targets × steps, each step starting from the last.
    The first step starts from `start` (targets × columns), or from zero.
    `without` names for each target a column that its fit must do without.
    """
    width = len(gram)
    coefficients = np.empty((*penalties.shape, width))
    kkt = np.empty(penalties.shape)
    diagonal = np.diag(gram)
    unit = 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf))
    gram = np.ascontiguousarray(gram)
    duplicates = np.empty(width, np.int64)
    _find_duplicates(gram, duplicates)
    barred = np.full(len(targets), _NO_COLUMN) if without is None else without
    starts = np.zeros(targets.shape) if start is None else np.where(np.isnan(start), 0.0, start)
    work = np.empty((width + 2, width))
    live = np.empty(width, np.int64)
    _descend_paths(
        gram,
        np.ascontiguousarray(targets),
        np.array(penalties, float, order="C"),
        float(l1_ratio),
        float(tolerance),
        max_iterations,
        unit,
        duplicates,
        _orders(width),
        barred,
        starts,
        work,
        live,
        coefficients,
        kkt,
    )
    coefficients[~(kkt <= tolerance)] = np.nan
    return Solution(coefficients, kkt)


def solve_with(
    settings: Model,
    gram: Floats,
    targets: Floats,
    penalties: Floats,
    start: Floats | None = None,
    without: Ints | None = None,
) -> Solution:
    """`solve`, with a study's `l1_ratio`, `tolerance` and `max_iterations`."""
    return solve(
        gram,
        targets,
        penalties,
        l1_ratio=settings.l1_ratio,
        tolerance=settings.tolerance,
        max_iterations=settings.max_iterations,
        start=start,
        without=without,
    )


@cache
def _orders(width: int) -> Ints:
    """Another fixed order for each sweep. In one order throughout, columns that share a theme make descent crawl."""
    return np.random.default_rng(0).permuted(np.tile(np.arange(width, dtype=np.uint32), (_ORDERS, 1)), axis=1)


@kernel
def _find_duplicates(gram: Floats, duplicates: Ints) -> None:
    """For each column, the first that is the same up to sign."""
    for j in range(len(gram)):
        duplicates[j] = j
        for k in range(j):
            if gram[j, j] + gram[k, k] - 2 * abs(gram[j, k]) < 1e-13 * gram[j, j]:
                duplicates[j] = duplicates[k]
                break


@kernel
def _descend_paths(
    gram: Floats,
    targets: Floats,
    penalties: Floats,
    l1_ratio: float,
    tolerance: float,
    max_iterations: int,
    unit: Floats,
    duplicates: Ints,
    orders: Ints,
    without: Ints,
    starts: Floats,
    work: Floats,
    live: Ints,
    coefficients: Floats,
    kkt: Floats,
) -> None:
    """Fill `coefficients` and `kkt`. `work` and `live` are scratch space, and `unit` is 1/√diag(G)."""
    width = len(gram)
    gradient = work[width]
    for fit in range(len(targets)):
        b = starts[fit]  # The coefficients, as in the formula of `solve`.
        barred = without[fit]
        _refresh(gram, targets[fit], b, gradient)
        for step in range(penalties.shape[1]):
            lasso = penalties[fit, step] * l1_ratio
            ridge = penalties[fit, step] * (1 - l1_ratio)
            since_newton = 0
            for sweep in range(max_iterations):
                count = _sweep(gram, lasso, ridge, b, gradient, live, barred, orders[sweep % len(orders)])
                since_newton += 1
                if _violation(b, gradient, unit, lasso, ridge, barred) <= tolerance:
                    # The running gradient gathers rounding errors, so the certificate gets a new one.
                    if barred == _NO_COLUMN:
                        _share_among_duplicates(gram, duplicates, b)
                    _refresh(gram, targets[fit], b, gradient)
                    if _violation(b, gradient, unit, lasso, ridge, barred) <= tolerance:
                        break
                elif since_newton >= max(_FEWEST_SWEEPS_BETWEEN_STEPS, count // 4):
                    _newton_step(gram, lasso, ridge, b, gradient, live[:count], work)
                    _refresh(gram, targets[fit], b, gradient)
                    since_newton = 0
            kkt[fit, step] = _violation(b, gradient, unit, lasso, ridge, barred)
            for j in range(width):
                coefficients[fit, step, j] = b[j]


@kernel
def _refresh(gram: Floats, target: Floats, b: Floats, gradient: Floats) -> None:
    """Set `gradient` to c − Gb, which points downhill."""
    for j in range(len(b)):
        gradient[j] = target[j]
    for j in range(len(b)):
        if b[j] != 0:
            subtract(gradient, b[j], gram[j])


@kernel
def _sweep(
    gram: Floats, lasso: float, ridge: float, b: Floats, gradient: Floats, live: Ints, barred: int, order: Ints
) -> int:
    """Update every column once. Lists the live ones, and returns how many there are."""
    count = 0
    for j in order:
        pull = gradient[j] + gram[j, j] * b[j]
        updated = 0.0
        if abs(pull) > lasso and gram[j, j] > 0 and j != barred:
            updated = (pull - lasso if pull > 0 else pull + lasso) / (gram[j, j] + ridge)
            live[count] = j
            count += 1
        if updated != b[j]:
            subtract(gradient, updated - b[j], gram[j])
            b[j] = updated
    return count


@kernel
def _violation(b: Floats, gradient: Floats, unit: Floats, lasso: float, ridge: float, barred: int) -> float:
    """The largest violation of the KKT conditions, for columns of unit second moment."""
    worst = 0.0
    for j in range(len(b)):
        if_live = abs(gradient[j] - ridge * b[j] - (lasso if b[j] > 0 else -lasso))
        violation = abs(gradient[j]) - lasso if b[j] == 0 else if_live
        worst = max(worst, unit[j] * violation if j != barred else 0.0)
    return worst


@kernel
def _newton_step(
    gram: Floats, lasso: float, ridge: float, b: Floats, gradient: Floats, live: Ints, work: Floats
) -> None:
    """Move the live columns towards their exact solution, as far as no sign changes."""
    count = len(live)
    move = work[-1]
    for i in range(count):
        j = live[i]
        move[i] = gradient[j] - ridge * b[j] - (lasso if b[j] > 0 else -lasso)
        for k in range(i, count):
            work[i, k] = gram[j, live[k]]
        # A trace more on the diagonal keeps dependent columns solvable, and still descends.
        work[i, i] += ridge + 1e-11 * gram[j, j]
    # Gaussian elimination, then back-substitution.
    for i in range(count):
        if work[i, i] <= 0:
            return
        for k in range(i + 1, count):
            factor = work[i, k] / work[i, i]
            subtract(work[k, k:count], factor, work[i, k:count])
            move[k] -= factor * move[i]
    length = 1.0
    for i in range(count - 1, -1, -1):
        for k in range(i + 1, count):
            move[i] -= work[i, k] * move[k]
        move[i] /= work[i, i]
        if (b[live[i]] + move[i]) * b[live[i]] < 0:
            length = min(length, -b[live[i]] / move[i])
    for i in range(count):
        b[live[i]] += length * move[i]


@kernel
def _share_among_duplicates(gram: Floats, duplicates: Ints, b: Floats) -> None:
    """The lasso alone is indifferent between identical columns, and would favour the first."""
    for j in range(len(b)):
        if duplicates[j] != j:
            first = duplicates[j]
            total = 0.0
            count = 0
            for k in range(first, len(b)):
                if duplicates[k] == first:
                    total += b[k] if gram[first, k] > 0 else -b[k]
                    count += 1
            for k in range(first, len(b)):
                if duplicates[k] == first:
                    b[k] = total / count if gram[first, k] > 0 else -total / count
