"""From bars to the history of each asset on a schedule."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, or_zero, ratio, run_edges
from outsample._core.digest import one_nan
from outsample._core.threads import in_threads
from outsample.io import SETTLED
from outsample.market._history import History
from outsample.market._segments import Compounded, compound, first_and_last, totals, trailing_sums
from outsample.market.bars.bars import Bars
from outsample.market.bars.parts import AT_THE_CLOSE, Part
from outsample.market.bars.rules import WILDEST_OPEN
from outsample.schedule import Every, Schedule

_TRADING_DAYS_IN_A_BAR = {"day": 1, "week": 5, "month": 21}
_SINGLE_PRECISION = ("closes", "rise_day")
# Periods of these many trading days add up to about a month, which is what characteristics are defined in.
_DIVIDE_A_MONTH = (1, 2, 3, 4, 5, 7, 10, 11, 19, 20, 21, 22, 23)


@dataclass(frozen=True)
class Histories:
    history: History
    monthly: History
    feature_history: History


def schedules_needed(every: Every) -> dict[str, Every]:
    """For each of `Histories`."""
    features = "month" if every == "quarter" else every
    if isinstance(every, int):
        days = max(length for length in _DIVIDE_A_MONTH if every % length == 0)
        features = "day" if days == 1 else days
    return {"history": every, "monthly": "month", "feature_history": features}


def build_histories(bars: Bars, every: Every) -> Histories:
    needed = schedules_needed(every)
    built = {every: build_history(bars, bars.calendar.schedule(every)) for every in dict.fromkeys(needed.values())}
    return Histories(**{name: built[every] for name, every in needed.items()})


def build_history(bars: Bars, schedule: Schedule) -> History:
    period_of_bar = bars.calendar.period_of_bars(schedule)
    # An asset that lists after the last complete period has one empty cell, so all histories have the same assets.
    first, last = (np.minimum(period_of_bar[bar], len(schedule) - 1) for bar in (bars.first_bar, bars.last_bar))
    history = History.spanning(schedule, bars.assets, first, last, daily=bars.frequency == "day")
    fields = history.fields
    by_part = in_threads(lambda part: _PartInPeriods(part, bars, history).fields(), bars.parts)
    for part, part_fields in zip(bars.parts, by_part, strict=True):
        for name, values in part_fields.items():
            if name not in fields:
                fields[name] = np.empty(history.edges[-1], values.dtype)
            fields[name][history.edges[part.assets.start] : history.edges[part.assets.stop]] = values
    history = _with_delistings(history, bars, period_of_bar)
    if "move" in fields:
        fields["bridged_ret"] = _bridged(history, fields.pop("move"), fields.pop("quoted") == 1)
    return history


class _PartInPeriods:
    """A run is one asset's rows in one period."""

    def __init__(self, part: Part, bars: Bars, history: History) -> None:
        self._part = part
        self._bars = bars
        self._schedule = history.schedule
        self._day = part["day"]
        self._good = part["good"]
        self._growth = part["growth"]
        self._bar = bars.calendar.bar_of(self._day)

        assets = part.assets
        self._cell_edges = history.edges[assets.start : assets.stop + 1] - history.edges[assets.start]
        period = bars.calendar.period_of_bars(self._schedule).take(self._bar)
        starts = np.append(True, period[1:] != period[:-1])
        starts[part.edges[:-1]] = True
        self._edges = np.append(np.flatnonzero(starts), len(period))
        self._asset = np.repeat(np.arange(len(part.edges) - 1), np.diff(self._edges.searchsorted(part.edges)))
        period = period[self._edges[:-1]]
        cell = (self._cell_edges[:-1] - history.first[assets])[self._asset] + period
        # The runs after the last complete period go to a spare cell, which is dropped.
        self._cell = np.where(period < len(self._schedule), cell, self._cell_edges[-1])
        self._period = np.minimum(period, len(self._schedule) - 1)
        self._last_good = first_and_last(self._good, self._edges)[1]
        self._first_growth, self._last_growth = first_and_last(~np.isnan(self._growth), self._edges)

    def fields(self) -> dict[str, Floats]:
        """By cell of the part's assets."""
        part = self._part
        compounded, largest_row = compound(self._growth, self._good, self._edges)
        one_bar = self._schedule.every == self._bars.frequency
        move = _at(part["ret"], self._last_growth) if one_bar and "ret" in part else compounded.total - 1
        by_run = {"ret": np.where(self._spans_the_period(), move, np.nan), "closes": self._closes(compounded)}
        by_run |= {name: _at(part[name], self._last_good) for name in AT_THE_CLOSE if name in part}
        if not self._bars.conventions.trusted:
            by_run |= {"rise": or_zero(compounded.largest), "rise_day": _at(self._day, largest_row)}
        if self._bars.frequency == "day" and not one_bar:
            by_run |= self._days_inside(compounded)
        if self._schedule.periods_per_year > 12:
            by_run |= {"move": move, "quoted": self._last_good >= 0}
        fields = {
            name: self._by_cell(values, np.nan, np.float32 if name in _SINGLE_PRECISION else np.float64)
            for name, values in by_run.items()
        }
        return fields | self._liquidity() if "dollar_volume" in part else fields

    def _by_cell(self, by_run: np.ndarray, in_gaps: float, dtype: type = np.float64) -> Floats:
        by_cell: Floats = np.full(self._cell_edges[-1] + 1, in_gaps, dtype)
        by_cell[self._cell] = by_run
        return by_cell[:-1]

    @cached_property
    def _closing_bars(self) -> Ints:
        return self._bars.closing_bars(self._schedule)

    def _spans_the_period(self) -> Flags:
        """A period has a return if the one before had a quote, or if the file states returns from its first bar."""
        follows = np.zeros(len(self._cell), bool)
        follows[1:] = (np.diff(self._asset) == 0) & (np.diff(self._period) == 1) & (self._last_good[:-1] >= 0)
        if self._bars.conventions.is_price:
            return follows
        opening_bars = np.append(0, self._closing_bars[:-1] + 1)
        first_row = self._first_growth
        from_the_start = (self._bar[first_row] == opening_bars[self._period]) & ~self._part["carries"][first_row]
        return follows | (from_the_start & self._bars.calendar.whole_periods(self._schedule)[self._period])

    def _closes(self, compounded: Compounded) -> Flags:
        closing_bar = self._closing_bars[self._period]
        if self._bars.frequency == "day":
            on_time = self._day[self._last_good] == self._bars.days[closing_bar]
        else:
            on_time = self._bar[self._last_good] == closing_bar
        return (self._last_good >= 0) & on_time & (compounded.total != 0)

    def _days_inside(self, compounded: Compounded) -> dict[str, Floats]:
        fields = {
            "high": ratio(compounded.peak, compounded.total),
            "days": compounded.steps,
            "day_sum": compounded.sum,
            "day_squares": compounded.squares,
            "best_day": compounded.largest - 1,
            "final_day": _at(self._growth, self._last_growth) - 1,
        }
        if self._schedule.every == "month" and "open_ratio" in self._part:
            at_open = _at(self._part["open_ratio"], self._first_growth)
            at_open = np.where((at_open > 1 / WILDEST_OPEN) & (at_open < WILDEST_OPEN), at_open, 1.0)
            fields["overnight"] = _at(self._growth, self._first_growth) * at_open - 1
        return fields

    def _liquidity(self) -> dict[str, Floats]:
        dollars = self._part["dollar_volume"]
        unit = self._bars.conventions.volume_unit
        known = self._good & (dollars >= 0) & (dollars < np.inf)
        traded, quotes = (self._by_cell(by_run, 0.0) for by_run in totals(dollars, known, self._edges))
        if (periods := self._schedule.periods_in(1)) > 1:
            traded = trailing_sums(traded, self._cell_edges, periods)
            quotes = trailing_sums(quotes, self._cell_edges, periods)
        per_dollar = ratio(np.abs(self._growth - 1), dollars)
        impacts, moves = totals(per_dollar, known & ~np.isnan(per_dollar), self._edges)
        return {
            "dollar_volume": ratio(traded * (unit / _TRADING_DAYS_IN_A_BAR[self._bars.frequency]), quotes),
            "impact": self._by_cell(ratio(impacts, moves * unit), np.nan),
        }


def _at(values: np.ndarray, rows: Ints) -> Floats:
    """NaN for a row of −1. Every NaN has the same bits, since histories are hashed."""
    return one_nan(np.where(rows >= 0, values[rows], np.nan))


def _with_delistings(history: History, bars: Bars, period_of_bar: Ints) -> History:
    """Compounds each delisting return into the period of its bar. The fields are changed in place."""
    fields = history.fields
    delistings = bars.delistings
    inside = period_of_bar[delistings.bar] < len(history.schedule)
    cells = history.cell(delistings.asset[inside], period_of_bar[delistings.bar[inside]])
    fields["closes"][cells] = or_zero(fields["closes"][cells])
    # An asset that has paid out has no close to buy at.
    fields["closes"][cells[delistings.state[inside] == SETTLED]] = 0

    payoff = delistings.payoff[inside]
    apart = delistings.apart[inside] | (~np.isnan(payoff) & np.isnan(fields["ret"][cells]))
    paid = cells[apart]
    fields["ret"][paid] = _compounded(fields["ret"][paid], payoff[apart])
    if "move" in fields:
        apart_from_move = delistings.apart[inside]
        moved = cells[apart_from_move]
        fields["move"][moved] = _compounded(fields["move"][moved], payoff[apart_from_move])
        fields["quoted"][moved] = 1
    delisted = np.unique(cells[delistings.paid[inside]])
    if bars.conventions.every_exit_paid:
        delisted = np.union1d(delisted, history.edges[1:] - 1)
    return replace(history, delisted=delisted)


def _compounded(returns: Floats, payoffs: Floats) -> Floats:
    return np.where(np.isnan(returns), payoffs, (1 + returns) * (1 + payoffs) - 1)


def _bridged(history: History, move: Floats, quoted: Flags) -> Floats:
    """From the `move` since the last good quote, which is changed in place."""
    longest_gap = history.schedule.periods_in(1)
    gaps = np.flatnonzero(~quoted)
    asset = history.asset_of(gaps)
    edges = run_edges(gaps - np.arange(len(gaps)), asset)
    starts = gaps[edges[:-1]]
    lengths = np.diff(edges)
    after_a_quote = starts > history.edges[asset[edges[:-1]]]
    bridged_until = np.where(after_a_quote, starts + longest_gap, starts)
    move[gaps] = np.where(gaps < np.repeat(bridged_until, lengths), 0.0, np.nan)

    # A first quote has no gap to bridge, so it keeps the return that it has.
    reopens = starts + lengths
    inside = reopens < history.edges[asset[edges[:-1]] + 1]
    first_quotes = np.append(history.edges[:-1], reopens[inside & ~after_a_quote])
    move[first_quotes] = history.fields["ret"][first_quotes]
    move[reopens[inside & after_a_quote & (lengths > longest_gap)]] = np.nan
    return move
