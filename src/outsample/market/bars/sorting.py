"""Putting any number of rows in order of asset and day, in bounded memory."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from outsample._core.arrays import Ints, run_edges, spans, stable_order
from outsample.io import Column, ColumnStore

ROWS_IN_MEMORY = 2_000_000
ROWS_IN_A_PART = 250_000


@dataclass(frozen=True)
class _Block:
    """A stretch of the file, in order of its assets' names."""

    codes: Ints
    edges: Ints
    columns: dict[str, Column]


@dataclass(frozen=True)
class MergedColumn:
    """One part's column, which stays in the blocks and is put together whenever it is read."""

    pieces: list[tuple[Column, slice]]
    order: Column | None = None
    """Which rows of the pieces it has, if not all of them as they come."""

    def __getitem__(self, rows: slice) -> np.ndarray:
        arrays = [column[stretch] for column, stretch in self.pieces]
        values = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
        return values[rows] if self.order is None else values.take(self.order[rows])

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self[:],)


@dataclass(frozen=True)
class SortedPart:
    rows: pl.DataFrame
    """With `asset` as a place among all assets, and null for NaN. Rows of one day keep the file's order."""
    pieces: dict[str, list[tuple[Column, slice]]]
    """Where each column lies in the blocks."""
    order: Ints | None
    """Each row's place in those pieces, if they were not in order."""


class SortedRows:
    """Takes batches with a categorical `asset`, a `day` and some `values`, and gives parts of whole assets.

    This is a merge sort. Each block is sorted as it arrives and may wait on disk, and a part takes
    one slice from every block.
    """

    def __init__(self, batches: Iterable[pl.DataFrame], values: Sequence[str]) -> None:
        self._values = values
        self._store = ColumnStore()
        self._blocks: list[_Block] = []
        self._names: dict[int, str] = {}
        in_use = pl.Series(dtype=pl.Categorical)  # Polars hands out its codes anew once no series uses them.
        waiting: list[pl.DataFrame] = []
        for batch in batches:
            waiting.append(batch)
            if sum(map(len, waiting)) >= ROWS_IN_MEMORY:
                self._add_block(waiting)
                waiting = []
        if waiting:
            self._add_block(waiting)
        del in_use

        codes = sorted(self._names, key=self._names.__getitem__)
        self.assets = [self._names[code] for code in codes]
        """In order of name, whatever the file's order was."""
        self._place_of_code = _places(codes)
        lengths = np.zeros(len(codes), np.int64)
        for block in self._blocks:
            lengths[self._place_of_code[block.codes]] += np.diff(block.edges)
        self.parts = list(spans(run_edges((lengths.cumsum() - lengths) // ROWS_IN_A_PART)))
        """The assets of each part."""

    def read(self, part: slice) -> SortedPart:
        pieces: dict[str, list[tuple[Column, slice]]] = {name: [] for name in ("day", *self._values)}
        asset_pieces = []
        for block in self._blocks:
            assets = self._place_of_code[block.codes]
            first, stop = assets.searchsorted([part.start, part.stop])
            if first == stop:
                continue
            edges = block.edges[first : stop + 1]
            asset_pieces.append(np.repeat(assets[first:stop], np.diff(edges)))
            for name, column in block.columns.items():
                pieces[name].append((column, slice(edges[0], edges[-1])))
        columns = {"asset": np.concatenate(asset_pieces)} | {name: MergedColumn(pieces[name])[:] for name in pieces}
        keys = (columns["asset"].astype(np.int64) << 32) + columns["day"]
        order = None
        if (keys[1:] < keys[:-1]).any():
            order = keys.argsort(kind="stable")
            columns = {name: values.take(order) for name, values in columns.items()}
        rows = pl.DataFrame([pl.Series(name, values, nan_to_null=True) for name, values in columns.items()])
        return SortedPart(rows, pieces, order)

    def _add_block(self, batches: list[pl.DataFrame]) -> None:
        rows = pl.concat(batches, rechunk=False)
        code_of_row = rows["asset"].to_physical().to_numpy()
        lengths = np.bincount(code_of_row)
        codes = np.flatnonzero(lengths).tolist()
        if new := [code for code in codes if code not in self._names]:
            self._names.update(zip(new, pl.Series(new, dtype=pl.UInt32).cat.to(pl.Categorical), strict=True))
        codes.sort(key=self._names.__getitem__)
        rank = _places(codes).take(code_of_row)
        order = stable_order(rank) if (rank[1:] < rank[:-1]).any() else slice(None)
        columns = {name: self._store.put(rows[name].to_numpy()[order]) for name in ("day", *self._values)}
        self._blocks.append(_Block(np.array(codes), np.append(0, lengths[codes].cumsum()), columns))


def _places(codes: list[int]) -> Ints:
    """For each code, its place in the list."""
    places = np.zeros(max(codes, default=0) + 1, np.int32)
    places[codes] = np.arange(len(codes))
    return places
