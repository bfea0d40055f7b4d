"""The model of one cut, with scikit-learn's conventions."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from outsample._core.arrays import Floats
from outsample._core.errors import InputError
from outsample.models.elastic_net.moments import PERCENT, partial_out, robust_centre
from outsample.models.elastic_net.path import cross_products
from outsample.models.elastic_net.solver import solve

_BLOCK_ROWS = 1 << 17


class ResidualElasticNet(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """An elastic net on what a constant and the factors leave of returns and characteristics.

    Both sides are partialled on the training rows, and each characteristic is scaled to unit
    second moment. `y` and predictions are decimals; the fit is in percent, where `penalty` has
    its meaning. A prediction is (X − `mean_`) / `scale_` · `scaled_coef_` / 100, and uses no
    factor return. Like any residual it has no level: its mean on the training rows is zero.

    Attributes
    ----------
    coef_, intercept_ : the prediction as `X @ coef_ + intercept_`.
    scaled_coef_ : percent for one `scale_` of each column.
    mean_, scale_ : of the training rows. A column with no variance left has an infinite scale.
    dropped_ : the names or positions of those columns.
    kkt_ : the fit's largest violation of optimality.
    """

    def __init__(
        self, penalty: float = 0.02, l1_ratio: float = 0.85, *, tolerance: float = 1e-9, max_iterations: int = 10_000
    ) -> None:
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.tolerance = tolerance
        self.max_iterations = max_iterations

    def fit(self, X: ArrayLike, y: ArrayLike, factors: ArrayLike | None = None) -> Self:
        """`factors` (n × k) are the factor returns of the period in which each `y` was earned."""
        if not (self.penalty >= 0 and 0 <= self.l1_ratio <= 1):
            raise InputError("penalty must not be negative, and l1_ratio must be from 0 to 1.")
        matrix, target = validate_data(self, X, y, dtype=[np.float64, np.float32], y_numeric=True)
        hedged = np.empty((len(target), 0)) if factors is None else check_array(factors, ensure_2d=False)
        if len(hedged) != len(target):
            raise InputError(f"factors has {len(hedged)} rows and y {len(target)}. Give one for each y.")
        controls = np.column_stack([np.ones(len(target)), hedged])
        centre = np.array([robust_centre(column) for column in matrix.T])
        blocks = (slice(start, start + _BLOCK_ROWS) for start in range(0, len(target), _BLOCK_ROWS))
        sums: Any = sum(
            cross_products(np.hstack([controls[rows], matrix[rows] - centre]), PERCENT * target[rows].astype(float))
            for rows in blocks
        )
        width = controls.shape[1]
        problem = partial_out(sums, sums[-1:], width, np.diag(sums)[width:-1])
        limit = self.tolerance * max(1.0, np.sqrt(problem.variance) / 10)
        fitted, kkt = solve(
            problem.gram, problem.targets, np.array([[self.penalty]]), self.l1_ratio, limit, self.max_iterations
        )
        if np.isnan(fitted).any():
            raise InputError(f"The fit did not converge (KKT residual {kkt.item():.1e}). Raise max_iterations.")
        self.mean_, self.scale_ = centre + sums[0, width:-1] / len(target), problem.scale
        self.scaled_coef_, self.kkt_ = fitted[0, 0], kkt.item()
        self.coef_ = self.scaled_coef_ / self.scale_ / PERCENT
        self.intercept_ = -float(self.mean_ @ self.coef_)
        names = getattr(self, "feature_names_in_", np.arange(len(centre)))
        self.dropped_ = names[np.isinf(self.scale_)].tolist()
        return self

    def predict(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        forecast: Floats = (validate_data(self, X, reset=False) - self.mean_) @ self.coef_
        return forecast
