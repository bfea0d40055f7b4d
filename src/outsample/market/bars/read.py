"""Reading the returns of a study, cut off before its holdout."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Floats
from outsample._core.dates import month_label, month_of, span_label
from outsample._core.errors import InputError, counted
from outsample._core.threads import side_by_side
from outsample.io import (
    CacheEntry,
    Returns,
    ReturnsLayout,
    SourceNotes,
    Table,
    check_units,
    is_french,
    loose_name,
    marked_as_missing,
    missing_marks,
    open_tables,
    read_french,
    source_name,
)
from outsample.io.vendors import crsp
from outsample.io.vendors import long_table as retail
from outsample.io.vendors import wide_table as wide
from outsample.market._history import History
from outsample.market.bars.delistings import DelistingFile, settled
from outsample.market.bars.months import covered_months
from outsample.market.bars.reduce import Entries, as_error, hold_to_the_calendar
from outsample.market.bars.scan import Scan, scan

_READERS = (crsp.read_ciz, crsp.read_legacy, wide.read_yfinance, retail.read_long, wide.read_wide)
_DROPPED = {
    "partial": "in months that the file covers only in part",
    "repeated": "that repeat another",
    "bad": "with no usable quote",
}

LastMonth = Callable[[int, int], int]
"""From the first and last months that the file covers, the last one that may be read."""


def recognise(table: Table) -> tuple[Table, ReturnsLayout]:
    """The table's layout, and the table to read it from."""
    if is_french(table):
        source = table.source.model_copy(update={"holds": "returns"})
        (portfolios,) = open_tables(read_french(table), source, Path())
        return portfolios, replace(recognise(portfolios)[1], name="Ken French portfolios", in_decimals=True)
    for reader in _READERS:
        if layout := reader(table):
            return table, layout
    raise wide.no_layout(table)


@dataclass(frozen=True)
class ReadReturns:
    history: History
    notes: SourceNotes
    rows: int
    close_only: bool
    keep: Callable[[], None]
    """Caches what was parsed. To be called once it is certain that no month in it is sealed."""


def read_returns(settings: Returns, folder: Path, last_month: LastMonth, any_cut: bool) -> ReadReturns:
    """With `any_cut`, a cached reading will do wherever it was cut off."""
    key = settings.model_dump(exclude={"path", "delistings"})
    entry = CacheEntry([settings.path, settings.delistings], folder, key)
    stored = entry.load()
    if stored and (last_month(*stored[1]["covered"]) == stored[1]["last_month"] or any_cut):
        facts, unsaved = stored[1], []
        history = History.from_arrays(facts["assets"], facts["daily"], facts["last_month"], stored[0])
    else:
        history, facts = _parse(settings, folder, last_month)
        unsaved = [history]

    def keep() -> None:
        while unsaved:
            entry.save(unsaved.pop().arrays(), facts)

    return ReadReturns(history, SourceNotes(**facts["reading"]), facts["rows"], facts["close_only"], keep)


def _parse(settings: Returns, folder: Path, last_month: LastMonth) -> tuple[History, dict[str, Any]]:
    tables = open_tables(settings.path, settings, folder)
    sources = [recognise(table) for table in tables]
    layout = _common_layout(sources)
    label = tables[0].label if len(tables) == 1 else source_name(tables)
    notes = SourceNotes("returns", source_name(tables), layout.name, list(layout.facts))
    if layout.close_only:
        notes.warn(
            "it has only a close, which is taken as adjusted for splits and dividends, as Yahoo's is. "
            "If it is not, every split is read as a crash."
        )
    units = "decimal" if layout.in_decimals else settings.units
    scanned, beside = side_by_side(
        lambda: scan(sources, units, label),
        lambda: None if settings.delistings is None else DelistingFile(settings, folder),
    )
    daily, months = scanned.daily, covered_months(scanned.days, scanned.rows, scanned.daily)
    if months.last < months.first:
        raise InputError(f"{label}: it does not reach the end of any month. Give more history.")
    last = last_month(months.first, months.last)
    whole = months.has_close[: last - months.first + 1]
    if not whole.any():
        raise InputError(f"{label}: it reaches the end of no month up to {month_label(last)}. Give whole months.")
    entries, counts = Entries(scanned, months.first, whole), _counts(scanned, months.first, whole)
    assets, listed = entries.assets, pl.DataFrame()
    if beside:  # A name may be delisted in the month after its last row.
        listed = beside.among(assets, (int(entries.first.min()), last), notes)
        entries.widen(listed["asset"].to_numpy(), listed["month"].to_numpy())
    days = months.days[month_of(months.days) <= last].astype(np.int32)
    history = History.spanning(assets, entries.first, entries.last, daily, last, days)
    history.fields.update(entries.fields(history))
    if layout.has_returns:
        _check_returns(history.fields.pop("first_value", history.fields["ret"]), history, units, label)
    if fault := scanned.tally.fault(last):
        raise as_error(fault, scanned.names[fault.asset], not layout.has_returns, label)
    if daily:
        hold_to_the_calendar(history, months, not layout.has_returns)
    history = settled(history, listed, layout, notes)
    notes.facts.insert(
        0,
        f"{'Daily' if daily else 'Monthly'}; {counted(counts['rows'], 'row')} of {counted(len(assets), 'asset')} from "
        f"{month_label(months.first)} to {month_label(last)}"
        + (f"; returns in {units} units." if layout.has_returns else "."),
    )
    notes.facts.extend(
        f"Dropped {counted(counts[kind], 'row')} {why}." for kind, why in _DROPPED.items() if counts[kind]
    )
    if twins := _spelled_alike(assets):
        notes.warn(f"{' and '.join(twins)} are taken as different assets. If they are one, spell it in one way.")
    facts = {"assets": assets, "daily": daily, "rows": counts["rows"], "reading": asdict(notes)}
    return history, facts | {
        "covered": [months.first, months.last],
        "last_month": last,
        "close_only": layout.close_only,
    }


def _check_returns(returns: Floats, history: History, units: str, label: str) -> None:
    """`returns` has one of each cell's rows."""
    check_units(returns, history.daily, units, label)
    # A stock may lose 99.99%, but not in two months running. The tally finds the marks that are lower still.
    marks = missing_marks(returns, units)
    if len(runs := history.running(marks[returns[marks] > -1])):
        asset, month = history.assets[history.asset[runs[0]]], history.month[runs[0]]
        raise marked_as_missing(label, asset, span_label(month, month + 1), returns[runs[0]])


def _counts(scanned: Scan, first: int, whole: Flags) -> dict[str, int]:
    """The rows in the months from `first` that `whole` spans, and those that were dropped."""
    place = month_of(scanned.days) - first
    inside = place < len(whole)
    rows, kept = int(scanned.rows[inside].sum()), inside & whole.take(place, mode="clip")
    repeated, bad = scanned.dropped[:, kept].sum(axis=1).tolist()
    return {"rows": rows, "partial": rows - int(scanned.rows[kept].sum()), "repeated": repeated, "bad": bad}


def _spelled_alike(assets: list[str]) -> list[str]:
    """The first names that may be one asset."""
    keys = [loose_name(name).rstrip("-") for name in assets]
    shared = next((key for key, times in Counter(keys).items() if times > 1), None)
    return [name for name, key in zip(assets, keys, strict=True) if key == shared]


def _common_layout(sources: list[tuple[Table, ReturnsLayout]]) -> ReturnsLayout:
    first, layout = sources[0]
    for table, other in sources:
        if (other.name, other.has_returns) != (layout.name, layout.has_returns):
            raise InputError(
                f"{first.label} and {table.label} are laid out differently ({layout.name}, "
                f"{other.name}). Name only files of one kind, with a glob such as prices/*.csv."
            )
    return next((other for _, other in sources if other.close_only), layout)
