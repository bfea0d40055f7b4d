"""Compustat's annual and quarterly fundamentals, alone or merged with CRSP's links."""

from functools import partial

import polars as pl

from outsample._core.errors import listing
from outsample.io._settings import Characteristics
from outsample.io._spells import date_fields
from outsample.io.tables.spellings import ASSET, FIRM, KNOWN
from outsample.io.tables.table import Field, Table, header_key
from outsample.io.vendors.ccm_links import link_kinds, reliable_links
from outsample.io.vendors.characteristics_layout import (
    ANNUAL_LAG,
    QUARTERLY_LAG,
    CharacteristicsLayout,
    id_column,
    number_fields,
    present,
)

# WRDS's standard screens: industrial format, standardised, consolidated, domestic, in dollars.
_SCREENS = {"indfmt": "INDL", "datafmt": "STD", "consol": "C", "popsrc": "D", "curcd": "USD", "curcdq": "USD"}
_KEYS = (
    *("fyear", "fyearq", "fqtr", "fyr", "conm", "costat", "datacqtr", "datafqtr", "iid", "exchg"),
    *("linktype", "linkprim", "liid", "linkdt", "linkenddt"),
)
_ITEMS = ("at", "lt", "seq", "ceq", "txditc", "pstk", "ib", "ni", "revt", "sale", "cogs", "csho")
_MATCHED_BY_TICKER = "it is matched by today's ticker. Give the CCM link table as 'identifiers'."
_RESTATED = (
    "Compustat overwrites quarterly figures when they are restated, so some of these were "
    "known differently at the time. Its unrestated and point-in-time files avoid that."
)


def read_compustat(table: Table, settings: Characteristics) -> CharacteristicsLayout | None:
    if not table.has("gvkey", "datadate"):
        return None
    quarterly = table.find("fqtr", "fyearq", "rdq", "atq", "datafqtr") is not None
    inputs = _item_fields(table, quarterly)
    facts = []

    screens = [name for name in _SCREENS if table.has(name)]
    if screens:
        inputs |= {name: Field(table.named(name), "name") for name in screens}
        facts.append(f"Kept rows with {listing((f'{name} {_SCREENS[name]}' for name in screens), 6)}.")

    # A merged export carries CRSP's identifier, which serves unless the study gives a map of its own.
    permnos = ("lpermno", "permno") if settings.identifiers is None else ()
    identifier = id_column(table, settings, *permnos)
    links = {**link_kinds(table), **date_fields(linkdt=table.find("linkdt"), linkenddt=table.find("linkenddt"))}
    if links and identifier in present(table, *permnos):
        inputs |= links
        facts.append(f"Kept rows whose link is reliable and held at the period's end, by {listing(links)}.")

    warnings = []
    if identifier is not None and identifier == table.find("tic"):
        warnings.append(_MATCHED_BY_TICKER)
    if quarterly:
        warnings.append(_RESTATED)

    return CharacteristicsLayout(
        name="Compustat quarterly" if quarterly else "Compustat annual",
        id=identifier,
        known=_known_column(table, settings),
        period=table.named("datadate"),
        lag=QUARTERLY_LAG if quarterly else ANNUAL_LAG,
        hidden=present(table, *ASSET, *FIRM, *KNOWN, *_SCREENS, *_KEYS),
        inputs=inputs,
        screen=partial(_screen, screens=screens),
        items=_accounting_items(set(inputs), quarterly),
        flows="quarter" if quarterly else "year",
        year_to_date=("operating_cash_flow",) if quarterly else (),
        dollars=1e6,
        standard_by_default=settings.known is None and settings.period_end is None,
        facts=tuple(facts),
        warnings=tuple(warnings),
    )


def _known_column(table: Table, settings: Characteristics) -> str | None:
    # `datadate` is the period's end, whatever the study calls it. Nothing was known on that day.
    if settings.known and header_key(settings.known) != "datadate":
        return table.named(settings.known)
    return table.find(*KNOWN)


def _item_fields(table: Table, quarterly: bool) -> dict[str, Field]:
    """Compustat's items under their annual names."""
    suffix = "q" if quarterly else ""
    spellings: dict[str, tuple[str, ...]] = {item: (item + suffix,) for item in _ITEMS}
    spellings["oancf"] = ("oancfy",) if quarterly else ("oancf",)
    spellings["prcc"] = ("prcc_f", "prccq")
    spellings["fqtr"] = ("fqtr",)
    spellings["fyearq"] = ("fyearq",)
    return number_fields(table, spellings)


def _screen(rows: pl.DataFrame, screens: list[str]) -> pl.DataFrame:
    for name in screens:
        rows = rows.filter(pl.col(name).is_in([_SCREENS[name], _SCREENS[name].lower()]))
    rows = reliable_links(rows)
    if "linkdt" in rows.columns:
        rows = rows.remove(pl.col("period") < pl.col("linkdt"))
    if "linkenddt" in rows.columns:
        rows = rows.remove(pl.col("period") > pl.col("linkenddt"))
    if {"fyearq", "fqtr"} <= set(rows.columns):
        # A change of fiscal year files one quarter under both calendars. The old one came first.
        fiscal_quarter = (pl.col("fyearq") * 4 + pl.col("fqtr")).fill_null(0)
        rows = rows.filter(fiscal_quarter == fiscal_quarter.min().over("id", "period"))
    return rows


def _accounting_items(available: set[str], quarterly: bool) -> dict[str, pl.Expr]:
    """The standard items that can be made from the `available` ones of Compustat."""

    def first_of(*names: str) -> pl.Expr | None:
        columns = [name for name in names if name in available]
        return pl.coalesce(columns) if columns else None

    def or_zero(name: str) -> pl.Expr:
        return pl.col(name).fill_null(0) if name in available else pl.lit(0.0)

    items = {"assets": first_of("at"), "liabilities": first_of("lt"), "net_income": first_of("ib", "ni")}
    # Quarterly cash flow is year to date, so it is of no use without the quarter's number.
    if "fqtr" in available or not quarterly:
        items["operating_cash_flow"] = first_of("oancf")
    equity = first_of("seq", "ceq")
    if equity is not None:
        # Stockholders' equity includes preferred stock, and common equity does not.
        preferred = pl.when(pl.col("seq").is_not_null()).then(or_zero("pstk")) if "seq" in available else pl.lit(0)
        items["book_equity"] = equity + or_zero("txditc") - preferred.fill_null(0)
    sales = first_of("revt", "sale")
    if sales is not None and "cogs" in available:
        items["gross_profit"] = sales - pl.col("cogs")
    if {"csho", "prcc"} <= available:
        items["market_value"] = pl.col("csho") * pl.col("prcc")
    return {item: value for item, value in items.items() if value is not None}
