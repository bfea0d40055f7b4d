"""Days and months as integers counted from January 1970, which is how NumPy counts them."""

import datetime as dt
from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np

from outsample._core.arrays import Ints

Span = tuple[int, int]
"""A first and a last month."""

Frequency: TypeAlias = Literal["day", "week", "month"]
"""How far apart the rows of a file are."""

ADVERBS = {"day": "daily", "week": "weekly", "month": "monthly"}
FIRST_YEAR, LAST_YEAR = 1800, 2200
_FIRST_MONTH = (FIRST_YEAR - 1970) * 12
_MONTHS = np.arange(_FIRST_MONTH, (LAST_YEAR + 2 - 1970) * 12)
_STARTS = _MONTHS.astype("datetime64[M]").astype("datetime64[D]").astype(np.int32)
DAY_ZERO = int(_STARTS[0])
MONTH_OF_DAY = np.repeat(_MONTHS[:-1], np.diff(_STARTS)).astype(np.int32)
"""From `DAY_ZERO` on, to a while past the last day that a file may have."""
_DAY = np.timedelta64(1, "D")
_EPOCH = dt.date(1970, 1, 1)


def month_of(days: Any) -> Any:
    return MONTH_OF_DAY.take(days - _STARTS[0])


def month_start(months: Any) -> Any:
    return _STARTS[months - _FIRST_MONTH]


def month_end(months: Any) -> Any:
    return month_start(months + 1) - 1


def week_of(days: Any) -> Any:
    """Weeks start on Monday. Day 0 was a Thursday."""
    return (days + 3) // 7


def weekday_of(days: Any) -> Any:
    """From 0 for Monday to 6 for Sunday."""
    return (days + 3) % 7


def frequency_of(days_apart: float) -> Frequency | None:
    """What rows that are usually so many days apart are, if they are any of the three."""
    if days_apart <= 4:
        return "day"
    if 6 <= days_apart <= 8:
        return "week"
    return "month" if 24 <= days_apart <= 35 else None


def year_of(months: Any) -> Any:
    return months // 12 + 1970


def december(year: int) -> int:
    return (year - 1970) * 12 + 11


def month_label(month: Any) -> str:
    """`2020-03`."""
    return str(np.datetime64(int(month), "M"))


def span_label(first: Any, last: Any) -> str:
    return f"{month_label(first)} to {month_label(last)}"


def parse_month(label: str) -> int:
    return int(np.datetime64(label[:7], "M").astype(np.int64))


def as_date(day: Any) -> dt.date:
    return _EPOCH + dt.timedelta(days=int(day))


def as_day(date: dt.date) -> int:
    return (date - _EPOCH).days


def end_dates(months: Any) -> Any:
    """The calendar month ends, as NumPy dates."""
    return month_end(months).astype("datetime64[D]")


def first_trading_day(months: Any) -> Any:
    return _trading_days()[0][months - _FIRST_MONTH]


def last_trading_day(months: Any) -> Any:
    """The day of each month's close in New York."""
    return _trading_days()[1][months - _FIRST_MONTH]


@cache
def spring_holidays() -> Ints:
    """Good Friday and Memorial Day, which can be the last weekday of a month but have no fixed date."""
    from dateutil.easter import easter

    good_fridays = np.array([easter(year) for year in range(FIRST_YEAR, LAST_YEAR)], "datetime64[D]") - 2 * _DAY
    memorial_days = np.busday_offset(_STARTS[5::12].astype("datetime64[D]"), -1, "forward", weekmask="Mon")
    return np.concatenate([good_fridays, memorial_days]).astype(np.int32)


@cache
def _trading_days() -> tuple[Ints, Ints]:
    # Only the holidays that can fall at the turn of a month matter.
    starts = _STARTS.astype("datetime64[D]")
    holidays = np.concatenate(
        [
            np.busday_offset(starts[0::12], 0, "forward", weekmask="1111110"),  # New Year
            np.busday_offset(starts[8::12], 0, "forward", weekmask="Mon"),  # Labor Day
            spring_holidays().astype("datetime64[D]"),
        ]
    )
    first = np.busday_offset(starts[:-1], 0, "forward", holidays=holidays)
    last = np.busday_offset(starts[1:] - _DAY, 0, "backward", holidays=holidays)
    return first.astype(np.int32), last.astype(np.int32)
