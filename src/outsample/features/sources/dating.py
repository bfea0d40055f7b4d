"""When a value is usable: the later-of rule, vintages and staleness, for every source.

Rows have an `id`, the day they became `known` and, for accounts, the day their `period` ended.
Dating adds the first and last formation at which each may be used: `usable` and `expires`.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints, kernel
from outsample._core.dates import last_trading_day, month_of
from outsample.features._origin import NOTHING
from outsample.io import conflict, factorize

_STALE_AFTER_PERIOD, _STALE_AFTER_KNOWN = 18, 12
_OFFSET = 1 << 19  # Makes days and months before 1970 positive, so that they pack into a key.


def days(dates: pl.Series) -> Ints:
    return dates.to_physical().to_numpy()


def first_close_after(known: Ints) -> Ints:
    """The first formation at whose close something filed on that day can have been read."""
    month: Ints = month_of(known)
    after_close: Ints = known >= last_trading_day(month)
    return month + after_close


def date_by_formation(rows: pl.DataFrame, months_late: int = 0) -> pl.DataFrame:
    month = month_of(days(rows["known"])) - months_late
    return rows.with_columns(usable=month, expires=month)


def date_by_filing(rows: pl.DataFrame, lag: int | Ints, stale: int | None) -> pl.DataFrame:
    if "period" not in rows.columns:
        usable = first_close_after(days(rows["known"]))
        return rows.with_columns(usable=usable, expires=usable + (stale or _STALE_AFTER_KNOWN) - 1)
    period = days(rows["period"])
    after_filing = first_close_after(days(rows["known"].fill_null(rows["period"])))
    after_lag = month_of(period) + lag
    return rows.with_columns(
        usable=np.where(rows["known"].is_null(), after_lag, np.maximum(after_filing, after_lag)),
        expires=first_close_after(period) + (stale or _STALE_AFTER_PERIOD) - 1,
    )


def one_date_a_month(known: pl.Series) -> bool:
    distinct = days(known.unique())
    return len(np.unique(month_of(distinct))) == len(distinct)


def months_between(rows: pl.DataFrame, dates: str) -> float:
    """The usual number of months from one of an id's dates to its next; NaN if it has only one."""
    some = rows.filter(pl.col("id").is_in(rows["id"].unique().cast(pl.String).sort().head(200).implode()))
    distinct = some.select("id", dates).unique().sort(dates)
    gaps = distinct.select(pl.col(dates).to_physical().diff().over("id"))[dates].drop_nulls()
    return round(float(np.median(gaps.to_numpy())) / 30.44) if len(gaps) else np.nan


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

    def standing(self, ids: Ints, months: Ints) -> Ints:
        """For each id (a place in `self.ids`) and formation, the row that stood then, or −1."""
        rows = np.empty(len(ids), np.int32)
        _standing(self._arrivals, self._first_arrival, self._standing, self._expires, ids, months, rows)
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
def _standing(arrivals: Ints, edges: Ints, standing: Ints, expires: Ints, ids: Ints, months: Ints, rows: Ints) -> None:
    """Each id's `arrivals` lie between two `edges`. A search goes on from the last, which suits ascending months."""
    own, first, stop, arrived = -1, 0, 0, 0
    for at in range(len(ids)):
        if ids[at] != own or months[at] < months[at - 1]:
            own = ids[at]
            first, stop = (edges[own], edges[own + 1]) if own >= 0 else (0, 0)
            arrived, step = first, stop - first
            while step := step // 2:
                arrived += step * (arrivals[arrived + step] <= months[at])
        while arrived < stop and arrivals[arrived] <= months[at]:
            arrived += 1
        row = standing[arrived - 1] if arrived > first else -1
        rows[at] = row if row >= 0 and expires[row] >= months[at] else -1


def _pack(first: Ints, *others: Ints) -> Ints:
    key = first.astype(np.int64)
    for other in others:
        key = (key << 20) + other + _OFFSET
    return key
