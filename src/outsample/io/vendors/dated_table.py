"""Any dated table, and the public panels of signals, each with its own timing."""

import re
from dataclasses import replace

import polars as pl

from outsample._core.errors import listing
from outsample.io._settings import Characteristics
from outsample.io.tables.keys import date_column
from outsample.io.tables.spellings import ASSET, DATE, FIRM, KNOWN, PERIOD
from outsample.io.tables.table import Table, header_key
from outsample.io.vendors.characteristics_layout import CharacteristicsLayout, numbers, present

_ITEMS = {
    "assets": ("total_assets", "assets", "at"),
    "book_equity": ("book_equity", "equity", "stockholders_equity", "total_equity"),
    "liabilities": ("total_liabilities", "liabilities"),
    "net_income": ("net_income", "earnings"),
    "gross_profit": ("gross_profit",),
    "operating_cash_flow": ("operating_cash_flow", "operating_cf", "cash_from_operations"),
}
_JKP_KEYS = (
    *("id", "date", "excntry", "iid", "size_grp", "curcd", "fx", "obs_main", "exch_main", "common"),
    *("primary_sec", "source_crsp", "comp_tpci", "comp_exchg", "crsp_shrcd", "crsp_exchcd", "gics"),
    *("sic", "naics", "ff49", "ret_lag_dif", "adjfct", "bidask", "ret", "ret_exc", "ret_local"),
    *("prc_local", "prc_high", "prc_low", "shares", "tvol", "me_company"),
)


def id_column(table: Table, settings: Characteristics, *preferred: str) -> str | None:
    if settings.asset is not None:
        return None
    usual = (*FIRM, *ASSET) if settings.identifiers is not None else (*ASSET, *FIRM)
    return table.require("asset", *preferred, *usual)


def read_plain(table: Table, settings: Characteristics) -> CharacteristicsLayout:
    period = table.named(settings.period_end) if settings.period_end else None
    known = table.named(settings.known) if settings.known else table.role("date", *KNOWN, *DATE)
    if period is None and settings.timing != "formation":
        # Statements that say when the SEC accepted them call their period's end plainly "date".
        period = table.find(*PERIOD, *["date"] * bool(table.find("filling_date", "accepted_date")))
    if known is None and period is None:
        if not table.holds_dates(table.columns[0]):
            raise table.fail(
                "no column says when its rows became known, so they cannot be used without "
                'look-ahead. Add a date column, or name it: known = "...".'
            )
        known = table.columns[0]
        if others := [name for name in table.columns[1:] if _is_dated(table, name)]:
            raise table.fail(
                f"its rows have several dates ({listing([known, *others])}). Name the one on which they became "
                'known: known = "...".'
            )
    if period is None and settings.lag_months:  # A lag asks for the date to be a period's end.
        period = known
    inputs = numbers(table, _ITEMS)
    return CharacteristicsLayout(
        "dated table",
        id_column(table, settings),
        None if known == period else known,
        period,
        hidden=present(table, *ASSET, *FIRM, *DATE, *KNOWN, *PERIOD, "Unnamed: 0", "lastupdated", "adate", "qdate"),
        inputs=inputs,
        items={item: pl.col(item) for item in inputs},
    )


def _is_dated(table: Table, column: str) -> bool:
    """Whole numbers such as 200012 may be anything, so they count only under a name that suggests a date."""
    if not table.sample[column].count():  # Asking whether it holds numbers would read the whole file.
        return False
    suggestive = "date" in header_key(column) or header_key(column).endswith("dt")
    return (suggestive or not table.holds_numbers(column)) and table.holds_dates(column)


def read_open_source(table: Table, settings: Characteristics) -> CharacteristicsLayout | None:
    if not table.has("permno", "yyyymm") or settings.known or table.find(*KNOWN, *PERIOD):
        return None
    shape = read_plain(table, settings)
    return replace(shape, name="Open Source Asset Pricing", known=table.named("yyyymm"))


def read_gkx(table: Table, settings: Characteristics) -> CharacteristicsLayout | None:
    # Moving another file's rows a month earlier would make a leak, so the signs must be strong.
    signs = table.has("permno", "date", "mvel1") or {"permno", "DATE", "sic2"} <= set(table.columns)
    if settings.layout != "gkx" and not (signs and settings.layout is None):
        return None
    return CharacteristicsLayout(
        "Gu-Kelly-Xiu",
        id_column(table, settings),
        date_column(table),
        timing="formation",
        months_late=1,
        future=present(table, "ret", "sic2", "prc", "shrout"),
        facts=("Its characteristics are already lagged, so a row belongs to the month before its date.",),
    )


def read_jkp(table: Table, settings: Characteristics) -> CharacteristicsLayout | None:
    if not table.has("eom") or not (table.has("id") or table.has("ret_exc_lead1m")):
        return None
    leads = [name for name in table.columns if re.search(r"lead\d+m", header_key(name))]
    return CharacteristicsLayout(
        "Jensen-Kelly-Pedersen",
        id_column(table, settings),
        table.named("eom"),
        timing="formation",
        hidden=present(table, *ASSET, *FIRM, *_JKP_KEYS),
        future=frozenset(leads),
    )
