"""The elastic net of one fold, with scikit-learn's conventions."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from outsample._core.arrays import Floats
from outsample._core.errors import InputError
from outsample._core.labels import align, features_and_target, is_wide
from outsample.models.elastic_net.moments import CONSTANT, PERCENT, TARGET, partial_out, robust_centre
from outsample.models.elastic_net.path import cross_products
from outsample.models.elastic_net.solver import solve

_BLOCK_ROWS = 1 << 17


class ResidualElasticNet(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """An elastic net on what a constant and the factors leave of returns and characteristics.

    Both sides are partialled on the training rows, and each characteristic is scaled to unit
    second moment. `y` and predictions are decimals; the fit is in percent, where `penalty` has
    its meaning. A prediction is (X − `mean_`) / `scale_` · `scaled_coef_` / 100, and uses no
    factor return. Like any residual it has no level: its mean on the training rows is zero.

    Parameters
    ----------
    penalty : float, default 0.02
        λ in ‖y − Xb‖² / 2n + λ (α ‖b‖₁ + (1 − α) ‖b‖² / 2), with y in percent.
    l1_ratio : float, default 0.85
        α, from 0 for ridge to 1 for the lasso.
    tolerance : float, default 1e-9
        The KKT residual at which the fit stops.
    max_iterations : int, default 10000
        The most sweeps of coordinate descent. Reaching it is an error.

    Attributes
    ----------
    coef_ : ndarray of shape (columns,)
        With `intercept_`, the prediction as ``X @ coef_ + intercept_``.
    intercept_ : float
        The constant of that prediction.
    scaled_coef_ : ndarray of shape (columns,)
        The coefficients in percent for one `scale_` of each column.
    mean_, scale_ : ndarray of shape (columns,)
        Of the training rows. A column with no variance left has an infinite scale.
    dropped_ : list
        The names or positions of those columns.
    kkt_ : float
        The fit's largest violation of optimality.

    Examples
    --------
    >>> import numpy as np
    >>> from outsample import ResidualElasticNet
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(5000, 3))
    >>> market = random.normal(0, 0.04, 5000)
    >>> y = 0.01 * X[:, 0] + market + random.normal(0, 0.01, 5000)
    >>> ResidualElasticNet(penalty=0.1).fit(X, y, factors=market).scaled_coef_.round(1).tolist()
    [0.9, 0.0, 0.0]
    """

    def __init__(
        self, penalty: float = 0.02, l1_ratio: float = 0.85, *, tolerance: float = 1e-9, max_iterations: int = 10_000
    ) -> None:
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.tolerance = tolerance
        self.max_iterations = max_iterations

    def fit(self, X: ArrayLike, y: ArrayLike, factors: ArrayLike | None = None) -> Self:
        """Fit the model. Pandas inputs are paired with the rows of `X` by label, and NaN is an error.

        Parameters
        ----------
        X : array-like of shape (n, columns)
            The characteristics. One may also be a Series by date and asset, or a frame of dates × assets,
            whose missing cells are not rows.
        y : array-like of shape (n,), or a frame of dates × assets
            The returns that followed, as decimals.
        factors : array-like of shape (n, k), optional
            The factor returns of the period in which each `y` was earned. A pandas table may have one row
            for each date, labelled as those rows of `X` are.

        Returns
        -------
        self
        """
        if not (self.penalty >= 0 and 0 <= self.l1_ratio <= 1):
            raise InputError("penalty must not be negative, and l1_ratio must be from 0 to 1.")
        features, y = features_and_target(X, y)
        self._fitted_on_wide = is_wide(X) and not is_wide(features)
        features, y, factors = align({"X": features, "y": y, "factors": factors}, shared=["factors"])
        matrix, target = validate_data(self, features, y, dtype=[np.float64, np.float32], y_numeric=True)
        factor_returns = np.empty((len(target), 0)) if factors is None else check_array(factors, ensure_2d=False)
        if len(factor_returns) != len(target):
            raise InputError(f"factors has {len(factor_returns)} rows and y {len(target)}. Give one for each y.")

        controls = np.column_stack([np.ones(len(target)), factor_returns])
        # Cross-products lose precision on columns that lie far from zero.
        centre = np.array([robust_centre(column) for column in matrix.T])
        sums = _summed_products(controls, matrix, centre, target)
        characteristics = slice(controls.shape[1], TARGET)
        problem = partial_out(sums, sums[None, TARGET], controls.shape[1], squares=np.diag(sums)[characteristics])
        # The tolerance is for returns of an ordinary size, and grows with a target that is far larger.
        limit = self.tolerance * max(1.0, np.sqrt(problem.variance) / 10)
        fitted, kkt = solve(
            problem.gram, problem.targets, np.array([[self.penalty]]), self.l1_ratio, limit, self.max_iterations
        )
        if np.isnan(fitted).any():
            raise InputError(f"The fit did not converge (KKT residual {kkt.item():.1e}). Raise max_iterations.")

        self.mean_ = centre + sums[CONSTANT, characteristics] / len(target)
        self.scale_ = problem.scale
        self.scaled_coef_ = fitted[0, 0]
        self.kkt_ = kkt.item()
        self.coef_ = self.scaled_coef_ / self.scale_ / PERCENT
        self.intercept_ = -float(self.mean_ @ self.coef_)
        names = getattr(self, "feature_names_in_", np.arange(len(centre)))
        self.dropped_ = names[np.isinf(self.scale_)].tolist()
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Forecast each row's residual return, as a decimal.

        Parameters
        ----------
        X : array-like of shape (n, columns)
            The characteristics, in the form that `fit` had.

        Returns
        -------
        ndarray of shape (n,)
            For a frame of dates × assets, it has that frame's shape, with NaN where the frame has.
        """
        check_is_fitted(self)
        if self._fitted_on_wide and is_wide(X):
            return (np.asarray(X, float) - self.mean_[0]) * self.coef_[0]
        features, _ = features_and_target(X, None)
        return (validate_data(self, features, reset=False) - self.mean_) @ self.coef_


def _summed_products(controls: Floats, matrix: Floats, centre: Floats, target: Floats) -> Floats:
    """The cross-products of [controls, matrix − centre, target in percent], with no copy of the whole matrix."""
    width = controls.shape[1] + matrix.shape[1] + 1
    sums = np.zeros((width, width))
    for start in range(0, len(target), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        sums += cross_products(np.hstack([controls[rows], matrix[rows] - centre]), PERCENT * target[rows].astype(float))
    return sums
