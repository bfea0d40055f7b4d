"""Finding the date of each row, wherever the caller keeps it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from outsample._core.arrays import Flags, Ints, run_edges
from outsample._core.errors import InputError
from outsample._core.labels import labels_of

_DATE_NAMES = ("date", "datetime", "time", "month", "yyyymm", "eom")


def column_of(frame: Any, name: Any) -> Any:
    """A column, or a level of a pandas index; None if there is neither."""
    if name in getattr(frame, "columns", ()):
        return frame[name]
    index: Any = getattr(frame, "index", None)
    return index.get_level_values(name) if name in getattr(index, "names", ()) else None


def dates_in(frame: Any) -> Any:
    """A frame's dates: an index level or column that is named like a date, or the only one that holds dates."""
    index = labels_of(frame)
    levels = [] if index is None else [index.get_level_values(level) for level in range(index.nlevels)]
    columns = [frame[name] for name in getattr(frame, "columns", ())]
    for candidates in (levels, columns):
        named = [values for values in candidates if str(values.name).lower() in _DATE_NAMES]
        if named:
            return named[0]
        temporal = [values for values in candidates if _is_temporal(values)]
        if len(temporal) == 1:
            return temporal[0]
    return None


def _is_temporal(values: Any) -> bool:
    kind = str(values.dtype).lower()
    return kind.startswith(("date", "period", "timestamp")) or getattr(values, "inferred_type", "") == "date"


def comparable(values: Any, what: str = "date") -> np.ndarray:
    """Dates or numbers as an array that sorts in time. A missing one is an error."""
    import pandas as pd

    is_polars = hasattr(values, "null_count")
    index = pd.Index(values.to_numpy() if is_polars else values)
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    elif index.dtype.kind not in "iufM":
        try:
            index = pd.to_datetime(index, format="ISO8601" if index.inferred_type == "string" else None)
        except (ValueError, TypeError):
            raise InputError(
                f"The {what}s, such as {index[0]!r}, are not dates. Give dates, numbers, or text such as 2020-01-31."
            ) from None
    if index.hasnans:
        raise InputError(f"Row {index.isna().argmax()} has no {what}. Give every row one, or remove those rows.")
    return np.asarray(index.tz_localize(None) if isinstance(index, pd.DatetimeIndex) else index)


@dataclass(frozen=True)
class Calendar:
    """The distinct dates of some rows, in order."""

    dates: np.ndarray
    of_row: Ints
    """For each row, the position of its date in `dates`."""
    ends: np.ndarray | None
    """For each date, the latest end of a label of its rows."""

    @classmethod
    def of(cls, dates: Any, label_end: Any = None) -> "Calendar":
        import pandas as pd

        values = comparable(dates)
        if not len(values):
            raise InputError("There are no rows to split. Give some.")
        of_row, distinct = pd.factorize(values, sort=True)
        if label_end is None:
            return cls(distinct, of_row, None)
        ends = comparable(label_end, "label end")
        same_kind = (ends.dtype.kind == "M") == (values.dtype.kind == "M")
        if len(ends) != len(values) or not same_kind or (ends < values).any():
            raise InputError(
                "label_end must give each row one end, of the same kind as its date and not before it. Correct it."
            )
        order = of_row.argsort()
        return cls(distinct, of_row, np.maximum.reduceat(ends[order], run_edges(of_row[order])[:-1]))

    def ahead(self, horizon: int | None) -> Ints:
        """For each date, over how many later dates its labels run."""
        if self.ends is None:
            return np.full(len(self.dates), horizon)
        return np.searchsorted(self.dates, self.ends, "right") - 1 - np.arange(len(self.dates))

    def only(self, rows: Ints) -> "Calendar":
        """The calendar of these rows alone."""
        used, of_row = np.unique(self.of_row[rows], return_inverse=True)
        return Calendar(self.dates[used], of_row, None if self.ends is None else self.ends[used])

    def rows_by_date(self) -> "RowsByDate":
        return RowsByDate(self.of_row)


class RowsByDate:
    """Turns a choice of dates into the rows that have them."""

    def __init__(self, of_row: Ints) -> None:
        self._of_row = of_row
        self._all = np.arange(len(of_row))
        self._edges = run_edges(of_row) if (np.diff(of_row) >= 0).all() else None

    def __call__(self, chosen: Flags) -> Ints:
        if self._edges is None:
            return np.flatnonzero(chosen.take(self._of_row))
        # Rows in order of date come as a few stretches, which are simply copied.
        bounds = self._edges[np.flatnonzero(np.diff(chosen, prepend=False, append=False))]
        return np.concatenate([self._all[:0], *(self._all[start:stop] for start, stop in bounds.reshape(-1, 2))])
