"""Putting any number of rows in order of day, in bounded memory."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from outsample._core.arrays import stable_order

ROWS_IN_MEMORY = 12_000_000
_PARTS = 64


def in_order_of_day(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Parts that each hold whole assets. Rows past the memory budget wait in temporary files."""
    with tempfile.TemporaryDirectory(prefix="outsample-") as scratch:
        held: list[pl.DataFrame] = []
        spills = held_rows = 0
        for rows in batches:
            held.append(rows)
            if (held_rows := held_rows + rows.height) > ROWS_IN_MEMORY:
                _spill(held, Path(scratch), spills)
                held, spills, held_rows = [], spills + 1, 0
        if held and not spills:
            yield _sorted(held)
        elif held:
            _spill(held, Path(scratch), spills)
        for part in range(_PARTS if spills else 0):
            if files := sorted(Path(scratch).glob(f"{part}-*")):
                yield _sorted([pl.read_ipc(file.read_bytes()) for file in files])


def _sorted(pieces: list[pl.DataFrame]) -> pl.DataFrame:
    rows = pl.concat(pieces, how="diagonal_relaxed")
    return rows[stable_order(rows["day"].to_numpy())]


def _spill(held: list[pl.DataFrame], scratch: Path, number: int) -> None:
    rows = pl.concat(held, how="diagonal_relaxed", rechunk=False).with_columns(part=pl.col("asset") % _PARTS)
    for (part,), piece in rows.partition_by("part", as_dict=True, include_key=False).items():
        piece.write_ipc(scratch / f"{part}-{number:06}")
