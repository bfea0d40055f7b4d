"""Scores of any scikit-learn estimator, in and out of sample, beside what noise would give."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import clone, is_classifier
from sklearn.model_selection import ParameterGrid

from outsample import stats
from outsample._core.arrays import Flags, Floats, Ints, ratio
from outsample._core.errors import InputError
from outsample._core.labels import align, features_and_target
from outsample._core.workers import spread
from outsample.evaluation.estimators.dataset import Dataset, Fit, final_step
from outsample.evaluation.estimators.noise import Noise, noise_by_formula, noise_by_shuffling, typical_fold
from outsample.schedule import Calendar, DateSplitter, WalkForward

_INNER_SPLITS = 3
_COMPLEXITY_STEPS = 6
_PERFECT = 0.999


@dataclass(frozen=True)
class Evaluation:
    metric: str
    """ "R²", against the training mean, or "AUC" for a classifier."""
    folds: pl.DataFrame
    """A row for each fold. Its `noise` is "formula", "shuffled", or null where the noise scores were not measured."""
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

    @property
    def noise_in(self) -> float:
        """The score in sample on labels that are noise, over the folds that have one."""
        return _mean_of_known(self.folds["noise_in"])

    @property
    def noise_out(self) -> float:
        return _mean_of_known(self.folds["noise_out"])


class _FoldResult(NamedTuple):
    scores: dict[str, Any]
    coefficients: dict[str, float]
    predictions: pl.DataFrame


def cross_evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    cv: DateSplitter,
    *,
    groups: Any,
    tune: Mapping[str, Sequence[Any]] | None,
    complexity: Any,
) -> Evaluation:
    """The work of `outsample.evaluate`, which describes the arguments."""
    if not isinstance(cv, DateSplitter):
        raise InputError("cv must cut by date. Give WalkForward, PurgedKFold or another of outsample's splitters.")
    X, y = features_and_target(X, y)
    X, y = align({"X": X, "y": y})
    calendar = cv.calendar(X, y, groups)
    data = Dataset(_without_dates(X, cv), _as_labels(y), classifies=is_classifier(estimator))
    masks = cv.masks(calendar)
    labelled = ~np.isnan(data.y)
    splits = _labelled_splits(calendar, masks, labelled)
    # Shuffling costs a second fit, so only one fold does it.
    fold_to_shuffle = typical_fold([len(train) for train, _ in splits])

    def run_fold(number: int) -> _FoldResult:
        train, test = splits[number]
        settings = _tuned(estimator, tune, data, train, calendar, cv) if tune else {}
        fit = data.fit(clone(estimator).set_params(**settings), train, test)
        noise = noise_by_formula(fit.model, len(train))
        if noise is None and number == fold_to_shuffle:
            noise = noise_by_shuffling(fit.model, data, train, test)
        dates = calendar.dates[calendar.of_row[test]]
        scores = {
            "n_train": len(train),
            "n_test": len(test),
            "score_in": fit.score_in,
            "score_out": fit.score_out,
            "gap": fit.score_in - fit.score_out,
            "adjusted_r2": _adjusted_r2(fit, data, len(train)),
            **_noise_columns(noise),
            "fold": number,
            "tuned": str(settings or ""),
            "test_first": _date_text(dates.min()),
            "test_last": _date_text(dates.max()),
        }
        predictions = {
            "row": test,
            "date": dates,
            "fold": np.full(len(test), number),
            "y": data.y[test],
            "prediction": fit.predictions,
        }
        return _FoldResult(scores, _coefficients(fit.model, data), pl.DataFrame(predictions))

    # On one machine the cores are the estimator's own to use.
    results = list(spread(run_fold, range(len(splits)), locally=None))
    folds = pl.DataFrame([result.scores for result in results], infer_schema_length=None)
    label_sums = np.bincount(calendar.of_row, np.where(labelled, data.y, 0))
    mean_label = ratio(label_sums, np.bincount(calendar.of_row, labelled))
    return Evaluation(
        metric="AUC" if data.classifies else "R²",
        folds=folds,
        coefficients=_over_folds([result.coefficients for result in results]),
        predictions=pl.concat(result.predictions for result in results),
        complexity=_complexity_curve(estimator, complexity, data, splits),
        autocorrelation=stats.correlation(mean_label[:-1], mean_label[1:]),
        effective_n=float(labelled.sum() / max(1.0, calendar.ahead(cv.horizon).mean())),
        warnings=_warnings(folds, data),
        dates=calendar.dates,
        masks=masks,
    )


def _without_dates(X: Any, cv: DateSplitter) -> Any:
    """Dates say which rows go where, and are not features."""
    if not hasattr(X, "columns"):
        return X if hasattr(X, "shape") else np.asarray(X)
    named = {name for name in (cv.dates, cv.label_end) if isinstance(name, str)}
    temporal = {name for name in X.columns if str(X[name].dtype).lower().startswith(("date", "period"))}
    return X[[name for name in X.columns if name not in named and name not in temporal]]


def _as_labels(y: Any) -> Floats:
    try:
        labels = np.asarray(y, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"y must hold numbers or booleans ({error}).") from None
    if labels.size != len(labels):
        raise InputError(f"y has shape {labels.shape}. Give one label for each row of X.")
    return labels.ravel()


def _labelled_splits(calendar: Calendar, masks: list[tuple[Flags, Flags]], labelled: Flags) -> list[tuple[Ints, Ints]]:
    """The rows of each split that have a label. One that is not resolved yet is missing, never class 0."""
    rows = calendar.rows_by_date()
    splits = []
    for train_dates, test_dates in masks:
        train = rows(train_dates)
        test = rows(test_dates)
        if labelled[train].any() and labelled[test].any():
            splits.append((train[labelled[train]], test[labelled[test]]))
    if not splits:
        raise InputError("No split has both training and test rows with a label. Give more labelled dates.")
    return splits


def _date_text(date: Any) -> str:
    return str(date.astype("datetime64[D]") if isinstance(date, np.datetime64) else date)


def _mean_of_known(column: pl.Series) -> float:
    known = column.drop_nulls().drop_nans().to_numpy()
    return float(known.mean()) if len(known) else math.nan


def _adjusted_r2(fit: Fit, data: Dataset, rows: int) -> float:
    """The adjustment charges one degree of freedom for a column, which only holds for a linear regression."""
    degrees = rows - data.X.shape[1] - 1
    if data.classifies or degrees <= 0 or not hasattr(final_step(fit.model), "coef_"):
        return math.nan
    return 1 - (1 - fit.score_in) * (rows - 1) / degrees


def _noise_columns(noise: Noise | None) -> dict[str, Any]:
    if noise is None:
        return dict.fromkeys(["noise_in", "noise_out", "noise_gap", "noise"])
    return {
        "noise_in": noise.score_in,
        "noise_out": noise.score_out,
        "noise_gap": noise.score_in - noise.score_out,
        "noise": noise.source,
    }


def _tuned(
    estimator: Any, grid: Mapping[str, Sequence[Any]], data: Dataset, train: Ints, calendar: Calendar, cv: DateSplitter
) -> dict[str, Any]:
    """The settings that walk forward best inside the training rows. The test fold plays no part."""
    inner = calendar.only(train)
    rows = inner.rows_by_date()
    splits = [(train[rows(earlier)], train[rows(later)]) for earlier, later in _inner_masks(inner, cv)]

    def score(settings: dict[str, Any]) -> float:
        scores = [data.fit(clone(estimator).set_params(**settings), *split).score_out for split in splits]
        return float(np.nansum(scores))

    return max(ParameterGrid(grid), key=score)


def _inner_masks(calendar: Calendar, cv: DateSplitter) -> list[tuple[Flags, Flags]]:
    """An early fold is short, so it gets as many inner splits as its purge leaves room for."""
    for n_splits in range(_INNER_SPLITS, 0, -1):
        with suppress(InputError):
            return WalkForward(n_splits, horizon=cv.horizon, label_end=cv.label_end).masks(calendar)
    raise InputError(
        f"A fold trains on {len(calendar.dates):,} dates, too few to tune inside it after the purge. "
        "Use fewer splits or shorter labels, or leave out 'tune'."
    )


def _coefficients(model: Any, data: Dataset) -> dict[str, float]:
    """A linear model's coefficients by name. Other models have none."""
    values = np.ravel(getattr(final_step(model), "coef_", []))
    if hasattr(data.X, "columns"):
        names = [str(name) for name in data.X.columns]
    else:
        names = [f"x{column}" for column in range(data.X.shape[1])]
    if len(getattr(model, "steps", ())) > 1:
        try:
            names = list(model[:-1].get_feature_names_out(names))
        except (AttributeError, ValueError):
            if len(names) != len(values):
                names = [f"feature {column}" for column in range(len(values))]
    return dict(zip(names, values.tolist(), strict=False))


def _over_folds(by_fold: list[dict[str, float]]) -> pl.DataFrame:
    """A column that a fold's selector left out counts as zero there."""
    names = list(dict.fromkeys(name for fold in by_fold for name in fold))
    values = np.array([[fold.get(name, 0.0) for name in names] for fold in by_fold])
    mean = values.mean(axis=0)
    return pl.DataFrame(
        {
            "column": pl.Series(names, dtype=pl.String),
            "mean": mean,
            "deviation": values.std(axis=0, ddof=1 if len(values) > 1 else 0),
            "same_sign": (np.sign(values) == np.sign(mean)).mean(axis=0),
        }
    )


def _complexity_curve(estimator: Any, complexity: Any, data: Dataset, splits: list[tuple[Ints, Ints]]) -> pl.DataFrame:
    """The mean scores over the folds at each value of one setting, or at each number of columns."""
    if complexity is None:
        return pl.DataFrame()
    by_columns = complexity == "columns"
    if by_columns:
        name = "columns"
        values = np.unique(np.linspace(1, data.X.shape[1], _COMPLEXITY_STEPS).round().astype(int)).tolist()
    elif isinstance(complexity, Mapping) and len(complexity) == 1:
        name, values = next(iter(complexity.items()))
    else:
        raise InputError(
            'complexity must be "columns", or one setting with its values, such as {"max_depth": [1, 2, 4]}.'
        )
    rows = []
    for value in values:
        settings = {} if by_columns else {name: value}
        columns = value if by_columns else None
        fits = (data.fit(clone(estimator).set_params(**settings), train, test, columns) for train, test in splits)
        score_in, score_out = np.nanmean([(fit.score_in, fit.score_out) for fit in fits], axis=0)
        rows.append((name, str(value), score_in, score_out))
    return pl.DataFrame(rows, ["setting", "value", "score_in", "score_out"], orient="row")


def _warnings(folds: pl.DataFrame, data: Dataset) -> list[str]:
    warnings = []
    columns = data.X.shape[1]
    fewest_rows = folds["n_train"].to_numpy().min()
    if columns >= fewest_rows - 1:
        warnings.append(
            f"The {columns:,} columns reach the {fewest_rows:,} training rows of a fold, so noise alone can fit them "
            "exactly."
        )
    if (folds["score_out"].fill_nan(0) > _PERFECT).any():
        warnings.append("The fit is perfect out of sample. A column is probably the label, or made from it.")
    elif (folds["score_in"].fill_nan(0) > _PERFECT).any():
        warnings.append(
            "The fit is perfect in sample: the model has memorised its rows, so only the score out of sample means "
            "anything."
        )
    return warnings
