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
    size: Floats
    """Longs plus shorts, as of the last rebalance."""
    exit_cost: Floats
    """What it would have cost to sell all of that."""
    holding_returns: Floats
    """Each target's return, for its side, until the next rebalance. Kept only with `rate_rows`."""

    @property
    def net(self) -> Floats:
        return np.maximum((1 + self.gross - self.borrow) * (1 - self.cost), 0) - 1


def earn(
    targets: Targets,
    returns: Grid,
    cost: Grid,
    borrow: Grid,
    periods: int,
    rate_rows: Ints | None = None,
    overnight: Floats | None = None,
) -> Earnings:
    """Targets are traded at the close of their period, or at its open if `overnight` returns are given.

    `rate_rows` is each period's row in `cost` and `borrow`, if not its own number. A holding with no
    return stands still, like cash, and is let go for nothing at a rebalance. A book that loses
    everything holds nothing from then on.
    """
    out, holding_returns = np.zeros((6, periods)), np.full(0 if rate_rows is None else len(targets.asset), np.nan)
    indices = targets.periods.astype(np.int64, copy=False), targets.edges, targets.asset.astype(np.uint32, copy=False)
    rows = np.arange(periods) if rate_rows is None else rate_rows.astype(np.int64, copy=False)
    opens = np.empty((0, 0), np.float32) if overnight is None else overnight
    _earn(
        *indices,
        targets.weight,
        *returns,
        *cost,
        *borrow,
        rows,
        opens,
        np.zeros(len(returns.offsets)),
        out,
        holding_returns,
    )
    return Earnings(out[0], out[1], out[2], out[3], out[4], out[5], holding_returns)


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
    rate_rows: Ints,
    overnight: Floats,
    position: Floats,
    out: Floats,
    holding_returns: Floats,
) -> None:
    """Positions and `equity` are in units of the equity at the last rebalance."""
    held, equity, done, size, exit_cost = asset[:0], 1.0, 0, 0.0, 0.0
    charges_borrow = len(fees) > 1 or fees[0] != 0
    for t in range(out.shape[1]):
        trades = done < len(rebalances) and rebalances[done] == t
        at_open, today, rates = trades and overnight.size > 0, t * return_stride, rate_rows[t] * cost_stride
        profit = fee = 0.0
        if charges_borrow:
            for a in held:
                fee -= min(position[a], 0.0) * fees[np.uint64(fee_at[a] + rate_rows[t] * fee_stride)]
        for a in held:
            ret = returns[np.uint64(return_at[a] + today)]
            gain = position[a] * (0.0 if ret != ret else overnight[t, a] if at_open else ret)
            position[a] += gain
            profit += gain
        out[0, t], out[1, t] = profit / equity, fee / equity
        equity += profit - fee
        if trades and equity > 0:
            for entry in range(edges[done] - len(held), min(edges[done], len(holding_returns))):
                holding_returns[entry] = (position[asset[entry]] - weight[entry]) / abs(weight[entry])
            bought, target = asset[edges[done] : edges[done + 1]], weight[edges[done] : edges[done + 1]]
            paid, traded, size, exit_cost, share = 0.0, 0.0, 0.0, 0.0, 1 / equity
            for at in range(len(bought)):
                a = bought[at]
                change, rate = abs(target[at] - position[a] * share), costs[np.uint64(cost_at[a] + rates)]
                paid, traded, size, exit_cost = (
                    paid + change * rate,
                    traded + change,
                    size + abs(target[at]),
                    exit_cost + abs(target[at]) * rate,
                )
                position[a] = 0.0
            for a in held:
                if position[a] != 0:
                    if not np.isnan(returns[return_at[a] + today]):
                        change = abs(position[a] * share)
                        paid, traded = paid + change * costs[cost_at[a] + rates], traded + change
                    position[a] = 0.0
            for at in range(len(bought)):
                position[bought[at]] = target[at]
            out[2, t], out[3, t] = paid, traded
            held, equity, done = bought, 1.0, done + 1
            if at_open:
                for a in held:
                    ret = returns[return_at[a] + today]
                    gain = position[a] * ((1 + ret) / (1 + np.float64(overnight[t, a])) - 1 if ret > -1 else 0.0)
                    position[a] += gain
                    equity += gain
                out[0, t], out[1, t] = (1 + out[0, t]) * equity - 1, out[1, t] * equity
        out[4, t], out[5, t] = size, exit_cost
        if equity <= 0:
            return
