"""CRSP's stock files, legacy and CIZ, monthly and daily, and their delisting files."""

from collections.abc import Mapping
from functools import partial

import polars as pl

from outsample.io.tables.keys import date_column
from outsample.io.tables.spellings import ASSET
from outsample.io.tables.table import Field, Fields, Table
from outsample.io.vendors.long_table import SPELLINGS
from outsample.io.vendors.returns_layout import SETTLED, UNSETTLED, ReturnsLayout, half_spread

MISSING_CODES = (-44, -55, -66, -77, -88, -99)
_STILL_ACTIVE = 100
_LEGACY = {
    "prc": "prc",
    "shrout": "shrout",
    "vol": "vol",
    "share_code": "shrcd",
    "bid": "bid",
    "ask": "ask",
    "open": "openprc",
    "dlret": "dlret",
    "dlstcd": "dlstcd",
}
_CIZ = {"prc": "prc", "cap": "cap", "vol": "vol", "open": "open", "bid": "bid", "ask": "ask"}
_CIZ_COMMON = {
    "sharetype": ["NS"],
    "securitytype": ["EQTY"],
    "securitysubtype": ["COM"],
    "usincflg": ["Y"],
    "issuertype": ["ACOR", "CORP"],
}


def read_legacy(table: Table) -> ReturnsLayout | None:
    renamed = table.find("shrcd", "dlret") or (table.has("prc") and table.find("exchcd", "shrout", "retx"))
    marked = table.find("prc", "exchcd", "shrout", "retx") or len(table.columns) == 3
    is_crsp = (renamed and table.role("asset", *ASSET)) or (marked and table.has("permno"))
    if not (is_crsp and table.role("ret", "ret")) or table.has("eom"):
        return None
    fields = _keys(table, date_column(table), "ret") | _present(table, _LEGACY)
    in_hundreds = "vol" in fields
    # An export that has been through someone's script may have plain names too.
    for key, role in {"prc": "price", "vol": "volume", "market_cap": "market_cap"}.items():
        if key not in fields and (column := table.role(role, *SPELLINGS[role])):
            fields[key] = Field(column, "number")
    facts = ["Letters and returns under −1 are missing; a negative price is a quote's midpoint."]
    if "dlret" in fields:
        facts.append("DLRET is compounded into the last month.")
    if in_hundreds:
        facts.append("VOL is in hundreds of shares a month, or shares a day.")
    convert = partial(_convert, columns=_market_columns(fields) | _legacy_delisting(fields, on_every_row=True))
    unit = 100 if in_hundreds else 1
    return ReturnsLayout("CRSP legacy", fields, convert, tuple(facts), trusted=True, monthly_volume_unit=unit)


def read_ciz(table: Table) -> ReturnsLayout | None:
    prefix = next((prefix for prefix in ("dly", "mth") if table.has(prefix + "ret")), None)
    if prefix is None:
        return None
    fields = _keys(table, date_column(table, prefix + "caldt"), prefix + "ret")
    fields |= _present(table, {key: prefix + name for key, name in _CIZ.items()} | {"shrout": "shrout"})
    labels = {"flag": prefix + "delflg"} | {name: name for name in _CIZ_COMMON}
    fields |= {key: Field(table.named(name), "name") for key, name in labels.items() if table.has(name)}
    columns = _market_columns(fields)
    if screens := [_is_in(name, kept) for name, kept in _CIZ_COMMON.items() if name in fields]:
        columns["share_code"] = pl.when(pl.all_horizontal(screens)).then(11.0).otherwise(0.0)
    if "flag" in fields:
        paid = _is_in("flag", ["A", "P", "V", "Y"]) & columns["ret"].is_not_null()
        unpaid = _is_in("flag", ["A", "P", "V", "Y", "G", "M"])
        columns["delisting"] = pl.when(paid).then(SETTLED).when(unpaid).then(UNSETTLED)
    fact = "Returns already hold delisting returns, which are not compounded again."
    convert = partial(_convert, columns=columns)
    return ReturnsLayout("CRSP CIZ", fields, convert, (fact,), trusted=True, holds_delistings=True)


def delisting_fields(table: Table) -> Fields:
    """The columns of a file of delistings: CRSP's of either kind, or `asset, date, ret`."""
    fields = {
        "asset": Field(table.require("asset", *ASSET), "name"),
        "day": Field(date_column(table, "dlstdt", "delistingdt"), "date"),
        "dlret": Field(table.require("ret", "dlret", "delret", "delisting_return", "ret"), "coded"),
    }
    return fields | _present(table, {"dlstcd": "dlstcd"})


def convert_delistings(rows: pl.DataFrame) -> pl.DataFrame:
    """`dlret` is kept beside the standard columns."""
    columns = _legacy_delisting(rows.schema) | {"dlret": pl.col("dlret")}
    columns["delisting"] = columns["delisting"].fill_null(UNSETTLED)
    if "dlstcd" in rows.columns:
        rows = rows.filter(pl.col("dlstcd").ne_missing(_STILL_ACTIVE))
    return _convert(rows, columns)


def _keys(table: Table, date: str, ret: str) -> dict[str, Field]:
    return {
        "day": Field(date, "date"),
        "asset": Field(table.require("asset", "permno", *ASSET), "name"),
        "ret": Field(table.require("ret", ret), "coded"),
    }


def _present(table: Table, names: Mapping[str, str]) -> dict[str, Field]:
    return {
        key: Field(table.named(name), "coded" if key == "dlret" else "number")
        for key, name in names.items()
        if table.has(name)
    }


def _convert(rows: pl.DataFrame, columns: dict[str, pl.Expr]) -> pl.DataFrame:
    return rows.select("day", "asset", **columns)


def _is_in(column: str, labels: list[str]) -> pl.Expr:
    spellings = labels + [label.lower() for label in labels]
    return pl.col(column).is_in(spellings).fill_null(False)


def _return(column: str) -> pl.Expr:
    value = pl.col(column)
    return pl.when((value >= -1) & value.is_finite()).then(value)


def _market_columns(fields: Fields) -> dict[str, pl.Expr]:
    columns = {"ret": _return("ret")} | half_spread(fields)
    columns |= {key: pl.col(key) for key in ("share_code", "market_cap") if key in fields}
    if "prc" in fields:
        price = columns["price"] = pl.col("prc").abs()
        if "vol" in fields:
            columns["dollar_volume"] = pl.when(pl.col("vol") >= 0).then(pl.col("vol") * price)
        if "shrout" in fields:
            columns["market_cap"] = price * pl.col("shrout") * 1000
        if "open" in fields:
            columns["raw_close"] = price
            columns["open_ratio"] = pl.col("open").abs() / price
    if "cap" in fields:
        columns["market_cap"] = pl.col("cap") * 1000
    return columns


def _legacy_delisting(fields: Mapping[str, object], on_every_row: bool = False) -> dict[str, pl.Expr]:
    if "dlret" not in fields:
        return {}
    code = pl.col("dlstcd").fill_nan(None) if "dlstcd" in fields else pl.lit(None, pl.Float64)
    left = code.ne_missing(_STILL_ACTIVE)
    if on_every_row:  # Scripts fill the column's blanks with zeros.
        left &= (pl.col("dlret") != 0) | (code > _STILL_ACTIVE)
    payoff = pl.when(left).then(_return("dlret"))
    state = pl.when(payoff.is_not_null()).then(SETTLED).when(code > _STILL_ACTIVE).then(UNSETTLED)
    return {"delisting_ret": payoff, "delisting": state}
