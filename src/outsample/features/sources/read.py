"""One source of characteristics, as columns of the panel."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints, kernel
from outsample._core.errors import InputError, counted, listing
from outsample.features._columns import MOST_CHARACTERISTICS, Columns, PanelContext, finish_columns
from outsample.features._origin import Origin
from outsample.features.sources import accounting, house, identifiers
from outsample.features.sources.records import DatedSource, no_dates_in_common, read_dated_source
from outsample.features.sources.vintages import Vintages
from outsample.io import (
    CacheEntry,
    Characteristics,
    SourceNotes,
    factorize,
    open_characteristics,
    source_name,
)
from outsample.stats import centred_ranks

MOST_LABELS = 300
_LOCATIONS = ("path", "identifiers", "sectors", "macro")


class AvailableColumns(NamedTuple):
    """What a source can give to a derived column."""

    source: str
    names: list[str]
    future: frozenset[str]
    """The columns that were not known at formation."""


def available_columns(settings: Characteristics, wanted: list[str], context: PanelContext) -> AvailableColumns:
    # The SEC's files have a column for a concept only when it is asked for.
    tables, layout = open_characteristics(settings.model_copy(update={"use": wanted}), context.folder)
    if layout is None:
        return AvailableColumns(source_name(tables), [str(settings.house)], frozenset())
    standard = accounting.formulas(layout.items, "market_cap" in context.rows.history.fields) if layout.period else {}
    left_out = {layout.id, layout.known, layout.period, *layout.future, *map(tables[0].find, settings.ignore)}
    names = [name for name in (*tables[0].columns, *standard) if name not in left_out and name not in settings.ignore]
    return AvailableColumns(source_name(tables), names, layout.future)


def read_source(settings: Characteristics, context: PanelContext) -> tuple[Columns, Origin, SourceNotes]:
    key = (settings.model_dump(exclude=set(_LOCATIONS)), context.key)
    entry = CacheEntry([getattr(settings, name) for name in _LOCATIONS], context.folder, key)
    if stored := entry.load():
        cached, facts = stored
        cached_stamps = {name[1:]: values for name, values in cached.items() if name.startswith("@")}
        return Columns.from_cache(cached, facts), Origin(facts["files"], cached_stamps), SourceNotes(**facts["reading"])

    tables, layout = open_characteristics(settings, context.folder)
    if layout is None:
        notes = SourceNotes("characteristics", source_name(tables), f"table for {settings.house}")
        source = house.HOUSE_COLUMNS[str(settings.house)](tables, settings, context, notes)
    else:
        notes = SourceNotes("characteristics", source_name(tables), layout.name, list(layout.facts))
        for warning in layout.warnings:
            notes.warn(warning)
        has_market_cap = "market_cap" in context.rows.history.fields
        source = read_dated_source(tables, layout, settings, context.schedule, has_market_cap, notes)
    columns, stamps = _align(source, settings, context, notes, entry)
    arrays, facts = columns.to_cache()
    files = [table.name for table in tables] if "file" in stamps else [notes.name]
    arrays |= {f"@{name}": values for name, values in stamps.items()}
    entry.save(arrays, facts | {"files": files, "reading": asdict(notes)})
    return columns, Origin(files, stamps), notes


def _align(
    source: DatedSource, settings: Characteristics, context: PanelContext, notes: SourceNotes, entry: CacheEntry
) -> tuple[Columns, dict[str, Ints]]:
    """The source's columns by row of the panel, and the dates and file that each row's values came from."""
    rows = context.rows
    if len(source.names) > MOST_CHARACTERISTICS:
        raise InputError(f"{notes.name}: it has over {MOST_CHARACTERISTICS:,} characteristics. Choose some with 'use'.")
    vintages = Vintages(source.rows, source.by_month, notes.name)
    in_force = _vintages_in_force(vintages, source, settings, context, notes)
    source_row = vintages.source_rows(in_force)
    ranked = {None: source.ranked, "rank": set(source.names), "none": set()}[settings.transform]

    def column(name: str) -> Iterable[tuple[str, Floats]]:
        series = source.column(name)
        labels = None
        if series.dtype == pl.Categorical:
            labels, codes = factorize(series)
            series = pl.Series(np.where(codes < 0, np.nan, codes).astype(np.float32))
        stated = vintages.resolve(name, series.to_numpy(), labels).view()
        stated.flags.writeable = False  # One compiled form then serves both kinds of array.
        values = np.empty(len(source_row), stated.dtype)
        _take_finite(stated, source_row, values)
        if labels is not None:
            return _dummies(name, values, labels, notes)
        if name in source.per_market_cap:
            cap = rows.by_row(rows.history.fields["market_cap"])
            values /= np.where(cap > 0, cap, np.nan)
        return [(name, centred_ranks(values, rows.edges) if name in ranked else values)]

    columns = finish_columns(column, source.names, context, entry)
    if vintages.restated:
        notes.facts.append(
            f"Holds restated history: {counted(vintages.restated, 'later vintage')}, each used only from its own date."
        )
    notes.facts.append(f"Gives {counted(len(columns.values), 'column')}: {listing(columns.values, 8)}.")
    return columns, vintages.stamps(in_force)


def _vintages_in_force(
    vintages: Vintages, source: DatedSource, settings: Characteristics, context: PanelContext, notes: SourceNotes
) -> Ints:
    """For each row of the panel, or −1."""
    rows = context.rows
    history = rows.history
    mapping = settings.sectors if settings.house == "news_leftover" else settings.identifiers
    if mapping is None:
        ids = identifiers.by_name(vintages.ids, history, notes.name)
    else:
        ids = identifiers.by_map(mapping, source.id_name, vintages.ids, history, settings, context.folder, notes)
    # Searching in the order of the cells keeps each firm's rows together, which is much faster.
    in_force = rows.by_row(vintages.in_force(ids, history.period))
    if (in_force < 0).all():
        dates = pl.Series(context.schedule.date(source.rows["usable"].to_numpy()).astype("datetime64[M]").astype(str))
        formations = (
            f"run from {context.schedule.label(rows.periods[0])} to {context.schedule.label(history.last_period)}"
        )
        raise no_dates_in_common(notes.name, dates, formations)
    return in_force


def _dummies(name: str, codes: Floats, labels: list[str], notes: SourceNotes) -> Iterator[tuple[str, Floats]]:
    missing = np.isnan(codes)
    seen = np.unique(codes[~missing]).astype(int)
    if len(seen) > MOST_LABELS:
        raise InputError(
            f"{notes.name}: '{name}' has {len(seen):,} labels, such as '{labels[seen[0]]}', and at most "
            f'{MOST_LABELS} become dummies. Leave it out with ignore = ["{name}"].'
        )
    if not len(seen):
        yield name, codes
    for code in seen:
        yield f"{name}={labels[code]}", np.where(missing, codes, codes == code)


@kernel
def _take_finite(source: Floats, rows: Ints, values: Floats) -> None:
    """Missing where there is no row, and where the source has an infinity."""
    for at in range(len(rows)):
        values[at] = source[np.uint32(max(rows[at], 0))]
    for at in range(len(rows)):
        if rows[at] < 0 or np.isinf(values[at]):
            values[at] = np.nan
