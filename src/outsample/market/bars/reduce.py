"""From the tally of a source's rows to the cells and fields of its history."""

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Floats, Ints, gather, kernel
from outsample._core.dates import as_date
from outsample._core.errors import InputError
from outsample._core.threads import in_threads
from outsample.io import conflict
from outsample.market._history import History
from outsample.market.bars.months import Months
from outsample.market.bars.scan import Scan
from outsample.market.bars.tally import Fault


class Entries:
    """The tally's months that count, which `whole` marks from `first_month` on."""

    def __init__(self, scanned: Scan, first_month: int, whole: Flags) -> None:
        self._tally, self._kept = scanned.tally, (scanned.tally.keys(), first_month, whole)
        size = max(scanned.names) + 1
        first, last = (np.full(size, bound, np.int32) for bound in (2**31 - 1, -(2**31)))
        _first_and_last(*self._kept, first, last)
        self._codes = sorted(np.flatnonzero(first <= last).tolist(), key=scanned.names.__getitem__)
        self.assets = list(map(scanned.names.__getitem__, self._codes))
        """In order of name, whatever the file's order was."""
        self.first, self.last = first[self._codes], last[self._codes]

    def widen(self, asset: Ints, month: Ints) -> None:
        """Make room for more months of some of `assets`."""
        np.minimum.at(self.first, asset, month)
        np.maximum.at(self.last, asset, month)

    def fields(self, history: History) -> dict[str, Floats]:
        """By cell of a `history` of `assets`."""
        names, month_zero = self._tally.fields, np.zeros(max(self._codes) + 1, np.int64)
        month_zero[self._codes] = history.edges[:-1] - history.first
        entry = np.full(history.edges[-1], len(self._kept[0]), np.int32)
        _number_cells(*self._kept, month_zero, entry)
        return dict(zip(names, in_threads(lambda name: gather(self._tally.field(name), entry), names), strict=True))


@kernel
def _first_and_last(keys: Ints, first_month: int, whole: Flags, first: Ints, last: Ints) -> None:
    for at in range(len(keys)):
        asset, month, place = np.uint32(keys[at, 0]), keys[at, 1], np.uint64(keys[at, 1] - first_month)
        if place < len(whole) and whole[place]:
            first[asset], last[asset] = min(first[asset], month), month


@kernel
def _number_cells(keys: Ints, first_month: int, whole: Flags, month_zero: Ints, entry: Ints) -> None:
    for at in range(len(keys)):
        asset, month, place = np.uint32(keys[at, 0]), keys[at, 1], np.uint64(keys[at, 1] - first_month)
        if place < len(whole) and whole[place]:
            entry[np.uint64(month_zero[asset] + month)] = at


def hold_to_the_calendar(history: History, months: Months, is_price: bool) -> None:
    """In a daily file, a close needs a quote on the month's last day, and a return the whole month."""
    fields, place = history.fields, history.month - months.first
    follows, first_day, last_day = (fields.pop(key) for key in ("follows", "first_day", "last_day"))
    fields["closes"] *= last_day >= months.closes[place]
    from_last_close = (follows == 1) & months.has_close[np.maximum(place - 1, 0)]
    from_open = (from_last_close | (first_day <= months.opens[place])) & months.has_open[place]
    fields["ret"][~(from_last_close if is_price else from_open)] = np.nan


def as_error(fault: Fault, name: str, is_price: bool, label: str) -> InputError:
    if not fault.conflict:
        return InputError(
            f"{label}: {name} returns {fault.values['value'][1]:.0%} on {as_date(fault.days[1])}, and nothing can lose "
            'more than 100%. Leave a missing return empty, or set units = "percent".'
        )
    pair = pl.DataFrame({"asset": [name] * 2, "date": list(map(as_date, fault.days)), **fault.values})
    return conflict(label, pair.rename({"value": "adj_close" if is_price else "ret"}))
