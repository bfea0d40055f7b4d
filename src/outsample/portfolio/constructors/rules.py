"""What the study says about the shape of a book, whichever constructor forms it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from outsample import stats
from outsample._core.arrays import Floats, Ints, or_zero, ratio, spans
from outsample.models import Forecasts


@dataclass(frozen=True)
class BookRules:
    long_only: bool = False
    holdings: int = 50
    """Names on each side of a book that takes the top few."""
    market_values: Callable[[Forecasts], Floats] | None = None
    """Gives each forecast's, if weights are to be scaled by them."""
    hold_periods: int = 1
    buffer: float = 0.0

    def stakes(self, forecasts: Forecasts) -> Floats:
        """1 for each forecast, or its market value; zero for a name that has none."""
        if self.market_values is None:
            return np.broadcast_to(1.0, len(forecasts))
        return np.fmax(self.market_values(forecasts), 0)

    def held(self, forecasts: Forecasts) -> Forecasts:
        """A name keeps the forecast it was traded on for `hold_periods`, then until its rank leaves the `buffer`."""
        if self.hold_periods == 1 and not self.buffer:
            return forecasts
        ranks = stats.centred_ranks(forecasts.value, forecasts.edges)
        values = forecasts.value.copy()
        traded_on = np.zeros(len(forecasts.assets), np.int64)
        last_seen = np.full(len(forecasts.assets), -2)
        for rows, now in zip(spans(forecasts.edges), forecasts.periods, strict=True):
            names = forecasts.asset[rows]
            earlier = traded_on[names]
            too_soon = now - forecasts.period[earlier] < self.hold_periods
            too_near = np.abs(ranks[rows] - ranks[earlier]) < self.buffer
            keeps = (last_seen[names] == now - 1) & (too_soon | too_near)
            traded_on[names] = np.where(keeps, earlier, np.arange(rows.start, rows.stop))
            last_seen[names] = now
            values[rows] = forecasts.value[traded_on[names]]
        return replace(forecasts, value=values)


def as_shares(amounts: Floats, groups: Ints) -> Floats:
    """Scaled so that the sizes in each group add up to one; zero where all are."""
    return amounts * or_zero(ratio(1, np.bincount(groups, np.abs(amounts))))[groups]
