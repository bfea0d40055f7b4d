"""Collecting any number of rows in bounded memory, as parts that each hold whole assets."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from outsample._core.arrays import Ints

ROWS_IN_MEMORY = 12_000_000
_PARTS = 64


class Gathered:
    """Rows whose `asset` is a number. Those past the memory budget wait in `scratch`."""

    def __init__(self, scratch: Path) -> None:
        self._scratch, self._spills = scratch, 0
        self._held: list[pl.DataFrame] = []
        self._held_rows = 0
        self._names: list[pl.Series] = []
        self._days: list[pl.DataFrame] = []

    @staticmethod
    def prepare(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series, pl.DataFrame]:
        """The part of `add` that threads can do side by side."""
        coded = rows.with_columns(pl.col("asset", "day").to_physical())
        days = coded["day"].to_numpy()
        counts = np.bincount(days - days.min())
        found = np.flatnonzero(counts)
        by_day = pl.DataFrame({"day": found + days.min(), "rows": counts[found]})
        return coded, rows["asset"].unique(), by_day

    def add(self, rows: pl.DataFrame, names: pl.Series, days: pl.DataFrame) -> None:
        self._held.append(rows)
        self._held_rows += rows.height
        self._names.append(names)
        self._days.append(days)
        if self._held_rows > ROWS_IN_MEMORY:
            self._spill()

    @property
    def is_empty(self) -> bool:
        return not self._names

    def names(self) -> pl.Series:
        """Every asset. Its number in the rows is its physical code here."""
        return pl.concat(self._names).unique()

    def days(self) -> tuple[Ints, Ints]:
        """The distinct days in order, and how many rows each has."""
        counts = pl.concat(self._days).group_by("day").sum().sort("day")
        return counts["day"].to_numpy(), counts["rows"].to_numpy()

    def parts(self) -> Iterator[pl.DataFrame]:
        if not self._spills:
            yield self._take_held()
            return
        if self._held:
            self._spill()
        for part in range(_PARTS):
            if files := sorted(self._scratch.glob(f"{part}-*")):
                pieces = [pl.read_ipc(file.read_bytes()) for file in files]
                yield pl.concat(pieces, how="diagonal_relaxed", rechunk=False)

    def _take_held(self) -> pl.DataFrame:
        held, self._held, self._held_rows = self._held, [], 0
        return pl.concat(held, how="diagonal_relaxed", rechunk=False)

    def _spill(self) -> None:
        rows = self._take_held().with_columns(part=pl.col("asset") % _PARTS)
        for (part,), piece in rows.partition_by("part", as_dict=True, include_key=False).items():
            piece.write_ipc(self._scratch / f"{part}-{self._spills:06}")
        self._spills += 1
