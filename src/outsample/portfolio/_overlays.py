"""Overlays, which wrap any book: the Kelly pool scales it, and the kill switch takes it flat."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from outsample import stats
from outsample._core.arrays import Flags, Floats, Ints, kernel, ratio
from outsample.portfolio._engine import Engine, Performance
from outsample.portfolio._settings import KellyPool, KillSwitch
from outsample.portfolio._weights import Weights


@dataclass(frozen=True)
class Overlays:
    """Those of one variant, so their settings are single values and no lists."""

    kelly: KellyPool | None = None
    kill_switch: KillSwitch | None = None
    orders_per_month: float = 1.0
    """Turns the pool's months into a number of holding periods."""

    @property
    def have_state(self) -> bool:
        return bool(self.kelly or self.kill_switch)


@dataclass(frozen=True)
class TradedBook:
    """Weights, with the engine that trades them and the overlays around them."""

    engine: Engine
    weights: Weights
    overlays: Overlays
    shuffle: Ints | None = None
    """For a placebo: another order of the holding periods, so that the pool gets returns unrelated to their dates."""

    @cached_property
    def on_paper(self) -> Performance:
        """Without the overlays."""
        return self.engine.trade(self.weights, holding_returns=self.overlays.kelly is not None)

    @cached_property
    def performance(self) -> Performance:
        """Through all of history, with overlays that have seen only the past."""
        return self.learning_from(np.ones(len(self.engine.fills.bars.days), bool))

    @property
    def first_bar(self) -> int:
        """That of the first fill, or the number of bars if there is none."""
        fill_bars = self.engine.fill_bars(self.weights)
        return int(fill_bars[0]) if len(fill_bars) else len(self.engine.fills.bars.days)

    def with_shuffled_pool(self, shuffle: Ints) -> "TradedBook":
        other = replace(self, shuffle=shuffle)
        vars(other)["on_paper"] = self.on_paper  # It does not depend on the pool.
        return other

    def learning_from(self, bars: Flags) -> Performance:
        """The pool and the high-water mark advance only on some bars."""
        kelly = self.overlays.kelly
        earned = self.on_paper if kelly is None else self.engine.trade(self.weights, self._kelly_scales(kelly, bars))
        if self.overlays.kill_switch is None:
            return earned
        holds = np.ones(len(bars) + 2)
        drawdown: Any = self.overlays.kill_switch.drawdown
        _switch(earned.net, bars, float(drawdown), holds)
        active = holds[:-2]
        switches = np.abs(np.diff(holds[:-1]))
        return replace(
            earned,
            net=(1 + active * earned.net) * (1 - switches * earned.exit_cost) - 1,
            gross=active * earned.gross,
            traded=active * earned.traded + switches * earned.size,
            invested=active * earned.invested,
            active=active,
        )

    @cached_property
    def _closed_holdings(self) -> Floats:
        """For each order: how many of its holdings won and lost, and by how much in all."""
        gain = self.on_paper.holding_returns
        parts = gain > 0, gain < 0, np.fmax(gain, 0), np.fmax(-gain, 0)
        closed = np.column_stack([self.weights.by_order(part) for part in parts])
        return closed if self.shuffle is None else closed[self.shuffle[self.shuffle < len(closed)]]

    def _kelly_scales(self, kelly: KellyPool, learns: Flags) -> Floats:
        """For each order, from the latest holding periods that had closed, all of whose bars it may learn from."""
        fill_bars = self.engine.fill_bars(self.weights)
        # After a late fill, the holdings that close with this very trade were still open at its signal.
        lag = self.engine.lag
        unseen = np.append(0, (~learns).cumsum())
        counted = np.flatnonzero(unseen.take(fill_bars[1:] + lag, mode="clip") == unseen[fill_bars[:-1]])
        totals = np.vstack([np.zeros(4), self._closed_holdings[counted].cumsum(axis=0)])
        newest = np.searchsorted(counted, np.arange(len(fill_bars)) - lag)
        months: Any = kelly.months
        oldest = np.maximum(newest - max(1, round(months * self.overlays.orders_per_month)), 0)
        wins, losses, won, lost = (totals[newest] - totals[oldest]).T
        weight = stats.kelly(ratio(wins, wins + losses), ratio(won, wins), ratio(lost, losses)).weight
        never_lost = (wins > 0) & (losses == 0)
        return np.minimum(np.where(never_lost, np.inf, kelly.fraction * np.nan_to_num(weight)), kelly.cap)


@kernel
def _switch(paper: Floats, learns: Flags, limit: float, holds: Floats) -> None:
    """What a close shows is traded at the next close, and earns from the date after that."""
    share_of_peak = 1.0
    on = 1.0
    for bar in range(len(paper)):
        if learns[bar]:
            share_of_peak = min(share_of_peak * (1 + paper[bar]), 1.0)
            if share_of_peak < 1 - limit:
                on = 0.0
            elif share_of_peak >= 1 - limit / 2:
                on = 1.0
        holds[bar + 2] = on
