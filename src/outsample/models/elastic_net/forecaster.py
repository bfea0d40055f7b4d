"""The elastic net as a forecaster, and all that its fits say besides their forecasts."""

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Ints
from outsample._core.errors import listing
from outsample.models._fit_tables import FitTables, IcLosses, describe_folds
from outsample.models._forecaster import FoldData
from outsample.models._forecasts import Forecasts
from outsample.models._settings import Model
from outsample.models.elastic_net import tables
from outsample.models.elastic_net.walk_forward import FoldFit, walk_forward

_WHY_DROPPED = {"dropped": "no variance is left after partialling", "barred": "it repeats the quality column"}


class ElasticNetForecaster:
    """Fits an elastic net at each fold, and keeps the fits for `fit_tables`."""

    def __init__(self, settings: Model) -> None:
        self._settings = settings
        self.fits: list[FoldFit] = []

    def forecast(self, data: FoldData) -> Forecasts:
        self.fits = walk_forward(data, self._settings)
        return data.forecasts(fit.forecast for fit in self.fits)

    def fit_tables(self, data: FoldData) -> FitTables:
        """The tables of the last call of `forecast`, which must have had the same `data`."""
        fits = self.fits
        settings = self._settings
        names = data.columns
        development = tables.development_fits(fits)
        last = development[-1]
        folds = describe_folds(data).hstack(tables.fold_table(fits, names, settings))
        first_halves = [_as_bits(fit.halves) for fit in fits]
        return FitTables(
            folds=folds,
            coefficients=tables.coefficient_table(fits, folds["train_end"], names, settings.skill_level),
            columns=tables.column_table(fits, names, settings),
            penalties=tables.penalty_table(fits),
            path=tables.path_table(last, names, settings),
            loadings=tables.loading_table(last, names, data.panel.factors.names),
            halves=folds.select("train_end", buckets=pl.Series(first_halves)),
            selection=tables.selection(fits),
            ic_losses=IcLosses(
                periods=np.concatenate([fit.test_periods for fit in development]),
                values=np.hstack([fit.period_ic[0] - fit.ic_without for fit in development]).T,
            ),
            correlations=last.problem.gram,
            warnings=_warnings(folds, settings),
        )


def _as_bits(halves: Flags) -> Ints:
    """One 64-bit integer for each row of pairs × buckets, whose lowest bit is the first bucket."""
    return np.packbits(halves, axis=1, bitorder="little").view("<u8")[:, 0]


def _warnings(folds: pl.DataFrame, settings: Model) -> list[str]:
    """Of dropped columns, failed fits and biased residuals."""
    warnings = []
    for key, reason in _WHY_DROPPED.items():
        times = folds[key].explode().drop_nulls().value_counts(name="times").sort(key)
        for (count,), group in times.group_by("times", maintain_order=True):
            where = "every cut" if count == folds.height else f"{count} of {folds.height} cuts"
            names = listing((repr(name) for name in group[key]), 20)
            warnings.append(f"Dropped {names} at {where}: {reason}.")
    failed = folds.filter("failed")["test_year"]
    if len(failed):
        warnings.append(
            f"The fit for {listing(failed, 10)} hit the cap of {settings.max_iterations:,} iterations. It is "
            "not used, and those years hold nothing. Raise max_iterations under [model]."
        )
    if settings.residuals == "in-window":
        warnings.append(
            "In-window residuals bias the coefficients of columns made from past prices. They are for "
            "reproducing published work; forecasts are still scored on the tradable residual."
        )
    return warnings
