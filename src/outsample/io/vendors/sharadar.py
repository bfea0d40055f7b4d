"""Sharadar's fundamentals, the SF1 table."""

import polars as pl

from outsample._core.errors import listing
from outsample.io._settings import Characteristics
from outsample.io.tables.table import Field, Table
from outsample.io.vendors.characteristics_layout import (
    ANNUAL_LAG,
    QUARTERLY_LAG,
    CharacteristicsLayout,
    id_column,
    number_fields,
    present,
)

_ITEMS = {
    "assets": ("assets",),
    "book_equity": ("equity",),
    "liabilities": ("liabilities",),
    "net_income": ("netinc",),
    "gross_profit": ("gp",),
    "operating_cash_flow": ("ncfo",),
    "market_value": ("marketcap",),
}
# In order of preference: the trailing year, the quarter, the fiscal year.
_AS_REPORTED = ("ART", "ARQ", "ARY")


def read_sharadar(table: Table, settings: Characteristics) -> CharacteristicsLayout | None:
    if not table.has("ticker", "dimension"):
        return None
    column = table.named("dimension")
    dimensions = {value.strip().upper() for value in table.distinct(column)}
    chosen = next((name for name in _AS_REPORTED if name in dimensions), None)
    if chosen is None:
        raise table.fail(
            f"its dimensions ({listing(sorted(dimensions))}) are restated and dated at period end, "
            "which is look-ahead. Export ARQ, ART or ARY, which are as first reported."
        )
    fact = f"Read dimension {chosen}."
    if any("MR" in dimension for dimension in dimensions):
        fact += " The MR dimensions are restated, and are never used."
    items = number_fields(table, _ITEMS)
    return CharacteristicsLayout(
        name="Sharadar fundamentals",
        id=id_column(table, settings),
        known=table.require("date", "datekey", "date"),
        period=table.find("reportperiod", "calendardate"),
        lag=ANNUAL_LAG if chosen == "ARY" else QUARTERLY_LAG,
        hidden=present(table, "dimension", "calendardate", "lastupdated", "fiscalperiod"),
        inputs=items | {"dimension": Field(column, "name")},
        screen=lambda rows: rows.filter(pl.col("dimension").is_in([chosen, chosen.lower()])),
        items={item: pl.col(item) for item in items},
        flows="quarter" if chosen == "ARQ" else "year",
        standard_by_default=settings.known is None and settings.period_end is None,
        facts=(fact,),
    )
