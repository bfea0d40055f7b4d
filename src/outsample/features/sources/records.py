"""From a table of known layout to dated rows and their values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from outsample._core.dates import as_date
from outsample._core.errors import InputError, counted, listing, suggest
from outsample.features.sources import accounting
from outsample.features.sources.timing import date_rows
from outsample.io import (
    Characteristics,
    CharacteristicsLayout,
    Column,
    ColumnStore,
    Field,
    Fields,
    SourceNotes,
    Table,
    date_fields,
    read_all,
    read_batches,
)
from outsample.schedule import Schedule


@dataclass(frozen=True)
class DatedSource:
    """Dated rows, and their values on demand."""

    rows: pl.DataFrame
    """As `dating` describes them, with the place of each in the source as `row`."""
    by_month: bool
    """Whether each row stands for a calendar month."""
    names: list[str]
    column: Callable[[str], pl.Series]
    """The values of one of `names`, by `row`. Each is asked for once."""
    id_name: str = "asset"
    ranked: frozenset[str] = field(default_factory=frozenset)
    """The columns that are ranked unless the study says otherwise."""
    per_market_cap: frozenset[str] = field(default_factory=frozenset)
    """The columns that are still to be divided by the market value at formation."""


def raw_columns(table: Table, layout: CharacteristicsLayout) -> list[str]:
    """The table's own columns that are characteristics unless the study says otherwise."""
    keys = {"", layout.id, layout.known, layout.period, *layout.hidden, *layout.future}
    dated = {name for name, kind in table.sample.schema.items() if kind.is_temporal()}
    return [name for name in table.columns if name not in keys and name not in dated]


def read_dated_source(
    tables: Sequence[Table],
    layout: CharacteristicsLayout,
    settings: Characteristics,
    schedule: Schedule,
    has_market_cap: bool,
    notes: SourceNotes,
) -> DatedSource:
    table = tables[0]
    formulas = accounting.formulas(layout.items, has_market_cap, layout.dollars) if layout.period else {}
    raw, standard = _chosen_columns(table, layout, settings, formulas, notes)
    labels = {table.named(name) for name in settings.categorical}
    # The "=" keeps a table's own columns apart from the keys, whatever they are called.
    fields = {
        f"={name}": Field(name, "name" if name in labels or not table.holds_numbers(name) else "number") for name in raw
    }
    inputs = layout.inputs if standard or layout.screen or layout.standard_by_default else {}
    values = _Values(tables, fields)
    if all(table.columnar for table in tables):
        rows = read_rows(tables, layout, settings, inputs)
    else:
        rows = read_rows(tables, layout, settings, {**inputs, **fields}, values.set_numbers_aside)
        for key in fields.keys() & rows.columns:
            values.in_memory[key] = rows.drop_in_place(key)
    rows_read = rows.height
    rows = cut_rows(rows, layout, schedule, notes)
    dated = date_rows(rows, layout, settings, schedule, notes, raw_columns(table, layout))
    if standard:
        wanted = {name: formulas[name] for name in standard}
        for column in accounting.standard_characteristics(dated.rows, layout, dated.quarterly, wanted):
            values.in_memory[f"={column.name}"] = column.clear(rows_read).scatter(dated.rows["row"], column)
        notes.facts.append(f"Made {listing(standard, 6)} from the accounts.")
    return DatedSource(
        rows=dated.rows,
        by_month=dated.by_month,
        names=raw + standard,
        column=values.take,
        id_name=layout.id or "asset",
        ranked=frozenset(standard),
        per_market_cap=frozenset(standard).intersection(accounting.OVER_MARKET_VALUE if has_market_cap else ()),
    )


class _Values:
    """A source's columns until they are asked for.

    A columnar file is read one column at a time. A text file must be parsed whole, and its columns may
    not fit in memory together, so its numbers wait in a store.
    """

    def __init__(self, tables: Sequence[Table], fields: Fields) -> None:
        self._tables = tables
        self._fields = fields
        self._store = ColumnStore()
        self._pieces: dict[str, list[Column]] = {}
        self.in_memory: dict[str, pl.Series] = {}

    def set_numbers_aside(self, batch: pl.DataFrame) -> pl.DataFrame:
        numbers = [key for key, (_, kind) in self._fields.items() if kind == "number"]
        for key in numbers:
            self._pieces.setdefault(key, []).append(self._store.put(batch[key].to_numpy()))
        return batch.drop(pl.selectors.by_name(numbers))

    def take(self, name: str) -> pl.Series:
        key = f"={name}"
        if key in self.in_memory:
            return self.in_memory.pop(key)
        if key in self._pieces:
            return pl.Series(np.concatenate([piece[:] for piece in self._pieces.pop(key)]))
        return read_all((table, _as_named_in(table, {key: self._fields[key]})) for table in self._tables)[key]


def read_rows(
    tables: Sequence[Table],
    layout: CharacteristicsLayout,
    settings: Characteristics,
    values: Fields,
    on_batch: Callable[[pl.DataFrame], pl.DataFrame] = lambda batch: batch,
) -> pl.DataFrame:
    """`row`, `id`, `known`, maybe `period`, and `values`, for every row; of several tables, `file` too."""
    fields = date_fields(known=layout.known, period=layout.period) | dict(values)
    if layout.id is not None:
        fields["id"] = Field(layout.id, "name")
    batches = []
    for file, batch in read_batches((table, _as_named_in(table, fields)) for table in tables):
        batch = on_batch(batch)
        if len(tables) > 1:
            batch = batch.with_columns(file=pl.lit(file, pl.Int32))
        batches.append(batch)
    rows = pl.concat(batches, how="diagonal_relaxed", rechunk=False).with_row_index("row")
    if layout.id is None:
        rows = rows.with_columns(id=pl.lit(settings.asset, pl.Categorical))
    return rows if layout.known is not None else rows.with_columns(known=pl.lit(None, pl.Date))


def cut_rows(rows: pl.DataFrame, layout: CharacteristicsLayout, schedule: Schedule, notes: SourceNotes) -> pl.DataFrame:
    """The rows that can be placed, pass the vendor's screens and were known before the holdout."""
    anchor = "known" if layout.period is None else "period"
    dated = rows.drop_nulls(anchor)
    if dated.is_empty():
        raise InputError(f"{notes.name}: no row has a date in '{layout.period or layout.known}'. Add dates.")
    if undated := rows.filter(pl.col(anchor).is_null(), pl.col("id").is_not_null()).height:
        notes.warn(f"left out {counted(undated, 'row')} with no date in '{layout.period or layout.known}'.")
    rows = dated.filter(pl.max_horizontal(anchor, "known") <= as_date(schedule.ends[-1]))
    if rows.is_empty():
        raise no_dates_in_common(notes.name, dated[anchor], f"end in {schedule.label(len(schedule) - 1)}")
    before_screens = rows.height
    rows = rows.drop_nulls("id")
    rows = layout.screen(rows) if layout.screen else rows
    if rows.is_empty():
        raise InputError(f"{notes.name}: no row has an identifier and passes the screens. {' '.join(layout.facts)}")
    fact = f"{counted(rows.height, 'row')} from {rows[anchor].min()!s} to {rows[anchor].max()!s}"
    if dropped := before_screens - rows.height:
        fact += f"; {dropped:,} more have no identifier or fail the screens"
    notes.facts.append(f"{fact}.")
    return rows


def no_dates_in_common(label: str, dates: pl.Series, formations: str) -> InputError:
    return InputError(
        f"{label} has no date in common with the returns. Its rows run from {dates.min()!s} to "
        f"{dates.max()!s}; the returns before the holdout {formations}. Give files that overlap."
    )


def _as_named_in(table: Table, fields: Fields) -> Fields:
    return {key: Field(table.named(column), kind) for key, (column, kind) in fields.items()}


def _chosen_columns(
    table: Table,
    layout: CharacteristicsLayout,
    settings: Characteristics,
    standard: dict[str, pl.Expr],
    notes: SourceNotes,
) -> tuple[list[str], list[str]]:
    """The table's own columns and the standard characteristics that the study asks for."""
    if layout.future:
        notes.facts.append(f"Kept out {listing(sorted(layout.future))}: not known at formation.")
    if settings.use is None:
        names = list(standard) if layout.standard_by_default and standard else raw_columns(table, layout)
    else:
        names = list(dict.fromkeys(settings.use))
    ignored = {name if name in standard else table.named(name) for name in settings.ignore}
    raw = []
    made = []
    for name in names:
        if name in standard and name not in table.columns:
            made.append(name)
        elif name in accounting.STANDARD and not table.has(name):
            raise table.fail(
                f"'{name}' needs accounting items, a period end or a market value that the files "
                f"lack. These can be made: {listing(standard, 6) or 'none'}."
            )
        elif not table.has(name):
            raise table.fail(f"there is no column '{name}'. {suggest(name, [*table.columns, *standard])}")
        elif table.named(name) in layout.future:
            raise table.fail(f"'{name}' was not known at formation. Remove it from 'use'.")
        else:
            raw.append(table.named(name))
    raw = [name for name in raw if name not in ignored]
    made = [name for name in made if name not in ignored]
    if not raw and not made:
        raise table.fail("it has no column besides its keys. Add a characteristic.")
    return raw, made
