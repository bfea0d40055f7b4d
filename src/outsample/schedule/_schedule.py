"""The formation dates of a study, and how many of them make a year."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from outsample._core.arrays import Ints
from outsample._core.dates import FIRST_YEAR, LAST_YEAR, last_trading_day, month_end, month_of, year_of

Every: TypeAlias = Literal["day", "week", "month", "quarter"] | int
HOLDOUT_YEAR = 9999
"""The holdout is forecast by one frozen model, so its periods count as one year, whatever their dates."""
MONTHS_IN = {"month": 1, "quarter": 3}
_YEARS_OF_MARGIN = LAST_YEAR - FIRST_YEAR + 2


@dataclass(frozen=True)
class Schedule:
    """Consecutive periods, numbered from 0. A formation is the close of a period, and has its number.

    Days are counted from 1970-01-01. The methods also take periods and days from outside the
    data, for which the schedule is continued at its usual pace.
    """

    every: Every
    closes: Ints
    """The last trading day of each period. For a month without one, the day on which it usually would be."""
    ends: Ints
    """The last calendar day of each period. Whatever is dated after the end before belongs to it."""
    days_per_year: int = 252
    """Trading days in a year: 252, or 302 with six a week, or 365 where every day is one."""
    closes_early: bool = False
    """Whether the market trades on after a period's close, as where weekly bars make up months."""

    @classmethod
    def of_months(cls, first: int, last: int) -> "Schedule":
        """Calendar months, each of which closes on its usual day."""
        months = np.arange(first, last + 1)
        return cls("month", closes=last_trading_day(months), ends=month_end(months))

    def __len__(self) -> int:
        return len(self.closes)

    @property
    def periods_per_year(self) -> float:
        """It never depends on later dates, because penalties and windows depend on it."""
        if isinstance(self.every, int):
            return self.days_per_year / self.every
        return {"day": self.days_per_year, "week": 52, "month": 12, "quarter": 4}[self.every]

    @property
    def months_per_period(self) -> float:
        return 12 / self.periods_per_year

    @property
    def days_per_period(self) -> float:
        """In trading days."""
        return self.days_per_year / self.periods_per_year

    @property
    def unit(self) -> str:
        """What a period is called in a sentence: "week", or "5-day period"."""
        return f"{self.every}-day period" if isinstance(self.every, int) else self.every

    def periods_in(self, months: float) -> int:
        """The whole periods nearest to some months. Any length above zero has at least one."""
        return max(int(months > 0), round(months * self.periods_per_year / 12))

    def close(self, periods: Any) -> Any:
        """The last trading day of some periods."""
        return self._continued[0][periods + self._first_place]

    def end(self, periods: Any) -> Any:
        """The last calendar day of some periods."""
        return self._continued[1][periods + self._first_place]

    def date(self, periods: Any) -> Any:
        """The NumPy dates that label some periods: the calendar end of a month or quarter, and otherwise the close."""
        closes, ends = self._continued
        labels = ends if self.every in MONTHS_IN else closes
        return labels[periods + self._first_place].astype("datetime64[D]")

    def label(self, period: int) -> str:
        """A period in a sentence: `2020-03` for a month or quarter, and otherwise `2020-03-27`."""
        text = str(self.date(period))
        return text[:7] if self.every in MONTHS_IN else text

    def month(self, periods: Any) -> Any:
        """The calendar month in which some periods end."""
        return month_of(self.end(periods))

    def year(self, periods: Any) -> Any:
        """The calendar year in which some periods end."""
        return year_of(self.month(periods))

    def fold_year(self, periods: Ints, holdout_from: int | None) -> Ints:
        """The year of some periods, or `HOLDOUT_YEAR` for those that end in the month `holdout_from` or later."""
        years = self.year(periods)
        return years if holdout_from is None else np.where(self.month(periods) >= holdout_from, HOLDOUT_YEAR, years)

    def period_of(self, days: Any) -> Any:
        """The periods that hold some days."""
        return self._continued[1].searchsorted(days) - self._first_place

    def last_ended_by(self, days: Any) -> Any:
        """The last periods that end on or before some days."""
        return self.period_of(days + 1) - 1

    def first_close_after(self, days: Any) -> Any:
        """The first formations at which something that was published on those days can have been read."""
        return self._continued[0].searchsorted(days, "right") - self._first_place

    def first_close_from(self, days: Any) -> Any:
        """The first formations that can use what holds on some days, such as a membership that starts then."""
        return self.first_close_after(days - 1) if self.closes_early else self.period_of(days)

    def first_close_with(self, months: Any) -> Any:
        """The first formations at which all the trading of some calendar months is known."""
        return self.first_close_from(last_trading_day(months) if self.closes_early else month_end(months))

    @cached_property
    def _first_place(self) -> int:
        """Of period 0 in `_continued`."""
        return int(self._continued[1].searchsorted(self.ends[0]))

    @cached_property
    def _continued(self) -> tuple[Ints, Ints]:
        """The closes and ends, continued both ways over all the years that a file may have."""
        if self.every in MONTHS_IN:
            step = MONTHS_IN[self.every]
            earliest = (FIRST_YEAR - 1970) * 12
            months = np.arange(earliest + step - 1, earliest + 12 * (_YEARS_OF_MARGIN - 1), step)
            closes = last_trading_day(months)
            ends = month_end(months)
            closes[ends.searchsorted(self.ends)] = self.closes
            return closes, ends
        spacing = 7 if self.every == "week" else 365.25 / self.periods_per_year
        steps = np.arange(1, int(_YEARS_OF_MARGIN * self.periods_per_year))
        distances = np.rint(steps * spacing).astype(np.int32)
        closes, ends = (
            np.concatenate([days[0] - distances[::-1], days, days[-1] + distances], dtype=np.int32)
            for days in (self.closes, self.ends)
        )
        return closes, ends
