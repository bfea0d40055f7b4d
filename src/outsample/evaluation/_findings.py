"""Everything a walk-forward found, as plain tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.arrays import Floats, span_of_rows
from outsample._core.errors import counted, listing
from outsample.evaluation._evidence import Evidence, examine
from outsample.evaluation._scores import Scores, hedges_of, score_window, skill_test_of
from outsample.evaluation._slices import Slices, slice_sample
from outsample.evaluation._stresses import largest_outcomes
from outsample.features import Panel
from outsample.models import Fit, Forecasts, Model
from outsample.models.elastic_net import tables

_MANY_EXITS = 20


@dataclass(frozen=True)
class Findings:
    development: Scores
    without_largest: Scores
    """The same without the ten outcomes that are largest in size."""
    evidence: Evidence
    """On the plain book in the development months."""
    adjusted: pl.DataFrame
    """For each development `month`, its return less what the skill test's controls explain, as `value`."""
    book_loadings: dict[str, float]
    """The slopes of the unhedged plain book's development returns on the factors."""
    holdout: Scores | None
    holdout_evidence: Evidence | None
    holdout_change: stats.Estimate | None
    """The holdout's alpha less that of development."""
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


def summarise(forecasts: Forecasts, fits: Sequence[Fit], changes: Mapping[str, Floats], settings: Model) -> Findings:
    """`changes` are the `stressed_changes` of the panel."""
    panel, factors, months = forecasts.panel, forecasts.factors, forecasts.months
    names, last, quoted = list(panel.columns), tables.last_quoted(fits), months.filter(role="development")
    trimmed = _without_largest(forecasts, "development")
    evidence, adjusted = _evidence(forecasts, "development", trimmed, changes)
    has_holdout = fits[-1].cut.role == "holdout"

    by_cut = [score_window(months.filter(cut=number), factors) for number in range(len(fits))]
    copied = {
        "test_first": "first",
        "test_last": "last",
        "r2_out": "r2",
        "ic": "ic",
        "rank_ic": "rank_ic",
        "decile_spread": "decile_spread",
    }
    cuts = tables.cut_table(fits, names, settings).hstack(
        [pl.Series(name, [getattr(each, key) for each in by_cut]) for name, key in copied.items()]
    )
    failed = cuts["failed"].to_numpy() & (forecasts.elastic_net is None)
    cut_of_row = span_of_rows(forecasts.cut_edges, np.uint32)
    table = panel.keys(forecasts.rows).with_columns(
        cuts["role"].gather(cut_of_row),
        forecast=pl.Series(np.where(failed[cut_of_row], np.nan, forecasts.forecast), nan_to_null=True),
        residual=pl.Series(forecasts.residual, nan_to_null=True),
    )
    net = forecasts.elastic_net
    slopes = stats.slopes(quoted["unhedged"].to_numpy(), factors.at(quoted["month"].to_numpy()))
    return Findings(
        development=score_window(quoted, factors),
        without_largest=score_window(trimmed, factors),
        evidence=evidence,
        adjusted=adjusted,
        book_loadings=dict(zip(factors.names, slopes.tolist(), strict=True)),
        holdout=by_cut[-1] if has_holdout else None,
        holdout_evidence=(
            _evidence(forecasts, "holdout", _without_largest(forecasts, "holdout"), changes)[0] if has_holdout else None
        ),
        holdout_change=_holdout_change(forecasts) if has_holdout else None,
        elastic_net=score_window(net.months.filter(role="development"), factors) if net else None,
        selection=tables.selection(fits),
        cuts=cuts,
        months=months,
        forecasts=table,
        coefficients=tables.coefficient_table(fits, names, settings.skill_level),
        columns=tables.column_table(fits, names, settings),
        penalties=tables.penalty_table(fits),
        path=tables.path_table(last, names, settings),
        loadings=tables.loading_table(last, names, factors.names),
        halves=_halves(fits),
        factors=pl.DataFrame(forecasts.factor_returns, factors.names, orient="row"),
        slices=slice_sample(forecasts),
        warnings=_warnings(cuts, int(np.isnan(forecasts.residual).sum()), settings) + _unheld_exits(panel),
    )


def _without_largest(forecasts: Forecasts, role: str) -> pl.DataFrame:
    """The months of one role, scored without its ten outcomes that are largest in size."""
    largest = largest_outcomes(forecasts.panel.outcome[forecasts.rows], forecasts.with_role(role))
    trimmed = forecasts.residual.copy()
    trimmed[largest] = np.nan
    redone = forecasts.scored(np.flatnonzero(np.isin(forecasts.month, forecasts.month[largest])), trimmed)
    return forecasts.months.filter(role=role).update(redone, on="month")


def _evidence(
    forecasts: Forecasts, role: str, trimmed: pl.DataFrame, changes: Mapping[str, Floats]
) -> tuple[Evidence, pl.DataFrame]:
    """On the plain book in the months of one role, and its adjusted returns."""
    inside = (forecasts.months["role"] == role).to_numpy()
    months, factors = forecasts.months.filter(inside), forecasts.factors
    by_month = {name: forecasts.weights.earned(change[forecasts.rows])[inside] for name, change in changes.items()}
    by_month["few outcomes"] = (trimmed["book"] - months["book"]).to_numpy()
    book, earned = np.where(months["scored"] > 0, months["book"], np.nan), months["month"].to_numpy()
    ((evidence, test),) = examine(
        book[:, None],
        factors.at(earned),
        hedges_of(months)[:, None],
        {name: change[:, None] for name, change in by_month.items()},
        factors.others_at(earned),
    )
    scores = score_window(months, factors)
    evidence = replace(evidence, ic=scores.ic, ic_t=scores.ic_t, sharpe=scores.sharpe)
    return evidence, pl.DataFrame({"month": earned, "value": test.adjusted})


def _holdout_change(forecasts: Forecasts) -> stats.Estimate:
    # A holdout is too short to fit the controls' slopes, so both windows share them.
    months = forecasts.months.filter(pl.col("role").is_in(["development", "holdout"]), pl.col("scored") > 0)
    adjusted, later = skill_test_of(months, forecasts.factors).adjusted, (months["role"] == "holdout").to_numpy()
    return stats.change_in_mean(adjusted[~later], adjusted[later])


def _halves(fits: Sequence[Fit]) -> pl.DataFrame:
    bits = [np.packbits(fit.halves, axis=1, bitorder="little").view("<u8")[:, 0] for fit in fits]
    return pl.DataFrame({"train_end": map(tables.train_end, fits), "buckets": bits})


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


def _unheld_exits(panel: Panel) -> list[str]:
    """A sentence if most of the names that vanish are out of the book just in time."""
    rows = panel.formations.row_of_cell[panel.formations.history.vanishing]
    incomplete = int((~panel.complete[rows[rows < len(panel.complete)]]).sum())
    if incomplete < max(_MANY_EXITS, 0.8 * len(rows)):
        return []
    return [
        f"Of {counted(len(rows), 'name')} that vanish with no delisting return, {incomplete:,} lack a characteristic "
        "at their last close, so no book holds them as they go. Nobody knew that then. The check on missing "
        "delistings charges their loss to the month before."
    ]
