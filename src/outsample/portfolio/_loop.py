"""The one portfolio loop: holdings drift, pay for what is traded, and pay borrow while short.

Its indices are unsigned where that matters for speed, since numba checks each signed one for being negative.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, kernel

_WHOLE_BAR = 0
_UNTIL_THE_FILL = 1
_AFTER_THE_FILL = 2
# Passing so many arrays to a function at each bar would take half of the loop's time.
_inlined_kernel = partial(kernel, forceinline=True)


class Grid(NamedTuple):
    """A value for each asset and row, at `values[offsets[asset] + row * stride]`.

    That covers a full table, one number for each asset or for all, and histories laid end to end.
    """

    values: Floats
    offsets: Ints
    stride: int
    starts: Ints
    stops: Ints
    """Each asset's stretch of `values`."""
    outside: float
    """The value of a row that lies outside it."""

    @classmethod
    def of(cls, table: Floats | float, assets: int) -> "Grid":
        """From a number, one for each asset, or rows × assets."""
        values = np.asarray(table, float)
        if values.ndim == 2 and values.flags.f_contiguous:
            return cls.ragged(values.T.ravel(), np.arange(assets + 1) * len(values), np.zeros(assets, int), np.nan)
        offsets = np.arange(assets) if values.ndim else np.zeros(assets, np.int64)
        stride = assets if values.ndim == 2 else 0
        starts = np.zeros(assets, np.int64)
        stops = np.full(assets, values.size)
        return cls(read_only(values.ravel()), offsets, stride, starts, stops, outside=np.nan)

    @classmethod
    def ragged(cls, values: Floats, edges: Ints, first_rows: Ints, outside: float) -> "Grid":
        """Each asset's values lie between two `edges`, and start at one of `first_rows`."""
        starts = edges[:-1].astype(np.int64)
        return cls(read_only(values), starts - first_rows, 1, starts, edges[1:].astype(np.int64), outside)


class LoopInputs(NamedTuple):
    """All that the loop knows of the market."""

    returns: Grid
    """By bar, from close to close."""
    overnight: Floats
    """Laid out as `returns`: from the last close to the open. Where it is NaN or empty, fills are at the close."""
    member: Flags
    """Laid out as `returns`: whether a name may be bought. Empty if all may."""
    cost: Grid
    borrow: Grid
    """For one bar."""
    rate_rows: Ints
    """Each bar's row in `cost` and `borrow`."""
    fills_at_start: bool
    """Whether an order is filled as its bar starts, at the close before."""
    longest_halt: int
    """Bars for which a holding with no quote is kept. With 0, a quote is not needed to trade."""


class Orders(NamedTuple):
    """Laid out as `Weights`."""

    bars: Ints
    """The bar in which each is filled."""
    edges: Ints
    asset: Ints
    weight: Floats


class Accounts(NamedTuple):
    """By bar. `gross` and `borrow` are shares of equity at its start, and the others of equity when they arise."""

    gross: Floats
    borrow: Floats
    cost: Floats
    traded: Floats
    invested: Floats
    """Longs plus shorts over the bar, in the names that had a quote."""
    size: Floats
    """Longs plus shorts, as of the last fill."""
    exit_cost: Floats
    """What it would have cost to sell all of that."""
    filled: Flags
    """For each entry of the orders: whether it became a position."""
    holding_returns: Floats
    """For each entry, if asked for: its return, for its side, until the next order."""


class _Holdings(NamedTuple):
    assets: Ints
    """Those that are held come first."""
    position: Floats
    """By asset, in units of the equity at the last fill."""
    stuck_since: Ints
    """By asset: the bar of the first order that could not sell it, or −1."""


def keep_accounts(orders: Orders, market: LoopInputs, *, holding_returns: bool = False) -> Accounts:
    """A holding with no quote stands still, and takes its whole return when it has one again.

    It cannot be traded meanwhile, and stays beside the new targets. After `longest_halt` it is
    closed at its last price. An order for such a name stays in cash. A book that loses everything
    holds nothing from then on.
    """
    asset_count = len(market.returns.offsets)
    accounts = Accounts._make(
        [
            *np.zeros((7, len(market.rate_rows))),
            np.zeros(len(orders.weight), bool),
            np.full(len(orders.weight) if holding_returns else 0, np.nan),
        ]
    )
    orders = Orders(
        bars=read_only(orders.bars.astype(np.int64)),
        edges=read_only(orders.edges.astype(np.int64)),
        asset=read_only(orders.asset.astype(np.int32, copy=False).view(np.uint32)),
        weight=read_only(orders.weight),
    )
    market = market._replace(
        overnight=read_only(market.overnight),
        member=read_only(market.member),
        rate_rows=market.rate_rows.astype(np.int64),
    )
    holdings = _Holdings(np.zeros(asset_count, np.uint32), np.zeros(asset_count), np.full(asset_count, -1))
    _run(orders, market, holdings, accounts)
    return accounts


@kernel
def _run(orders: Orders, market: LoopInputs, holdings: _Holdings, accounts: Accounts) -> None:
    charges_borrow = len(market.borrow.values) > 1 or market.borrow.values[0] != 0
    held = 0
    done = 0
    equity = 1.0
    size = 0.0
    exit_cost = 0.0
    for bar in range(len(market.rate_rows)):
        trades = done < len(orders.bars) and orders.bars[done] == bar
        growth = 1.0
        # A bar with a fill has two legs. The fill comes between them.
        for leg in (_UNTIL_THE_FILL, _AFTER_THE_FILL):
            if leg == _AFTER_THE_FILL:
                if not trades or equity <= 0:
                    break
                held, size, exit_cost = _fill(orders, done, market, holdings, held, equity, accounts)
                done += 1
                if accounts.cost[bar] >= 1:  # The trade itself cost everything.
                    return
                equity = 1.0
            is_whole = not trades or (market.fills_at_start and leg == _AFTER_THE_FILL)
            if not is_whole and (market.fills_at_start or (leg == _AFTER_THE_FILL and not len(market.overnight))):
                continue
            assets = holdings.assets[:held]
            fee = 0.0
            if charges_borrow and (is_whole or leg == _UNTIL_THE_FILL):
                fee = _borrow_fee(assets, holdings.position, market.borrow, market.rate_rows[bar])
            part = _WHOLE_BAR if is_whole else leg
            profit, invested = _move(assets, holdings.position, market.returns, market.overnight, bar, part)
            accounts.gross[bar] += growth * profit / equity
            accounts.borrow[bar] += fee / equity
            accounts.invested[bar] = invested / equity
            growth = 1 + (profit - fee) / equity
            equity += profit - fee
        accounts.size[bar] = size
        accounts.exit_cost[bar] = exit_cost
        if equity <= 0:
            return


@_inlined_kernel
def _borrow_fee(assets: Ints, position: Floats, borrow: Grid, row: int) -> float:
    fees, offsets, stride, starts, stops, _ = borrow
    fee = 0.0
    for asset in assets:
        at = offsets[asset] + row * stride
        if position[asset] < 0 and starts[asset] <= at < stops[asset]:
            fee -= position[asset] * fees[at]
    return fee


@_inlined_kernel
def _move(assets: Ints, position: Floats, returns: Grid, overnight: Floats, bar: int, part: int) -> tuple[float, float]:
    """Lets the positions earn one `part` of a bar. Returns the profit, and the size of those that had a quote."""
    values, offsets, stride, _, stops, _ = returns
    has_opens = part != _WHOLE_BAR and len(overnight) > 0
    profit = 0.0
    invested = 0.0
    for asset in assets:
        at = offsets[asset] + bar * stride
        if at >= stops[asset]:
            continue
        earned = values[np.uint64(at)]
        if earned != earned:
            continue
        if has_opens:
            until_fill = np.float64(overnight[np.uint64(at)])
            if until_fill != until_fill:
                until_fill = earned
            if part == _UNTIL_THE_FILL:
                earned = until_fill
            else:
                earned = (1 + earned) / (1 + until_fill) - 1 if until_fill > -1 else 0.0
        value = position[asset]
        invested += abs(value)
        profit += value * earned
        position[asset] = value + value * earned
    return profit, invested


@_inlined_kernel
def _fill(
    orders: Orders, order: int, market: LoopInputs, holdings: _Holdings, held: int, equity: float, accounts: Accounts
) -> tuple[int, float, float]:
    """Trades to one order's targets. Returns how many names are then held, their size, and the cost of selling them."""
    returns, return_offsets, return_stride, return_starts, return_stops, _ = market.returns
    costs, cost_offsets, cost_stride, cost_starts, cost_stops, default_cost = market.cost
    assets, position, stuck_since = holdings
    member = market.member
    overnight = market.overnight
    bar = orders.bars[order]
    entries = slice(orders.edges[order], orders.edges[order + 1])
    targets = orders.asset[entries]
    weights = orders.weight[entries]
    filled = accounts.filled[entries]
    per_equity = 1 / equity
    quote_step = (bar - 1 if market.fills_at_start else bar) * return_stride
    cost_step = market.rate_rows[bar] * cost_stride
    needs_quote = market.longest_halt > 0
    fills_at_opens = len(overnight) > 0 and not market.fills_at_start

    if order and len(accounts.holding_returns):
        for entry in range(orders.edges[order - 1], orders.edges[order]):
            if accounts.filled[entry]:
                bought = orders.weight[entry]
                accounts.holding_returns[entry] = (position[orders.asset[entry]] - bought) / abs(bought)

    # First the targets, each against what is held of it.
    paid = traded = size = exit_cost = 0.0
    for entry in range(len(targets)):
        asset = targets[entry]
        if needs_quote:
            at = return_offsets[asset] + quote_step
            if not return_starts[asset] <= at < return_stops[asset]:
                continue
            earned = returns[np.uint64(at)]
            # At an open, nobody knows yet that the name will be worthless by the close.
            if not (earned > -1 or (fills_at_opens and earned == -1 and overnight[at] > -1)):
                continue
            if len(member) and not member[np.uint64(at)]:
                continue
        at = cost_offsets[asset] + cost_step
        rate = costs[np.uint64(at)] if cost_starts[asset] <= at < cost_stops[asset] else default_cost
        weight = weights[entry]
        change = abs(weight - position[asset] * per_equity)
        paid += change * rate
        traded += change
        size += abs(weight)
        exit_cost += abs(weight) * rate
        filled[entry] = weight != 0
        position[asset] = 0.0

    # Then the other holdings are sold, or kept if they have no quote, or written off.
    stuck = 0
    for asset in assets[:held]:
        if position[asset] == 0:
            stuck_since[asset] = -1
            continue
        at = return_offsets[asset] + quote_step
        if at < return_stops[asset] and not np.isnan(returns[at]):
            at = cost_offsets[asset] + cost_step
            change = abs(position[asset] * per_equity)
            paid += change * (costs[at] if cost_starts[asset] <= at < cost_stops[asset] else default_cost)
            traded += change
        elif needs_quote and (stuck_since[asset] < 0 or bar - stuck_since[asset] < market.longest_halt):
            if stuck_since[asset] < 0:
                stuck_since[asset] = bar
            assets[stuck] = asset
            stuck += 1
            continue
        position[asset] = 0.0
        stuck_since[asset] = -1
    if paid < 1:
        for asset in assets[:stuck]:
            position[asset] /= equity * (1 - paid)

    held = stuck
    for entry in range(len(targets)):
        if filled[entry]:
            assets[np.uint64(held)] = targets[entry]
            position[targets[entry]] = weights[entry]
            held += 1
    accounts.cost[bar] = paid
    accounts.traded[bar] = traded
    return held, size, exit_cost


def read_only(values: np.ndarray) -> np.ndarray:
    """A view that cannot be written, so that one compiled form of a kernel serves every caller."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view
