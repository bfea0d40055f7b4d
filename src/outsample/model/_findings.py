"""Everything a walk-forward found, as plain tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, run_edges, spans
from outsample._core.errors import counted, listing
from outsample._core.threads import serial_blas
from outsample.data import Panel
from outsample.model import _tables
from outsample.model._residuals import Residuals
from outsample.model._scores import Scores, score_months, score_window, turnover
from outsample.model._settings import Model
from outsample.model._walk import Fit

_LARGEST = 10


@dataclass(frozen=True)
class Findings:
    development: Scores
    without_largest: Scores
    """The same without the ten outcomes that are largest in size."""
    holdout: Scores | None
    selection: dict[str, float]
    """The development cuts' live count and keep-rate, and those and the IC without skill."""
    cuts: pl.DataFrame
    months: pl.DataFrame
    forecasts: pl.DataFrame
    coefficients: pl.DataFrame
    columns: pl.DataFrame
    penalties: pl.DataFrame
    path: pl.DataFrame
    loadings: pl.DataFrame
    halves: pl.DataFrame
    """For each cut and pair, a bit for each bucket of its first half."""
    factors: pl.DataFrame
    """The factor returns of each row of `months`."""
    warnings: list[str]


def summarise(panel: Panel, residuals: Residuals, fits: Sequence[Fit], settings: Model) -> Findings:
    assert panel.factors is not None
    names, last = list(panel.columns), _tables.last_quoted(fits)
    rows = np.concatenate([fit.rows for fit in fits])
    forecast = np.concatenate([fit.forecast for fit in fits])
    cut_of_row = np.repeat(np.arange(len(fits), dtype=np.uint32), [len(fit.rows) for fit in fits])
    roles = pl.Series("role", [fit.cut.role for fit in fits])
    month, residual = panel.month[rows], residuals.residual[rows]

    def scored(some: slice | np.ndarray, earned: Floats) -> pl.DataFrame:
        overnight = None if panel.overnight is None else panel.overnight[rows[some]]
        return score_months(month[some], forecast[some], earned[some], overnight)

    with serial_blas():
        months = scored(slice(None), residual).with_columns(turnover=turnover(month, panel.asset[rows], forecast))
        cut_of_month = cut_of_row[run_edges(month)[:-1]]
        months = months.with_columns(roles.gather(cut_of_month))
        quoted = months.filter(role="development")

        size = np.where((roles == "development").to_numpy()[cut_of_row], np.abs(panel.outcome[rows]), np.nan)
        largest = np.argpartition(-np.nan_to_num(size, nan=-1), min(_LARGEST, len(size)) - 1)[:_LARGEST]
        trimmed = residual.copy()
        trimmed[largest] = np.nan
        redone = scored(np.flatnonzero(np.isin(month, month[largest])), trimmed)

        by_cut = [score_window(months[span], panel.factors) for span in spans(run_edges(cut_of_month))]
        cuts = _tables.cut_table(fits, names, settings).with_columns(
            test_first=pl.Series([each.first for each in by_cut]),
            test_last=pl.Series([each.last for each in by_cut]),
            r2_out=pl.Series([each.r2 for each in by_cut]),
            ic=pl.Series([each.ic for each in by_cut]),
            rank_ic=pl.Series([each.rank_ic for each in by_cut]),
            decile_spread=pl.Series([each.decile_spread for each in by_cut]),
        )
    failed = cuts["failed"].to_numpy()[cut_of_row]
    forecasts = panel.keys(rows).with_columns(
        roles.gather(cut_of_row),
        forecast=pl.Series(np.where(failed, np.nan, forecast), nan_to_null=True),
        residual=pl.Series(residual, nan_to_null=True),
    )
    return Findings(
        score_window(quoted, panel.factors),
        score_window(quoted.update(redone, on="month"), panel.factors),
        by_cut[-1] if fits[-1].cut.role == "holdout" else None,
        _tables.selection(fits),
        cuts,
        months,
        forecasts,
        _tables.coefficient_table(fits, names),
        _tables.column_table(fits, names, settings),
        _tables.penalty_table(fits),
        _tables.path_table(last, names, settings),
        _tables.loading_table(last, names, panel.factors.names),
        _halves(fits),
        pl.DataFrame(panel.factors.at(months["month"].to_numpy()), panel.factors.names, orient="row"),
        _warnings(cuts, int(np.isnan(residual).sum()), settings),
    )


def _halves(fits: Sequence[Fit]) -> pl.DataFrame:
    bits = [np.packbits(fit.halves, axis=1, bitorder="little").view("<u8")[:, 0] for fit in fits]
    return pl.DataFrame({"train_end": map(_tables.train_end, fits), "buckets": bits})


def _warnings(cuts: pl.DataFrame, vanished: int, settings: Model) -> list[str]:
    found = []
    reasons = {"dropped": "no variance is left after partialling", "barred": "it repeats the quality column"}
    for key, reason in reasons.items():
        times = cuts[key].explode().drop_nulls().value_counts(name="times").sort(key)
        for (count,), group in times.group_by("times", maintain_order=True):
            where = "every cut" if count == cuts.height else f"{count} of {cuts.height} cuts"
            found.append(f"Dropped {listing((repr(name) for name in group[key]), 20)} at {where}: {reason}.")
    if len(failed := cuts.filter("failed")["test_year"]):
        found.append(
            f"The fit for {listing(failed, 10)} hit the cap of {settings.max_iterations:,} iterations. It is "
            "not used, and those years hold nothing. Raise max_iterations under [model]."
        )
    if vanished:
        found.append(
            f"{counted(vanished, 'forecast')} found no return for the next month, because the name vanished or "
            "its price broke. They are held, earn zero and are left out of the scores."
        )
    if settings.residuals == "in-window":
        found.append(
            "In-window residuals bias the coefficients of columns made from past prices. They are for "
            "reproducing published work; forecasts are still scored on the tradable residual."
        )
    return found
