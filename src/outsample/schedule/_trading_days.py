"""Which of a file's dates are bars, and how far the file is complete."""

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Ints, run_edges
from outsample._core.dates import (
    Frequency,
    last_trading_day,
    month_end,
    month_of,
    month_start,
    spring_holidays,
    week_of,
    weekday_of,
)
from outsample.schedule._calendars import BarCalendar
from outsample.schedule._exchanges import Sessions, exchange_sessions

_DAYS_TO_COMPARE = 7
_DAYS_PER_YEAR = {6: 302, 7: 365}
_NEW_YEARS_EVE = 11 * 31 + 30


def find_calendar(days: Ints, quotes: Ints, frequency: Frequency, exchange: str | None = None) -> BarCalendar:
    """From the distinct `days` of a file's rows, in order, and the number of good `quotes` on each. Some have one."""
    sessions = None if exchange is None else exchange_sessions(exchange, int(days[0]), int(days[-1]))
    find = {"day": _daily, "week": _weekly, "month": _monthly}[frequency]
    return find(days.astype(np.int32), quotes, sessions)


def _daily(days: Ints, quotes: Ints, sessions: Sessions | None) -> BarCalendar:
    # Only earlier days are compared, so that no later row can change the calendar.
    most = pl.Series(quotes).rolling_max(_DAYS_TO_COMPARE + 1, min_samples=1).to_numpy()
    trading = 2 * quotes >= most
    if sessions:
        trading = np.where(sessions.covers(days), np.isin(days, sessions.days), trading)
    days = days[trading & (quotes > 0)]
    if not len(days):
        return BarCalendar(days, "day", until=0)
    days_a_year = trading_days_per_year(days)
    return BarCalendar(
        days,
        "day",
        until=_next_session(days, sessions) - 1,
        days_per_year=days_a_year,
        last_weekday=6 if days_a_year > 252 else 4,
    )


def trading_days_per_year(days: Ints) -> int:
    """252, 302 or 365, by how many days of the week were traded in the first year of `days`."""
    days_a_week = int(_trading_weekdays(days[days < days[0] + 365]).sum())
    return _DAYS_PER_YEAR.get(days_a_week, 252)


def _weekly(days: Ints, quotes: Ints, sessions: Sessions | None) -> BarCalendar:
    dated = _latest_busy_days(days, quotes, week_of(days), share=0.5)
    usual = int(np.bincount(weekday_of(dated[dated < dated[0] + 365])).argmax())
    mondays = dated - weekday_of(dated)
    closes = dated if sessions is None else sessions.last_between(mondays, dated, dated)

    # A file that was saved in the middle of a week has a last bar that is not whole.
    usual_day = int(mondays[-1]) + usual
    remaining = np.arange(dated[-1] + 1, usual_day + 1)
    expected = (weekday_of(remaining) < 5) & ~np.isin(remaining, spring_holidays())
    if sessions:
        expected = np.where(sessions.covers(remaining), np.isin(remaining, sessions.days), expected)
    if expected.any():
        return BarCalendar(closes[:-1], "week", until=int(mondays[-1]) - 1, last_weekday=usual)
    return BarCalendar(closes, "week", until=usual_day + 6, last_weekday=usual)


def _monthly(days: Ints, quotes: Ints, sessions: Sessions | None) -> BarCalendar:
    months = np.arange(month_of(days[0]), month_of(days[-1]) + 1)
    closes = last_trading_day(months)
    if sessions:
        closes = sessions.last_between(month_start(months), month_end(months), closes)
    dated = _latest_busy_days(days, quotes, month_of(days), share=0.1)
    present = month_of(dated)
    cut_short = _cut_short(dated - month_start(present), closes[present - months[0]] - dated)
    last = int(present[-2] if cut_short else present[-1])
    return BarCalendar(closes[months <= last], "month", until=int(month_end(last)))


def _latest_busy_days(days: Ints, quotes: Ints, groups: Ints, share: float) -> Ints:
    """In each group with a quote, the last day that has at least `share` of the quotes of its busiest."""
    edges = run_edges(groups)
    most = np.repeat(np.maximum.reduceat(quotes, edges[:-1]), np.diff(edges))
    busy = (quotes > 0) & (quotes >= share * most)
    return days[busy][run_edges(groups[busy])[1:] - 1]


def _cut_short(days_in: Ints, days_early: Ints) -> bool:
    """Whether a monthly file ends on the day it was saved, and not on its usual day."""
    if len(days_in) < 2 or days_early[-1] <= 0:
        return False
    if np.median(days_early[:-1]) <= 0:
        return True
    return bool(abs(days_in[-1] - np.median(days_in[:-1])) > 3)


def _trading_weekdays(days: Ints) -> Flags:
    """From Monday to Sunday. A few special sessions on Saturdays do not make a six-day week."""
    counts = np.bincount(weekday_of(days), minlength=7)
    return 2 * counts >= counts.max()


def _next_session(days: Ints, sessions: Sessions | None) -> int:
    """The first day after the last of `days` on which the market is expected to trade."""
    ahead = np.arange(days[-1] + 1, days[-1] + 32)
    weekdays = _trading_weekdays(days[days > days[-1] - 365])
    expected = weekdays[weekday_of(ahead)]
    if not weekdays.all():
        span = np.arange(days[0], days[-1] + 1)
        could_have_traded = np.append(_month_day(span[weekdays[weekday_of(span)]]), _NEW_YEARS_EVE)
        never_traded = np.setdiff1d(could_have_traded, _month_day(days))
        expected &= ~np.isin(_month_day(ahead), never_traded) & ~np.isin(ahead, spring_holidays())
    if sessions:
        expected = np.where(sessions.covers(ahead), np.isin(ahead, sessions.days), expected)
    return int(ahead[expected.argmax()])


def _month_day(days: Ints) -> Ints:
    """A number that the same date has in every year."""
    months = month_of(days)
    return months % 12 * 31 + days - month_start(months)
