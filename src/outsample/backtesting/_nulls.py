"""Random strategies with a real one's turnover and sizing."""

from dataclasses import replace

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, kernel
from outsample.backtesting._overlays import Runner


def null_of(runner: Runner, number: int) -> Runner:
    """The same weights on the same dates, with each spell of holding given to a random name."""
    orders, eligible = runner.orders, runner.venue.eligible
    chance = np.random.default_rng([runner.strategy.seed, 2, number]).random(len(orders.asset))
    asset, filled = np.zeros(len(chance), np.uint32), np.zeros(len(chance), bool)
    _relabel(
        orders.periods, orders.edges, orders.asset, eligible, chance, np.full((4, eligible.shape[1]), -2), asset, filled
    )
    edges = np.append(0, filled.cumsum())[orders.edges]
    return replace(runner, orders=orders._replace(edges=edges, asset=asset[filled], weight=orders.weight[filled]))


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
