"""Everything a walk-forward found, as plain tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from outsample._core.arrays import or_zero, span_of_rows
from outsample._core.errors import counted, listing
from outsample.model import _tables
from outsample.model._forecasts import Forecasts
from outsample.model._scores import Scores, score_window
from outsample.model._settings import Model
from outsample.model._slices import Slices, slice_sample
from outsample.model._walk import Fit

_LARGEST = 10


@dataclass(frozen=True)
class Findings:
    development: Scores
    without_largest: Scores
    """The same without the ten outcomes that are largest in size."""
    holdout: Scores | None
    elastic_net: Scores | None
    """Its development scores, if the forecasts are from a user's own model."""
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
    slices: Slices
    warnings: list[str]


def summarise(forecasts: Forecasts, fits: Sequence[Fit], settings: Model) -> Findings:
    panel, factors, months = forecasts.panel, forecasts.factors, forecasts.months
    names, last, quoted = list(panel.columns), _tables.last_quoted(fits), months.filter(role="development")
    size = np.where(forecasts.with_role("development"), or_zero(np.abs(panel.outcome[forecasts.rows])), -1)
    largest = np.argpartition(-size, min(_LARGEST, len(size)) - 1)[:_LARGEST]
    trimmed = forecasts.residual.copy()
    trimmed[largest] = np.nan
    redone = forecasts.scored(np.flatnonzero(np.isin(forecasts.month, forecasts.month[largest])), trimmed)

    by_cut = [score_window(months.filter(cut=number), factors) for number in range(len(fits))]
    copied = {
        "test_first": "first",
        "test_last": "last",
        "r2_out": "r2",
        "ic": "ic",
        "rank_ic": "rank_ic",
        "decile_spread": "decile_spread",
    }
    cuts = _tables.cut_table(fits, names, settings).hstack(
        [pl.Series(name, [getattr(each, key) for each in by_cut]) for name, key in copied.items()]
    )
    failed = cuts["failed"].to_numpy() & (forecasts.elastic_net is None)
    cut_of_row = span_of_rows(forecasts.cut_edges, np.uint32)
    table = panel.keys(forecasts.rows).with_columns(
        cuts["role"].gather(cut_of_row),
        forecast=pl.Series(np.where(failed[cut_of_row], np.nan, forecasts.forecast), nan_to_null=True),
        residual=pl.Series(forecasts.residual, nan_to_null=True),
    )
    return Findings(
        score_window(quoted, factors),
        score_window(quoted.update(redone, on="month"), factors),
        by_cut[-1] if fits[-1].cut.role == "holdout" else None,
        score_window(forecasts.elastic_net.months.filter(role="development"), factors)
        if forecasts.elastic_net
        else None,
        _tables.selection(fits),
        cuts,
        months,
        table,
        _tables.coefficient_table(fits, names),
        _tables.column_table(fits, names, settings),
        _tables.penalty_table(fits),
        _tables.path_table(last, names, settings),
        _tables.loading_table(last, names, factors.names),
        _halves(fits),
        pl.DataFrame(factors.at(months["month"].to_numpy()), factors.names, orient="row"),
        slice_sample(forecasts),
        _warnings(cuts, int(np.isnan(forecasts.residual).sum()), settings),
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
