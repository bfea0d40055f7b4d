"""The layouts of prices and returns that can be read."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from outsample.io.tables.containers import open_tables
from outsample.io.tables.table import Table
from outsample.io.vendors import crsp, long_table, wide_table
from outsample.io.vendors.french import is_french, read_french
from outsample.io.vendors.returns_layout import ReturnsLayout

READERS: tuple[Callable[[Table], ReturnsLayout | None], ...] = (
    crsp.read_ciz,
    crsp.read_legacy,
    wide_table.read_yfinance,
    long_table.read_long,
    wide_table.read_wide,
)
"""The first that accepts a table reads it, so a vendor's reader comes before the two general ones."""


def recognise_returns(table: Table) -> tuple[Table, ReturnsLayout]:
    """The table to read the returns from, and its layout."""
    if is_french(table):
        source = table.source.model_copy(update={"holds": "returns"})
        (portfolios,) = open_tables(read_french(table), source, Path())
        return portfolios, replace(recognise_returns(portfolios)[1], name="Ken French portfolios", in_decimals=True)
    for reader in READERS:
        if layout := reader(table):
            return table, layout
    raise wide_table.no_layout(table)
