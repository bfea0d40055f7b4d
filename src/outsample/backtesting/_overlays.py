"""One run of a strategy's orders, with the state of its Kelly pool and kill switch."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from outsample import stats
from outsample._core.arrays import Flags, Floats, kernel, ratio, span_of_rows
from outsample._core.dates import TRADING_DAYS_A_MONTH
from outsample.backtesting._settings import KellyPool, Strategy
from outsample.backtesting._venue import Venue
from outsample.portfolio import Earnings, Targets

_REBALANCES_A_MONTH = {"monthly": 1, "weekly": 52 / 12, "daily": TRADING_DAYS_A_MONTH}


@dataclass(frozen=True)
class Run:
    net: Floats
    gross: Floats
    traded: Floats
    exposure: Floats
    """What the overlays leave of each date's position."""


@dataclass(frozen=True)
class Runner:
    venue: Venue
    strategy: Strategy
    orders: Targets
    placebo: np.ndarray | None = None
    """Another order of the holding periods, to feed the pool returns that are unrelated to their dates."""

    @cached_property
    def paper(self) -> Earnings:
        return self.venue.earn(self.orders)

    @cached_property
    def ordinary(self) -> Run:
        """Through all of history. Its state is causal."""
        return self.run(None)

    @property
    def start(self) -> int:
        fills = self.venue.fills(self.orders)
        return int(fills[0]) if len(fills) else len(self.venue.tape.days)

    def fed(self, placebo: np.ndarray) -> "Runner":
        other = replace(self, placebo=placebo)
        vars(other)["paper"] = self.paper  # The paper run does not depend on the pool.
        return other

    def run(self, learns: Flags | None) -> Run:
        """The pool and the high-water mark advance only on the dates that it `learns` from."""
        kelly, switch, fills = self.strategy.kelly, self.strategy.kill_switch, self.venue.fills(self.orders)
        learns = np.ones(len(self.venue.tape.days), bool) if learns is None else learns
        scale = np.ones(len(fills)) if kelly is None else self._exposures(kelly, learns)
        earned = self.paper if kelly is None else self.venue.earn(self.orders, scale)
        exposure = np.repeat(np.append(0.0, scale), np.diff(fills, prepend=0, append=len(learns)))
        if switch is None:
            return Run(earned.net, earned.gross, earned.traded, exposure)
        net, holds = earned.net, np.empty(len(learns) + 2)
        _switch(net, learns, float(switch.drawdown), holds)  # type: ignore[arg-type]
        on, flips = holds[:-2], np.abs(np.diff(holds[:-1]))
        return Run(
            (1 + on * net) * (1 - flips * earned.exit_cost) - 1,
            on * earned.gross,
            on * earned.traded + flips * earned.size,
            on * exposure,
        )

    @cached_property
    def _closed(self) -> Floats:
        """For each rebalance: how many of its holdings won and lost, and by how much in all."""
        orders, gain = self.orders, self.paper.holding_returns
        rebalance = span_of_rows(orders.edges)
        parts = gain > 0, gain < 0, np.fmax(gain, 0), np.fmax(-gain, 0)
        closed: Any = np.array([np.bincount(rebalance, each, len(orders.periods)) for each in parts]).T
        return closed if self.placebo is None else closed[self.placebo[self.placebo < len(closed)]]

    def _exposures(self, kelly: KellyPool, learns: Flags) -> Floats:
        fills, unseen = self.venue.fills(self.orders), np.append(0, (~learns).cumsum())
        counted = np.flatnonzero(unseen[fills[1:] + 1] == unseen[fills[:-1]])
        totals = np.vstack([np.zeros(4), self._closed[counted].cumsum(axis=0)])
        # A holding that closes with this very trade was still open when the signal was taken.
        newest = np.searchsorted(counted, np.arange(len(fills)) - self.venue.lag)
        months: Any = kelly.months
        oldest = np.maximum(newest - round(months * _REBALANCES_A_MONTH[self.strategy.rebalance]), 0)
        wins, losses, won, lost = (totals[newest] - totals[oldest]).T
        weight = stats.kelly(ratio(wins, wins + losses), ratio(won, wins), ratio(lost, losses)).weight
        return np.minimum(
            np.where((wins > 0) & (losses == 0), np.inf, kelly.fraction * np.nan_to_num(weight)), kelly.cap
        )


@kernel
def _switch(paper: Floats, learns: Flags, limit: float, holds: Floats) -> None:
    """What a close shows is traded at the next close, and earns from the date after that."""
    depth, on = 1.0, 1.0
    holds[0] = holds[1] = 1.0
    for day in range(len(paper)):
        if learns[day]:
            depth = min(depth * (1 + paper[day]), 1.0)
            on = 0.0 if depth < 1 - limit else 1.0 if depth >= 1 - limit / 2 else on
        holds[day + 2] = on
