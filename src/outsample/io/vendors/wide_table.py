"""Tables with a column for each asset: plain, French's portfolios, and yfinance's downloads."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from outsample._core.errors import listing
from outsample.io._settings import Returns
from outsample.io.tables.keys import date_column
from outsample.io.tables.spellings import ASSET
from outsample.io.tables.table import Field, Table, header_key
from outsample.io.vendors.long_table import SPELLINGS, VALUES, dates_repeat, standard_columns
from outsample.io.vendors.returns_layout import ReturnsLayout

_PAIR = re.compile(r"\('(.*)', '(.*)'\)")
_ROW_NUMBERS = re.compile(r"|index|level_0|Unnamed: \d+")
_FEWEST_TO_JUDGE_BY = 12
_YAHOO_ROLES = {header_key(role): role for role in ("adj_close", "open", "close", "volume")}


def read_yfinance(table: Table) -> ReturnsLayout | None:
    pairs = {name: match.groups() for name in table.columns if (match := _PAIR.fullmatch(name))}
    if not pairs:
        return None
    # Grouping by ticker swaps the two levels.
    level = int(not any(header_key(pair[0]) in ("close", "adjclose") for pair in pairs.values()))
    by_role: dict[str, dict[str, str]] = {}
    for column, pair in pairs.items():
        if role := _YAHOO_ROLES.get(header_key(pair[level])):
            by_role.setdefault(role, {})[pair[1 - level]] = column
    if not any(role in by_role for role in VALUES):
        return None
    layout = _stacked(table, "yfinance download", by_role)
    return replace(layout, close_only="adj_close" not in by_role)


def read_wide(table: Table) -> ReturnsLayout | None:
    date = date_column(table)
    assert isinstance(table.source, Returns)
    assets = [name for name in table.columns if name != date and not _ROW_NUMBERS.fullmatch(name)]
    known = {header_key(name) for names in (ASSET, *SPELLINGS.values()) for name in names}
    named = 0 if table.source.holds else sum(header_key(name) in known for name in assets)
    if not assets or named > 0.1 * len(assets) or dates_repeat(table):
        return None
    holds = table.source.holds or _what_it_holds(table, assets)
    role = "ret" if holds == "returns" else "adj_close"
    layout = _stacked(table, "dates × assets", {role: {name: name for name in assets}})
    meaning = "returns" if holds == "returns" else "prices adjusted for splits and dividends"
    return replace(layout, facts=(f"Read each column as one asset's {meaning}.",))


def no_layout(table: Table) -> Exception:
    return table.fail(
        f"no column holds returns or adjusted prices; its columns are {listing(table.columns, 12)}. "
        'Name the one that does: columns = { ret = "..." } or { adj_close = "..." }. If each column is an asset, '
        'set holds = "prices" or "returns".'
    )


def _what_it_holds(table: Table, assets: list[str]) -> str:
    some = assets[:: max(1, len(assets) // 50)]
    cells = pl.concat([table.sample[name].cast(pl.String) for name in some])
    numbers = cells.filter(cells.str.contains(r"[1-9]"))
    negative = numbers.str.contains(r"^\s*[-−(]").sum()
    if negative > 0.1 * len(numbers):
        return "returns"
    # A price wanders away from 1 in small steps. A gross return jumps back and forth across it.
    values = cells.str.replace(",", ".").cast(pl.Float64, strict=False).fill_nan(None).drop_nulls().to_numpy()
    if len(values) >= _FEWEST_TO_JUDGE_BY * len(some) and np.median(np.abs(np.diff(values))) > np.median(
        np.abs(values - 1)
    ):
        raise table.fail(
            "its values jump around 1, as gross returns do. Subtract 1 from each, or, if they are prices, set "
            'holds = "prices".'
        )
    return "prices"


def _stacked(table: Table, name: str, by_role: dict[str, dict[str, str]]) -> ReturnsLayout:
    assets = sorted({asset for columns in by_role.values() for asset in columns})
    fields = {"day": Field(date_column(table), "date")}
    for role, columns in by_role.items():
        fields |= {f"{role} {asset}": Field(column, "number") for asset, column in columns.items()}
    keys = {role: [f"{role} {asset}" for asset in assets] for role in by_role}
    return ReturnsLayout(name, fields, partial(_stack, assets=pl.Series(assets, dtype=pl.Categorical), keys=keys))


def _stack(rows: pl.DataFrame, assets: pl.Series, keys: dict[str, list[str]]) -> pl.DataFrame:
    columns, absent = rows.to_dict(), pl.Series(dtype=pl.Float64).clear(rows.height)
    stacked = {
        role: pl.concat([_double(columns.get(key, absent)) for key in each], rechunk=True)
        for role, each in keys.items()
    }
    asset = pl.concat([assets.new_from_index(at, rows.height) for at in range(len(assets))], rechunk=True)
    day = pl.concat([rows["day"]] * len(assets), rechunk=True)
    long = pl.DataFrame(stacked | {"day": day, "asset": asset})
    filled = pl.col(next(role for role in VALUES if role in keys)).is_not_nan()
    return long.filter(filled).select("day", "asset", **standard_columns(keys))


def _double(column: pl.Series) -> pl.Series:
    return column if column.dtype == pl.Float64 else column.cast(pl.Float64)
