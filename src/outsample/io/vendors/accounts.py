"""Accounts as Compustat and Sharadar export them."""

from functools import partial

import polars as pl

from outsample._core.errors import listing
from outsample.features import ANNUAL_LAG, QUARTERLY_LAG, link_kinds, reliable_links
from outsample.io._settings import Characteristics
from outsample.io._spells import date_fields
from outsample.io.tables.spellings import ASSET, FIRM, KNOWN
from outsample.io.tables.table import Field, Table, header_key
from outsample.io.vendors.characteristics_layout import CharacteristicsLayout, numbers, present
from outsample.io.vendors.dated_table import id_column

_SCREENS = {"indfmt": "INDL", "datafmt": "STD", "consol": "C", "popsrc": "D", "curcd": "USD", "curcdq": "USD"}
_COMPUSTAT_KEYS = (
    *("fyear", "fyearq", "fqtr", "fyr", "conm", "costat", "datacqtr", "datafqtr", "iid", "exchg"),
    *("linktype", "linkprim", "liid", "linkdt", "linkenddt"),
)
_COMPUSTAT_ITEMS = ("at", "lt", "seq", "ceq", "txditc", "pstk", "ib", "ni", "revt", "sale", "cogs", "csho")
_SHARADAR_ITEMS = {
    "assets": "assets",
    "book_equity": "equity",
    "liabilities": "liabilities",
    "net_income": "netinc",
    "gross_profit": "gp",
    "operating_cash_flow": "ncfo",
    "market_value": "marketcap",
}


def read_compustat(table: Table, settings: Characteristics) -> CharacteristicsLayout | None:
    if not table.has("gvkey", "datadate"):
        return None
    quarterly = table.find("fqtr", "fyearq", "rdq", "atq", "datafqtr") is not None
    suffix = "q" if quarterly else ""
    spellings: dict[str, tuple[str, ...]] = {item: (item + suffix,) for item in _COMPUSTAT_ITEMS}
    spellings |= {"oancf": ("oancfy" if quarterly else "oancf",), "prcc": ("prcc_f", "prccq")}
    inputs = numbers(table, spellings | {"fqtr": ("fqtr",), "fyearq": ("fyearq",)})
    screens = [name for name in _SCREENS if table.has(name)]
    inputs |= {name: Field(table.named(name), "name") for name in screens}
    linked = () if settings.identifiers is not None else ("lpermno", "permno")
    identifier = id_column(table, settings, *linked)
    facts = [f"Kept rows with {listing((f'{n} {_SCREENS[n]}' for n in screens), 6)}."] * bool(screens)
    links = {**link_kinds(table), **date_fields(linkdt=table.find("linkdt"), linkenddt=table.find("linkenddt"))}
    if links and identifier in present(table, *linked):
        inputs |= links
        facts.append(f"Kept rows whose link is reliable and held at the period's end, by {listing(links)}.")
    warnings = []
    if identifier is not None and identifier == table.find("tic"):
        warnings.append("it is matched by today's ticker. Give the CCM link table as 'identifiers'.")
    if quarterly:
        warnings.append(
            "Compustat overwrites quarterly figures when they are restated, so some of these were "
            "known differently at the time. Its unrestated and point-in-time files avoid that."
        )
    return CharacteristicsLayout(
        f"Compustat {'quarterly' if quarterly else 'annual'}",
        identifier,
        table.named(settings.known)
        if settings.known and header_key(settings.known) != "datadate"
        else table.find(*KNOWN),
        table.named("datadate"),
        lag=QUARTERLY_LAG if quarterly else ANNUAL_LAG,
        hidden=present(table, *ASSET, *FIRM, *KNOWN, *_SCREENS, *_COMPUSTAT_KEYS),
        inputs=inputs,
        screen=partial(_screen_compustat, screens=screens),
        items=_compustat_items(set(inputs), quarterly),
        flows="quarter" if quarterly else "year",
        year_to_date=("operating_cash_flow",) if quarterly else (),
        dollars=1e6,
        standard_by_default=settings.known is None and settings.period_end is None,
        facts=tuple(facts),
        warnings=tuple(warnings),
    )


def _screen_compustat(rows: pl.DataFrame, screens: list[str]) -> pl.DataFrame:
    for name in screens:
        rows = rows.filter(pl.col(name).is_in([_SCREENS[name], _SCREENS[name].lower()]))
    rows = reliable_links(rows)
    if "linkdt" in rows.columns:
        rows = rows.remove(pl.col("period") < pl.col("linkdt"))
    if "linkenddt" in rows.columns:
        rows = rows.remove(pl.col("period") > pl.col("linkenddt"))
    if {"fyearq", "fqtr"} <= set(rows.columns):
        # A change of fiscal year files one quarter under both calendars. The old one came first.
        fiscal = (pl.col("fyearq") * 4 + pl.col("fqtr")).fill_null(0)
        rows = rows.filter(fiscal == fiscal.min().over("id", "period"))
    return rows


def _compustat_items(has: set[str], quarterly: bool) -> dict[str, pl.Expr]:
    def first_of(*names: str) -> pl.Expr | None:
        return pl.coalesce(found) if (found := [name for name in names if name in has]) else None

    def or_zero(name: str) -> pl.Expr:
        return pl.col(name).fill_null(0) if name in has else pl.lit(0.0)

    equity, sales = first_of("seq", "ceq"), first_of("revt", "sale")
    preferred = pl.when(pl.col("seq").is_not_null()).then(or_zero("pstk")) if "seq" in has else pl.lit(0)
    items = {
        "assets": first_of("at"),
        "liabilities": first_of("lt"),
        "net_income": first_of("ib", "ni"),
        "operating_cash_flow": first_of("oancf") if "fqtr" in has or not quarterly else None,
        "book_equity": None if equity is None else equity + or_zero("txditc") - preferred.fill_null(0),
        "gross_profit": sales - pl.col("cogs") if sales is not None and "cogs" in has else None,
        "market_value": pl.col("csho") * pl.col("prcc") if {"csho", "prcc"} <= has else None,
    }
    return {item: value for item, value in items.items() if value is not None}


def read_sharadar(table: Table, settings: Characteristics) -> CharacteristicsLayout | None:
    if not table.has("ticker", "dimension"):
        return None
    column = table.named("dimension")
    dimensions = {value.strip().upper() for value in table.distinct(column)}
    chosen = next((name for name in ("ART", "ARQ", "ARY") if name in dimensions), None)
    if chosen is None:
        raise table.fail(
            f"its dimensions ({listing(sorted(dimensions))}) are restated and dated at period end, "
            "which is look-ahead. Export ARQ, ART or ARY, which are as first reported."
        )
    inputs = numbers(table, {item: (name,) for item, name in _SHARADAR_ITEMS.items()})
    others = sorted(dimensions - {chosen})
    restated = " The MR dimensions are restated, and are never used." * any("MR" in d for d in others)
    return CharacteristicsLayout(
        "Sharadar fundamentals",
        id_column(table, settings),
        table.require("date", "datekey", "date"),
        table.find("reportperiod", "calendardate"),
        lag=ANNUAL_LAG if chosen == "ARY" else QUARTERLY_LAG,
        hidden=present(table, "dimension", "calendardate", "lastupdated", "fiscalperiod"),
        inputs=inputs | {"dimension": Field(column, "name")},
        screen=lambda rows: rows.filter(pl.col("dimension").is_in([chosen, chosen.lower()])),
        items={item: pl.col(item) for item in inputs},
        flows="quarter" if chosen == "ARQ" else "year",
        standard_by_default=settings.known is None and settings.period_end is None,
        facts=(f"Read dimension {chosen}.{restated}",),
    )
