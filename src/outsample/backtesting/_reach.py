"""How long after a block of dates its returns still change a strategy's returns."""

import math
from dataclasses import dataclass, replace

import numpy as np

from outsample._core.arrays import Floats
from outsample.backtesting._market import BacktestMarket
from outsample.backtesting._settings import Strategy
from outsample.backtesting._signals import Signal
from outsample.portfolio import TradedBook

_TRIES, _BLOCK_DAYS = 5, 63


@dataclass(frozen=True)
class Reach:
    """In bars; infinite if it has no bound."""

    declared: float
    measured: float
    """Of the whole strategy, with its state carried."""
    of_signal: float
    """With no overlay, as declared or measured, whichever is longer, and with a holding period."""
    reads_levels: bool
    profile: Floats
    """For each period after a block, the share of tries in which the return differed."""

    def required(self, state: str) -> float:
        return self.of_signal if state == "sealed" else max(self.declared, self.measured, self.of_signal)


def measure_strategy_reach(signal: Signal, book: TradedBook, market: BacktestMarket, strategy: Strategy) -> Reach:
    periods, length = len(market.days), max(2, market.bars_in(_BLOCK_DAYS))
    random, room = np.random.default_rng([strategy.seed, 1]), periods - book.first_bar
    ends = (book.first_bar + length + np.linspace(0.02, 0.3, _TRIES) * room).astype(int).clip(length, periods - 1)
    changed, alone = np.zeros((2, _TRIES, periods), bool)

    def differs(end: int, keep_total: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """On which dates the whole strategy does, and the signal alone."""
        elsewhere = disturbed(market, slice(end - length + 1, end + 1), random, keep_total)
        other = replace(book, engine=elsewhere.engine, weights=signal.weights(elsewhere))
        return _differs(other.performance.net, book.performance.net), _differs(other.on_paper.net, book.on_paper.net)

    for at, end in enumerate(ends):
        changed[at, : periods - end], alone[at, : periods - end] = (each[end:] for each in differs(end))
    moved = differs(ends[0], keep_total=False)[1]

    def longest(differs: np.ndarray) -> float:
        lasts = np.array([np.flatnonzero(each).max(initial=0) for each in differs])
        return math.inf if (ends + lasts >= periods - market.holding_bars).any() else int(lasts.max())

    pool = round(market.bars_per_year / 12 * strategy.kelly.months) if strategy.kelly else 0  # type: ignore[operator]
    declared = math.inf if strategy.kill_switch else max(signal.declared_reach, pool)
    # An exponential mean never forgets in theory, so for such a signal what was measured decides.
    bounded = 0 if math.isinf(signal.declared_reach) else signal.declared_reach
    of_signal = max(bounded + market.holding_bars, longest(alone))
    reads_levels = bool(moved[-market.holding_bars :].any()) and not math.isinf(of_signal)
    return Reach(declared, longest(changed), of_signal, reads_levels, changed.mean(axis=0)[: periods - ends[-1]])


def disturbed(
    market: BacktestMarket, block: slice, random: np.random.Generator, keep_total: bool = True
) -> BacktestMarket:
    """The same, with other returns in a block."""
    returns = market.returns.copy("F")
    before = returns[block]
    quoted = ~np.isnan(before)
    noise = quoted * random.normal(0, 0.3 / math.sqrt(len(before)), before.shape)
    if keep_total:
        noise -= noise.sum(axis=0) / np.maximum(quoted.sum(axis=0), 1)
    returns[block] = (1 + before) * np.exp(noise) - 1
    return market.with_returns(returns)


def _differs(a: Floats, b: Floats) -> np.ndarray:
    return np.abs(a - b) > 1e-10
