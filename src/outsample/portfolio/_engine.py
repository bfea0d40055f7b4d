"""The one portfolio loop: holdings drift, pay for what is traded, and pay borrow while short."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from outsample._core.arrays import Floats, Ints, kernel


class Grid(NamedTuple):
    """A value for each asset and period, at `values[offsets[asset] + period * stride]`.

    That covers a full table, one number for each asset or for all, and histories laid end to end.
    """

    values: Floats
    offsets: Ints
    stride: int

    @classmethod
    def of(cls, table: Floats | float, assets: int) -> "Grid":
        """From a number, one for each asset, or periods × assets."""
        values = np.asarray(table, float)
        if values.ndim == 2 and values.flags.f_contiguous and not values.flags.c_contiguous:
            return cls(_read_only(values.T.ravel()), np.arange(assets) * len(values), 1)
        return cls(_read_only(values.ravel()), np.arange(assets) * (values.ndim > 0), assets * (values.ndim == 2))

    @classmethod
    def ragged(cls, values: Floats, offsets: Ints) -> "Grid":
        return cls(_read_only(values), offsets, 1)


def _read_only(values: Floats) -> Floats:
    view = values.view()
    view.flags.writeable = False  # One compiled form then serves every caller.
    return view


class Targets(NamedTuple):
    """What to hold after each rebalance: the assets and weights between two `edges`."""

    periods: Ints
    edges: Ints
    asset: Ints
    weight: Floats


@dataclass(frozen=True)
class Earnings:
    """By period. `gross` and `borrow` are shares of equity at its start, the others at its close."""

    gross: Floats
    borrow: Floats
    cost: Floats
    traded: Floats

    @property
    def net(self) -> Floats:
        return np.maximum((1 + self.gross - self.borrow) * (1 - self.cost), 0) - 1


def earn(targets: Targets, returns: Grid, cost: Grid, borrow: Grid, periods: int) -> Earnings:
    """Targets are traded at the close of their period, and earn from the next.

    A holding with no return stands still, like cash, and is let go for nothing at a rebalance.
    A book that loses everything holds nothing from then on.
    """
    out = np.zeros((4, periods))
    indices = targets.periods.astype(np.int64, copy=False), targets.edges, targets.asset.astype(np.uint32, copy=False)
    _earn(*indices, targets.weight, *returns, *cost, *borrow, np.zeros(len(returns.offsets)), out)
    return Earnings(*out)


@kernel
def _earn(
    rebalances: Ints,
    edges: Ints,
    asset: Ints,
    weight: Floats,
    returns: Floats,
    return_at: Ints,
    return_stride: int,
    costs: Floats,
    cost_at: Ints,
    cost_stride: int,
    fees: Floats,
    fee_at: Ints,
    fee_stride: int,
    position: Floats,
    out: Floats,
) -> None:
    """Positions and `equity` are in units of the equity at the last rebalance."""
    held, equity, done = asset[:0], 1.0, 0
    charges_borrow = len(fees) > 1 or fees[0] != 0
    for t in range(out.shape[1]):
        profit = fee = 0.0
        if charges_borrow:
            for a in held:
                fee -= min(position[a], 0.0) * fees[np.uint64(fee_at[a] + t * fee_stride)]
        for a in held:
            ret = returns[np.uint64(return_at[a] + t * return_stride)]
            gain = position[a] * (ret if ret == ret else 0.0)
            position[a] += gain
            profit += gain
        out[0, t], out[1, t] = profit / equity, fee / equity
        equity += profit - fee
        if equity <= 0:
            return
        if done == len(rebalances) or rebalances[done] != t:
            continue
        bought, target = asset[edges[done] : edges[done + 1]], weight[edges[done] : edges[done + 1]]
        paid, traded, share = 0.0, 0.0, 1 / equity
        for at in range(len(bought)):
            a = bought[at]
            change = abs(target[at] - position[a] * share)
            paid, traded = paid + change * costs[np.uint64(cost_at[a] + t * cost_stride)], traded + change
            position[a] = 0.0
        for a in held:
            if position[a] != 0:
                if not np.isnan(returns[return_at[a] + t * return_stride]):
                    change = abs(position[a] * share)
                    paid, traded = paid + change * costs[cost_at[a] + t * cost_stride], traded + change
                position[a] = 0.0
        for at in range(len(bought)):
            position[bought[at]] = target[at]
        out[2, t], out[3, t] = paid, traded
        held, equity, done = bought, 1.0, done + 1
