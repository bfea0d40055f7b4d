"""Which vendor a table of characteristics is from. A new vendor is a file beside this one, and a line of `READERS`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from outsample.io._settings import Characteristics
from outsample.io.tables.containers import files_in, open_tables
from outsample.io.tables.table import Table
from outsample.io.vendors.characteristics_layout import CharacteristicsLayout
from outsample.io.vendors.compustat import read_compustat
from outsample.io.vendors.dated_table import read_plain
from outsample.io.vendors.gu_kelly_xiu import read_gu_kelly_xiu
from outsample.io.vendors.jensen_kelly_pedersen import read_jensen_kelly_pedersen
from outsample.io.vendors.open_source_asset_pricing import read_open_source_asset_pricing
from outsample.io.vendors.sec import companyfacts_layout, open_companyfacts
from outsample.io.vendors.sharadar import read_sharadar
from outsample.io.vendors.wide_characteristic import is_wide, stacked

READERS: tuple[Callable[[Table, Characteristics], CharacteristicsLayout | None], ...] = (
    read_compustat,
    read_sharadar,
    read_gu_kelly_xiu,
    read_jensen_kelly_pedersen,
    read_open_source_asset_pricing,
)
"""They are asked in this order, and the first that knows a table reads it."""


def recognise_characteristics(table: Table, settings: Characteristics) -> CharacteristicsLayout:
    """The layout of the table's vendor, or that of a plain dated table."""
    for reader in READERS:
        layout = reader(table, settings)
        if layout is not None:
            return layout
    return read_plain(table, settings)


def open_characteristics(settings: Characteristics, folder: Path) -> tuple[list[Table], CharacteristicsLayout | None]:
    """A section's tables and their layout. Tables that make a house column have no layout."""
    files = files_in(settings.path, folder)
    if files and all(file.suffix.lower() == ".json" for file in files):
        table = open_companyfacts(files, settings)
        return [table], companyfacts_layout(table, settings)
    tables = open_tables(settings.path, settings, folder)
    if settings.house:
        return tables, None
    if is_wide(tables[0], settings):
        tables = stacked(tables, settings)
        fact = f"Read each column as one asset's values of '{tables[0].columns[-1]}'."
        return tables, replace(read_plain(tables[0], settings), name="dates × assets", facts=(fact,))
    return tables, recognise_characteristics(tables[0], settings)
