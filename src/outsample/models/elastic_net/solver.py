"""The elastic net on cross-products: coordinate descent with a certificate of optimality."""

from functools import cache

import numpy as np

from outsample._core.arrays import Floats, Ints, kernel, subtract

# Descent crawls between correlated columns, so a Newton step follows every so many sweeps.
_FEWEST_SWEEPS_BETWEEN_STEPS = 8
_ORDERS = 64


def solve(
    gram: Floats,
    targets: Floats,
    penalties: Floats,
    l1_ratio: float,
    tolerance: float,
    max_iterations: int,
    start: Floats | None = None,
    without: Ints | None = None,
) -> tuple[Floats, Floats]:
    """Minimise b′Gb/2 − c′b + λ(α‖b‖₁ + (1−α)‖b‖²/2) for each row c of `targets`.

    `gram` is G = X′X/n, and `penalties` is targets × steps, each step starting from the last.
    `without` names for each target a column that its fit must do without.
    Returns coefficients (targets × steps × columns; NaN where a fit hit `max_iterations`) and
    each fit's KKT residual, measured for columns of unit second moment.
    """
    width = len(gram)
    coefficients, residuals = np.empty((*penalties.shape, width)), np.empty(penalties.shape)
    diagonal = np.diag(gram)
    unit = 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf))
    gram = np.ascontiguousarray(gram)
    twins = np.empty(width, np.int64)
    _find_twins(gram, twins)
    _descend_paths(
        gram,
        np.ascontiguousarray(targets),
        np.array(penalties, float, order="C"),
        float(l1_ratio),
        float(tolerance),
        max_iterations,
        unit,
        twins,
        _orders(width),
        np.full(len(targets), -1) if without is None else without,
        np.zeros(targets.shape) if start is None else np.where(np.isnan(start), 0.0, start),
        np.empty((width + 2, width)),
        np.empty(width, np.int64),
        coefficients,
        residuals,
    )
    coefficients[~(residuals <= tolerance)] = np.nan
    return coefficients, residuals


@cache
def _orders(width: int) -> Ints:
    """Another fixed order for each sweep. In one order throughout, columns that share a theme make descent crawl."""
    return np.random.default_rng(0).permuted(np.tile(np.arange(width, dtype=np.uint32), (_ORDERS, 1)), axis=1)


@kernel
def _find_twins(gram: Floats, twins: Ints) -> None:
    """For each column, the first that is the same up to sign."""
    for j in range(len(gram)):
        twins[j] = j
        for k in range(j):
            if gram[j, j] + gram[k, k] - 2 * abs(gram[j, k]) < 1e-13 * gram[j, j]:
                twins[j] = twins[k]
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
    twins: Ints,
    orders: Ints,
    without: Ints,
    starts: Floats,
    work: Floats,
    live: Ints,
    coefficients: Floats,
    residuals: Floats,
) -> None:
    width = len(gram)
    slope = work[width]
    for fit in range(len(targets)):
        b, barred = starts[fit], without[fit]
        _refresh(gram, targets[fit], b, slope)
        for step in range(penalties.shape[1]):
            lasso, ridge = penalties[fit, step] * l1_ratio, penalties[fit, step] * (1 - l1_ratio)
            since_newton = 0
            for sweep in range(max_iterations):
                count = _sweep(gram, lasso, ridge, b, slope, live, barred, orders[sweep % len(orders)])
                since_newton += 1
                if _violation(b, slope, unit, lasso, ridge, barred) <= tolerance:
                    # The running slope gathers rounding errors, so the certificate gets a new one.
                    if barred < 0:
                        _share_among_twins(gram, twins, b)
                    _refresh(gram, targets[fit], b, slope)
                    if _violation(b, slope, unit, lasso, ridge, barred) <= tolerance:
                        break
                elif since_newton >= max(_FEWEST_SWEEPS_BETWEEN_STEPS, count // 4):
                    _newton_step(gram, lasso, ridge, b, slope, live[:count], work)
                    _refresh(gram, targets[fit], b, slope)
                    since_newton = 0
            residuals[fit, step] = _violation(b, slope, unit, lasso, ridge, barred)
            for j in range(width):
                coefficients[fit, step, j] = b[j]


@kernel
def _refresh(gram: Floats, target: Floats, b: Floats, slope: Floats) -> None:
    """slope = c − Gb."""
    for j in range(len(b)):
        slope[j] = target[j]
    for j in range(len(b)):
        if b[j] != 0:
            subtract(slope, b[j], gram[j])


@kernel
def _sweep(
    gram: Floats, lasso: float, ridge: float, b: Floats, slope: Floats, live: Ints, barred: int, order: Ints
) -> int:
    """Update every column once. Lists the live ones, and returns how many there are."""
    count = 0
    for j in order:
        pull = slope[j] + gram[j, j] * b[j]
        updated = 0.0
        if abs(pull) > lasso and gram[j, j] > 0 and j != barred:
            updated = (pull - lasso if pull > 0 else pull + lasso) / (gram[j, j] + ridge)
            live[count] = j
            count += 1
        if updated != b[j]:
            subtract(slope, updated - b[j], gram[j])
            b[j] = updated
    return count


@kernel
def _violation(b: Floats, slope: Floats, unit: Floats, lasso: float, ridge: float, barred: int) -> float:
    worst = 0.0
    for j in range(len(b)):
        held = abs(slope[j] - ridge * b[j] - (lasso if b[j] > 0 else -lasso))
        worst = max(worst, (j != barred) * unit[j] * (abs(slope[j]) - lasso if b[j] == 0 else held))
    return worst


@kernel
def _newton_step(gram: Floats, lasso: float, ridge: float, b: Floats, slope: Floats, live: Ints, work: Floats) -> None:
    """Move the live columns towards their exact solution, as far as no sign changes."""
    count, move = len(live), work[-1]
    for i in range(count):
        j = live[i]
        move[i] = slope[j] - ridge * b[j] - (lasso if b[j] > 0 else -lasso)
        for k in range(i, count):
            work[i, k] = gram[j, live[k]]
        # A trace more on the diagonal keeps dependent columns solvable, and still descends.
        work[i, i] += ridge + 1e-11 * gram[j, j]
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
def _share_among_twins(gram: Floats, twins: Ints, b: Floats) -> None:
    """The lasso alone is indifferent between identical columns, and would favour the first."""
    for j in range(len(b)):
        if twins[j] != j:
            first, total, count = twins[j], 0.0, 0
            for k in range(first, len(b)):
                if twins[k] == first:
                    total += b[k] if gram[first, k] > 0 else -b[k]
                    count += 1
            for k in range(first, len(b)):
                if twins[k] == first:
                    b[k] = total / count if gram[first, k] > 0 else -total / count
