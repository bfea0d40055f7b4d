"""The one rule for when an order is filled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, or_zero, ratio
from outsample.market._market_data import MarketData
from outsample.market._universe import TradableUniverse
from outsample.market.bars.bar_returns import BarReturns

_SAMPLED_OPENS = 1_000_003
_UNCHANGED = 1e-4
# On India's exchange, thin names included, a tenth of the opens equal the close before.
_MANY_OPENS = 0.25


def can_fill_later(market: MarketData) -> bool:
    """Whether the next bar comes soon enough for a book on the study's schedule to wait for it."""
    return market.bars.frequency == "day" or market.bars.frequency != market.schedule.every


@dataclass(frozen=True)
class Fills:
    """An order from a close is filled at the next bar's open, or at that bar's close if the name has no usable open."""

    bars: BarReturns
    closing_bars: Ints
    """The last bar of each period of the schedule."""
    bars_per_year: float
    at_same_close: bool
    """Whether orders are instead filled at the very close that gave them, which nobody can quite do."""

    @classmethod
    def of(cls, universe: TradableUniverse, *, at_same_close: bool, dense: bool = False) -> "Fills":
        """With `dense`, the returns are a full table of bars × assets."""
        bars = universe.market.bars
        closing_bars = bars.closing_bars(universe.history.schedule).astype(np.int64)
        return cls(universe.bar_returns(dense), closing_bars, bars.bars_per_year, at_same_close)

    @cached_property
    def period_of_bar(self) -> Ints:
        return self.closing_bars.searchsorted(np.arange(len(self.bars.days)))

    @cached_property
    def may_get_own_close(self) -> bool:
        """Whether many orders get the price that gave them: at that close, or at an open that equals it."""
        if self.at_same_close or self.bars.overnight is None:
            return self.at_same_close
        sample = slice(None, None, max(1, len(self.bars.overnight) // _SAMPLED_OPENS))
        opens = np.count_nonzero(~np.isnan(self.bars.overnight[sample]))
        return bool(self.repeats_close(sample).sum() > _MANY_OPENS * opens)

    def repeats_close(self, places: Ints | slice = slice(None)) -> Flags:
        """At some places of the bars, whether the open equals the close before. A fill there gets that close's
        noise."""
        if self.bars.overnight is None:
            return np.zeros(len(self.bars.returns), bool)[places]
        return np.abs(self.bars.overnight[places]) < _UNCHANGED

    @property
    def name(self) -> str:
        """Where most orders are filled: "same close", "next open" or "next close"."""
        if self.at_same_close:
            return "same close"
        return "next open" if self.bars.open_share.mean() > 0.5 else "next close"

    @cached_property
    def old_book_share(self) -> Floats:
        """For each bar on which orders are filled, the share of its return that the book before them earns."""
        return np.zeros(len(self.bars.days)) if self.at_same_close else 1 - self.bars.open_share

    @cached_property
    def share_before_fill(self) -> Floats:
        """For each period, the share of it that passes before the orders from the close before it are filled."""
        lengths = np.diff(self.closing_bars, prepend=-1)
        first_bars = np.minimum(self.closing_bars - lengths + 1, self.closing_bars)
        return or_zero(ratio(self.old_book_share[first_bars], lengths))
