"""One pass over every row of a source of returns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints
from outsample._core.errors import InputError
from outsample._core.threads import in_threads
from outsample.data._files import Table
from outsample.data._returns.layout import Layout
from outsample.data._returns.reduce import fields_to_tally, frequency
from outsample.data._returns.sorting import in_order_of_day
from outsample.data._returns.tally import DAY_ZERO, INPUTS, OutOfOrder, Rows, Tally

Sources = Sequence[tuple[Table, Layout]]


@dataclass
class _Seen:
    """The assets that have come by."""

    names: dict[int, str] = field(default_factory=dict)
    categories: list[pl.Series] = field(default_factory=list)
    """Held, since polars hands out its codes anew once no series uses them."""


@dataclass(frozen=True)
class Scan:
    tally: Tally
    daily: bool
    names: dict[int, str]
    """Each asset, by its number in the tally."""
    days: Ints
    rows: Ints
    """How many rows each of the distinct `days` has."""


Listener = tuple[Callable[[], None], Callable[[Rows, dict[int, str], Floats], None]]
"""Called when a pass starts; and with each batch, its assets' names, and its rows' growth."""


def scan(sources: Sources, units: str, label: str, listener: Listener | None = None) -> Scan:
    try:
        return _scan(sources, units, label, listener, sort=False)
    except OutOfOrder:
        return _scan(sources, units, label, listener, sort=True)


def _scan(sources: Sources, units: str, label: str, listener: Listener | None, sort: bool) -> Scan:
    layout, seen = sources[0][1], _Seen()
    is_price, frames = not layout.has_returns, _frames(sources, seen)
    # Files of one layout may differ in their optional columns.
    kinds = {tuple(each.fields): each for _, each in sources}.values()
    offered = {name for each in kinds for name in each.standard_columns()} | {"value"}
    inputs = [name for name in INPUTS if name in offered]
    as_rows = partial(Rows.of, inputs=inputs, scale=100 if units == "percent" and not is_price else 1)
    daily, batches = frequency(map(as_rows, in_order_of_day(frames) if sort else frames), label)
    tally = Tally(is_price, daily, inputs, fields_to_tally(inputs, is_price, daily, layout.trusted))
    if listener:
        listener[0]()
    for rows in batches:
        if listener:
            tally.add(rows, growth := np.full((2, len(rows.day)), np.nan))
            listener[1](
                rows, {code: seen.names[code] for code in np.flatnonzero(np.bincount(rows.asset)).tolist()}, growth
            )
        else:
            tally.add(rows)
    if not seen.names:
        raise InputError(f"{label}: it has no rows of data. Export it again.")
    days = np.flatnonzero(tally.rows_by_day)
    return Scan(tally, daily, seen.names, days + DAY_ZERO, tally.rows_by_day[days])


def _frames(sources: Sources, seen: _Seen) -> Iterator[pl.DataFrame]:
    """Batches of standard columns, with `asset` and `day` as numbers."""
    tasks = (
        partial(_standard_rows, table, layout, load) for table, layout in sources for load in table.tasks(layout.fields)
    )
    for rows, names in in_threads(lambda task: task(), tasks):
        if rows.height:
            seen.categories = [names]
            seen.names.update(zip(names.to_physical().to_list(), names.cast(pl.String).to_list(), strict=True))
            yield rows


def _standard_rows(table: Table, layout: Layout, load: Callable[[], pl.DataFrame]) -> tuple[pl.DataFrame, pl.Series]:
    rows = layout.convert(load())
    if rows["day"].has_nulls() or rows["asset"].has_nulls():
        keyed = pl.col("day").is_not_null() & pl.col("asset").is_not_null()
        value = pl.col("ret" if "ret" in rows.columns else "level")
        if (orphans := rows.filter(~keyed, value.is_not_nan())).height:
            day, asset, number = orphans.select("day", "asset", value).row(0)
            lacking = f"on {day} has no asset" if day else f"of {asset or 'no asset'} has no date"
            raise table.fail(f"the value {number:g} {lacking}. Complete its row, or remove it.")
        rows = rows.filter(keyed)
    return pl.DataFrame([column.to_physical() for column in rows]), rows["asset"].unique()
