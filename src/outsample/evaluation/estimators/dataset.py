"""A user's features and labels, and one estimator's fit to some of their rows."""

import math
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from outsample import stats
from outsample._core.arrays import Floats, Ints, ratio
from outsample._core.errors import InputError


class Fit(NamedTuple):
    model: Any
    score_in: float
    score_out: float
    predictions: Floats
    """For the test rows."""


@dataclass(frozen=True)
class Dataset:
    X: Any
    y: Floats
    classifies: bool

    def __post_init__(self) -> None:
        if self.classifies and set(np.unique(self.y[~np.isnan(self.y)])) != {0.0, 1.0}:
            raise InputError("A classifier needs labels of both 0 and 1. Leave those that are unresolved as NaN.")

    def fit(self, model: Any, train: Ints, test: Ints, columns: int | None = None, shuffle: bool = False) -> Fit:
        """Fit `model` on the first so many `columns`, and score it. A whole pipeline sees only the training rows.

        With `shuffle`, the labels are permuted within the training rows and within the test rows.
        """
        X_train = self._rows(train, columns)
        X_test = self._rows(test, columns)
        y_train = self.y[train]
        y_test = self.y[test]
        if shuffle:
            random = np.random.default_rng(0)
            y_train = random.permutation(y_train)
            y_test = random.permutation(y_test)
        # The rows are views of the caller's X, which a step that is told not to copy would overwrite.
        protect: Any = deepcopy if _works_in_place(model) else lambda rows: rows
        model.fit(protect(X_train), protect(y_train))
        fitted = self._predict(model, protect(X_train))
        predictions = self._predict(model, protect(X_test))
        return Fit(
            model=model,
            score_in=self._score(y_train, fitted, y_train.mean()),
            score_out=self._score(y_test, predictions, y_train.mean()),
            predictions=predictions,
        )

    def _rows(self, rows: Ints, columns: int | None) -> Any:
        table = getattr(self.X, "iloc", self.X)
        if rows[-1] - rows[0] + 1 == len(rows):  # Consecutive rows need no copy.
            return table[rows[0] : rows[-1] + 1, :columns]
        return table[rows, :columns]

    def _predict(self, model: Any, rows: Any) -> Floats:
        if not self.classifies:
            return np.asarray(model.predict(rows), float).ravel()
        if hasattr(model, "predict_proba"):
            return model.predict_proba(rows)[:, -1]
        return model.decision_function(rows)

    def _score(self, y: Floats, predicted: Floats, training_mean: float) -> float:
        if self.classifies:
            return stats.auc(y, predicted).value if 0 < y.mean() < 1 else math.nan
        return float(1 - ratio(((y - predicted) ** 2).sum(), ((y - training_mean) ** 2).sum()))


def _works_in_place(model: Any) -> bool:
    return any(key.endswith(("copy", "copy_X")) and value is False for key, value in model.get_params().items())


def final_step(model: Any) -> Any:
    """A pipeline's last step, or the model itself."""
    return model.steps[-1][1] if hasattr(model, "steps") else model
