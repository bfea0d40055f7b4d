"""What weights earn under one fill rule and one cost model. Runs and backtests both go through here."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from outsample._core.arrays import Floats, Ints, or_zero
from outsample.market import BarReturns, Fills
from outsample.portfolio._costs import CostModel
from outsample.portfolio._loop import Grid, LoopInputs, Orders, keep_accounts
from outsample.portfolio._weights import Weights

_LONGEST_HALT_MONTHS = 12


@dataclass(frozen=True)
class Performance:
    """What one book earned. Arrays are by bar, and returns are raw: cash earns nothing."""

    weights: Weights
    """The orders as they were filled. An entry that could not be has a weight of zero."""
    fill_bars: Ints
    """The bar in which each order was filled."""
    gross: Floats
    net: Floats
    cost: Floats
    """Paid on trades, as a share of equity."""
    delay_share: Floats
    """The share of the gross return that is forfeited for a fill at the signal's own close."""
    traded: Floats
    invested: Floats
    """Longs plus shorts."""
    size: Floats
    """Longs plus shorts, as of the last fill."""
    exit_cost: Floats
    """What it would have cost to sell all of that."""
    active: Floats
    """1, or 0 while a kill switch keeps the book flat."""
    holding_returns: Floats
    """If asked for, each entry's return, for its side, until the next order."""


@dataclass(frozen=True)
class Engine:
    """Trades any weights on one market's bars."""

    fills: Fills
    costs: CostModel
    signal_bars: Ints
    """The bar at whose close each formation is. Its order is filled in the next bar, or as that starts."""

    def trade(self, weights: Weights, scale: Floats | None = None, *, holding_returns: bool = False) -> Performance:
        """`scale` multiplies each order."""
        weight = weights.weight if scale is None else weights.weight * np.repeat(scale, np.diff(weights.edges))
        fill_bars = self.fill_bars(weights)
        orders = Orders(bars=fill_bars, edges=weights.edges, asset=weights.asset, weight=weight)
        accounts = keep_accounts(orders, self._inputs, holding_returns=holding_returns)
        delay_share = np.zeros(len(accounts.gross))
        delay_share[fill_bars[fill_bars < len(delay_share)]] = self.delay_share
        before_costs = np.maximum(1 + accounts.gross * (1 - delay_share) - accounts.borrow, 0)
        return Performance(
            weights=replace(
                weights, weight=weight if accounts.filled.all() else np.where(accounts.filled, weight, 0.0)
            ),
            fill_bars=fill_bars,
            gross=accounts.gross,
            net=before_costs * np.maximum(1 - accounts.cost, 0) - 1,
            cost=accounts.cost,
            delay_share=delay_share,
            traded=accounts.traded,
            invested=accounts.invested,
            size=accounts.size,
            exit_cost=accounts.exit_cost,
            active=np.ones(len(delay_share)),
            holding_returns=accounts.holding_returns,
        )

    def fill_bars(self, weights: Weights) -> Ints:
        return self.signal_bars[weights.periods] + 1

    @property
    def lag(self) -> int:
        """Bars from an order's fill bar to the first that it holds whole."""
        return 0 if self.fills.at_same_close else 1

    @property
    def last_formations(self) -> Ints:
        """For each of `signal_bars`, the latest period of the schedule that has closed; −1 before any."""
        return self.fills.closing_bars.searchsorted(self.signal_bars, "right") - 1

    @property
    def delay_share(self) -> float:
        """One day's share of a bar, for a fill at the signal's own close, unless the study prices the delay itself."""
        if not self.fills.at_same_close or self.costs.settings.delay is not None:
            return 0.0
        return self.fills.bars_per_year / self.costs.history.schedule.days_per_year

    def with_bars(self, bars: BarReturns) -> "Engine":
        """The same, on other returns or members."""
        other = replace(self, fills=replace(self.fills, bars=bars))
        vars(other)["_rates"] = self._rates  # They do not depend on the bars, and are slow to make again.
        return other

    @cached_property
    def _rates(self) -> tuple[Grid, Grid]:
        """The cost of trading one way, and the borrow fee for one bar, by period and asset."""
        costs = self.costs
        history = costs.history
        one_way = costs.half_spread + costs.delay if costs.settings.delay else costs.half_spread
        trading = Grid.ragged(one_way, history.edges, history.first, costs.default_half_spread)
        if costs.borrow_fee is None:
            return trading, Grid.of(0.0, len(history.assets))
        per_bar = or_zero(costs.borrow_fee) / self.fills.bars_per_year
        return trading, Grid.ragged(per_bar, history.edges, history.first, 0.0)

    @cached_property
    def _inputs(self) -> LoopInputs:
        bars = self.fills.bars
        cost, borrow = self._rates
        return LoopInputs(
            returns=Grid.ragged(bars.returns, bars.edges, bars.first, np.nan),
            overnight=np.empty(0, np.float32) if bars.overnight is None else bars.overnight,
            member=np.empty(0, bool) if bars.member is None else bars.member,
            cost=cost,
            borrow=borrow,
            # A bar's rates are those of the last formation before it.
            rate_rows=self.fills.period_of_bar - 1,
            fills_at_start=self.fills.at_same_close,
            longest_halt=round(_LONGEST_HALT_MONTHS * self.fills.bars_per_year / 12),
        )
