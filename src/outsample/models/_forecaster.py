"""What a forecaster is given, and what it must give back."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from outsample._core.arrays import Floats, Ints, run_edges, spans
from outsample._core.errors import InputError
from outsample._core.progress import Progress, silent
from outsample.features import Panel
from outsample.models._forecasts import Forecasts
from outsample.risk import Residuals
from outsample.schedule import HOLDOUT_YEAR, Fold


@dataclass(frozen=True, repr=False)
class FoldData:
    """The rows, residuals and folds that every forecaster of a study sees. outsample makes it.

    Use `training_set`, `test_set` and `forecasts`, which cannot leak. The attributes hold every
    date, and are for a forecaster that shares work among folds.

    Parameters
    ----------
    panel : Panel
        The characteristics. Its outcomes run from each order's fill to the next fill.
    residuals : Residuals
        Those outcomes, hedged.
    folds : list of Fold
        In order of time.
    progress : callable
        To be called with a stage's name, the steps done and the steps in all.

    Examples
    --------
    >>> import numpy as np
    >>> def least_squares(data, fold):
    ...     X, y = data.training_set(fold)
    ...     return data.test_set(fold) @ np.linalg.lstsq(X, y)[0]
    """

    panel: Panel
    residuals: Residuals
    folds: list[Fold]
    progress: Progress = silent

    @property
    def columns(self) -> list[str]:
        """The names of the characteristics."""
        return list(self.panel.columns)

    def training_set(self, fold: Fold) -> tuple[Floats, Floats]:
        """Rows × characteristics, and the winsorized residual in decimals, of all that a fold may learn from."""
        rows = self.training_rows(fold)
        return self._characteristics(rows), self.target[rows]

    def test_set(self, fold: Fold) -> Floats:
        """Rows × characteristics of all that a fold must forecast."""
        return self._characteristics(self.forecastable[fold.test_year])

    def forecasts(self, values_by_fold: Iterable[ArrayLike]) -> Forecasts:
        """From one array for each fold, with a value for each row of its test set."""
        values = [np.asarray(array, float).ravel() for array in values_by_fold]
        if len(values) != len(self.folds):
            raise InputError(f"Your model gave forecasts for {len(values)} of {len(self.folds)} folds. Give them all.")
        for fold, array in zip(self.folds, values, strict=True):
            if len(array) != len(self.forecastable[fold.test_year]) or not np.isfinite(array).all():
                raise InputError(
                    f"Your model did not give one finite forecast for each row {self.describe(fold)}. Correct its "
                    "predictions."
                )
        panel = self.panel
        return Forecasts(
            dates=panel.schedule.date(np.arange(len(panel.schedule))),
            assets=panel.assets,
            period=panel.period[self.test_rows],
            asset=panel.asset[self.test_rows],
            value=np.concatenate(values),
            fold=np.repeat(np.arange(len(values), dtype=np.int16), [len(array) for array in values]),
        )

    def describe(self, fold: Fold) -> str:
        """A fold in a sentence."""
        return f"on the cut trained to {self.panel.schedule.label(fold.train_end)}"

    @cached_property
    def target(self) -> Floats:
        """By row of the panel: the residual of the winsorized outcome."""
        return self.residuals.residual + (self.panel.winsorized_outcome() - self.panel.outcome)

    @cached_property
    def forecastable(self) -> dict[int, Ints]:
        """The rows of the panel that have every characteristic and loadings, by the year of their outcome."""
        panel = self.panel
        earned = panel.formations.periods + 1
        years = panel.schedule.year(earned)
        if self.folds[-1].role == "holdout":
            years[earned > self.folds[-1].train_end] = HOLDOUT_YEAR
        usable = panel.complete & ~np.isnan(self.residuals.loadings[:, 0])
        by_year: dict[int, Ints] = {}
        for formations in spans(run_edges(years)):
            first = panel.edges[formations.start]
            stop = panel.edges[formations.stop]
            rows = first + np.flatnonzero(usable[first:stop])
            if len(rows):
                by_year[int(years[formations.start])] = rows
        return by_year

    @cached_property
    def trainable(self) -> dict[int, Ints]:
        """The forecastable rows whose outcome is known, by the year of that outcome."""
        known = {year: rows[~np.isnan(self.panel.outcome[rows])] for year, rows in self.forecastable.items()}
        return {year: rows for year, rows in known.items() if len(rows)}

    def training_rows(self, fold: Fold) -> Ints:
        """The rows of the panel that a fold may learn from."""
        return np.concatenate([self.trainable[year] for year in fold.train_years])

    @cached_property
    def test_rows(self) -> Ints:
        """The row of the panel behind each forecast."""
        return np.concatenate([self.forecastable[fold.test_year] for fold in self.folds])

    def _characteristics(self, rows: Ints) -> Floats:
        return np.array([column[rows] for column in self.panel.columns.values()], float).T


@runtime_checkable
class Forecaster(Protocol):
    """Anything that forecasts each fold's test rows from its training rows. Give one as `kind` under `[model]`.

    Examples
    --------
    >>> import outsample
    >>> class FirstColumn:
    ...     def forecast(self, data):
    ...         return data.forecasts(0.001 * data.test_set(fold)[:, 0] for fold in data.folds)
    >>> market = outsample.synthetic.simulate_market(names=30, years=9)
    >>> study = outsample.Study(returns=market.returns, characteristics=market.signals, model={"kind": FirstColumn()})
    >>> outsample.run(study).coefficients.height
    0
    """

    def forecast(self, data: FoldData) -> Forecasts:
        """Forecast every fold.

        Parameters
        ----------
        data : FoldData
            The folds, with each one's training set and test set.

        Returns
        -------
        Forecasts
            `data.forecasts(...)` of one array for each fold.
        """
