"""Which months a file covers in full, and on which day each of them closed."""

from dataclasses import dataclass

import numpy as np

from outsample._core.arrays import Flags, Ints, run_edges
from outsample._core.dates import first_trading_day, last_trading_day, month_of, month_start

# Holidays differ by country, so only the two ends of a file are held to New York's calendar.
_HOLIDAY_SLACK = 6


@dataclass(frozen=True)
class Months:
    """One entry for each month from `first` to the last one that has a close."""

    first: int
    opens: Ints
    closes: Ints
    has_open: Flags
    has_close: Flags
    days: Ints
    """The trading days."""

    @property
    def last(self) -> int:
        return self.first + len(self.closes) - 1

    def whole_months(self) -> Ints:
        return self.first + np.flatnonzero(self.has_open & self.has_close)


def covered_months(days: Ints, rows: Ints, daily: bool) -> Months:
    """From the distinct `days` of a file, in order, and the number of `rows` on each."""
    month = month_of(days)
    first, runs = int(month[0]), run_edges(month)
    # A handful of rows on a holiday do not make a trading day.
    busy = rows >= 0.1 * np.repeat(np.maximum.reduceat(rows, runs[:-1]), np.diff(runs))
    days, month = days[busy], month[busy]
    runs, months = run_edges(month), np.arange(first, month[-1] + 1)
    present = month[runs[:-1]] - first
    opens, closes = month_start(months + 1), month_start(months) - 1
    opens[present], closes[present] = days[runs[:-1]], days[runs[1:] - 1]
    late, early = opens - first_trading_day(months), last_trading_day(months) - closes
    if daily:
        has_open, has_close = late <= _HOLIDAY_SLACK, early <= _HOLIDAY_SLACK
        has_open[0], has_close[-1] = late[0] <= 0, early[-1] <= 0
    else:
        has_open = np.isin(months - first, present)
        has_close = has_open.copy()
        has_close[-1] = not _cut_short(closes[present] - month_start(months[present]), early[present])
    kept = slice(0, int(np.flatnonzero(has_close).max(initial=-1)) + 1)
    return Months(first, opens[kept], closes[kept], has_open[kept], has_close[kept], days)


def _cut_short(days_in: Ints, days_early: Ints) -> bool:
    """Whether a monthly file ends on the day it was saved, and not on its usual day."""
    if len(days_in) < 2 or days_early[-1] <= 0:
        return False
    if np.median(days_early[:-1]) <= 0:
        return True
    return bool(abs(days_in[-1] - np.median(days_in[:-1])) > 3)
