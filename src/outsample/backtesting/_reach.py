"""How long after a block of dates its returns still change a strategy's returns."""

import math
from dataclasses import dataclass, replace

import numpy as np

from outsample._core.arrays import Floats
from outsample._core.dates import TRADING_DAYS_A_MONTH
from outsample.backtesting._overlays import Runner
from outsample.backtesting._signals import Signal
from outsample.backtesting._venue import Venue

_TRIES, _BLOCK_DAYS = 5, 63


@dataclass(frozen=True)
class Reach:
    """In periods; infinite if it has no bound."""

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


def measure(signal: Signal, runner: Runner) -> Reach:
    venue, strategy = runner.venue, runner.strategy
    periods, length = len(venue.tape.days), max(2, venue.periods(_BLOCK_DAYS))
    random, room = np.random.default_rng([strategy.seed, 1]), periods - runner.start
    ends = (runner.start + length + np.linspace(0.02, 0.3, _TRIES) * room).astype(int).clip(length, periods - 1)
    changed, alone = np.zeros((2, _TRIES, periods), bool)

    def differs(end: int, keep_total: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """On which dates the whole strategy does, and the signal alone."""
        elsewhere = disturbed(venue, slice(end - length + 1, end + 1), random, keep_total)
        other = replace(runner, venue=elsewhere, orders=signal.orders(elsewhere))
        return _differs(other.ordinary.net, runner.ordinary.net), _differs(other.paper.net, runner.paper.net)

    for at, end in enumerate(ends):
        changed[at, : periods - end], alone[at, : periods - end] = (each[end:] for each in differs(end))
    moved = differs(ends[0], keep_total=False)[1]

    def longest(differs: np.ndarray) -> float:
        lasts = np.array([np.flatnonzero(each).max(initial=0) for each in differs])
        return math.inf if (ends + lasts >= periods - venue.holding).any() else int(lasts.max())

    pool = venue.periods(TRADING_DAYS_A_MONTH * strategy.kelly.months) if strategy.kelly else 0  # type: ignore[arg-type]
    declared = math.inf if strategy.kill_switch else max(signal.declared_reach, pool)
    # An exponential mean never forgets in theory, so for such a signal what was measured decides.
    bounded = 0 if math.isinf(signal.declared_reach) else signal.declared_reach
    of_signal = max(bounded + venue.holding, longest(alone))
    reads_levels = bool(moved[-venue.holding :].any()) and not math.isinf(of_signal)
    return Reach(declared, longest(changed), of_signal, reads_levels, changed.mean(axis=0)[: periods - ends[-1]])


def disturbed(venue: Venue, block: slice, random: np.random.Generator, keep_total: bool = True) -> Venue:
    """The same, with other returns in a block."""
    returns = venue.tape.returns.copy("F")
    before = returns[block]
    quoted = ~np.isnan(before)
    noise = quoted * random.normal(0, 0.3 / math.sqrt(len(before)), before.shape)
    if keep_total:
        noise -= noise.sum(axis=0) / np.maximum(quoted.sum(axis=0), 1)
    returns[block] = (1 + before) * np.exp(noise) - 1
    return venue.with_returns(returns)


def _differs(a: Floats, b: Floats) -> np.ndarray:
    return np.abs(a - b) > 1e-10
