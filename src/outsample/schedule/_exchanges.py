"""The sessions of a named exchange."""

from dataclasses import dataclass

import numpy as np

from outsample._core.arrays import Flags, Ints
from outsample._core.dates import as_date, as_day
from outsample._core.errors import InputError, suggest

# India's two exchanges keep the same holidays, and exchange_calendars has only Bombay's.
_ALIASES = {"XNSE": "XBOM", "NSE": "XBOM"}
# Enough to hold the whole of a file's first and last months, and the session after them.
_DAYS_OF_MARGIN = 62


@dataclass(frozen=True)
class Sessions:
    days: Ints
    first: int
    last: int
    """The calendar knows nothing before `first` or after `last`."""

    def covers(self, days: Ints) -> Flags:
        return (days >= self.first) & (days <= self.last)

    def last_between(self, starts: Ints, ends: Ints, otherwise: Ints) -> Ints:
        """The last session in each range of days, where the calendar knows of one."""
        latest = np.append(self.first - 1, self.days)[self.days.searchsorted(ends, "right")]
        return np.where(self.covers(ends) & (latest >= np.maximum(starts, self.first)), latest, otherwise)


def exchange_sessions(code: str, first: int, last: int) -> Sessions:
    """The sessions from a little before day `first` to a little after day `last`."""
    import exchange_calendars  # It takes most of a second, so only a study that names a calendar pays.

    name = _ALIASES.get(code.upper(), code.upper())
    known = exchange_calendars.get_calendar_names()
    by_upper_case = {choice.upper(): choice for choice in known}
    if name not in by_upper_case:
        raise InputError(
            f"calendar = '{code}' under [schedule] is no exchange's code. {suggest(code, [*known, *_ALIASES])}"
        )
    exchange = type(exchange_calendars.get_calendar(by_upper_case[name]))
    first -= _DAYS_OF_MARGIN
    last += _DAYS_OF_MARGIN
    if (earliest := exchange.bound_min()) is not None:
        first = max(first, as_day(earliest.date()))
    if (latest := exchange.bound_max()) is not None:
        last = min(last, as_day(latest.date()))
    try:
        sessions = exchange(start=as_date(first), end=as_date(last)).sessions if first < last else []
    except exchange_calendars.errors.NoSessionsError:
        sessions = []
    return Sessions(np.asarray(sessions, "datetime64[D]").astype(np.int32), first, last)
