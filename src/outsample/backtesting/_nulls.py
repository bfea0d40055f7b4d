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
    scratch = np.full((4, eligible.shape[1]), -2)
    real = weights.asset.astype(np.int32, copy=False)
    _relabel(
        weights.periods.astype(np.int64),
        weights.edges,
        real,
        np.ascontiguousarray(eligible),
        chance,
        scratch,
        asset,
        filled,
    )
    relabelled = replace(weights, asset=asset)
    return replace(book, weights=relabelled if filled.all() else relabelled.only(filled))


@kernel
def _relabel(
    periods: Ints, edges: Ints, real: Ints, eligible: Flags, chance: Floats, scratch: Ints, asset: Ints, filled: Flags
) -> None:
    """Gives each entry its `asset`, and marks it `filled` unless no eligible name is left."""
    stand_in = scratch[0]  # By real asset: the name that is held in its place.
    last_held = scratch[1]  # By real asset: the last order that had it.
    taken_at = scratch[2]  # By stand-in: the last order that kept it.
    free = scratch[3]
    for order in range(len(periods)):
        allowed = eligible[periods[order]]
        for entry in range(edges[order], edges[order + 1]):
            if last_held[real[entry]] == order - 1 and allowed[stand_in[real[entry]]]:
                asset[entry] = stand_in[real[entry]]
                filled[entry] = True
                taken_at[asset[entry]] = order
                last_held[real[entry]] = order
        count = 0
        for candidate in range(len(allowed)):
            if allowed[candidate] and taken_at[candidate] != order:
                free[count] = candidate
                count += 1
        for entry in range(edges[order], edges[order + 1]):
            if not filled[entry] and count:
                drawn = int(chance[entry] * count)
                asset[entry] = free[drawn]
                filled[entry] = True
                stand_in[real[entry]] = free[drawn]
                last_held[real[entry]] = order
                count -= 1
                free[drawn] = free[count]
