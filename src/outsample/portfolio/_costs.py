"""What a trade costs, one way, as it was known at formation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outsample._core.arrays import Flags, Floats, or_zero, ratio
from outsample._core.dates import TRADING_DAYS_A_MONTH
from outsample.models import Forecasts
from outsample.portfolio._settings import Costs
from outsample.risk import Volatility

BASIS_POINT = 1e-4
SOURCES = ("quoted", "stated", "assumed from dollar volume", "guessed")


@dataclass(frozen=True)
class TradeCosts:
    """By forecast, as shares of the amount traded."""

    half_spread: Floats
    source: np.ndarray
    """Each half-spread's place in `SOURCES`."""
    borrow: Floats
    """For a month."""
    delay: Floats
    cautious_delay: Floats
    """What books are charged: never less than `delay`, and more where a fit is explosive."""
    guessed: Flags

    @cached_property
    def one_way(self) -> Floats:
        return self.half_spread + self.borrow + self.delay


def half_spreads(quoted: Floats, dollar_volume: Floats, price: Floats, settings: Costs) -> tuple[Floats, np.ndarray]:
    """Quoted, else stated, else assumed from dollar volume, else guessed; and which of those it is."""
    assumed = settings.spread_at_a_million_bps * BASIS_POINT * np.cbrt(ratio(1e6, dollar_volume))
    floor = np.fmax(settings.min_half_spread_bps * BASIS_POINT, ratio(settings.tick / 2, np.abs(price)))
    stated = np.nan if settings.half_spread_bps is None else settings.half_spread_bps * BASIS_POINT
    known = [~np.isnan(quoted), np.full(quoted.shape, settings.half_spread_bps is not None), assumed > 0]
    value = np.select(known, [quoted, stated, np.maximum(assumed, floor)], settings.guess_bps * BASIS_POINT)
    return value, np.select(known, np.arange(3, dtype=np.int8), 3)


def trade_costs(forecasts: Forecasts, volatility: Volatility, settings: Costs) -> TradeCosts:
    quoted, dollar_volume, price, fee, hard = (
        forecasts.panel.trading(name, forecasts.rows)
        for name in ("half_spread", "dollar_volume", "price", "borrow_fee", "hard_to_borrow")
    )
    half_spread, source = half_spreads(quoted, dollar_volume, price, settings)
    per_scale = settings.delay / np.sqrt(TRADING_DAYS_A_MONTH)
    return TradeCosts(
        half_spread,
        source,
        np.where(hard == 1, or_zero(fee) / 12, 0.0),
        per_scale * volatility.scale,
        per_scale * volatility.cautious_scale,
        (source == SOURCES.index("guessed")) | ((hard == 1) & np.isnan(fee)),
    )
