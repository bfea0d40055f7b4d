"""The one pass over a source of returns: every row is read, sorted and cleaned, the holdout's too."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from outsample._core.arrays import Ints, run_edges
from outsample._core.dates import DAY_ZERO, MONTH_OF_DAY, Frequency, as_date, frequency_of, month_of
from outsample._core.errors import InputError
from outsample._core.threads import in_threads, side_by_side
from outsample.io import (
    Column,
    ColumnStore,
    Returns,
    ReturnsLayout,
    Table,
    conflict,
    in_decimals,
    open_tables,
    recognise_returns,
    source_name,
    with_keys,
)
from outsample.market.bars import rules
from outsample.market.bars.delistings import DelistingFile
from outsample.market.bars.parts import AT_THE_CLOSE, Part
from outsample.market.bars.sorting import MergedColumn, SortedPart, SortedRows
from outsample.schedule import BarCalendar, find_calendar

Sources = Sequence[tuple[Table, ReturnsLayout]]
_COMPARED = ("value", "volume", "dollar_volume", "open_ratio", *AT_THE_CLOSE, "delisting_ret", "delisting")
_COMPUTED = ("day", "good", "growth", "ret", "carries", "opens_at_last_close")
_UNCHANGED = ("dollar_volume", "open_ratio", *AT_THE_CLOSE)
_NARROW = {"share_code": pl.Float32}
_GAPS_TO_JUDGE_BY = 2_000


@dataclass(frozen=True)
class Fault:
    """An error in the file. It is raised only if its day is not cut off."""

    day: int
    message: str


@dataclass(frozen=True)
class ParsedReturns:
    name: str
    label: str
    """What errors call the source."""
    layout: ReturnsLayout
    units: str
    assets: list[str]
    calendar: BarCalendar
    parts: list[Part]
    counts: pl.DataFrame
    """By `day`: its `rows`, and how many of them are `repeated` or `bad`."""
    fault: Fault | None
    """The earliest."""
    first_returns: pl.DataFrame
    """The `asset`, `day` and `value` of the first return in each month, by which the units are judged."""
    delistings: pl.DataFrame
    """The `asset`, `day`, `state` and `payoff` of those that came in the same rows as the returns."""
    flags_delistings: bool
    """Whether those rows have a column for them."""
    delisting_file: DelistingFile | None


@dataclass(frozen=True)
class _Cleaned:
    """One part, and what the whole source needs to know of it."""

    edges: Ints
    columns: dict[str, np.ndarray]
    unchanged: dict[str, list[tuple[Column, slice]]]
    """The columns that cleaning leaves alone. They stay where sorting put them, which saves writing them again."""
    order: Ints | None
    """Which of their rows are kept, if not all as they come."""
    repeated_days: Ints
    faults: list[Fault]
    first_returns: pl.DataFrame
    delistings: pl.DataFrame


def parse_returns(settings: Returns, exchange: str | None, folder: Path) -> ParsedReturns:
    tables = open_tables(settings.path, settings, folder)
    sources = [recognise_returns(table) for table in tables]
    layout = _common_layout(sources)
    label = tables[0].label if len(tables) == 1 else source_name(tables)
    units = "decimal" if layout.in_decimals else settings.units
    values = _value_columns(sources)
    rows, delisting_file = side_by_side(
        lambda: SortedRows(_batches(sources, units, values), values),
        lambda: None if settings.delistings is None else DelistingFile(settings, folder),
    )
    if not rows.assets:
        raise InputError(f"{label}: it has no rows of data. Export it again.")
    frequency = _frequency(rows.read(rows.parts[0]).rows, label)

    def clean(assets: slice) -> _Cleaned:
        return _clean(rows.read(assets), frequency, not layout.has_returns, rows.assets, label)

    store = ColumnStore()
    parts = []
    faults = []
    first_returns = []
    delistings = []
    kept, good, repeated = np.zeros((3, len(MONTH_OF_DAY)), np.int64)
    for assets, cleaned in zip(rows.parts, in_threads(clean, rows.parts), strict=True):
        columns = cleaned.columns
        parts.append(_stored_part(cleaned, assets.start, store))
        by_day = _count_by_day(columns["day"])
        kept += by_day
        good += by_day - _count_by_day(columns["day"][~columns["good"]])
        repeated += _count_by_day(cleaned.repeated_days)
        faults += cleaned.faults
        first_returns.append(cleaned.first_returns)
        delistings.append(cleaned.delistings)
    if not good.any():
        raise InputError(f"{label}: no row has a usable price or return. Export it again.")
    days = np.flatnonzero(kept + repeated)
    counts = {"rows": kept + repeated, "repeated": repeated, "bad": kept - good}
    delistings_in_rows = pl.concat(delistings)
    # No vendor fills a whole month that had no trading, so there every row counts. Elsewhere a delisting does too.
    quotes = kept if frequency == "month" else np.maximum(good, _count_by_day(delistings_in_rows["day"].to_numpy()))
    return ParsedReturns(
        name=source_name(tables),
        label=label,
        layout=layout,
        units=units,
        assets=rows.assets,
        calendar=find_calendar(days + DAY_ZERO, quotes[days], frequency, exchange),
        parts=parts,
        counts=pl.DataFrame({"day": days + DAY_ZERO} | {kind: count[days] for kind, count in counts.items()}),
        fault=min(faults, key=lambda fault: fault.day, default=None),
        first_returns=pl.concat(first_returns),
        delistings=delistings_in_rows,
        flags_delistings="delisting" in values,
        delisting_file=delisting_file,
    )


def _stored_part(cleaned: _Cleaned, first_asset: int, store: ColumnStore) -> Part:
    order = None if cleaned.order is None else store.put(cleaned.order.astype(np.int32))
    unchanged = {name: MergedColumn(pieces, order) for name, pieces in cleaned.unchanged.items()}
    computed = {name: store.put(column) for name, column in cleaned.columns.items()}
    return Part(first_asset, cleaned.edges, {**computed, **unchanged})


def _count_by_day(days: Ints) -> Ints:
    return np.bincount(days - DAY_ZERO, minlength=len(MONTH_OF_DAY))


def _common_layout(sources: Sources) -> ReturnsLayout:
    first, layout = sources[0]
    for table, other in sources:
        if (other.name, other.has_returns) != (layout.name, layout.has_returns):
            raise InputError(
                f"{first.label} and {table.label} are laid out differently ({layout.name}, "
                f"{other.name}). Name only files of one kind, with a glob such as prices/*.csv."
            )
    return next((other for _, other in sources if other.close_only), layout)


def _value_columns(sources: Sources) -> list[str]:
    """Files of one layout may differ in their optional columns."""
    layouts = {tuple(layout.fields): layout for _, layout in sources}.values()
    offered = {name for layout in layouts for name in layout.standard_columns()} | {"value"}
    return [name for name in (*_COMPARED, "raw_close") if name in offered]


def _batches(sources: Sources, units: str, values: list[str]) -> Iterator[pl.DataFrame]:
    """Rows of `asset`, `day` as a number, and all of `values`."""

    def standard_rows(table: Table, layout: ReturnsLayout, load: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        rows = with_keys(layout.convert(in_decimals(load(), units)), table)
        columns = {"value" if column.name in ("ret", "level") else column.name: column for column in rows}
        absent = pl.Series(dtype=pl.Float64).clear(rows.height)
        numbers = {name: columns.get(name, absent).cast(_NARROW.get(name, pl.Float64)) for name in values}
        return pl.DataFrame({"asset": columns["asset"], "day": columns["day"].to_physical()} | numbers)

    tasks = (
        partial(standard_rows, table, layout, load) for table, layout in sources for load in table.tasks(layout.fields)
    )
    return (rows for rows in in_threads(lambda task: task(), tasks) if rows.height)


def _frequency(rows: pl.DataFrame, label: str) -> Frequency:
    """Told from the earliest rows."""
    steps = rows.select("day", gap=pl.when(pl.col("asset").diff() == 0).then(pl.col("day").diff()))
    gaps = steps.filter(pl.col("gap") > 0).bottom_k(_GAPS_TO_JUDGE_BY, by=["day", "gap"])["gap"].to_numpy()
    # The lower quartile, since gaps in a history lengthen the others.
    usual = np.quantile(gaps, 0.25, method="lower") if len(gaps) else 30
    if frequency_of(usual) is None and len(gaps) > 10:
        raise InputError(f"{label}: an asset's rows are {usual} days apart. Give daily, weekly or monthly data.")
    return frequency_of(usual) or "month"


def _clean(part: SortedPart, frequency: Frequency, is_price: bool, assets: list[str], label: str) -> _Cleaned:
    rows = part.rows
    order = part.order
    repeats = rows.select(rules.repeats(frequency)).to_series()
    repeated_days = rows["day"].filter(repeats).to_numpy()
    faults = []
    if len(repeated_days):
        faults += _first_conflict(rows, repeats, is_price, assets, label)
        rows = rows.filter(~repeats)
        kept = np.flatnonzero(~repeats.to_numpy())
        order = kept if order is None else order[kept]
    if not is_price:
        faults += _first_impossible_return(rows, assets, label)
    rows = rules.with_growth(rows, is_price)
    if "open_ratio" in rows.columns:
        rows = rows.with_columns(opens_at_last_close=rules.opens_at_last_close())
    if frequency == "day":
        rows = rows.drop("ret", strict=False)
    return _Cleaned(
        edges=run_edges(rows["asset"].to_numpy()),
        columns={name: rows[name].to_numpy() for name in _COMPUTED if name in rows.columns},
        unchanged={name: part.pieces[name] for name in _UNCHANGED if name in part.pieces},
        order=order,
        repeated_days=repeated_days,
        faults=faults,
        first_returns=_first_returns(rows.clear() if is_price else rows),
        delistings=_delistings(rows),
    )


def _first_conflict(
    rows: pl.DataFrame, repeats: pl.Series, is_price: bool, assets: list[str], label: str
) -> list[Fault]:
    compared = [name for name in _COMPARED if name in rows.columns]
    clashes = rows.with_row_index().filter(pl.lit(repeats) & rules.differs_from_row_before(compared))
    if clashes.is_empty():
        return []
    row, asset, day = clashes.sort("day", "index").select("index", "asset", "day").row(0)
    pair = rows.slice(row - 1, 2).select(
        pl.lit(assets[asset]).alias("asset"), pl.col("day").cast(pl.Date).alias("date"), *compared
    )
    return [Fault(day, str(conflict(label, pair.rename({"value": "adj_close" if is_price else "ret"}))))]


def _first_impossible_return(rows: pl.DataFrame, assets: list[str], label: str) -> list[Fault]:
    impossible = rows.select("day", "asset", "value").filter(rules.impossible_return())
    if impossible.is_empty():
        return []
    day, asset, value = impossible.sort("day", "asset").row(0)
    message = (
        f"{label}: {assets[asset]} returns {value:.0%} on {as_date(day)}, and nothing can lose "
        'more than 100%. Leave a missing return empty, or set units = "percent".'
    )
    return [Fault(day, message)]


def _first_returns(rows: pl.DataFrame) -> pl.DataFrame:
    returns = rows.select("asset", "day", "value").filter(rows["growth"].is_not_null())
    return returns[run_edges(returns["asset"].to_numpy(), month_of(returns["day"].to_numpy()))[:-1]]


def _delistings(rows: pl.DataFrame) -> pl.DataFrame:
    if "delisting" not in rows.columns:
        rows = rows.clear().with_columns(delisting=pl.Series(dtype=pl.Float64))
    payoff = pl.col("delisting_ret") if "delisting_ret" in rows.columns else pl.lit(None, pl.Float64)
    return rows.drop_nulls("delisting").select("asset", "day", state="delisting", payoff=payoff)
