"""Where and when a strategy trades: its bars, signal dates and universe, and the engine that fills it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints
from outsample._core.dates import month_of, week_of
from outsample._core.errors import InputError
from outsample.backtesting._settings import Strategy
from outsample.market import BarReturns, Bars, Fills, History, TradableUniverse
from outsample.models import Forecasts
from outsample.portfolio import CostModel, Engine, Weights
from outsample.schedule import ScheduleSettings


@dataclass(frozen=True)
class BacktestMarket:
    """A strategy forms its weights at the close of each of `signal_bars`."""

    engine: Engine
    screened: Flags
    """Signal dates × assets: the universe's screens, as they stood at the last formation."""
    signals_per_month: float

    @classmethod
    def of(
        cls,
        universe: TradableUniverse,
        fills: Fills,
        costs: CostModel,
        strategy: Strategy,
        signal_bars: Ints | None = None,
    ) -> "BacktestMarket":
        """`fills` must be dense. Without `signal_bars`, signals are taken at the strategy's rebalances."""
        schedule = universe.history.schedule
        signals_per_month = schedule.periods_per_year / 12
        if strategy.rebalance not in (None, ScheduleSettings(every=schedule.every).rebalance):
            signal_bars, signals_per_month = _rebalance_bars(universe.market.bars, str(strategy.rebalance))
        elif signal_bars is None:
            signal_bars = np.unique(fills.closing_bars)
        engine = Engine(fills, costs, signal_bars[signal_bars + 1 < len(fills.bars.days)])
        screened = universe.history.as_table(universe.screened, False)[engine.last_formations]
        return cls(engine, screened, signals_per_month)

    @property
    def days(self) -> Ints:
        return self.engine.fills.bars.days

    @property
    def returns(self) -> Floats:
        """Bars × assets."""
        return self.engine.fills.bars.table

    @property
    def history(self) -> History:
        return self.engine.costs.history

    @property
    def assets(self) -> Sequence[str]:
        return self.history.assets

    @property
    def signal_bars(self) -> Ints:
        return self.engine.signal_bars

    @property
    def bars_per_year(self) -> float:
        return self.engine.fills.bars_per_year

    def with_returns(self, table: Floats) -> "BacktestMarket":
        return self._with_bars(replace(self.engine.fills.bars, returns=table.ravel("F")))

    def without_membership(self) -> "BacktestMarket":
        return self._with_bars(replace(self.engine.fills.bars, member=None))

    def _with_bars(self, bars: BarReturns) -> "BacktestMarket":
        return replace(self, engine=self.engine.with_bars(bars))

    @property
    def _days_per_bar(self) -> int:
        return round(self.history.schedule.days_per_year / self.bars_per_year)

    def bars_in(self, days: float) -> Any:
        """Trading days as whole bars, rounded up."""
        return days if math.isinf(days) else math.ceil(days / self._days_per_bar)

    def days_in(self, bars: Any) -> Any:
        return bars * self._days_per_bar

    @property
    def holding_bars(self) -> int:
        """The most bars from a signal to the last return that it bears on."""
        return int(np.diff(self.signal_bars).max(initial=1)) + self.engine.lag

    @cached_property
    def eligible(self) -> Flags:
        """Signal dates × assets: who passes the screens, and is a member with a good quote on the day."""
        eligible = self.screened & (self.returns[self.signal_bars] > -1)
        member = self.engine.fills.bars.member
        if member is not None:
            eligible &= member.reshape(len(self.assets), -1)[:, self.signal_bars].T
        return eligible

    def forecasts(self, scores: Floats) -> Forecasts:
        """From signal dates × assets, of which only the eligible count."""
        dates = self.days[self.signal_bars].astype("datetime64[D]")
        return Forecasts.from_table(np.where(self.eligible, scores, np.nan), dates, self.assets)

    @cached_property
    def universe_return(self) -> Floats:
        """By bar: that of all eligible names, bought at equal weights once a month, before costs."""
        month = month_of(self.days[self.signal_bars])
        periods = np.flatnonzero(np.diff(month, prepend=month[0] - 1))
        order, asset = np.nonzero(self.eligible[periods])
        counts = np.bincount(order, minlength=len(periods))
        return self.engine.trade(Weights(periods, np.append(0, counts.cumsum()), asset, 1 / counts[order])).gross


def _rebalance_bars(bars: Bars, rebalance: str) -> tuple[Ints, float]:
    """The last bar of each month, week or day, and how many of those a month has."""
    per_year = {"monthly": 12, "weekly": 52, "daily": bars.days_per_year}[rebalance]
    if per_year > bars.bars_per_year:
        raise InputError(
            f"The returns are {bars.frequency}ly, so they cannot be rebalanced {rebalance}. Remove 'rebalance' from "
            "[strategy]."
        )
    period = {"monthly": month_of(bars.days), "weekly": week_of(bars.days), "daily": bars.days}[rebalance]
    return np.flatnonzero(np.diff(period)), per_year / 12
