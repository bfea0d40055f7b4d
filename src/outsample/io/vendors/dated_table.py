"""Any table of characteristics whose rows are dated."""

import polars as pl

from outsample._core.errors import listing
from outsample.io._settings import Characteristics
from outsample.io.tables.spellings import ASSET, DATE, FIRM, KNOWN, PERIOD
from outsample.io.tables.table import Table, header_key
from outsample.io.vendors.characteristics_layout import CharacteristicsLayout, id_column, number_fields, present

_ITEMS = {
    "assets": ("total_assets", "assets", "at"),
    "book_equity": ("book_equity", "equity", "stockholders_equity", "total_equity"),
    "liabilities": ("total_liabilities", "liabilities"),
    "net_income": ("net_income", "earnings"),
    "gross_profit": ("gross_profit",),
    "operating_cash_flow": ("operating_cash_flow", "operating_cf", "cash_from_operations"),
}


def read_plain(table: Table, settings: Characteristics) -> CharacteristicsLayout:
    """The layout of a table that is no vendor's. Every column but the keys is a characteristic."""
    period = _period_column(table, settings)
    known = table.named(settings.known) if settings.known else table.role("date", *KNOWN, *DATE)
    if known is None and period is None:
        known = _only_date_column(table)
    if period is None and settings.lag_months:  # A lag asks for the date to be a period's end.
        period = known
    items = number_fields(table, _ITEMS)
    return CharacteristicsLayout(
        name="dated table",
        id=id_column(table, settings),
        known=None if known == period else known,
        period=period,
        hidden=present(table, *ASSET, *FIRM, *DATE, *KNOWN, *PERIOD, "Unnamed: 0", "lastupdated", "adate", "qdate"),
        inputs=items,
        items={item: pl.col(item) for item in items},
    )


def _period_column(table: Table, settings: Characteristics) -> str | None:
    if settings.period_end:
        return table.named(settings.period_end)
    if settings.timing == "formation":
        return None
    if table.find("filling_date", "accepted_date"):
        # Statements that say when the SEC accepted them call their period's end plainly "date".
        return table.find(*PERIOD, "date")
    return table.find(*PERIOD)


def _only_date_column(table: Table) -> str:
    """The first column, if it alone holds dates. A guess among several could be look-ahead."""
    first, *others = table.columns
    if not table.holds_dates(first):
        raise table.fail(
            "no column says when its rows became known, so they cannot be used without "
            'look-ahead. Add a date column, or name it: known = "...".'
        )
    also_dated = [name for name in others if _is_dated(table, name)]
    if also_dated:
        raise table.fail(
            f"its rows have several dates ({listing([first, *also_dated])}). Name the one on which they became "
            'known: known = "...".'
        )
    return first


def _is_dated(table: Table, column: str) -> bool:
    """Whole numbers such as 200012 may be anything, so they count only under a name that suggests a date."""
    if not table.sample[column].count():  # Asking whether it holds numbers would read the whole file.
        return False
    suggestive = "date" in header_key(column) or header_key(column).endswith("dt")
    return (suggestive or not table.holds_numbers(column)) and table.holds_dates(column)
