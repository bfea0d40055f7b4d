"""The skill test of a strategy: its hedged returns before costs, with the universe as one more control."""

from dataclasses import dataclass

import numpy as np

from outsample import stats
from outsample._core.arrays import Flags, Floats, Ints, or_zero
from outsample._core.dates import month_of
from outsample.backtesting._market import BacktestMarket
from outsample.evaluation import AssetLoadings, Hedge
from outsample.features import winsorize
from outsample.market import FactorReturns, Formations, TradableUniverse
from outsample.portfolio import Performance
from outsample.risk import LoadingMethod, frozen_loadings

_WINSORIZED_SHARE = 0.01


def asset_loadings(universe: TradableUniverse, method: LoadingMethod) -> AssetLoadings:
    """Of every name with a close, since a table of weights may hold names outside the universe."""
    history = universe.history
    factors = universe.factors
    rows = Formations.of(history, history.has_close)
    excess = rows.by_row(history.next_period(history.fields["ret"])) - factors.risk_free_at(rows.period + 1)
    earned = or_zero(factors.at(rows.periods + 1))
    values = frozen_loadings(rows, winsorize(excess, rows.edges, _WINSORIZED_SHARE), earned, method)
    return AssetLoadings(rows, values, has_outcome=np.ones(len(rows), bool) if history.daily else ~np.isnan(excess))


@dataclass(frozen=True)
class StrategyTest:
    """Its periods are the schedule's if there is a file of factors, and otherwise the bars themselves."""

    hedge: Hedge
    controls: Floats
    other_factors: Floats
    months: Ints
    """The calendar month in which each period ends."""
    periods_per_year: float

    @classmethod
    def of(cls, market: BacktestMarket, loadings: AssetLoadings, factors: FactorReturns) -> "StrategyTest":
        fills = market.engine.fills
        if factors.from_universe:
            bars = np.arange(len(market.days))
            universe = market.universe_return[:, None]
            hedge = Hedge(fills, bars, loadings, factors=universe, risk_free=np.zeros(len(bars)))
            return cls(hedge, universe, universe[:, :0], month_of(market.days), market.bars_per_year)
        schedule = market.history.schedule
        periods = np.arange(len(schedule))
        hedge = Hedge(fills, fills.closing_bars, loadings, factors.at(periods), factors.risk_free_at(periods))
        # Being long the universe is no skill, whatever the factors make of it.
        controls = np.column_stack([hedge.compounded(market.universe_return) - hedge.risk_free, hedge.factors])
        return cls(hedge, controls, factors.others_at(periods), schedule.month(periods), schedule.periods_per_year)

    def periods_of(self, bars: Flags) -> Flags:
        """The periods that close on one of some bars."""
        return bars[self.hedge.closing_bars]

    def alpha(self, performance: Performance, bars: Flags) -> stats.Alpha:
        returns = self.hedge.returns(performance)
        inside = self.periods_of(bars)
        return stats.skill_test(returns.hedged[inside], self.controls[inside], returns.hedge_returns[inside])

    def sharpe(self, alpha: stats.Alpha) -> float:
        """The alpha over the deviation of what the controls leave, for a year; zero if there is no test."""
        if np.isnan(alpha.t):
            return 0.0
        unexplained = alpha.adjusted - np.nanmean(alpha.adjusted)
        return float(alpha.value / np.sqrt(np.nansum(unexplained**2) / alpha.degrees / self.periods_per_year))
