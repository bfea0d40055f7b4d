"""One characteristic as a table of dates × assets."""

import re
from collections.abc import Sequence
from pathlib import PurePath

import polars as pl

from outsample.io._settings import Characteristics
from outsample.io.tables.frames import FrameTable
from outsample.io.tables.grids import grid_cells
from outsample.io.tables.spellings import ASSET, DATE, FIRM, KNOWN, PERIOD
from outsample.io.tables.table import Table, header_key

_KEY_NAMES = {header_key(name) for name in (*ASSET, *FIRM, *DATE, *KNOWN, *PERIOD)}
_ROW_NUMBERS = re.compile(r"|index|level_0|Unnamed: \d+")


def is_wide(table: Table, settings: Characteristics) -> bool:
    """Whether the table has one row for each date, and otherwise nothing but a column of numbers for each asset."""
    if settings.asset is not None or "asset" in settings.columns:
        return False
    date = _date_column(table, settings)
    if date is None:
        return False
    assets = _asset_columns(table, date)
    if len(assets) < 2 or not table.sample[date].drop_nulls().is_unique().all():
        return False
    # ID and DAY are tickers too. Unlike an identifier or a date, such a column holds fractions.
    if any(header_key(name) in _KEY_NAMES and not _holds_fractions(table, name) for name in assets):
        return False
    # A column that starts empty is an asset that was listed later.
    return all(table.holds_numbers(name) for name in assets if table.sample[name].count())


def stacked(tables: Sequence[Table], settings: Characteristics) -> list[Table]:
    """Each wide table as a long one: its dates, `asset`, and the characteristic. An empty cell is a missing value."""
    name = _characteristic_name(tables, settings)
    return [_stack(table, name, settings) for table in tables]


def _stack(table: Table, name: str, settings: Characteristics) -> Table:
    date = _date_column(table, settings)
    if date is None or not is_wide(table, settings):
        raise table.fail("it is not dates × assets, as the first table of its source is. Give it a section of its own.")
    cells = grid_cells(table, date, _asset_columns(table, date), "number")
    # The dates keep their name, since one such as `period_end` says when a row may be used.
    long = cells.rename({"date": date or "date", "value": name})
    return FrameTable(table.label, long.lazy(), settings)


def _date_column(table: Table, settings: Characteristics) -> str | None:
    named_by_user = settings.known or settings.period_end or settings.columns.get("date")
    if named_by_user:
        return table.named(named_by_user)
    first = table.columns[0]
    return first if table.holds_dates(first) else table.find(*KNOWN, *DATE, *PERIOD)


def _asset_columns(table: Table, date: str) -> list[str]:
    return [name for name in table.columns if name != date and not _ROW_NUMBERS.fullmatch(name)]


def _holds_fractions(table: Table, column: str) -> bool:
    numbers = table.sample[column].cast(pl.String).cast(pl.Float64, strict=False).fill_nan(None)
    return bool((numbers != numbers.round()).any())


def _characteristic_name(tables: Sequence[Table], settings: Characteristics) -> str:
    """The name of the file, if there is just one, and otherwise `signal`."""
    if len(tables) == 1 and isinstance(settings.path, str | PurePath):
        stem = re.sub(r"\W+", "_", tables[0].name.partition(".")[0])
        if stem and header_key(stem) not in _KEY_NAMES:
            return stem
    return "signal"
