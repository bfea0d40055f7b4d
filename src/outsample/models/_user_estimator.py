"""A forecaster that fits a user's scikit-learn regressor at each fold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from outsample import stats
from outsample._core.arrays import Floats, Ints
from outsample._core.errors import StrategyError
from outsample._core.workers import spread
from outsample.models._forecaster import FoldData
from outsample.models._forecasts import Forecasts

# Below this share of its variance, what partialling leaves of a column is rounding error.
_NO_VARIANCE = 1e-11


class _Rows(NamedTuple):
    """Every forecastable row, which all folds share. Matrices are columns × rows."""

    controls: Floats
    """A constant and the factors."""
    characteristics: Floats
    target: Floats


class _Task(NamedTuple):
    train: slice
    test: slice
    description: str


@dataclass(frozen=True)
class EstimatorForecaster:
    """The estimator sees characteristics and residuals with the factors partialled out, the first at unit scale."""

    make_estimator: Callable[[], Any]
    seed: int

    def forecast(self, data: FoldData) -> Forecasts:
        panel = data.panel
        rows = np.concatenate(list(data.forecastable.values()))
        shared = _Rows(
            controls=np.vstack([np.ones(len(rows)), panel.factors.at(panel.period[rows] + 1).T]),
            characteristics=np.array([column[rows] for column in panel.columns.values()]),
            target=data.target[rows],
        )

        def stretch(some: Ints) -> slice:
            return slice(rows.searchsorted(some[0]), rows.searchsorted(some[-1]) + 1)

        tasks = [
            _Task(stretch(data.training_rows(fold)), stretch(data.forecastable[fold.test_year]), data.describe(fold))
            for fold in data.folds
        ]
        work = partial(self._forecast_fold, shared, panel.rival_places)
        values: list[Floats] = []
        data.progress("Fitting your model", 0, len(tasks))
        # Processes, since a user's model may hold the interpreter's lock or seed a global generator.
        for fold_values in spread(work, tasks, 8 * shared.characteristics.size, "loky"):
            values.append(fold_values)
            data.progress("Fitting your model", len(values), len(tasks))
        return data.forecasts(values)

    def _forecast_fold(self, rows: _Rows, rivals: list[tuple[int, int, float]], task: _Task) -> Floats:
        known = task.train.start + np.flatnonzero(~np.isnan(rows.target[task.train]))
        controls = np.asarray(rows.controls[:, known])
        X = np.asarray(rows.characteristics[:, known], float)
        y = np.asarray(rows.target[known])
        mean = X.mean(axis=1, keepdims=True)
        X -= mean
        variance_before = np.einsum("ij,ij->i", X, X) / len(y)
        usable = np.ptp(X, axis=1) > 0
        for column, rival, limit in rivals:
            usable[column] &= not abs(stats.correlation(X[column], X[rival])) > limit
        to_slopes = np.linalg.pinv(controls @ controls.T, hermitian=True) @ controls
        for values in (*X, y):
            values -= (to_slopes @ values) @ controls
        variance = np.einsum("ij,ij->i", X, X) / len(y)
        usable &= variance > _NO_VARIANCE * variance_before
        scale = np.sqrt(variance[usable, None])
        later = (np.asarray(rows.characteristics[usable, task.test]) - mean[usable]) / scale
        X = X[usable]
        X /= scale
        try:
            estimator = self._seeded_estimator()
            estimator.fit(X.T, y)
            return np.asarray(estimator.predict(later.T), float)
        except Exception as error:
            raise StrategyError.of(f"Your model failed {task.description}", error) from error

    def _seeded_estimator(self) -> Any:
        """An unseeded one would give other numbers at each run."""
        estimator = self.make_estimator()
        settings: dict[str, Any] = getattr(estimator, "get_params", dict)()
        unseeded = [key for key, value in settings.items() if key.endswith("random_state") and value is None]
        if unseeded:
            estimator.set_params(**dict.fromkeys(unseeded, self.seed))
        return estimator
