"""Tables with a column for each asset: plain, French's portfolios, and yfinance's downloads."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from outsample._core.errors import listing
from outsample.data._files import Field, Table, header_key
from outsample.data._keys import date_column
from outsample.data._returns.layout import Layout
from outsample.data._returns.retail import CLOSE_ONLY, SPELLINGS, VALUES, standard_columns
from outsample.data._settings import Returns
from outsample.data._spellings import ASSET

_PAIR = re.compile(r"\('(.*)', '(.*)'\)")
_YAHOO_ROLES = {header_key(role): role for role in ("adj_close", "open", "close", "volume")}


def read_yfinance(table: Table) -> Layout | None:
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
    return replace(layout, warning=None if "adj_close" in by_role else CLOSE_ONLY)


def read_wide(table: Table) -> Layout | None:
    date = date_column(table)
    assets = [name for name in table.columns if name and name != date]
    known = {header_key(name) for names in (ASSET, *SPELLINGS.values()) for name in names}
    named = sum(header_key(name) in known for name in assets)
    dates = table.sample[date].drop_nulls()
    if not assets or named > 0.1 * len(assets) or dates.n_unique() < 0.6 * len(dates):
        return None
    assert isinstance(table.source, Returns)
    holds = table.source.holds or _what_it_holds(table, assets)
    role = "ret" if holds == "returns" else "adj_close"
    layout = _stacked(table, "dates × assets", {role: {name: name for name in assets}})
    meaning = "returns" if holds == "returns" else "prices adjusted for splits and dividends"
    return replace(layout, facts=(f"Read each column as one asset's {meaning}.",))


def no_layout(table: Table) -> Exception:
    return table.fail(
        f"no column holds returns or adjusted prices; its columns are {listing(table.columns, 12)}. "
        'Name the one that does: columns = { ret = "..." } or { adj_close = "..." }.'
    )


def _what_it_holds(table: Table, assets: list[str]) -> str:
    some = assets[:: max(1, len(assets) // 50)]
    cells = pl.concat([table.sample[name].cast(pl.String) for name in some])
    numbers = cells.filter(cells.str.contains(r"[1-9]"))
    negative = numbers.str.contains(r"^\s*[-−(]").sum()
    return "returns" if negative > 0.1 * len(numbers) else "prices"


def _stacked(table: Table, name: str, by_role: dict[str, dict[str, str]]) -> Layout:
    assets = sorted({asset for columns in by_role.values() for asset in columns})
    fields = {"day": Field(date_column(table), "date")}
    for role, columns in by_role.items():
        fields |= {f"{role} {asset}": Field(column, "number") for asset, column in columns.items()}
    return Layout(name, fields, partial(_stack, assets=assets, roles=list(by_role)))


def _stack(rows: pl.DataFrame, assets: list[str], roles: list[str]) -> pl.DataFrame:
    columns, absent = rows.to_dict(), np.full(rows.height, np.nan)

    def values(role: str) -> np.ndarray:
        keys = (f"{role} {asset}" for asset in assets)
        return np.concatenate([columns[key].to_numpy() if key in columns else absent for key in keys])

    stacked = {role: values(role) for role in roles}
    filled = np.flatnonzero(~np.isnan(stacked[next(role for role in VALUES if role in roles)]))
    asset, row = np.divmod(filled, max(rows.height, 1))
    long = pl.DataFrame({role: column[filled] for role, column in stacked.items()})
    return long.select(
        day=rows["day"].gather(row),
        asset=pl.Series(assets, dtype=pl.Categorical).gather(asset),
        **standard_columns(roles),
    )
