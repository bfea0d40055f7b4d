"""Working on each distinct value of a column once: dates and names repeat thousands of times."""

from collections.abc import Callable

import numpy as np
import polars as pl

from outsample._core.arrays import Ints, kernel

_WORTH_DEDUPLICATING = 20_000


def by_distinct(column: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`convert(column)`, for a `convert` that treats equal values alike."""
    if len(column) >= _WORTH_DEDUPLICATING:
        distinct, places = _grouped(column)
        if distinct.gather(places).equals(column):  # Two values may have the same hash.
            return convert(distinct).gather(places)
    return convert(column)


def _grouped(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """A value for each hash, and every row's place among them. Hashing is quicker than a cast to categories."""
    firsts = np.empty(len(column), np.uint32)
    places = np.empty(len(column), np.uint32)
    # A power of two, with a third of its slots or more to spare.
    table = np.zeros(1 << (3 * len(column) // 2).bit_length(), np.uint32)
    hashes = column.hash().to_numpy().view()
    hashes.flags.writeable = False  # One compiled form then serves every column.
    count = _number_hashes(hashes, table, firsts, places)
    return column.gather(firsts[:count]), pl.Series(places)


@kernel
def _number_hashes(hashes: Ints, table: Ints, firsts: Ints, places: Ints) -> int:
    """Fill `firsts` with the first row of each hash and `places` with each row's number, and count the hashes.

    `table` holds each hash's number plus one, in its own slot or the next free one.
    """
    count = 0
    mask = np.uint64(len(table) - 1)
    one = np.uint32(1)  # A plain 1 would make the arithmetic signed.
    for row in range(len(hashes)):
        slot = hashes[row] & mask
        while table[slot] and hashes[firsts[table[slot] - one]] != hashes[row]:
            slot = (slot + one) & mask
        if not table[slot]:
            firsts[count] = row
            table[slot] = count + 1
            count += 1
        places[row] = table[slot] - one
    return count
