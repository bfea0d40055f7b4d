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
from outsample.features.sources.dating import Vintages
from outsample.features.sources.records import Records, no_dates_in_common, read_records
from outsample.io import (
    CacheEntry,
    Characteristics,
    CharacteristicsLayout,
    SourceNotes,
    Table,
    factorize,
    open_characteristics,
    source_name,
)
from outsample.stats import centred_ranks

MOST_LABELS = 300
_LOCATIONS = ("path", "identifiers", "sectors", "macro")


class Offer(NamedTuple):
    """What a source can give to a derived column."""

    source: str
    names: list[str]
    future: frozenset[str]


def offered_columns(settings: Characteristics, wanted: list[str], context: PanelContext) -> Offer:
    # The SEC's files have a column for a concept only when it is asked for.
    tables, shape = open_characteristics(settings.model_copy(update={"use": wanted}), context.folder)
    if shape is None:
        return Offer(source_name(tables), [str(settings.house)], frozenset())
    standard = accounting.formulas(shape.items, "market_cap" in context.rows.history.fields) if shape.period else {}
    left_out = {shape.id, shape.known, shape.period, *shape.future, *map(tables[0].find, settings.ignore)}
    names = [name for name in (*tables[0].columns, *standard) if name not in left_out and name not in settings.ignore]
    return Offer(source_name(tables), names, shape.future)


def read_source(settings: Characteristics, context: PanelContext) -> tuple[Columns, Origin, SourceNotes]:
    key = (settings.model_dump(exclude=set(_LOCATIONS)), context.key)
    entry = CacheEntry([getattr(settings, name) for name in _LOCATIONS], context.folder, key)
    if stored := entry.load():
        kept, facts = stored
        origin = Origin(facts["files"], {name[1:]: values for name, values in kept.items() if name.startswith("@")})
        return Columns.from_cache(kept, facts), origin, SourceNotes(**facts["reading"])
    tables, shape = open_characteristics(settings, context.folder)
    layout = shape.name if shape else f"table for {settings.house}"
    notes = SourceNotes("characteristics", source_name(tables), layout, list(shape.facts if shape else ()))
    for warning in shape.warnings if shape else ():
        notes.warn(warning)
    columns, stamps = _align(_records(tables, shape, settings, context, notes), settings, context, notes, entry)
    arrays, facts = columns.to_cache()
    files = [table.name for table in tables] if "file" in stamps else [notes.name]
    arrays |= {f"@{name}": values for name, values in stamps.items()}
    entry.save(arrays, facts | {"files": files, "reading": asdict(notes)})
    return columns, Origin(files, stamps), notes


def _records(
    tables: list[Table],
    shape: CharacteristicsLayout | None,
    settings: Characteristics,
    context: PanelContext,
    notes: SourceNotes,
) -> Records:
    if shape is None:
        return house.HOUSE_COLUMNS[str(settings.house)](tables, settings, context, notes)
    return read_records(tables, shape, settings, context.schedule, "market_cap" in context.rows.history.fields, notes)


def _align(
    records: Records, settings: Characteristics, context: PanelContext, notes: SourceNotes, entry: CacheEntry
) -> tuple[Columns, dict[str, Ints]]:
    rows = context.rows
    if len(records.names) > MOST_CHARACTERISTICS:
        raise InputError(f"{notes.name}: it has over {MOST_CHARACTERISTICS:,} characteristics. Choose some with 'use'.")
    vintages = Vintages(records.rows, records.by_formation, notes.name)
    standing = _standing(vintages, records, settings, context, notes)
    source_row = vintages.source_rows(standing)
    ranked = {None: records.ranked, "rank": set(records.names), "none": set()}[settings.transform]

    def column(name: str) -> Iterable[tuple[str, Floats]]:
        series, labels = records.column(name), None
        if series.dtype == pl.Categorical:
            labels, codes = factorize(series)
            series = pl.Series(np.where(codes < 0, np.nan, codes).astype(np.float32))
        source = vintages.resolve(name, series.to_numpy(), labels).view()
        source.flags.writeable = False  # One compiled form then serves both kinds of array.
        values = np.empty(len(source_row), source.dtype)
        _take_finite(source, source_row, values)
        if labels is not None:
            return _dummies(name, values, labels, notes)
        if name in records.per_market_cap:
            cap = rows.by_row(rows.history.fields["market_cap"])
            values /= np.where(cap > 0, cap, np.nan)
        return [(name, centred_ranks(values, rows.edges) if name in ranked else values)]

    columns = finish_columns(column, records.names, context, entry)
    if vintages.restated:
        notes.facts.append(
            f"Holds restated history: {counted(vintages.restated, 'later vintage')}, each used only from its own date."
        )
    notes.facts.append(f"Gives {counted(len(columns.values), 'column')}: {listing(columns.values, 8)}.")
    return columns, vintages.stamps(standing)


def _standing(
    vintages: Vintages, records: Records, settings: Characteristics, context: PanelContext, notes: SourceNotes
) -> Ints:
    rows, history = context.rows, context.rows.history
    mapping = settings.sectors if settings.house == "news_leftover" else settings.identifiers
    if mapping is None:
        ids = identifiers.by_name(vintages.ids, history, notes.name)
    else:
        ids = identifiers.by_map(mapping, records.id_name, vintages.ids, history, settings, context.folder, notes)
    # Searching in the order of the cells keeps each firm's rows together, which is much faster.
    standing = rows.by_row(vintages.standing(ids, history.period))
    if (standing < 0).all():
        dates = pl.Series(context.schedule.date(records.rows["usable"].to_numpy()).astype("datetime64[M]").astype(str))
        formations = (
            f"run from {context.schedule.label(rows.periods[0])} to {context.schedule.label(history.last_period)}"
        )
        raise no_dates_in_common(notes.name, dates, formations)
    return standing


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
