"""What a trade costs, one way, as it was known at formation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, or_zero, ratio, run_edges
from outsample._core.errors import counted
from outsample.features import Windows
from outsample.market import History
from outsample.portfolio._settings import Costs
from outsample.risk import Volatility

BASIS_POINT = 1e-4
SOURCES = ("quoted", "stated", "assumed from dollar volume", "guessed")
_DELAY_IN_LABELS = 0.1
_RISK_MONTHS = 12


@dataclass(frozen=True)
class CostModel:
    """The one cost model, for every book. Arrays are by cell of the history, as known at its close."""

    history: History
    settings: Costs
    half_spread: Floats
    source: np.ndarray
    """Each half-spread's place in `SOURCES`."""
    borrow_fee: Floats | None
    """For a year: zero for a name that is easy to borrow, and NaN for a hard one whose fee is unknown."""

    @classmethod
    def of(cls, history: History, settings: Costs, borrow_fee: Floats | None) -> "CostModel":
        missing = np.broadcast_to(np.nan, history.edges[-1])
        half_spread, source = half_spreads(
            quoted=history.fields.get("half_spread", missing),
            dollar_volume=history.fields.get("dollar_volume", missing),
            price=history.fields.get("price", missing),
            settings=settings,
        )
        # A name with no close, because it is halted or leaving, is sold at its last known cost.
        gaps = np.flatnonzero(~history.has_close & (history.age > 0))
        starts = run_edges(gaps - np.arange(len(gaps)))
        half_spread[gaps] = half_spread[np.repeat(gaps[starts[:-1]] - 1, np.diff(starts))]
        return cls(history, settings, half_spread, source, borrow_fee)

    @cached_property
    def delay(self) -> Floats:
        """Zero unless the study sets one. It follows the deviation of the last year's returns."""
        if not self.settings.delay:
            return np.broadcast_to(0.0, len(self.half_spread))
        schedule = self.history.schedule
        returns = self.history.fields["ret"]
        windows = Windows(self.history)
        length = schedule.periods_in(_RISK_MONTHS)
        squares = windows.sum(or_zero(returns) ** 2, length)
        counts = windows.sum((~np.isnan(returns)).astype(float), length)
        return self.settings.delay * np.sqrt(squares / np.maximum(counts, 1) / schedule.days_per_period)

    @property
    def default_half_spread(self) -> float:
        """For a name that has had no close yet."""
        stated = self.settings.half_spread_bps
        return BASIS_POINT * (self.settings.guess_bps if stated is None else stated)

    def of_trades(self, cells: Ints, volatility: Volatility) -> "TradeCosts":
        """For the classifier's labels, at the cells of some forecasts."""
        schedule = self.history.schedule
        delay = _DELAY_IN_LABELS if self.settings.delay is None else self.settings.delay
        per_scale = delay / np.sqrt(schedule.days_per_period)
        one_way = self.half_spread[cells]
        guessed = self.source[cells] == SOURCES.index("guessed")
        if self.borrow_fee is not None:
            one_way += or_zero(self.borrow_fee[cells]) / schedule.periods_per_year
            guessed |= np.isnan(self.borrow_fee[cells])
        one_way += per_scale * volatility.scale
        return TradeCosts(one_way, per_scale * (volatility.cautious_scale - volatility.scale), guessed)

    def warnings(self, cells: Ints | Flags) -> list[str]:
        """On the costs of some cells that are assumed or guessed."""
        sources = self.source[cells]
        shares = np.bincount(sources, minlength=len(SOURCES)) / max(len(sources), 1)
        share_of = dict(zip(SOURCES, shares, strict=True))
        warnings = []
        if share_of["guessed"]:
            warnings.append(
                f"The half-spread of {_rows(share_of['guessed'])} is a guess of {self.settings.guess_bps:g} bp, for "
                "lack of a quote or a dollar volume, and the Kelly book holds none of them. State half_spread_bps "
                "under [costs]."
            )
        if share_of["assumed from dollar volume"]:
            assumed = _rows(share_of["assumed from dollar volume"])
            warnings.append(f"The half-spread of {assumed} is assumed from dollar volume, not quoted.")
        unpriced = 0 if self.borrow_fee is None else int(np.isnan(self.borrow_fee[cells]).sum())
        if unpriced:
            warnings.append(
                f"With no fee for a name that is hard to borrow, the cost of {counted(unpriced, 'row')} is a guess. "
                "Shorting them is taken to be free, and the Kelly book holds none of them."
            )
        return warnings


@dataclass(frozen=True)
class TradeCosts:
    """By forecast: what a trade must earn to count as a win, as a share of the amount traded."""

    one_way: Floats
    """The half-spread, a period's borrow, and the GARCH delay."""
    explosive_delay: Floats
    """What an explosive GARCH fit would add to that."""
    guessed: Flags


def half_spreads(quoted: Floats, dollar_volume: Floats, price: Floats, settings: Costs) -> tuple[Floats, np.ndarray]:
    """Quoted, else stated, else assumed from dollar volume, else guessed; and which of those it is."""
    if settings.half_spread_bps is not None:
        value = np.full(len(quoted), settings.half_spread_bps * BASIS_POINT)
        source = np.full(len(quoted), SOURCES.index("stated"), np.int8)
    else:
        value = settings.spread_at_a_million_bps * BASIS_POINT * np.cbrt(ratio(1e6, dollar_volume))
        guessed = ~(value > 0)
        np.fmax(value, settings.min_half_spread_bps * BASIS_POINT, out=value)
        np.fmax(value, ratio(settings.tick / 2, np.abs(price)), out=value)
        value[guessed] = settings.guess_bps * BASIS_POINT
        source = np.full(len(quoted), SOURCES.index("assumed from dollar volume"), np.int8)
        source[guessed] = SOURCES.index("guessed")
    has_quote = ~np.isnan(quoted)
    np.copyto(value, quoted, where=has_quote)
    source[has_quote] = SOURCES.index("quoted")
    return value, source


def _rows(share: float) -> str:
    if share == 1:
        return "every row"
    return "under 1% of the rows" if share < 0.01 else f"{min(share, 0.99):.0%} of the rows"
