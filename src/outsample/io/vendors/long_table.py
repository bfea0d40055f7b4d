"""Long tables and files per ticker: the plain layout, Yahoo, Stooq and Sharadar."""

import re
from collections.abc import Collection
from functools import partial

import polars as pl

from outsample.io.tables.keys import date_column
from outsample.io.tables.spellings import ASSET
from outsample.io.tables.table import Field, Table, header_key
from outsample.io.vendors.returns_layout import NOTED, SETTLED, ReturnsLayout, half_spread

SPELLINGS = {
    "ret": ("ret", "return", "returns", "total_return"),
    "adj_close": ("adj_close", "adjusted_close", "closeadj", "adjusted", "adj_price"),
    "price": ("price", "closeunadj", "prc"),
    "open": ("open",),
    "close": ("close",),
    "volume": ("volume", "vol"),
    "market_cap": ("market_cap", "mktcap", "mcap"),
    "bid": ("bid",),
    "ask": ("ask",),
}
VALUES = ("ret", "adj_close", "close")
_NO_ASSETS = {*map(header_key, SPELLINGS), "date", "high", "low", "dividends", "stocksplits", "capitalgains"}


def read_long(table: Table) -> ReturnsLayout | None:
    found = {role: table.role(role, *names) for role, names in SPELLINGS.items()}
    roles = {role: column for role, column in found.items() if column is not None}
    if not any(role in roles for role in VALUES):
        return None
    fields = {role: Field(column, "number") for role, column in roles.items()}
    fields["day"] = Field(date_column(table), "date")
    stooq = table.has("per", "openint")
    sharadar = table.has("closeadj", "closeunadj")
    name = "Stooq" if stooq else "Sharadar prices" if sharadar else "long table"
    if (column := table.role("asset", *ASSET)) is not None:
        fields["asset"] = Field(column, "name")
        asset = pl.col("asset")
    else:
        asset, name = pl.lit(_asset_of_file(table), pl.Categorical), "a file per ticker"
    used = ", ".join(f"'{field.column}' as {role}" for role, field in fields.items() if field.column)
    columns, facts = standard_columns(roles, sharadar), [f"Read {used}."]
    if payoff := table.find("delisting_ret", "delisting_return", "delret", "dlret"):
        fields["dlret"] = Field(payoff, "coded")
        in_ret = "ret" in roles and header_key(payoff) != "dlret"
        columns |= _delistings(in_ret)
        facts.append(
            f"'{roles['ret']}' is taken to hold '{payoff}' already; if it does not, rename that column to DLRET."
            if in_ret
            else f"'{payoff}' is compounded into the last return."
        )
    convert = partial(_convert, asset=asset, columns=columns, stooq=stooq)
    unadjusted = "ret" not in roles and "adj_close" not in roles
    return ReturnsLayout(name, fields, convert, tuple(facts), close_only=unadjusted)


def standard_columns(roles: Collection[str], split_volume: bool = False) -> dict[str, pl.Expr]:
    """The standard columns that can be made from the plain ones in `roles`."""
    value = next(role for role in VALUES if role in roles)
    columns = {"ret" if value == "ret" else "level": pl.col(value)}
    columns |= {role: pl.col(role) for role in ("price", "volume", "market_cap") if role in roles}
    # A close that is adjusted for dividends knows the future ones, so it cannot price a volume.
    traded = [role for role in ("price", "close") if role in roles and role != value]
    if "volume" in roles and traded:
        columns["dollar_volume"] = pl.col("volume") * pl.col(traded[-1 if split_volume else 0])
    if "open" in roles and (same_basis := {"close", "price"}.intersection(roles)):
        columns["raw_close"] = pl.col(min(same_basis))
        columns["open_ratio"] = pl.col("open") / columns["raw_close"]
    return columns | half_spread(roles)


def _delistings(in_ret: bool) -> dict[str, pl.Expr]:
    """A zero is a blank that was filled."""
    paid = pl.col("dlret").is_finite() & (pl.col("dlret") != 0)
    payoff = pl.when(paid).then("dlret")
    if in_ret:
        return {"ret": pl.col("ret").fill_nan(None).fill_null(payoff), "delisting": pl.when(paid).then(NOTED)}
    return {"delisting_ret": payoff, "delisting": pl.when(paid).then(SETTLED)}


def _convert(rows: pl.DataFrame, asset: pl.Expr, columns: dict[str, pl.Expr], stooq: bool) -> pl.DataFrame:
    if stooq:
        asset = asset.cast(pl.String).str.replace(r"(?i)\.us$", "").cast(pl.Categorical)
    return rows.select("day", asset=asset, **columns)


def dates_repeat(table: Table) -> bool:
    """Whether several assets seem to share the table's rows."""
    dates = table.sample[date_column(table)].drop_nulls()
    return dates.n_unique() < 0.6 * len(dates)


def _asset_of_file(table: Table) -> str:
    if not _NO_ASSETS.issuperset(map(header_key, table.columns)) and dates_repeat(table):
        table.require("asset", *ASSET)
    stem = re.sub(r"(?i)\.\w{2,8}(\.gz)?$", "", table.name)
    stooq = re.fullmatch(r"(?i)(.+)(\.us|_us_[dm])", stem)
    return stooq[1].upper() if stooq else stem
