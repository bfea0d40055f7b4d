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
    """One fold, as spans of the shared rows."""

    train: slice
    test: slice
    description: str


class _Matrices(NamedTuple):
    """What the estimator is given. Matrices are rows × usable characteristics."""

    X_train: Floats
    y_train: Floats
    X_test: Floats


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

        def span_of(panel_rows: Ints) -> slice:
            return slice(rows.searchsorted(panel_rows[0]), rows.searchsorted(panel_rows[-1]) + 1)

        tasks = [
            _Task(
                train=span_of(data.training_rows(fold)),
                test=span_of(data.forecastable[fold.test_year]),
                description=data.describe(fold),
            )
            for fold in data.folds
        ]
        task_bytes = 8 * shared.characteristics.size
        work = partial(self._forecast_fold, shared, panel.rival_places)
        values: list[Floats] = []
        data.progress("Fitting your model", 0, len(tasks))
        # Processes, since a user's model may hold the interpreter's lock or seed a global generator.
        for fold_values in spread(work, tasks, task_bytes, "loky"):
            values.append(fold_values)
            data.progress("Fitting your model", len(values), len(tasks))
        return data.forecasts(values)

    def _forecast_fold(self, rows: _Rows, rivals: list[tuple[int, int, float]], task: _Task) -> Floats:
        matrices = _prepare(rows, rivals, task)
        try:
            estimator = self._seeded_estimator()
            estimator.fit(matrices.X_train, matrices.y_train)
            return np.asarray(estimator.predict(matrices.X_test), float)
        except Exception as error:
            raise StrategyError.of(f"Your model failed {task.description}", error) from error

    def _seeded_estimator(self) -> Any:
        """A new estimator, seeded wherever it has no seed, so that every run gives the same numbers."""
        estimator = self.make_estimator()
        settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
        unseeded = [key for key, value in settings.items() if key.endswith("random_state") and value is None]
        if unseeded:
            estimator.set_params(**dict.fromkeys(unseeded, self.seed))
        return estimator


def _prepare(rows: _Rows, rivals: list[tuple[int, int, float]], task: _Task) -> _Matrices:
    """Centres, partials and scales one fold. Leaves out columns that have no variance left or repeat their rival."""
    known = task.train.start + np.flatnonzero(~np.isnan(rows.target[task.train]))
    controls = np.asarray(rows.controls[:, known])
    X = np.asarray(rows.characteristics[:, known], float)
    y = np.asarray(rows.target[known])
    mean = X.mean(axis=1, keepdims=True)
    X -= mean

    usable = np.ptp(X, axis=1) > 0
    for column, rival, limit in rivals:
        if abs(stats.correlation(X[column], X[rival])) > limit:
            usable[column] = False

    variance_before = _mean_squares(X)
    to_slopes = np.linalg.pinv(controls @ controls.T, hermitian=True) @ controls
    # In place and one column at a time, so that the fold's matrix is never in memory twice.
    for values in (*X, y):
        values -= (to_slopes @ values) @ controls
    variance = _mean_squares(X)
    usable &= variance > _NO_VARIANCE * variance_before

    scale = np.sqrt(variance[usable, None])
    X = X[usable]
    X /= scale
    # The test rows are not partialled, because the factors' returns are not known at a formation.
    X_test = (np.asarray(rows.characteristics[usable, task.test]) - mean[usable]) / scale
    return _Matrices(X_train=X.T, y_train=y, X_test=X_test.T)


def _mean_squares(columns: Floats) -> Floats:
    return np.einsum("ij,ij->i", columns, columns) / columns.shape[1]
