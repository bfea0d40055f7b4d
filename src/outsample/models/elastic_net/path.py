"""One elastic-net path on a matrix as it is given."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from outsample._core.arrays import Flags, Floats
from outsample._core.errors import ConvergenceWarning, InputError
from outsample._core.labels import align, features_and_target
from outsample._core.threads import in_threads, serial_blas
from outsample.models.elastic_net.solver import solve

_BLOCK_BYTES = 1 << 21
_BLOCKS_PER_TASK = 16


@dataclass(frozen=True)
class ElasticNetPath:
    """What `elastic_net_path` returns."""

    penalties: Floats
    """The values of λ, in the order given."""
    coefficients: Floats
    """Penalties × columns. A fit that hit the iteration cap is a row of NaN."""
    kkt: Floats
    """Each fit's largest violation of optimality, for columns of unit second moment."""

    @property
    def converged(self) -> Flags:
        """Whether each fit finished."""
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
    """Fit an elastic net at each of several penalties.

    Each fit minimises ‖y − Xb‖² / 2n + λ (α ‖b‖₁ + (1 − α) ‖b‖² / 2). The data is used as given, with no
    intercept, centring or scaling.

    Parameters
    ----------
    X : array-like of shape (n, columns)
        The features. NaN is an error. One feature may also be a Series by date and asset, or a frame of
        dates × assets, whose missing cells are not rows.
    y : array-like of shape (n,), or a frame of dates × assets
        The target. NaN is an error. Pandas inputs are paired by label.
    penalties : array-like, optional
        The values of λ, in any order. By default, 100 steps from the smallest that leaves every coefficient
        at zero down to a thousandth of it.
    l1_ratio : float, default 0.85
        α, from 0 for ridge to 1 for the lasso.
    tolerance : float, default 1e-9
        A fit stops when its KKT residual is under this times the root mean square of `y`.
    max_iterations : int, default 10000
        The most sweeps of coordinate descent for one fit.

    Returns
    -------
    ElasticNetPath
        `penalties`, `coefficients` of shape (penalties, columns), and each fit's `kkt` residual and whether
        it `converged`.

    Warns
    -----
    ConvergenceWarning
        If a fit reaches `max_iterations`. Its coefficients are NaN.

    Examples
    --------
    >>> from outsample import elastic_net_path
    >>> X = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    >>> y = [4, 2, -2, -4]
    >>> elastic_net_path(X, y, penalties=[0, 2], l1_ratio=1).coefficients.tolist()
    [[3.0, 1.0], [1.0, 0.0]]
    """
    X, y = features_and_target(X, y)
    X, y = align({"X": X, "y": y})
    matrix = _as_numbers(X, "X")
    target = _as_numbers(y, "y")
    if target.shape[1:] == (1,):
        target = target[:, 0]
    if matrix.ndim != 2 or target.shape != matrix.shape[:1] or not matrix.size:
        raise InputError(f"X has shape {matrix.shape} and y {target.shape}. Give n × p and n values.")
    if not 0 <= l1_ratio <= 1:
        raise InputError(f"l1_ratio is {l1_ratio}. Give a number from 0 to 1.")
    products = cross_products(matrix, target) / len(target)
    gram = products[:-1, :-1]
    covariances = products[-1:, :-1]
    grid = log_grid(covariances[0], l1_ratio, 100) if penalties is None else np.array(penalties, float, ndmin=1)
    if grid.ndim != 1 or not (np.isfinite(grid) & (grid >= 0)).all():
        raise InputError(f"The penalties are {grid}. Give a list of numbers that are not negative.")
    # Each fit starts from the one before, so the largest penalty goes first.
    order = np.argsort(-grid)
    limit = tolerance * np.sqrt(products[-1, -1])
    coefficients, kkt = solve(gram, covariances, grid[None, order], l1_ratio, limit, max_iterations)
    as_given = order.argsort()
    path = ElasticNetPath(penalties=grid, coefficients=coefficients[0, as_given], kkt=kkt[0, as_given])
    if not path.converged.all():
        message = f"No fit at penalties {grid[~path.converged]}. Raise max_iterations or the penalty."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return path


def log_grid(covariances: Floats, l1_ratio: float, steps: int) -> Floats:
    """Penalties from the one at which the first column enters down to a thousandth of it."""
    top = float(np.abs(covariances).max()) / max(l1_ratio, 1e-3)
    if top == 0:  # No column ever enters, so any grid will do.
        top = 1.0
    return np.geomspace(top, top / 1000, steps)


def cross_products(matrix: Floats, target: Floats) -> Floats:
    """[X y]′[X y] in float64, in one pass, with blocks of rows small enough to stay in cache."""
    rows, width = matrix.shape
    block_rows = max(_BLOCK_BYTES // (8 * width), 2 * width)
    task_rows = block_rows * _BLOCKS_PER_TASK

    def sum_from(first: int) -> Floats:
        total = np.zeros((width + 1, width + 1))
        for start in range(first, min(rows, first + task_rows), block_rows):
            x = matrix[start : start + block_rows].astype(float, copy=False)
            y = target[start : start + block_rows].astype(float, copy=False)
            with np.errstate(invalid="ignore", over="ignore"):
                total[:-1, :-1] += x.T @ x
                total[-1, :-1] += y @ x
                total[-1, -1] += y @ y
        return total

    starts = range(0, rows, task_rows)
    if len(starts) == 1:
        products = sum_from(0)
    else:
        with serial_blas():
            products = sum(in_threads(sum_from, starts), np.zeros((width + 1, width + 1)))
    bad = np.flatnonzero(~np.isfinite(np.diag(products)))
    if len(bad):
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
