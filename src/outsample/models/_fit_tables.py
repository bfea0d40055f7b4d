"""What a forecaster's fits say besides their forecasts. Only the elastic net fills all of it."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints, or_zero
from outsample.models._forecaster import FoldData, Forecaster

_ROWS_FOR_CORRELATIONS = 50_000
_COEFFICIENTS = {
    "train_end": pl.Date,
    "column": pl.String,
    **dict.fromkeys(("coefficient", "frequency", "null_size", "null_frequency", "mean", "scale"), pl.Float64),
}


class IcLosses(NamedTuple):
    """What the forecasts lose without each column."""

    periods: Ints
    """The development periods, in which the outcomes were earned."""
    values: Floats
    """Development periods × columns: the IC, less that of a refit without the column."""


@dataclass(frozen=True)
class FitTables:
    """Tables of the fits. "The last fold" is the last development fold."""

    folds: pl.DataFrame
    """A row for each fold."""
    correlations: Floats
    """Characteristics × characteristics, in the last fold's training rows."""
    coefficients: pl.DataFrame = field(default_factory=partial(pl.DataFrame, schema=_COEFFICIENTS))
    """A row for each fold and column."""
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    """A row for each column, at the last fold."""
    penalties: pl.DataFrame = field(default_factory=pl.DataFrame)
    """A row for each penalty of the grid."""
    path: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The last fold's coefficients: a row for each penalty of a finer grid and each column."""
    loadings: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Each column's correlation with each factor, at the last fold."""
    halves: pl.DataFrame = field(default_factory=pl.DataFrame)
    """For each fold, the buckets in the first half of each pair, as the bits of an integer."""
    selection: dict[str, float] = field(default_factory=dict)
    """The live count and keep-rate, beside what no skill gives."""
    ic_losses: IcLosses | None = None
    warnings: list[str] = field(default_factory=list)


def fit_tables_of(forecaster: Forecaster, data: FoldData) -> FitTables:
    """The forecaster's own, if it has a method `fit_tables`, and otherwise what the data alone can say."""
    if hasattr(forecaster, "fit_tables"):
        return forecaster.fit_tables(data)
    last_fold = [fold for fold in data.folds if fold.role == "development"][-1]
    rows = data.training_rows(last_fold)
    sample = rows[:: max(1, len(rows) // _ROWS_FOR_CORRELATIONS)]
    values = np.array([column[sample] for column in data.panel.columns.values()], float)
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.atleast_2d(np.corrcoef(values))
    return FitTables(folds=describe_folds(data).with_columns(failed=False), correlations=or_zero(correlations))


def describe_folds(data: FoldData) -> pl.DataFrame:
    """A row for each fold, with what is known of it before any fit."""
    schedule = data.panel.schedule
    train_ends = np.array([fold.train_end for fold in data.folds])
    return pl.DataFrame(
        {
            "train_end": schedule.date(train_ends),
            "train_start": [fold.train_years[0] for fold in data.folds],
            "test_year": schedule.year(train_ends + 1).astype(np.int64),
            "role": [fold.role for fold in data.folds],
            "n_train": [sum(len(data.trainable[year]) for year in fold.train_years) for fold in data.folds],
        }
    )
