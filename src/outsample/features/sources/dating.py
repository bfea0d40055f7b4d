"""When a value is usable: the later-of rule, vintages and staleness, for every source.

Rows have an `id`, the day they became `known` and, for accounts, the day their `period` ended.
Dating adds the first and last formation at which each may be used: `usable` and `expires`.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints, kernel
from outsample._core.dates import month_end, month_of
from outsample.features._origin import NOTHING
from outsample.io import conflict, factorize
from outsample.schedule import Schedule

_STALE_AFTER_PERIOD, _STALE_AFTER_KNOWN = 18, 12
_OFFSET = 1 << 19  # Makes days and months before 1970 positive, so that they pack into a key.


def days(dates: pl.Series) -> Ints:
    return dates.to_physical().to_numpy()


def date_by_month(rows: pl.DataFrame, months: Ints, schedule: Schedule) -> pl.DataFrame:
    """Each row stands for a calendar month, and counts from that month's end until the next one's."""
    return rows.with_columns(
        usable=schedule.period_of(month_end(months)), expires=schedule.period_of(month_end(months + 1)) - 1
    )


def date_by_period(rows: pl.DataFrame, schedule: Schedule) -> pl.DataFrame:
    """Each row counts at the close of the period that holds its date, and at no other."""
    period = schedule.period_of(days(rows["known"]))
    return rows.with_columns(usable=period, expires=period)


def date_by_filing(
    rows: pl.DataFrame, schedule: Schedule, lag_months: int | Ints, stale_months: int | None
) -> pl.DataFrame:
    """Each row counts from the first close after it was known, but for accounts not before the lag has passed."""
    if "period" not in rows.columns:
        usable = schedule.first_close_after(days(rows["known"]))
        life = schedule.periods_in(stale_months or _STALE_AFTER_KNOWN)
        return rows.with_columns(usable=usable, expires=usable + life - 1)
    period_end = days(rows["period"])
    after_filing = schedule.first_close_after(days(rows["known"].fill_null(rows["period"])))
    after_lag = schedule.period_of(month_end(month_of(period_end) + lag_months))
    life = schedule.periods_in(stale_months or _STALE_AFTER_PERIOD)
    return rows.with_columns(
        usable=np.where(rows["known"].is_null(), after_lag, np.maximum(after_filing, after_lag)),
        expires=schedule.first_close_after(period_end) + life - 1,
    )


def one_date_a_month(known: pl.Series) -> bool:
    distinct = days(known.unique())
    return len(np.unique(month_of(distinct))) == len(distinct)


def days_between(rows: pl.DataFrame, dates: str) -> float:
    """The usual number of days from one of an id's dates to its next; NaN if it has only one."""
    sample = rows.filter(pl.col("id").is_in(rows["id"].unique().cast(pl.String).sort().head(200).implode()))
    distinct = sample.select("id", dates).unique().sort(dates)
    gaps = distinct.select(pl.col(dates).to_physical().diff().over("id"))[dates].drop_nulls()
    return float(np.median(gaps.to_numpy())) if len(gaps) else np.nan


def months_between(rows: pl.DataFrame, dates: str) -> float:
    return float(np.round(days_between(rows, dates) / 30.44))


def one_date_a_period(rows: pl.DataFrame, schedule: Schedule) -> bool:
    """Whether each id's rows come at the schedule's own pace."""
    pace = days_between(rows, "known") * schedule.periods_per_year / 365.25
    return 0.65 < pace < 1.35


class Vintages:
    """Dated rows, ready to say which of them stood at any formation."""

    def __init__(self, rows: pl.DataFrame, by_formation: bool, label: str) -> None:
        self.ids, ids = factorize(rows["id"])
        self._label = label
        usable = rows["usable"].to_numpy()
        if by_formation:
            period = known = usable
        else:
            period = days(rows["period" if "period" in rows.columns else "known"])
            known = days(rows["known"].fill_null(pl.Series(period).cast(pl.Date)))
        precedence = _pack(ids, period, known)
        order = np.argsort(precedence)
        precedence = precedence[order]
        self._rows, self._order = rows, order
        self._source_row = rows["row"].to_numpy()[order].astype(np.int32)
        self._repeats = np.flatnonzero(precedence[1:] == precedence[:-1]) + 1
        self._same_period = np.append(False, np.diff(precedence >> 20) == 0)
        self.restated = int(self._same_period.sum()) - len(self._repeats)
        self._expires, usable = (each[order].astype(np.int32) for each in (rows["expires"].to_numpy(), usable))
        by_arrival = np.argsort(_pack(ids[order], usable))
        self._arrivals, self._first_arrival = usable[by_arrival], np.append(0, np.bincount(ids).cumsum())
        # Among rows that have arrived, the latest period stands, and then its latest vintage.
        self._standing = np.maximum.accumulate(by_arrival)

    def standing(self, ids: Ints, periods: Ints) -> Ints:
        """For each id (a place in `self.ids`) and formation, the row that stood then, or −1."""
        rows = np.empty(len(ids), np.int32)
        _standing(self._arrivals, self._first_arrival, self._standing, self._expires, ids, periods, rows)
        return rows

    def source_rows(self, standing: Ints) -> Ints:
        return np.append(self._source_row, np.int32(-1)).take(standing)

    def stamps(self, standing: Ints) -> dict[str, Ints]:
        """Whichever of `known`, `period` and `file` the source has, for rows that stood."""
        present = self._rows.select(pl.selectors.by_name("known", "period", "file", require_all=False).to_physical())
        return {
            each.name: np.append(each.fill_null(NOTHING).to_numpy()[self._order], np.int32(NOTHING)).take(standing)
            for each in present
        }

    def resolve(self, name: str, values: Floats, labels: Sequence[str] | None = None) -> Floats:
        """A column of the source, checked for conflicts, with blanks in restatements filled."""
        a, b = (values[self._source_row[self._repeats - step]] for step in (1, 0))
        if len(clash := np.flatnonzero((a != b) & ~(np.isnan(a) & np.isnan(b)))):
            at = self._repeats[clash[0]]
            pair = self._rows[np.sort(self._order[at - 1 : at + 1])]
            both = values[pair["row"].to_numpy()]
            shown = both if labels is None else [None if v != v else labels[int(v)] for v in both]
            keys = pair.select(pl.selectors.by_name("id", "period", "known", require_all=False))
            raise conflict(self._label, keys.hstack([pl.Series(f"'{name}'", shown)]))
        if not self.restated:
            return values
        ordered = values[self._source_row]
        speaks = ~(np.isnan(ordered) & self._same_period)
        filled = values.copy()
        filled[self._source_row] = ordered[np.maximum.accumulate(speaks * np.arange(len(speaks)))]
        return filled


@kernel
def _standing(arrivals: Ints, edges: Ints, standing: Ints, expires: Ints, ids: Ints, periods: Ints, rows: Ints) -> None:
    """Each id's `arrivals` lie between two `edges`. A search goes on from the last, which suits ascending periods."""
    own, first, stop, arrived = -1, 0, 0, 0
    for at in range(len(ids)):
        if ids[at] != own or periods[at] < periods[at - 1]:
            own = ids[at]
            first, stop = (edges[own], edges[own + 1]) if own >= 0 else (0, 0)
            arrived, step = first, stop - first
            while step := step // 2:
                arrived += step * (arrivals[arrived + step] <= periods[at])
        while arrived < stop and arrivals[arrived] <= periods[at]:
            arrived += 1
        row = standing[arrived - 1] if arrived > first else -1
        rows[at] = row if row >= 0 and expires[row] >= periods[at] else -1


def _pack(first: Ints, *others: Ints) -> Ints:
    key = first.astype(np.int64)
    for other in others:
        key = (key << 20) + other + _OFFSET
    return key
