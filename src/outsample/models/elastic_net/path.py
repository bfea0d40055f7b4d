"""One elastic-net path on a matrix as it is given."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from outsample._core.arrays import Flags, Floats
from outsample._core.errors import ConvergenceWarning, InputError
from outsample._core.threads import in_threads, serial_blas
from outsample.models.elastic_net.solver import solve

_BLOCK_BYTES = 1 << 21
_BLOCKS_A_TASK = 16


@dataclass(frozen=True)
class ElasticNetPath:
    penalties: Floats
    coefficients: Floats
    """Penalties × columns. A fit that hit the iteration cap is a row of NaN."""
    kkt: Floats
    """Each fit's largest violation of optimality, for columns of unit second moment."""

    @property
    def converged(self) -> Flags:
        return np.asarray(~np.isnan(self.coefficients).any(axis=1))


def elastic_net_path(
    X: ArrayLike,
    y: ArrayLike,
    penalties: ArrayLike | None = None,
    l1_ratio: float = 0.85,
    *,
    tolerance: float = 1e-9,
    max_iterations: int = 10_000,
) -> ElasticNetPath:
    """Minimise ‖y − Xb‖²/2n + λ(α‖b‖₁ + (1−α)‖b‖²/2) for each penalty λ, with α = `l1_ratio`.

    `X` (n × p) and `y` (n) are used as given: no intercept, centring or scaling. Results come in
    the order of `penalties`, by default 100 steps down from the one that leaves no column live.
    A fit stops when its KKT residual is under `tolerance` times the root mean square of `y`.
    """
    matrix, target = _as_numbers(X, "X"), _as_numbers(y, "y")
    target = target[:, 0] if target.shape[1:] == (1,) else target
    if matrix.ndim != 2 or target.shape != matrix.shape[:1] or not matrix.size:
        raise InputError(f"X has shape {matrix.shape} and y {target.shape}. Give n × p and n values.")
    if not 0 <= l1_ratio <= 1:
        raise InputError(f"l1_ratio is {l1_ratio}. Give a number from 0 to 1.")
    products = cross_products(matrix, target) / len(target)
    gram, pull = products[:-1, :-1], products[-1:, :-1]
    grid = log_grid(pull[0], l1_ratio, 100) if penalties is None else np.array(penalties, float, ndmin=1)
    if grid.ndim != 1 or not (np.isfinite(grid) & (grid >= 0)).all():
        raise InputError(f"The penalties are {grid}. Give a list of numbers that are not negative.")
    order = np.argsort(-grid)
    limit = tolerance * np.sqrt(products[-1, -1])
    coefficients, kkt = solve(gram, pull, grid[None, order], l1_ratio, limit, max_iterations)
    path = ElasticNetPath(grid, coefficients[0, order.argsort()], kkt[0, order.argsort()])
    if not path.converged.all():
        message = f"No fit at penalties {grid[~path.converged]}. Raise max_iterations or the penalty."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return path


def log_grid(pull: Floats, l1_ratio: float, steps: int) -> Floats:
    """Penalties from the one at which the first column enters down to a thousandth of it."""
    top = float(np.abs(pull).max()) / max(l1_ratio, 1e-3) or 1.0
    return np.geomspace(top, top / 1000, steps)


def cross_products(matrix: Floats, target: Floats) -> Floats:
    """[X y]′[X y] in float64, in one pass, with blocks of rows small enough to stay in cache."""
    rows, width = matrix.shape
    block = max(_BLOCK_BYTES // (8 * width), 2 * width)

    def part(first: int) -> Floats:
        total = np.zeros((width + 1, width + 1))
        for start in range(first, min(rows, first + block * _BLOCKS_A_TASK), block):
            x = matrix[start : start + block].astype(float, copy=False)
            y = target[start : start + block].astype(float, copy=False)
            with np.errstate(invalid="ignore", over="ignore"):
                total[:-1, :-1] += x.T @ x
                total[-1, :-1] += y @ x
                total[-1, -1] += y @ y
        return total

    starts = range(0, rows, block * _BLOCKS_A_TASK)
    if len(starts) == 1:
        products = part(0)
    else:
        with serial_blas():
            products = sum(in_threads(part, starts), np.zeros((width + 1, width + 1)))
    if len(bad := np.flatnonzero(~np.isfinite(np.diag(products)))):
        where = "y" if bad[0] == width else f"Column {bad[0]} of X"
        raise InputError(f"{where} has a missing or infinite value. Remove those rows.")
    products[:-1, -1] = products[-1, :-1]
    return products


def _as_numbers(values: ArrayLike, name: str) -> Floats:
    try:
        array = np.asarray(values)
        return array if array.dtype.kind == "f" else array.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only ({error}).") from None
