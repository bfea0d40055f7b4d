"""`evaluate` and `draw_splits`, for any model. They count as no trial and write nothing unasked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import polars as pl

from outsample.report import Page, Section, evaluation_page, splits_chart
from outsample.workflows._result import Result, summary_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from outsample.evaluation import Evaluation
    from outsample.schedule import DateSplitter


@dataclass(frozen=True, repr=False)
class EvaluationResult(Result):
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
    """Fit a scikit-learn estimator or pipeline on each split, and score it in and out of sample.

    `tune` is a grid of settings, searched by walking forward inside each fold's training rows.
    `complexity` draws scores against one setting's values, or against the number of `"columns"`.
    """
    from outsample.evaluation import cross_evaluate

    found = cross_evaluate(estimator, X, y, cv, groups, tune, complexity)
    page = evaluation_page(found)
    figures = {
        name: getattr(found, name) for name in ("metric", "score_in", "score_out", "autocorrelation", "effective_n")
    }
    return EvaluationResult(summary_of(page, None, 0, **figures, folds=found.folds.to_dicts()), page, evaluation=found)


def draw_splits(cv: "DateSplitter", X: Any = None, groups: Any = None) -> "Figure":
    """Which dates train, which test, and which are purged."""
    calendar = cv.calendar(X, None, groups)
    return Page("", "", sections=[Section("", [splits_chart(calendar.dates, cv.masks(calendar))])]).figures()["splits"]
