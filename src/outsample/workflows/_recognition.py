"""Telling what each of a user's files is for."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from outsample._core.errors import InputError
from outsample.features import raw_columns
from outsample.features.sources import accounting, house
from outsample.io import (
    ASSET,
    DATE,
    END,
    FIRM,
    KNOWN,
    PERIOD,
    SECTOR,
    START,
    Characteristics,
    Returns,
    Table,
    files_in,
    header_key,
    is_french,
    open_characteristics,
    open_tables,
    recognise_returns,
)
from outsample.market import DEFAULT_FACTORS, is_membership

_MOST_MIXED_FILES = 50


@dataclass(frozen=True)
class Recognised:
    path: str
    role: str
    """returns, delistings, factors, series, membership, identifiers, sectors or characteristics."""
    layout: str
    keys: dict[str, tuple[Any, str]] = field(default_factory=dict)
    """Settings that the file needs, each with its reason."""
    columns: tuple[str, ...] = ()
    """The keys of its column names."""
    need_market_cap: frozenset[str] = frozenset()
    """Standard characteristics that can be made only if the returns have a market value."""


def recognise(path: str) -> list[Recognised]:
    """A folder or glob is one source, unless it is a few files of different kinds. The largest comes first."""
    files = sorted(files_in(path, Path()), key=lambda file: -file.stat().st_size)
    if 1 < len(files) <= _MOST_MIXED_FILES and not any(file.suffix.lower() == ".json" for file in files):
        by_file = [_recognise(str(file)) for file in files]
        if len(set(map(_kind, by_file))) > 1:
            return by_file
    return [_recognise(path)]


def _kind(file: Recognised) -> tuple[str, ...]:
    """What files must share to be one source. Tables of characteristics must also have the same columns."""
    if file.role == "characteristics":
        return (file.role, file.layout, *file.columns)
    return (file.role, file.layout)


def _recognise(path: str) -> Recognised:
    files = files_in(path, Path())
    if all(file.suffix.lower() == ".json" for file in files):
        return _characteristics(path, str(files[0]))
    table = open_tables(str(files[0]), Returns(path=path), Path())[0]
    columns = tuple(map(header_key, table.columns))
    identifiers = [name for name in (*ASSET, *FIRM) if table.has(name)]
    details = set(columns) - {header_key(name) for name in (*ASSET, *FIRM, *DATE, *KNOWN, *START, *END)}
    if is_french(table) or (table.has("mktrf") and not identifiers):
        return _factors(path, table, columns)
    if table.find("dlstdt", "delistingdt") and not table.find("ret", "mthret", "dlyret"):
        return Recognised(path, "delistings", "CRSP delistings")
    if table.has("lpermno", "linkdt") and not table.has("datadate"):
        return Recognised(path, "identifiers", "CCM link table", columns=columns)
    if len(identifiers) > 1 and details <= {"name", "title", "conm", "exchange"}:
        return Recognised(path, "identifiers", "identifier map", columns=columns)
    if is_membership(table):
        role = "sectors" if table.find(*SECTOR) else "membership"
        return Recognised(path, role, "spells")
    measures = (
        name for name in table.columns if header_key(name) in details - {"founded"} and table.holds_numbers(name)
    )
    if table.find(*SECTOR) and identifiers and not any(measures):
        return Recognised(path, "sectors", "sectors")
    if kind := house.house_column(table):
        return Recognised(
            path, "characteristics", f"table for {kind}", {"house": (kind, "its columns suggest it")}, columns
        )
    if not table.find("mvel1", "sic2", "ret_exc_lead1m", "dimension", *PERIOD):
        try:
            layout = recognise_returns(table)[1]
        except InputError:
            if not identifiers:
                raise
        else:
            too_few_for_assets = not identifiers and layout.name == "dates × assets" and len(columns) < 12
            return Recognised(path, "series" if too_few_for_assets else "returns", layout.name, columns=columns)
    return _characteristics(path, str(files[0]))


def _factors(path: str, table: Table, columns: tuple[str, ...]) -> Recognised:
    layout = "Ken French" if is_french(table) else "dates × series"
    offered = [name for name in table.columns if name and header_key(name) not in ("rf", *DATE)]
    if table.has("mktrf"):
        names = [table.named(name) for name in DEFAULT_FACTORS if table.has(name)]
    elif len(offered) > 5:
        return Recognised(path, "series", "Ken French portfolios", columns=columns)
    else:
        names = offered
    return Recognised(path, "factors", layout, {"names": (names, "the series to hedge")}, columns)


def _characteristics(path: str, first_file: str) -> Recognised:
    tables, layout = open_characteristics(Characteristics(path=first_file), Path())
    assert layout is not None  # Only a house column has no layout.
    table = tables[0]
    keys: dict[str, tuple[Any, str]] = {}
    plain = layout.name == "dated table"
    if plain and layout.known:
        keys["known"] = (layout.known, "the column that says when a row became known")
    if plain and layout.period:
        keys["period_end"] = (layout.period, "a row also waits 6 months after this (4 for quarters)")
    if layout.period and (standard := list(accounting.formulas(layout.items, has_market_cap=True))):
        keys["use"] = (standard, "made from the accounts and ranked; any column can be named too")
    elif text := [name for name in raw_columns(table, layout) if _is_free_text(table, name)]:
        keys["ignore"] = (text, "text with too many values to be a label")
    columns = tuple(map(header_key, filter(None, [layout.id, *table.columns])))
    need_cap = accounting.formulas(layout.items, True).keys() - accounting.formulas(layout.items, False).keys()
    return Recognised(path, "characteristics", layout.name, keys, columns, frozenset(need_cap))


def _is_free_text(table: Table, column: str) -> bool:
    named = header_key(column) in ("name", "company", "companyname", "security", "conm", "comnam")
    return not table.holds_numbers(column) and (
        named or table.holds_dates(column) or table.sample[column].n_unique() > 100
    )
