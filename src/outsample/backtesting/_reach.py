"""How long after a block of dates its returns still change a strategy's returns."""

import math
from dataclasses import dataclass, replace

import numpy as np

from outsample._core.arrays import Flags, Floats
from outsample.backtesting._market import BacktestMarket
from outsample.backtesting._settings import Strategy
from outsample.backtesting._signals import Signal
from outsample.portfolio import TradedBook

_TRIES = 5
_BLOCK_DAYS = 63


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
    """For each bar after a block, the share of tries in which the return differed."""

    def required(self, state: str) -> float:
        return self.of_signal if state == "sealed" else max(self.declared, self.measured, self.of_signal)


def measure_strategy_reach(signal: Signal, book: TradedBook, market: BacktestMarket, strategy: Strategy) -> Reach:
    """Disturbs a few blocks of returns, one at a time, and sees how long after each the strategy's returns differ."""
    bars = len(market.days)
    length = max(2, market.bars_in(_BLOCK_DAYS))
    random = np.random.default_rng([strategy.seed, 1])
    offsets = np.linspace(0.02, 0.3, _TRIES) * (bars - book.first_bar)
    ends = (book.first_bar + length + offsets).astype(int).clip(length, bars - 1)

    def book_after(end: int, *, keep_total: bool) -> TradedBook:
        other = disturbed(market, slice(end - length + 1, end + 1), random, keep_total)
        return replace(book, engine=other.engine, weights=signal.weights(other))

    # Tries × bars since the block's end.
    strategy_differs = np.zeros((_TRIES, bars), bool)
    signal_differs = np.zeros((_TRIES, bars), bool)
    for attempt, end in enumerate(ends):
        other = book_after(end, keep_total=True)
        strategy_differs[attempt, : bars - end] = _differs(other.performance.net, book.performance.net)[end:]
        signal_differs[attempt, : bars - end] = _differs(other.on_paper.net, book.on_paper.net)[end:]
        del other  # It holds a copy of all returns.
    at_other_levels = _differs(book_after(ends[0], keep_total=False).on_paper.net, book.on_paper.net)

    def longest(differs: Flags) -> float:
        lasts = np.array([np.flatnonzero(row).max(initial=0) for row in differs])
        return math.inf if (ends + lasts >= bars - market.holding_bars).any() else int(lasts.max())

    pool = round(market.bars_per_year / 12 * strategy.kelly.months) if strategy.kelly else 0  # type: ignore[operator]
    # An exponential mean never forgets in theory, so for such a signal what was measured decides.
    bounded = 0 if math.isinf(signal.declared_reach) else signal.declared_reach
    of_signal = max(bounded + market.holding_bars, longest(signal_differs))
    return Reach(
        declared=math.inf if strategy.kill_switch else max(signal.declared_reach, pool),
        measured=longest(strategy_differs),
        of_signal=of_signal,
        reads_levels=bool(at_other_levels[-market.holding_bars :].any()) and not math.isinf(of_signal),
        profile=strategy_differs.mean(axis=0)[: bars - ends[-1]],
    )


def disturbed(
    market: BacktestMarket, block: slice, random: np.random.Generator, keep_total: bool = True
) -> BacktestMarket:
    """The same, with other returns in a block. With `keep_total`, prices after it stay as they were."""
    returns = market.returns.copy("F")
    before = returns[block]
    quoted = ~np.isnan(before)
    noise = quoted * random.normal(0, 0.3 / math.sqrt(len(before)), before.shape)
    if keep_total:
        noise -= noise.sum(axis=0) / np.maximum(quoted.sum(axis=0), 1)
    returns[block] = (1 + before) * np.exp(noise) - 1
    return market.with_returns(returns)


def _differs(returns: Floats, others: Floats) -> Flags:
    return np.abs(returns - others) > 1e-10
