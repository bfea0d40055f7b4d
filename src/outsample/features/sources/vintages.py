"""Which of a source's dated rows was in force at each formation."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints, kernel
from outsample.features._origin import NO_DATE
from outsample.features.sources.dating import days
from outsample.io import conflict, factorize

_KEY_BITS = 20
_KEY_OFFSET = 1 << (_KEY_BITS - 1)  # Makes days before 1970 positive, so that they pack into a key.


class Vintages:
    """A source's rows in order of id, period and the day they became known. A vintage is a place in that order.

    Among the rows that are usable at a formation, the latest period is in force, and of that its latest restatement.
    With `by_month`, each row stands for a calendar month, whatever its date inside that month.
    """

    def __init__(self, rows: pl.DataFrame, by_month: bool, label: str) -> None:
        self._rows = rows
        self._label = label
        self.ids, id_of_row = factorize(rows["id"])
        usable = rows["usable"].to_numpy()
        if by_month:
            period = known = usable
        else:
            period = days(rows["period" if "period" in rows.columns else "known"])
            known = days(rows["known"].fill_null(pl.Series(period).cast(pl.Date)))
        keys = _sort_key(id_of_row, period, known)
        self._order = np.argsort(keys)
        keys = keys[self._order]
        self._source_row = rows["row"].to_numpy()[self._order].astype(np.int32)
        self._expires = rows["expires"].to_numpy()[self._order].astype(np.int32)
        self._repeats = np.flatnonzero(keys[1:] == keys[:-1]) + 1
        self._same_period = np.append(False, np.diff(keys >> _KEY_BITS) == 0)
        self.restated = int(self._same_period.sum()) - len(self._repeats)
        """How many rows restate an earlier one."""

        usable = usable[self._order].astype(np.int32)
        by_arrival = np.argsort(_sort_key(id_of_row[self._order], usable))
        self._arrivals = usable[by_arrival]
        self._id_edges = np.append(0, np.bincount(id_of_row).cumsum())
        self._latest_so_far = np.maximum.accumulate(by_arrival)

    def in_force(self, ids: Ints, periods: Ints) -> Ints:
        """For each id (a place in `self.ids`) and formation, the vintage that was in force, or −1."""
        vintages = np.empty(len(ids), np.int32)
        _find_in_force(self._arrivals, self._id_edges, self._latest_so_far, self._expires, ids, periods, vintages)
        return vintages

    def source_rows(self, vintages: Ints) -> Ints:
        """The place of each vintage in the source, or −1."""
        return np.append(self._source_row, np.int32(-1)).take(vintages)

    def stamps(self, vintages: Ints) -> dict[str, Ints]:
        """Whichever of `known`, `period` and `file` the source has, for some vintages."""
        present = self._rows.select(pl.selectors.by_name("known", "period", "file", require_all=False).to_physical())
        stamps = {}
        for column in present:
            by_vintage = column.fill_null(NO_DATE).to_numpy()[self._order]
            stamps[column.name] = np.append(by_vintage, np.int32(NO_DATE)).take(vintages)
        return stamps

    def resolve(self, name: str, values: Floats, labels: Sequence[str] | None = None) -> Floats:
        """A column of the source, checked for conflicts. A blank in a restatement keeps the earlier value."""
        self._refuse_conflicts(name, values, labels)
        if not self.restated:
            return values
        ordered = values[self._source_row]
        is_blank_restatement = np.isnan(ordered) & self._same_period
        last_stated = np.maximum.accumulate(np.where(is_blank_restatement, 0, np.arange(len(ordered))))
        filled = values.copy()
        filled[self._source_row] = ordered[last_stated]
        return filled

    def _refuse_conflicts(self, name: str, values: Floats, labels: Sequence[str] | None) -> None:
        first = values[self._source_row[self._repeats - 1]]
        second = values[self._source_row[self._repeats]]
        clashes = self._repeats[(first != second) & ~(np.isnan(first) & np.isnan(second))]
        if not len(clashes):
            return
        pair = self._rows[np.sort(self._order[clashes[0] - 1 : clashes[0] + 1])]
        both = values[pair["row"].to_numpy()]
        shown = both if labels is None else [None if np.isnan(code) else labels[int(code)] for code in both]
        keys = pair.select(pl.selectors.by_name("id", "period", "known", require_all=False))
        raise conflict(self._label, keys.hstack([pl.Series(f"'{name}'", shown)]))


@kernel
def _find_in_force(
    arrivals: Ints, edges: Ints, latest_so_far: Ints, expires: Ints, ids: Ints, periods: Ints, vintages: Ints
) -> None:
    """Each id's `arrivals` lie between two `edges`. A search goes on from the last, which suits ascending periods."""
    current_id = -1
    first = stop = arrived = 0
    for at in range(len(ids)):
        if ids[at] != current_id or periods[at] < periods[at - 1]:
            current_id = ids[at]
            first = stop = 0
            if current_id >= 0:
                first = edges[current_id]
                stop = edges[current_id + 1]
            # Bisection comes close, and the loop below takes the last steps.
            arrived = first
            step = (stop - first) // 2
            while step:
                if arrivals[arrived + step] <= periods[at]:
                    arrived += step
                step //= 2
        while arrived < stop and arrivals[arrived] <= periods[at]:
            arrived += 1
        vintage = latest_so_far[arrived - 1] if arrived > first else -1
        vintages[at] = vintage if vintage >= 0 and expires[vintage] >= periods[at] else -1


def _sort_key(first: Ints, *others: Ints) -> Ints:
    key = first.astype(np.int64)
    for other in others:
        key = (key << _KEY_BITS) + other + _KEY_OFFSET
    return key
