"""Scores of any scikit-learn estimator, in and out of sample, beside what noise would give."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone, is_classifier
from sklearn.model_selection import ParameterGrid

from outsample import stats
from outsample._core.arrays import Flags, Floats, Ints, ratio
from outsample._core.errors import InputError
from outsample._core.workers import spread
from outsample.schedule import Calendar, DateSplitter, WalkForward

_INNER_SPLITS, _COMPLEXITY_STEPS = 3, 6


@dataclass(frozen=True)
class Evaluation:
    metric: str
    """ "R²", against the training mean, or "AUC" for a classifier."""
    folds: pl.DataFrame
    coefficients: pl.DataFrame
    """For a linear model: each column's mean and deviation over the folds, and how often its sign agrees."""
    predictions: pl.DataFrame
    """Every test row of every fold: `row`, `date`, `fold`, `y` and `prediction`."""
    complexity: pl.DataFrame
    autocorrelation: float
    """At lag 1, of each date's mean label."""
    effective_n: float
    """Rows over the labels' mean length in dates."""
    warnings: list[str]
    dates: np.ndarray
    masks: list[tuple[Flags, Flags]]
    """For each split, which of the `dates` train and which test."""

    @property
    def score_in(self) -> float:
        return float(np.nanmean(self.folds["score_in"].to_numpy()))

    @property
    def score_out(self) -> float:
        return float(np.nanmean(self.folds["score_out"].to_numpy()))


def cross_evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    cv: DateSplitter,
    groups: Any,
    tune: Mapping[str, Sequence[Any]] | None,
    complexity: Any,
) -> Evaluation:
    if not isinstance(cv, DateSplitter):
        raise InputError("cv must cut by date. Give WalkForward, PurgedKFold or another of outsample's splitters.")
    calendar = cv.calendar(X, y, groups)
    task = _Task(_without_keys(X, cv), np.asarray(y, float).ravel(), is_classifier(estimator))
    rows, masks = calendar.rows_by_date(), cv.masks(calendar)
    # A label that is not resolved yet is missing, never class 0.
    splits = [tuple(some[~np.isnan(task.y[some])] for some in map(rows, pair)) for pair in masks]
    splits = [(train, test) for train, test in splits if len(train) and len(test)]
    if not splits:
        raise InputError("No split has both training and test rows with a label. Give more labelled dates.")

    def fold(number: int) -> tuple[dict[str, Any], dict[str, float], pl.DataFrame]:
        train, test = splits[number]
        chosen = _tuned(estimator, tune, task, train, calendar, cv) if tune else {}
        model, score_in, score_out, predicted = task.fit(clone(estimator).set_params(**chosen), train, test)
        dates = calendar.dates[calendar.of_row[test]]
        scores = _fold(task, len(train), len(test), score_in, score_out) | {"fold": number, "tuned": str(chosen or "")}
        scores |= {"test_first": _label(dates.min()), "test_last": _label(dates.max())}
        rows = {"row": test, "date": dates, "fold": np.full(len(test), number), "y": task.y[test]}
        return scores, _coefficients(model, task), pl.DataFrame(rows | {"prediction": predicted})

    # On one machine the cores are the estimator's own to use.
    folds, coefficients, predictions = map(list, zip(*spread(fold, range(len(splits)), locally=None), strict=True))
    known = ~np.isnan(task.y)
    means = ratio(np.bincount(calendar.of_row, np.where(known, task.y, 0)), np.bincount(calendar.of_row, known))
    table = pl.DataFrame(folds)
    return Evaluation(
        "AUC" if task.classifies else "R²",
        table,
        _over_folds(coefficients),
        pl.concat(predictions),
        _complexity(estimator, complexity, task, splits),
        stats.correlation(means[:-1], means[1:]),
        float(known.sum() / max(1.0, calendar.ahead(cv.horizon).mean())),
        _warnings(table, task),
        calendar.dates,
        masks,
    )


@dataclass(frozen=True)
class _Task:
    X: Any
    y: Floats
    classifies: bool

    def __post_init__(self) -> None:
        if self.classifies and set(np.unique(self.y[~np.isnan(self.y)])) != {0.0, 1.0}:
            raise InputError("A classifier needs labels of both 0 and 1. Leave those that are unresolved as NaN.")

    def rows(self, some: Ints, columns: int | None = None) -> Any:
        stretch = slice(some[0], some[-1] + 1) if some[-1] - some[0] + 1 == len(some) else some
        table = self.X.iloc if hasattr(self.X, "iloc") else self.X
        return table[stretch, :columns]

    def fit(self, model: Any, train: Ints, test: Ints, columns: int | None = None) -> tuple[Any, float, float, Floats]:
        """Transforms inside a pipeline see the training rows only, since the whole of it is fitted here."""
        seen, unseen, labels = self.rows(train, columns), self.rows(test, columns), self.y[train]
        # Rows are views of the caller's X, which any step that is told not to copy would overwrite.
        in_place = any(key.endswith(("copy", "copy_X")) and value is False for key, value in model.get_params().items())
        handed: Any = deepcopy if in_place else lambda rows: rows
        model.fit(handed(seen), handed(labels))
        inside, outside = self._predict(model, handed(seen)), self._predict(model, handed(unseen))
        return (
            model,
            self._score(labels, inside, labels.mean()),
            self._score(self.y[test], outside, labels.mean()),
            outside,
        )

    def _predict(self, model: Any, rows: Any) -> Floats:
        if not self.classifies:
            return np.asarray(model.predict(rows), float).ravel()
        return model.predict_proba(rows)[:, -1] if hasattr(model, "predict_proba") else model.decision_function(rows)

    def _score(self, y: Floats, predicted: Floats, training_mean: float) -> float:
        if self.classifies:
            return stats.auc(y, predicted).value if 0 < y.mean() < 1 else math.nan
        return float(1 - ratio(((y - predicted) ** 2).sum(), ((y - training_mean) ** 2).sum()))


def _without_keys(X: Any, cv: DateSplitter) -> Any:
    """Dates say which rows go where, and are no features."""
    if not hasattr(X, "columns"):
        return X if hasattr(X, "shape") else np.asarray(X)
    named = {each for each in (cv.dates, cv.label_end) if isinstance(each, str)}
    return X[
        [
            name
            for name in X.columns
            if name not in named and not str(X[name].dtype).lower().startswith(("date", "period"))
        ]
    ]


def _label(date: Any) -> str:
    return str(date.astype("datetime64[D]") if isinstance(date, np.datetime64) else date)


def _fold(task: _Task, n: int, n_test: int, score_in: float, score_out: float) -> dict[str, Any]:
    """Noise is what least squares on as many useless columns would score."""
    k, free = task.X.shape[1], n - task.X.shape[1] - 1
    noise_out = 0.5 if task.classifies else -k / free if free > 0 else math.nan
    noise_in = math.nan if task.classifies else min(k / n, 1.0)
    adjusted = 1 - (1 - score_in) * (n - 1) / free if free > 0 and not task.classifies else math.nan
    scores = {"score_in": score_in, "score_out": score_out, "gap": score_in - score_out, "adjusted_r2": adjusted}
    return {
        "n_train": n,
        "n_test": n_test,
        **scores,
        "noise_in": noise_in,
        "noise_out": noise_out,
        "noise_gap": noise_in - noise_out,
    }


def _tuned(
    estimator: Any, grid: Mapping[str, Sequence[Any]], task: _Task, train: Ints, calendar: Calendar, cv: DateSplitter
) -> dict[str, Any]:
    """The settings that walk forward best inside the training rows. The test fold plays no part."""
    own = calendar.only(train)
    rows = own.rows_by_date()
    splits = [(train[rows(first)], train[rows(second)]) for first, second in _inner_masks(own, cv)]

    def score(settings: dict[str, Any]) -> float:
        return float(np.nansum([task.fit(clone(estimator).set_params(**settings), *split)[2] for split in splits]))

    return max(ParameterGrid(grid), key=score)


def _inner_masks(own: Calendar, cv: DateSplitter) -> list[tuple[Flags, Flags]]:
    """An early fold is short, so it gets as many inner splits as its purge leaves room for."""
    for n_splits in range(_INNER_SPLITS, 0, -1):
        with suppress(InputError):
            return WalkForward(n_splits, horizon=cv.horizon, label_end=cv.label_end).masks(own)
    raise InputError(
        f"A fold trains on {len(own.dates):,} dates, too few to tune inside it after the purge. "
        "Use fewer splits or shorter labels, or leave out 'tune'."
    )


def _coefficients(model: Any, task: _Task) -> dict[str, float]:
    steps = getattr(model, "steps", None)
    values = np.ravel(getattr(steps[-1][1] if steps else model, "coef_", []))
    names = [str(name) for name in getattr(task.X, "columns", (f"x{at}" for at in range(task.X.shape[1])))]
    if steps and len(steps) > 1:
        try:
            names = list(model[:-1].get_feature_names_out(names))
        except (AttributeError, ValueError):
            names = names if len(names) == len(values) else [f"feature {at}" for at in range(len(values))]
    return dict(zip(names, values.tolist(), strict=False))


def _over_folds(by_fold: list[dict[str, float]]) -> pl.DataFrame:
    """A column that a fold's selector left out counts as zero there."""
    names = list(dict.fromkeys(name for fold in by_fold for name in fold))
    values = np.array([[fold.get(name, 0.0) for name in names] for fold in by_fold])
    mean = values.mean(axis=0)
    table = {
        "mean": mean,
        "deviation": values.std(axis=0, ddof=len(values) > 1),
        "same_sign": (np.sign(values) == np.sign(mean)).mean(axis=0),
    }
    return pl.DataFrame({"column": pl.Series(names, dtype=pl.String), **table})


def _complexity(estimator: Any, asked: Any, task: _Task, splits: list[Any]) -> pl.DataFrame:
    if asked is None:
        return pl.DataFrame()
    if asked == "columns":
        name, values = (
            "columns",
            np.unique(np.linspace(1, task.X.shape[1], _COMPLEXITY_STEPS).round().astype(int)).tolist(),
        )
    elif isinstance(asked, Mapping) and len(asked) == 1:
        ((name, values),) = asked.items()
    else:
        raise InputError(
            'complexity must be "columns", or one setting with its values, such as {"max_depth": [1, 2, 4]}.'
        )
    rows = []
    for value in values:
        settings, columns = ({}, value) if asked == "columns" else ({name: value}, None)
        scores = np.nanmean(
            [task.fit(clone(estimator).set_params(**settings), train, test, columns)[1:3] for train, test in splits],
            axis=0,
        )
        rows.append((name, str(value), *scores))
    return pl.DataFrame(rows, ["setting", "value", "score_in", "score_out"], orient="row")


def _warnings(folds: pl.DataFrame, task: _Task) -> list[str]:
    found = []
    if task.X.shape[1] >= (fewest := folds["n_train"].to_numpy().min()) - 1:
        found.append(
            f"The {task.X.shape[1]:,} columns reach the {fewest:,} training rows of a fold, so noise alone can fit "
            "them exactly."
        )
    if (folds["score_out"].fill_nan(0) > 0.999).any():
        found.append("The fit is perfect out of sample. A column is probably the label, or made from it.")
    elif (folds["score_in"].fill_nan(0) > 0.999).any():
        found.append(
            "The fit is perfect in sample: the model has memorised its rows, so only the score out of sample means "
            "anything."
        )
    return found
