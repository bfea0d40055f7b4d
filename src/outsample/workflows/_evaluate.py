"""`evaluate` and `draw_splits`, for any model. They count as no trial and write nothing unasked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import polars as pl

from outsample.report import evaluation_page, splits_figure
from outsample.workflows._pandas import CallerIndex
from outsample.workflows._result import Result, summary_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from outsample.evaluation import Evaluation
    from outsample.schedule import DateSplitter


@dataclass(frozen=True, repr=False)
class EvaluationResult(Result):
    """What `evaluate` returns. It has all that a `Result` has.

    Attributes
    ----------
    folds : DataFrame
        Each fold's scores in and out of sample.
    predictions : DataFrame
        Every test row, with its position in X as `row`.
    evaluation : Evaluation
        The record that both tables come from.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LinearRegression
    >>> from outsample import WalkForward, evaluate
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> result = evaluate(LinearRegression(), X, X[:, 0], WalkForward(4, horizon=1), groups=np.arange(500) // 10)
    >>> result.folds["score_out"].round(6).to_list()
    [1.0, 1.0, 1.0, 1.0]
    """

    evaluation: "Evaluation" = field(kw_only=True)

    @property
    def folds(self) -> pl.DataFrame:
        return self.evaluation.folds

    @property
    def predictions(self) -> pl.DataFrame:
        return self.evaluation.predictions


def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    cv: "DateSplitter",
    *,
    groups: Any = None,
    tune: Mapping[str, Sequence[Any]] | None = None,
    complexity: Any = None,
) -> EvaluationResult:
    """Fit a scikit-learn estimator on each split, and score it in and out of sample, beside noise.

    A regressor is scored by R² against the training mean, and a classifier of 0 and 1 by AUC. The noise
    scores are what the same model gets when the labels mean nothing. For plain least squares on k columns
    and n rows they are k/n in sample and −k/(n − k − 1) out of it. Any other model is fitted once more, on
    shuffled labels, in one fold of typical size. Nothing is written, and no trial is counted.

    Parameters
    ----------
    estimator : scikit-learn estimator or pipeline
        It is cloned for each fit, and all its steps see only the training rows.
    X : array-like of shape (rows, columns)
        The features. Columns of dates are not among them. One feature may also be a Series by date and
        asset, or a frame of dates × assets, whose missing cells are not rows.
    y : array-like of shape (rows,), or a frame of dates × assets
        The labels. Rows with NaN are left out. If X and y both have a pandas index they are paired by label,
        and y must have every label of X.
    cv : splitter
        One of outsample's splitters, such as `WalkForward`.
    groups : array-like of shape (rows,), optional
        Each row's date, if neither X nor `cv` has them. A Series is paired with X by label.
    tune : dict, optional
        A grid of settings, such as ``{"alpha": [1, 100]}``, searched by walking forward inside each fold's
        training rows.
    complexity : "columns" or dict, optional
        Also score the model against the number of columns, or against one setting's values, such as
        ``{"max_depth": [1, 2, 4]}``.

    Returns
    -------
    EvaluationResult
        `folds` has each fold's scores, and `predictions` every test row, with its position in X as `row`.
        `evaluation` also holds the `coefficients` and the `complexity` curve. `save` writes the page.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import Ridge
    >>> from outsample import WalkForward, evaluate
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(2000, 3))
    >>> y = X[:, 0] + random.normal(size=2000)
    >>> result = evaluate(Ridge(), X, y, WalkForward(4, horizon=1), groups=np.arange(2000) // 10)
    >>> round(result.summary["score_out"], 1), abs(result.summary["noise_out"]) < 0.05
    (0.5, True)
    """
    from outsample.evaluation import cross_evaluate

    evaluation = cross_evaluate(estimator, X, y, cv, groups=groups, tune=tune, complexity=complexity)
    page = evaluation_page(evaluation)
    summary = summary_of(
        page,
        tag=None,
        trials=0,
        metric=evaluation.metric,
        score_in=evaluation.score_in,
        score_out=evaluation.score_out,
        noise_in=evaluation.noise_in,
        noise_out=evaluation.noise_out,
        autocorrelation=evaluation.autocorrelation,
        effective_n=evaluation.effective_n,
        folds=evaluation.folds.to_dicts(),
    )
    return EvaluationResult(summary, page, evaluation=evaluation, _caller_index=CallerIndex(rows=X))


def draw_splits(cv: "DateSplitter", X: Any = None, groups: Any = None) -> "Figure":
    """Draw which dates train, which test and which are purged, with a row for each split.

    Parameters
    ----------
    cv : splitter
        One of outsample's splitters.
    X : array-like of shape (rows, columns), optional
        A table with dates in its index or in a column.
    groups : array-like of shape (rows,), optional
        Each row's date, if neither X nor `cv` has them.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from outsample import PurgedKFold, draw_splits
    >>> draw_splits(PurgedKFold(5, horizon=3), groups=range(100)).savefig("splits.png")
    """
    calendar = cv.calendar(X, None, groups)
    return splits_figure(calendar.dates, cv.masks(calendar))
