"""Finding each delisting, so that its return is counted exactly once, and giving it a bar."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Floats, Ints, span_of_rows
from outsample._core.dates import month_label, month_of
from outsample._core.errors import InputError, counted
from outsample.io import (
    MISSING_CODES,
    NOTED,
    SETTLED,
    UNSETTLED,
    Returns,
    ReturnsLayout,
    Source,
    SourceNotes,
    collapse,
    conflict,
    convert_delistings,
    delisting_fields,
    in_decimals,
    locate,
    open_tables,
    read_all,
    source_name,
    with_keys,
)
from outsample.market.bars.parts import Part
from outsample.schedule import BarCalendar

_FEWEST_LOSSES = 3
_STRAY_SHARE = 0.02
_LARGEST_USUAL_GAIN = 2.0


@dataclass(frozen=True)
class Delistings:
    """At most one for each asset and month, in order of asset and bar."""

    asset: Ints
    bar: Ints
    state: Floats
    """`SETTLED`, `UNSETTLED` or `NOTED`."""
    payoff: Floats
    """The delisting return, if it is known apart from the returns."""
    apart: Flags
    """Whether the payoff is still to be compounded into its bar."""

    @property
    def paid(self) -> Flags:
        """Which have a return, however it came."""
        return np.isin(self.state, (SETTLED, NOTED))


class DelistingFile:
    """Delistings that are listed beside the returns."""

    def __init__(self, settings: Returns, folder: Path) -> None:
        spelling = Source(date_order=settings.date_order, decimal=settings.decimal)
        tables = open_tables(settings.delistings, spelling, folder)
        rows = convert_delistings(
            in_decimals(read_all((table, delisting_fields(table)) for table in tables), settings.units)
        )
        rows = with_keys(rows, tables[0])
        self._rows = rows.with_columns(month=month_of(rows["day"].to_physical().to_numpy()))
        self._name = source_name(tables)
        self._units = settings.units

    def among(self, assets: list[str], calendar: BarCalendar, notes: SourceNotes) -> pl.DataFrame:
        """Those of `assets` within the calendar: `asset` (its place), `month`, `stated`, `stated_state` and `file`."""
        rows = self._rows.filter(pl.col("month") >= calendar.first_month, pl.col("day").to_physical() <= calendar.until)
        self._check_units(rows["dlret"].to_numpy())
        rows = collapse(rows.drop("dlret"), ["asset", "month"], self._name)
        rows = rows.select(
            "month",
            asset=pl.Series(locate(rows["asset"], assets, self._name) if rows.height else [], dtype=pl.Int32),
            stated="delisting_ret",
            stated_state="delisting",
            file=pl.lit(self._name),
        ).filter(pl.col("asset") >= 0)
        notes.facts.append(f"{self._name} has {counted(rows.height, 'delisting')} of these assets in these months.")
        return rows

    def _check_units(self, returns: Floats) -> None:
        """Delisting returns have no typical size, but some are heavy losses and none passes −100%."""
        stated = returns[np.isfinite(returns) & (returns != 0) & ~np.isin(returns, MISSING_CODES)]
        if self._units == "percent":
            wrong = (stated < 0).sum() >= _FEWEST_LOSSES and stated.min() >= -0.01
        else:
            wrong = len(stated) > 0 and ((stated < -1).mean() > _STRAY_SHARE or np.median(stated) > _LARGEST_USUAL_GAIN)
        if wrong:
            raise InputError(
                f"{self._name}: its returns seem to be in {'decimals' if self._units == 'percent' else 'percent'}, and "
                f'the study\'s are read with units = "{self._units}". Give both files in the same units.'
            )


_PAID = pl.col("state").is_in([SETTLED, NOTED]).fill_null(False)


def merge_delistings(
    in_rows: pl.DataFrame, listed: pl.DataFrame | None, assets: list[str], layout: ReturnsLayout, notes: SourceNotes
) -> pl.DataFrame:
    """One row for each `asset` and `month`, with its `state`, its `payoff`, and the `bar` of its row if it had one.

    `in_rows` came in the same rows as the returns, and has those columns. `listed` came beside them.
    """
    delistings = in_rows.group_by("asset", "month", maintain_order=True).agg(pl.all().drop_nulls().last())
    if not layout.holds_delistings:
        _check_in_rows(delistings.filter(_PAID), assets, notes.name)
    if listed is not None and listed.height:
        delistings = _with_listed(delistings, listed, assets, layout, notes.name)
    return delistings.sort("asset", "month")


def _check_in_rows(paid: pl.DataFrame, assets: list[str], label: str) -> None:
    again = (pl.col("asset").diff(-1) == 0) & (pl.col("month").diff(-1) == -1)
    faults = {
        "and again a month later, as after a join on the asset alone. Remove that column, and name the file it came "
        "from as 'delistings'.": paid.filter(again),
        'that is under −100%. Leave a missing return empty, or set units = "percent".': paid.filter(
            pl.col("payoff") < -1
        ),
    }
    for fault, rows in faults.items():
        if rows.height:
            asset, month = rows.select("asset", "month").row(0)
            raise InputError(f"{label}: {assets[asset]} has a delisting return in {month_label(month)} {fault}")


def _with_listed(
    in_rows: pl.DataFrame, listed: pl.DataFrame, assets: list[str], layout: ReturnsLayout, label: str
) -> pl.DataFrame:
    """A listed delisting counts only where the returns do not hold it already."""
    both = in_rows.join(listed, ["asset", "month"], "full", coalesce=True).sort("asset", "month")
    clashes = both.filter((pl.col("stated") - pl.col("payoff")).abs() > 1e-5)
    if clashes.height:
        asset, payoff, stated = clashes.select("asset", "payoff", "stated").row(0)
        pair = pl.DataFrame({"asset": [assets[asset]] * 2, "delisting return": [payoff, stated]})
        raise conflict(f"{label} and {listed['file'][0]}", pair)
    lacking = pl.col("state") == UNSETTLED if layout.holds_delistings else ~_PAID.any().over("asset")
    wanted = pl.col("stated_state").is_not_null() & lacking
    return both.select(
        "asset",
        "month",
        "bar",
        state=pl.when(wanted).then("stated_state").otherwise("state"),
        payoff=pl.when(wanted).then("stated").otherwise("payoff"),
    )


def place_delistings(merged: pl.DataFrame, parts: list[Part], calendar: BarCalendar) -> Delistings:
    """A delisting is paid on the bar after the asset's last quote, but still in its own month."""
    bar_months = month_of(calendar.days)
    merged = merged.filter(pl.col("month") <= bar_months[-1])
    asset, month, state, payoff = (merged[name].to_numpy() for name in ("asset", "month", "state", "payoff"))
    first_bar = bar_months.searchsorted(month)
    last_bar = np.maximum(bar_months.searchsorted(month, "right") - 1, first_bar)

    last_quote = first_bar - 1
    only_return = np.full(len(asset), np.nan)
    for part in parts:
        inside = slice(*asset.searchsorted([part.assets.start, part.assets.stop]))
        if inside.start < inside.stop:
            last_quote[inside], only_return[inside] = _last_quotes(
                part, calendar, asset[inside], first_bar[inside], last_bar[inside]
            )
    # A return that equals the payoff is the payoff, put there by someone's earlier script.
    in_return = only_return == payoff
    apart = ~np.isnan(payoff) & ~in_return
    bar = np.where(in_return, last_quote, np.minimum(last_quote + 1, last_bar))
    bar_of_row = merged["bar"].fill_null(-1).to_numpy()
    bar = np.where(np.isnan(payoff) & (bar_of_row >= 0), bar_of_row, bar)
    return Delistings(asset, bar.astype(np.int32), state, payoff, apart)


def _last_quotes(
    part: Part, calendar: BarCalendar, asset: Ints, first_bar: Ints, last_bar: Ints
) -> tuple[Ints, Floats]:
    """In each range of an asset's bars: its last good quote (else the bar before), and a lone quote's return."""
    good = part["good"]
    bars = len(calendar.days)
    keys = ((span_of_rows(part.edges) + part.first_asset) * bars + calendar.bar_of(part["day"]))[good]
    returns = (part["ret"] if "ret" in part else part["growth"] - 1)[good]
    bar_zero = asset.astype(np.int64) * bars
    start = keys.searchsorted(bar_zero + first_bar)
    stop = keys.searchsorted(bar_zero + last_bar, "right")
    last_quote = np.where(stop > start, np.append(0, keys)[stop] - bar_zero, first_bar - 1)
    return last_quote, np.where(stop == start + 1, np.append(np.nan, returns)[stop], np.nan)
