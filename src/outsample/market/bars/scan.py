"""One pass over every row of a source of returns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints
from outsample._core.dates import DAY_ZERO
from outsample._core.errors import InputError
from outsample._core.threads import in_threads
from outsample.io import ReturnsLayout, Table, in_decimals, with_keys
from outsample.market.bars.sorting import in_order_of_day
from outsample.market.bars.tally import INPUTS, OutOfOrder, Rows, Tally

Sources = Sequence[tuple[Table, ReturnsLayout]]
_GAPS_TO_JUDGE_BY = 200


class _Seen:
    """The assets that have come by."""

    def __init__(self) -> None:
        self.names: dict[int, str] = {}
        self._has = np.zeros(0, bool)
        self._held = pl.Series(dtype=pl.Categorical)  # Polars hands out its codes anew once no series uses them.

    def add(self, assets: pl.Series) -> None:
        codes = assets.to_physical().to_numpy()
        self._has = np.pad(self._has, (0, max(0, int(codes.max()) + 1 - len(self._has))))
        if len(rows := np.flatnonzero(~self._has.take(codes))):
            row_of_code = np.full(len(self._has), -1)
            row_of_code[codes[rows]] = rows
            new = np.flatnonzero(row_of_code >= 0)
            self._has[new] = True
            self.names.update(zip(new.tolist(), assets.gather(row_of_code[new]).to_list(), strict=True))


@dataclass(frozen=True)
class Scan:
    tally: Tally
    daily: bool
    names: dict[int, str]
    """Each asset, by its number in the tally."""
    days: Ints
    rows: Ints
    """How many rows each of the distinct `days` has."""
    dropped: Ints
    """How many of those repeat another, and how many have no usable quote."""


Listener = tuple[Callable[[], None], Callable[[Rows, dict[int, str], Floats], None]]
"""Called when a pass starts; and with each batch, its assets' names, and its rows' growth."""


def scan(sources: Sources, units: str, label: str, listener: Listener | None = None) -> Scan:
    try:
        return _scan(sources, units, label, listener, sort=False)
    except OutOfOrder:
        return _scan(sources, units, label, listener, sort=True)


def _scan(sources: Sources, units: str, label: str, listener: Listener | None, sort: bool) -> Scan:
    layout, seen = sources[0][1], _Seen()
    frames = _frames(sources, units, seen)
    # Files of one layout may differ in their optional columns.
    kinds = {tuple(each.fields): each for _, each in sources}.values()
    offered = {name for each in kinds for name in each.standard_columns()} | {"value"}
    inputs = [name for name in INPUTS if name in offered]
    as_rows = partial(Rows.of, inputs=inputs)
    daily, batches = _frequency(map(as_rows, in_order_of_day(frames) if sort else frames), label)
    tally = Tally(layout, daily, inputs)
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
    tally.finish()
    days = np.flatnonzero(tally.counts[0])
    return Scan(tally, daily, seen.names, days + DAY_ZERO, tally.counts[0, days], tally.counts[1:, days])


def _frequency(batches: Iterable[Rows], label: str) -> tuple[bool, Iterator[Rows]]:
    """Whether the rows are daily, told from the first of them, and all the rows again."""
    rest, seen, gaps = iter(batches), [], np.empty(0, np.int32)
    while len(gaps) < _GAPS_TO_JUDGE_BY and (rows := next(rest, None)) is not None:
        seen.append(rows)
        asset, day = (np.concatenate([getattr(each, key)[:100_000] for each in seen]) for key in ("asset", "day"))
        gaps = np.diff(np.sort((asset.astype(np.int64) << 32) + day))
        gaps = gaps[(gaps > 0) & (gaps < 1 << 31)]
    # The lower quartile, since gaps in a history lengthen the others.
    usual = np.quantile(gaps, 0.25, method="lower") if len(gaps) else 30
    if usual > 4 and not 24 <= usual <= 35 and len(gaps) > 10:
        raise InputError(f"{label}: an asset's rows are {usual} days apart. Give daily or monthly data.")
    return bool(usual <= 4), chain(seen, rest)


def _frames(sources: Sources, units: str, seen: _Seen) -> Iterator[pl.DataFrame]:
    """Batches of standard columns, with `asset` and `day` as numbers."""
    tasks = (
        partial(_standard_rows, table, layout, units, load)
        for table, layout in sources
        for load in table.tasks(layout.fields)
    )
    for rows in in_threads(lambda task: task(), tasks):
        if rows.height:
            seen.add(rows["asset"])
            yield pl.DataFrame([column.to_physical() for column in rows])


def _standard_rows(table: Table, layout: ReturnsLayout, units: str, load: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    return with_keys(layout.convert(in_decimals(load(), units)), table)
