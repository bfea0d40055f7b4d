"""Reading the returns of a study, cut off before its holdout."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from outsample._core.arrays import stable_order
from outsample._core.calendar import month_label
from outsample._core.errors import InputError, counted
from outsample._core.threads import in_threads
from outsample.data._audit import Reading, source_name
from outsample.data._cache import Entry
from outsample.data._files import Table, open_tables
from outsample.data._french import is_french, read_french
from outsample.data._history import History
from outsample.data._returns import crsp, retail, wide
from outsample.data._returns.delistings import add_delisting_file, settle
from outsample.data._returns.gather import Gathered
from outsample.data._returns.layout import Layout
from outsample.data._returns.months import covered_months
from outsample.data._returns.reduce import Reduction, in_order, is_daily
from outsample.data._settings import Returns

_READERS = (crsp.read_ciz, crsp.read_legacy, wide.read_yfinance, retail.read_long, wide.read_wide)
_DROPPED = {
    "partial": "in months that the file covers only in part",
    "repeated": "that repeat another",
    "bad": "with no usable quote",
}

LastMonth = Callable[[int, int], int]
"""From the first and last months that the file covers, the last one that may be read."""


def recognise(table: Table) -> tuple[Table, Layout]:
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
    reading: Reading
    rows: int
    keep: Callable[[], None]
    """Caches what was parsed. To be called once it is certain that no month in it is sealed."""


def read_returns(settings: Returns, folder: Path, last_month: LastMonth, any_cut: bool) -> ReadReturns:
    """With `any_cut`, a cached reading will do wherever it was cut off."""
    key = settings.model_dump(exclude={"path", "delistings"})
    entry = Entry([settings.path, settings.delistings], folder, key)
    stored = entry.load()
    if stored and (last_month(*stored[1]["covered"]) == stored[1]["last_month"] or any_cut):
        cells, facts, unsaved = stored[0].collect(), stored[1], []
    else:
        cells, facts = _parse(settings, folder, last_month)
        unsaved = [cells]

    def keep() -> None:
        while unsaved:
            entry.save(unsaved.pop(), facts)

    history = History.from_cells(facts["assets"], cells, facts["daily"], facts["last_month"])
    return ReadReturns(history, Reading(**facts["reading"]), facts["rows"], keep)


def _parse(settings: Returns, folder: Path, last_month: LastMonth) -> tuple[pl.DataFrame, dict[str, Any]]:
    tables = open_tables(settings.path, settings, folder)
    sources = [recognise(table) for table in tables]
    layout = _common_layout(sources)
    label = tables[0].label if len(tables) == 1 else source_name(tables)
    reading = Reading("returns", source_name(tables), layout.name, list(layout.facts))
    if layout.warning:
        reading.warn(layout.warning)
    with tempfile.TemporaryDirectory(prefix="outsample-") as scratch:
        gathered = Gathered(Path(scratch))
        for batch in in_threads(lambda task: task(), _tasks(sources)):
            if batch:
                gathered.add(*batch)
        if gathered.is_empty:
            raise InputError(f"{label}: it has no rows of data. Export it again.")
        parts = gathered.parts()
        ordered = [in_order(next(parts))]
        daily = is_daily(ordered[0], label)
        months = covered_months(*gathered.days(), daily)
        if months.last < months.first:
            raise InputError(f"{label}: it does not reach the end of any month. Give more history.")
        last = last_month(months.first, months.last)
        names = gathered.names()
        by_code = dict(zip(names.to_physical(), names.cast(pl.String), strict=True))
        units = "decimal" if layout.in_decimals else settings.units
        reduce = Reduction(label, layout, by_code, months, last, daily, units)
        reduced = [reduce(ordered.pop()), *in_threads(lambda part: reduce(in_order(part)), parts)]
    counts = sum((count for _, count in reduced), Counter[str]())
    assets, cells = _by_name(pl.concat(part for part, _ in reduced if part.height), by_code)
    del reduced
    reading.facts.insert(
        0,
        f"{'Daily' if daily else 'Monthly'}; {counted(counts['rows'], 'row')} of "
        f"{counted(len(assets), 'asset')} from {month_label(months.first)} to {month_label(last)}"
        + (f"; returns in {units} units." if _has_returns(layout) else "."),
    )
    reading.facts.extend(
        f"Dropped {counted(counts[kind], 'row')} {why}." for kind, why in _DROPPED.items() if counts[kind]
    )
    if settings.delistings is not None:
        cells = add_delisting_file(cells, assets, last, layout, settings, folder, reading)
    cells = settle(cells, reading)
    facts = {"assets": assets, "daily": daily, "rows": counts["rows"], "reading": asdict(reading)}
    return cells, facts | {"covered": [months.first, months.last], "last_month": last}


def _has_returns(layout: Layout) -> bool:
    return any(key.split()[0] == "ret" for key in layout.fields)


def _common_layout(sources: list[tuple[Table, Layout]]) -> Layout:
    first, layout = sources[0]
    for table, other in sources:
        if (other.name, _has_returns(other)) != (layout.name, _has_returns(layout)):
            raise InputError(
                f"{first.label} and {table.label} are laid out differently ({layout.name}, "
                f"{other.name}). Name only files of one kind, with a glob such as prices/*.csv."
            )
    return next((other for _, other in sources if other.warning), layout)


_Prepared = tuple[pl.DataFrame, pl.Series, pl.DataFrame] | None


def _tasks(sources: list[tuple[Table, Layout]]) -> Iterator[Callable[[], _Prepared]]:
    return chain.from_iterable(
        (partial(_standard_rows, table, layout, load) for load in table.tasks(layout.fields))
        for table, layout in sources
    )


def _standard_rows(table: Table, layout: Layout, load: Callable[[], pl.DataFrame]) -> _Prepared:
    rows = layout.convert(load())
    if rows["day"].has_nulls() or rows["asset"].has_nulls():
        keyed = pl.col("day").is_not_null() & pl.col("asset").is_not_null()
        value = pl.col("ret" if "ret" in rows.columns else "level")
        if (orphans := rows.filter(~keyed, value.is_not_nan())).height:
            day, asset, number = orphans.select("day", "asset", value).row(0)
            lacking = f"on {day} has no asset" if day else f"of {asset or 'no asset'} has no date"
            raise table.fail(f"the value {number:g} {lacking}. Complete its row, or remove it.")
        rows = rows.filter(keyed)
    return Gathered.prepare(rows) if rows.height else None


def _by_name(cells: pl.DataFrame, by_code: dict[int, str]) -> tuple[list[str], pl.DataFrame]:
    """Number the assets in order of name, so that the order of rows in a file never matters."""
    code = cells["asset"].to_numpy()
    codes = sorted(np.flatnonzero(np.bincount(code)).tolist(), key=by_code.__getitem__)
    place = np.zeros(code.max() + 1, np.int32)
    place[codes] = np.arange(len(codes))
    return [by_code[each] for each in codes], cells.with_columns(asset=place[code])[stable_order(place[code])]
