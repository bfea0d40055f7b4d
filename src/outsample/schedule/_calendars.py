"""The dates of a file's bars, and the schedules that can be laid over them."""

from dataclasses import dataclass, replace

import numpy as np

from outsample._core.arrays import Flags, Ints, run_edges
from outsample._core.dates import (
    ADVERBS,
    Frequency,
    first_trading_day,
    last_trading_day,
    month_end,
    month_of,
    month_start,
    week_of,
    weekday_of,
)
from outsample._core.errors import InputError
from outsample.schedule._schedule import MONTHS_IN, Every, Schedule

_FINEST_FIRST = ("day", "week", "month", "quarter")


def is_coarser(frequency: Frequency, every: Every) -> bool:
    """Whether rows of that frequency cannot make up the periods of a schedule."""
    return _FINEST_FIRST.index(frequency) > _FINEST_FIRST.index("day" if isinstance(every, int) else every)


@dataclass(frozen=True)
class BarCalendar:
    days: Ints
    """The date of each bar, ascending. Monthly bars have one for every month, also if it has no rows."""
    frequency: Frequency
    until: int
    """The last calendar day up to which no bar is still to come. A period that ends later is not complete."""
    days_per_year: int = 252
    last_weekday: int = 4
    """The weekday on which a week ends, from 0 for Monday."""

    @property
    def first_month(self) -> int:
        return int(month_of(self.days[0]))

    @property
    def last_month(self) -> int:
        """The last one that is complete."""
        return int(month_of(self.until + 1)) - 1

    @property
    def last_row_day(self) -> int:
        """The latest date that a row of the last bar can have."""
        last = int(self.days[-1])
        if self.frequency == "week":
            return min(self.until, last + 6 - weekday_of(last))
        return last if self.frequency == "day" else self.until

    def cut(self, until: int) -> "BarCalendar":
        return replace(self, days=self.days[self.days <= until], until=until)

    def bar_of(self, days: Ints) -> Ints:
        """The bar of rows with these dates. A row on a holiday joins the next trading day."""
        span = np.arange(days.min(initial=self.days[0]), days.max(initial=self.days[0]) + 1)
        bars = self._slots(self.days).searchsorted(self._slots(span)).astype(np.int32)
        return bars.take(days - span[0])

    def _slots(self, days: Ints) -> Ints:
        """A number that all the dates of one bar share."""
        if self.frequency == "day":
            return days
        return week_of(days) if self.frequency == "week" else month_of(days)

    def closing_bars(self, schedule: Schedule) -> Ints:
        """The last bar of each period. For a month without one, the last bar before it."""
        return self.days.searchsorted(schedule.ends, "right") - 1

    def period_of_bars(self, schedule: Schedule) -> Ints:
        """Each bar's period, or the number of periods if it comes after the last."""
        return schedule.ends.searchsorted(self.days).astype(np.int32)

    def whole_periods(self, schedule: Schedule) -> Flags:
        """Which periods have bars from their start. The first may not, nor one that follows a month without bars."""
        closing = self.closing_bars(schedule)
        opening = np.append(0, closing[:-1] + 1)
        first_days = self.days.take(opening, mode="clip")
        follows_bars = np.append(False, (closing >= opening)[:-1])
        if schedule.every in MONTHS_IN:
            months = month_of(schedule.ends) - MONTHS_IN[schedule.every] + 1
            latest = {"day": first_trading_day(months), "week": month_start(months) + 6, "month": month_end(months)}
            return follows_bars | (first_days <= latest[self.frequency])
        if schedule.every == "week" and self.frequency == "day":
            return follows_bars | (first_days <= schedule.ends - self.last_weekday)
        return np.ones(len(schedule), bool)

    def schedule(self, every: Every) -> Schedule:
        """The complete periods."""
        if is_coarser(self.frequency, every):
            asked = f"{every} trading days" if isinstance(every, int) else every
            raise InputError(
                f"The returns are {ADVERBS[self.frequency]}, so they cannot be traded every {asked}. Give "
                f'{"weekly or daily" if every == "week" else "daily"} returns, or set every = "{self.frequency}" under '
                "[schedule]."
            )
        if every in MONTHS_IN:
            closes, ends = self._months(MONTHS_IN[every])
        elif every == "week":
            closes, ends = self._weeks()
        else:
            step = every if isinstance(every, int) else 1
            closes = ends = self.days[step - 1 :: step]
        complete = ends <= self.until
        schedule = Schedule(
            every,
            closes=closes[complete].astype(np.int32),
            ends=ends[complete].astype(np.int32),
            days_per_year=self.days_per_year,
            closes_early=self.frequency == "week" and every in MONTHS_IN,
        )
        if not len(schedule):
            raise InputError(f"The returns do not reach the end of any {schedule.unit}. Give more history.")
        return schedule

    def _months(self, step: int) -> tuple[Ints, Ints]:
        """The closes and ends of months, or of quarters."""
        months = np.arange(self.first_month, self.last_month + 1)
        months = months[months % step == step - 1]
        ends = month_end(months)
        latest = self.days[self.days.searchsorted(ends, "right") - 1]
        return np.where(month_of(latest) > months - step, latest, last_trading_day(months)), ends

    def _weeks(self) -> tuple[Ints, Ints]:
        days_to_go = self.last_weekday - weekday_of(self.days)
        if self.frequency == "week":
            return self.days, self.days + np.maximum(days_to_go, 0)
        ends = self.days + days_to_go % 7
        last = run_edges(ends)[1:] - 1
        return self.days[last], ends[last]
