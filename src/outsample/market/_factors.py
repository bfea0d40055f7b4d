"""Factor returns and the risk-free rate, on any schedule."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, run_edges
from outsample._core.dates import (
    ADVERBS,
    Frequency,
    first_trading_day,
    last_trading_day,
    month_of,
    week_of,
    weekday_of,
)
from outsample._core.errors import InputError
from outsample.io import header_key
from outsample.schedule import MONTHS_IN, Schedule, is_coarser

RISK_FREE = "RF"
_MARKET = ("mktrf", "mkt", "market", "rmrf", "mf", "rmkt")
_FINEST_FIRST: tuple[Frequency, ...] = ("day", "week", "month")
# Holidays differ by country, so only the two ends of a file must reach a period's first and last days.
_DAYS_EARLY = 6
_DAYS_LATE = 10
_LONG_PERIOD_DAYS = 15


@dataclass(frozen=True)
class FactorReturns:
    """Decimal returns for every period from `first` on; NaN in a period that any series lacks."""

    names: list[str]
    first: int
    values: Floats
    """Periods × factors."""
    risk_free: Floats
    others: dict[str, Floats] = field(default_factory=dict)
    """The series of the same files that are not hedged, for the same periods."""
    from_universe: bool = False
    """Whether the one factor is the universe's own return, for lack of a file."""
    frequency: Frequency = "month"
    """Of the rows that the returns were compounded from."""

    @property
    def last(self) -> int:
        return self.first + len(self.values) - 1

    @property
    def market(self) -> int:
        """Which factor is the market: the one named so, else the first."""
        return next((at for at, name in enumerate(self.names) if header_key(name) in _MARKET), 0)

    def at(self, periods: Ints) -> Floats:
        return self._take(self.values, periods)

    def risk_free_at(self, periods: Ints) -> Floats:
        return self._take(self.risk_free, periods)

    def market_at(self, periods: Ints) -> Floats:
        return self._take(self.values[:, self.market], periods)

    def other_at(self, name: str, periods: Ints) -> Floats:
        return self._take(self.others[name], periods)

    def others_at(self, periods: Ints) -> Floats:
        """Periods × the `others` that have most of those periods, with zero for the rest."""
        columns = (self._take(values, periods) for values in self.others.values())
        usable = [np.nan_to_num(column) for column in columns if 2 * np.isnan(column).sum() < len(column)]
        return np.column_stack([np.empty((len(periods), 0)), *usable])

    def _take(self, values: Floats, periods: Ints) -> Floats:
        padded = np.concatenate([values, np.full((1, *values.shape[1:]), np.nan)])
        return padded[np.clip(periods - self.first, -1, len(values))]


@dataclass(frozen=True)
class FactorTable:
    """The series of one file, at its own frequency."""

    frequency: Frequency
    days: Ints
    series: dict[str, Floats]

    def on(self, schedule: Schedule, by_calendar: bool) -> dict[str, Floats]:
        """Each series by period. Daily rows are compounded between closes, or `by_calendar` between ends."""
        periods = np.arange(-1, len(schedule))
        if self.frequency == "week":
            period = week_of(schedule.close(periods)).searchsorted(week_of(self.days)) - 1
        elif self.frequency == "month" or by_calendar:
            period = schedule.end(periods).searchsorted(self.days) - 1
        else:
            period = schedule.close(periods).searchsorted(self.days) - 1
        rows = slice(*period.searchsorted([0, len(schedule)]))
        by_period = {name: np.full(len(schedule), np.nan) for name in self.series}
        if rows.start == rows.stop:
            return by_period
        edges = run_edges(period[rows])
        present = period[rows][edges[:-1]]
        whole = self._whole(schedule, present, edges + rows.start)
        one_row_each = self.frequency == schedule.every and len(present) == edges[-1]
        for name, values in self.series.items():
            compounded = values[rows] if one_row_each else self._compounded(name, rows, edges)
            by_period[name][present[whole]] = compounded[whole]
        return by_period

    def _compounded(self, name: str, rows: slice, edges: Ints) -> Floats:
        def compounded(returns: Floats) -> Floats:
            return np.multiply.reduceat(returns[rows] + 1, edges[:-1]) - 1

        # An excess return does not compound, but the market and the risk-free rate each do.
        if header_key(name) == "mktrf" and RISK_FREE in self.series:
            return compounded(self.series[name] + self.series[RISK_FREE]) - compounded(self.series[RISK_FREE])
        return compounded(self.series[name])

    def _whole(self, schedule: Schedule, periods: Ints, edges: Ints) -> Flags:
        """Whether the rows between each two `edges` cover their period."""
        if self.frequency == "month":
            return np.diff(edges) == schedule.months_per_period
        first_days = self.days[edges[:-1]]
        last_days = self.days[edges[1:] - 1]
        closes = schedule.close(periods)
        if self.frequency == "week":
            if schedule.every == "week":
                return week_of(last_days) == week_of(closes)
            # A month may close early in a week whose row is still to come, so it can do without one.
            return np.diff(edges) >= week_of(closes) - week_of(schedule.close(periods - 1)) - 1
        if schedule.every in MONTHS_IN:
            opens = first_trading_day(schedule.month(periods - 1) + 1)
            closes = np.minimum(closes, last_trading_day(schedule.month(periods)))
        else:
            opens = schedule.close(periods - 1) + 1
            opens = np.where(weekday_of(opens) > 4, opens + 7 - weekday_of(opens), opens)
        whole = (self.days[0] <= np.minimum(opens, closes)) & (self.days[-1] >= closes)
        whole &= closes - last_days <= _DAYS_EARLY
        if schedule.days_per_period >= _LONG_PERIOD_DAYS:
            whole &= first_days - opens <= _DAYS_LATE
        return whole


@dataclass(frozen=True)
class FactorSeries:
    """Some files of factors. Where several have a series for a period, the first counts."""

    name: str
    names: list[str]
    """The series that are hedged."""
    tables: list[FactorTable]

    @cached_property
    def months(self) -> Ints:
        """The calendar months that have all of them."""
        first = int(min(month_of(table.days[0]) for table in self.tables))
        last = int(max(month_of(table.days[-1]) for table in self.tables))
        return first + np.flatnonzero(~np.isnan(self.in_months(first, last).risk_free))

    @property
    def first_month(self) -> int:
        return int(self.months[0])

    @property
    def last_month(self) -> int:
        return int(self.months[-1])

    @property
    def frequency(self) -> Frequency:
        """The finest at which all the hedged series and the risk-free rate are known."""
        places = [
            min((_FINEST_FIRST.index(table.frequency) for table in self.tables if name in table.series), default=0)
            for name in (*self.names, RISK_FREE)
        ]
        return _FINEST_FIRST[max(places)]

    def require_pace(self, schedule: Schedule, bars: Frequency) -> None:
        """Refuses factors that cannot hedge these periods. Weeks make up months only for weekly bars."""
        if is_coarser(self.frequency, schedule.every):
            raise InputError(
                f"{self.name}: the factors are {ADVERBS[self.frequency]}, so they cannot hedge a book that is formed "
                f'every {schedule.unit}. Give daily factors, or set every = "{self.frequency}" under [schedule], or '
                "leave out [factors] to hedge with the universe's own return."
            )
        if self.frequency == "week" and "week" not in (schedule.every, bars):
            raise InputError(
                f"{self.name}: the factors are weekly, and weeks do not add up to a {schedule.unit}. Give daily or "
                'monthly factors, or set every = "week" under [schedule].'
            )

    def on(self, schedule: Schedule) -> FactorReturns:
        """For every period of the schedule, from one close to the next."""
        self.require_pace(schedule, bars="week")
        return self._on(schedule, by_calendar=False)

    def in_months(self, first: int, last: int) -> FactorReturns:
        """For calendar months, whatever day the assets closed on. Month `first` is period 0."""
        return self._on(Schedule.of_months(first, last), by_calendar=True)

    def _on(self, schedule: Schedule, by_calendar: bool) -> FactorReturns:
        series: dict[str, Floats] = {}
        for table in self.tables:
            if not is_coarser(table.frequency, schedule.every):
                for name, values in table.on(schedule, by_calendar).items():
                    earlier = series.get(name, values)
                    series[name] = np.where(np.isnan(earlier), values, earlier)
        risk_free = series.pop(RISK_FREE, np.zeros(len(schedule)))
        hedged = np.column_stack([*(series.pop(name) for name in self.names), risk_free])
        hedged[np.isnan(hedged).any(axis=1)] = np.nan
        return FactorReturns(self.names, 0, hedged[:, :-1], hedged[:, -1], others=series, frequency=self.frequency)
