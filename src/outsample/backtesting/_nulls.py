"""Random strategies with a real one's turnover and sizing."""

from dataclasses import replace

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, kernel
from outsample.portfolio import TradedBook


def null_of(book: TradedBook, eligible: Flags, seed: int, number: int) -> TradedBook:
    """The same weights on the same dates, with each spell of holding given to a random `eligible` name."""
    weights = book.weights
    chance = np.random.default_rng([seed, 2, number]).random(len(weights.asset))
    asset = np.zeros(len(chance), np.int32)
    filled = np.zeros(len(chance), bool)
    work = np.full((4, eligible.shape[1]), -2)
    real = weights.asset.astype(np.int32, copy=False)
    _relabel(
        weights.periods.astype(np.int64),
        weights.edges,
        real,
        np.ascontiguousarray(eligible),
        chance,
        work,
        asset,
        filled,
    )
    relabelled = replace(weights, asset=asset)
    return replace(book, weights=relabelled if filled.all() else relabelled.only(filled))


@kernel
def _relabel(
    periods: Ints, edges: Ints, real: Ints, eligible: Flags, chance: Floats, work: Ints, asset: Ints, filled: Flags
) -> None:
    stand_in, last_held, taken_at, free = work[0], work[1], work[2], work[3]
    for at in range(len(periods)):
        allowed, count = eligible[periods[at]], 0
        for entry in range(edges[at], edges[at + 1]):
            if last_held[real[entry]] == at - 1 and allowed[stand_in[real[entry]]]:
                asset[entry], filled[entry] = stand_in[real[entry]], True
                taken_at[asset[entry]] = last_held[real[entry]] = at
        for candidate in range(len(allowed)):
            if allowed[candidate] and taken_at[candidate] != at:
                free[count] = candidate
                count += 1
        for entry in range(edges[at], edges[at + 1]):
            if not filled[entry] and count:
                drawn = int(chance[entry] * count)
                asset[entry], filled[entry] = free[drawn], True
                stand_in[real[entry]], last_held[real[entry]] = free[drawn], at
                count -= 1
                free[drawn] = free[count]
