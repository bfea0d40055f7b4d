"""From rows to each asset's months in one pass, under the rule for bad prices.

Rows may come in any order in which each asset's days ascend. Every month depends on earlier rows
alone, so the holdout can be cut off afterwards, and a fault is reported only if it lies before.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints, kernel
from outsample._core.dates import DAY_ZERO, MONTH_OF_DAY, TRADING_DAYS_A_MONTH
from outsample.io import ReturnsLayout

_PASSED_ON = ("price", "market_cap", "half_spread", "share_code", "delisting_ret", "delisting")
INPUTS = ("value", "volume", "dollar_volume", "open_ratio", *_PASSED_ON)
_VALUE, _VOLUME, _DOLLARS, _OPEN, _PRICE = range(5)
_FIRST_DELISTING_INPUT, _INPUT_COUNT = INPUTS.index("delisting_ret"), len(INPUTS)

# What an asset carries over from month to month, and then its previous row.
_MONTH, _DAY, _LAST_GOOD, _LEVEL, _CARRIED, _HAS_TRADED, _PREVIOUS = range(7)
_STATE_WIDTH = _PREVIOUS + len(INPUTS)
# What is known of an open month.
_OF_DAYS = ("follows", "first_day", "last_day", "high", "days", "day_sum", "day_squares", "best_day", "final_day")
_FIELDS = (
    *("asset", "month", "ret", "closes", "joined", "growth", "first_value", "rise", "rise_day"),
    *("dollar_volume", "traded_days", "impact", "moves", *_PASSED_ON, *_OF_DAYS, "overnight"),
)
_ASSET, _OWN_MONTH, _RET, _CLOSES, _JOINED, _GROWTH, _FIRST_VALUE, _RISE, _RISE_DAY = range(9)
_TRADED, _TRADED_DAYS, _IMPACT, _MOVES, _AT_CLOSE = range(9, 14)
_FOLLOWS, _FIRST_DAY, _LAST_DAY, _HIGH, _DAYS, _DAY_SUM, _DAY_SQUARES = range(19, 26)
_BEST_DAY, _FINAL_DAY, _OVERNIGHT = range(26, len(_FIELDS))
_FROM_ZERO = (_CLOSES, _RISE, _TRADED, _TRADED_DAYS, _IMPACT, _MOVES, _HIGH, _DAYS, _DAY_SUM, _DAY_SQUARES)
_NEW_MONTH = tuple(0.0 if at in _FROM_ZERO else np.nan for at in range(len(_FIELDS)))
_READ, _REPEATED, _BAD = range(3)

# An open this many times away from its close is a bad tick.
_WILDEST_OPEN = 5.0
_SINGLE_PRECISION = ("closes", "rise_day")
# Not a power of two, or the fields of a month would compete for one place in the processor's cache.
_PAGE_ENTRIES = 1_000_008
_NOT_WANTED = np.empty((2, 0))


class OutOfOrder(Exception):
    """An asset's days do not ascend, so the rows must be sorted first."""


@dataclass(frozen=True)
class Rows:
    asset: Ints
    day: Ints
    values: Floats
    """One row for each of the source's inputs."""

    def __post_init__(self) -> None:
        for each in (self.asset, self.day, self.values):
            each.flags.writeable = False  # One compiled form then serves every source.

    @classmethod
    def of(cls, frame: pl.DataFrame, inputs: Sequence[str]) -> "Rows":
        """From standard columns whose `asset` and `day` are numbers."""
        columns = {"value" if each.name in ("ret", "level") else each.name: each for each in frame}
        columns |= {name: pl.Series(dtype=pl.Float64).clear(frame.height) for name in inputs if name not in columns}
        values = pl.DataFrame({name: columns[name].cast(pl.Float64) for name in inputs}).to_numpy().T
        asset, day = (columns[key].to_numpy().view(np.int32) for key in ("asset", "day"))
        return cls(asset, day, np.ascontiguousarray(values))


@dataclass(frozen=True)
class Fault:
    """Two rows that conflict, or twice the same row if its return is impossible."""

    asset: int
    days: tuple[int, int]
    values: dict[str, Floats]
    conflict: bool


class Tally:
    """After `finish`, it holds an entry for each month of each asset."""

    def __init__(self, layout: ReturnsLayout, daily: bool, inputs: Sequence[str]) -> None:
        self.fields = _fields_of(layout, daily, inputs)
        self.counts = np.zeros((3, len(MONTH_OF_DAY)), np.int64)
        """The rows read, repeated and without a usable quote, on each day from `DAY_ZERO` on."""
        unit, days = (1.0, 1) if daily else (float(layout.monthly_volume_unit), TRADING_DAYS_A_MONTH)
        self._rules = not layout.has_returns, daily, unit, unit / days
        self._places = np.array([_PREVIOUS + INPUTS.index(name) for name in inputs], np.uint64)
        self._wanted = np.array([_FIELDS.index(name) for name in self.fields], np.uint64)
        self._state, self._open = np.empty((0, _STATE_WIDTH)), np.empty((0, len(_FIELDS)))
        self._fault = np.full((2, _STATE_WIDTH + 1), np.inf)
        self._keys: list[Ints] = []
        self._pages: list[Floats] = []
        self._filled = _PAGE_ENTRIES

    def add(self, rows: Rows, growth: Floats = _NOT_WANTED) -> None:
        """`growth`, if given, gets each good quote's growth to its close and to its open."""
        if (lacking := int(rows.asset.max()) + 1 - len(self._state)) > 0:
            more = (0, max(lacking, len(self._state) // 2)), (0, 0)
            self._state, self._open = (np.pad(each, more, constant_values=np.nan) for each in (self._state, self._open))
        done = 0
        while done < len(rows.day):
            if self._filled == _PAGE_ENTRIES:
                self._keys.append(np.empty((_PAGE_ENTRIES, 2), np.int32))
                self._pages.append(np.empty((len(self.fields), _PAGE_ENTRIES)))
                self._filled = 0
            source = rows.asset, rows.day, rows.values, done, self._places, MONTH_OF_DAY, self._rules
            closed = self._wanted, self._keys[-1], self._pages[-1], self._filled
            done, self._filled = _tally(*source, self._state, self._open, *closed, self.counts, self._fault, growth)
            if done < 0:
                raise OutOfOrder

    def finish(self) -> None:
        """Close the open months, with an empty row for each asset on a day that no file can have."""
        assets = np.flatnonzero(~np.isnan(self._state[:, _MONTH])).astype(np.int32)
        day = np.full(len(assets), DAY_ZERO + len(MONTH_OF_DAY) - 1, np.int32)
        self.add(Rows(assets, day, np.full((len(self._places), len(assets)), np.nan)))
        self.counts[:, -1] = 0
        self._keys[-1], self._pages[-1] = self._keys[-1][: self._filled], self._pages[-1][:, : self._filled]

    def keys(self) -> Ints:
        """Entries × (asset, month). An asset's months come in order."""
        return np.concatenate(self._keys)

    def field(self, name: str) -> Floats:
        """A value for each entry, and then a NaN."""
        dtype = np.float32 if name in _SINGLE_PRECISION else np.float64
        return np.concatenate([*(page[self.fields.index(name)] for page in self._pages), [np.nan]], dtype=dtype)

    def fault(self, last_month: int) -> Fault | None:
        """The earliest, unless it comes after `last_month`."""
        if self._fault[1, _MONTH] > last_month:
            return None
        before, after = np.nan_to_num(self._fault[:, _DAY]).astype(int).tolist()
        asset, conflict = self._fault[:, -1]
        values = dict(zip(INPUTS, self._fault[:, _PREVIOUS:-1].T, strict=True))
        return Fault(int(asset), (before, after), values, bool(conflict))


def _fields_of(layout: ReturnsLayout, daily: bool, inputs: Collection[str]) -> list[str]:
    """Only those that this source can fill: a monthly file has millions of each."""
    fields = ["ret", "closes", *(key for key in _PASSED_ON if key in inputs)]
    fields += [] if layout.trusted else ["rise", "rise_day"]
    fields += ["dollar_volume", "impact"] if "dollar_volume" in inputs else []
    if daily:
        fields += [*_OF_DAYS, *["overnight"] * ("open_ratio" in inputs), *["first_value"] * layout.has_returns]
    return fields


@kernel
def _tally(
    asset: Ints,
    day: Ints,
    values: Floats,
    start: int,
    places: Ints,
    month_of_day: Ints,
    rules: tuple[bool, bool, float, float],
    state: Floats,
    own: Floats,
    wanted: Ints,
    keys: Ints,
    closed: Floats,
    filled: int,
    counts: Ints,
    fault: Floats,
    each_growth: Floats,
) -> tuple[int, int]:
    """Goes on until `closed` is full. Returns the next row (−1 if it is out of order) and how much is `filled`."""
    is_price, daily, volume_unit, to_daily_volume = rules
    has_more = places[-1] >= _PREVIOUS + _PRICE
    for place in range(start, len(asset)):
        row, a, date = np.uint64(place), np.uint32(asset[np.uint64(place)]), day[np.uint64(place)]
        on = np.uint32(date - DAY_ZERO)
        month = month_of_day[on]
        opens = state[a, _MONTH] != month
        if date < state[a, _DAY]:
            return -1, filled
        repeats = not opens and (not daily or date == state[a, _DAY])
        # A monthly row is a whole month, so all assets can share one open month, which stays in cache.
        m = a if daily else np.uint32(0)
        if opens and not np.isnan(own[m, _ASSET]):
            if filled == len(keys):
                return place, filled
            # A monthly return is passed on as it came, to the last digit.
            growth = own[m, _GROWTH]
            if own[m, _JOINED]:
                own[m, _RET] = growth - 1 if is_price or daily else own[m, _FIRST_VALUE]
            own[m, _CLOSES] *= growth != 0
            own[m, _TRADED] = own[m, _TRADED] * to_daily_volume / own[m, _TRADED_DAYS]
            own[m, _IMPACT] /= own[m, _MOVES] * volume_unit
            if daily:
                own[m, _HIGH] = own[m, _HIGH] / growth if growth else np.nan
            entry = np.uint64(filled)
            keys[entry, 0], keys[entry, 1] = own[m, _ASSET], own[m, _OWN_MONTH]
            # Loops of a fixed length are unrolled, which lets the processor fetch each column ahead.
            for at in range(len(_NEW_MONTH)):
                if at < len(wanted):
                    # Processors differ in the bits of a NaN that arithmetic made, and hashes must not.
                    closed[at, entry] = np.nan if np.isnan(own[m, wanted[at]]) else own[m, wanted[at]]
            filled += 1
        if opens:
            for at in range(_FOLLOWS):
                own[m, at] = _NEW_MONTH[at]
            follows = state[a, _LAST_GOOD] == month - 1
            own[m, _ASSET], own[m, _OWN_MONTH], state[a, _MONTH] = a, month, month
            own[m, _JOINED] = follows or (not is_price and np.isnan(state[a, _CARRIED]))
            if daily:
                for at in range(_FOLLOWS, len(_NEW_MONTH)):
                    own[m, at] = _NEW_MONTH[at]
                own[m, _FOLLOWS] = follows

        counts[_READ, on] += 1
        value, differs = values[0, row], False
        if repeats:
            counts[_REPEATED, on] += 1
            for at in range(len(places)):
                old, new = state[a, places[at]], values[at, row]
                differs |= old != new and not (np.isnan(old) and np.isnan(new))
        if (differs or (not is_price and -np.inf < value < -1)) and date < fault[1, _DAY]:
            for at in range(_STATE_WIDTH):
                fault[0, at] = fault[1, at] = state[a, at]
            for at in range(len(places)):
                fault[1, places[at]] = values[at, row]
            fault[1, _DAY], fault[0, -1], fault[1, -1] = date, a, differs
        if repeats:
            continue
        state[a, _DAY] = date
        for at in range(_INPUT_COUNT):
            if at < len(places):
                state[a, places[at]] = values[at, row]
        if has_more:
            for at in range(_FIRST_DELISTING_INPUT, _INPUT_COUNT):
                if not np.isnan(state[a, _PREVIOUS + at]):
                    own[m, _AT_CLOSE + at - _PRICE] = state[a, _PREVIOUS + at]

        # The row's growth since the asset's last good quote.
        volume, dollars = state[a, _PREVIOUS + _VOLUME], state[a, _PREVIOUS + _DOLLARS]
        usable = np.isfinite(value) and (value > 0 or not is_price)
        idle = volume == 0 and state[a, _HAS_TRADED] == 1
        if volume > 0:
            state[a, _HAS_TRADED] = 1
        growth = np.nan
        if usable and is_price and not idle:
            growth, state[a, _LEVEL] = value / state[a, _LEVEL], value
        elif usable and not is_price:
            # Skipping a bad quote joins the returns on either side of it.
            carried = (1 + value) * (1.0 if np.isnan(state[a, _CARRIED]) else state[a, _CARRIED])
            growth, state[a, _CARRIED] = (np.nan, carried) if idle else (carried, np.nan)
        if idle or not (usable or (not is_price and state[a, _PREVIOUS + _PRICE] > 0)):
            counts[_BAD, on] += 1
            continue

        state[a, _LAST_GOOD], own[m, _CLOSES] = month, 1.0
        if has_more:
            for at in range(_PRICE, _FIRST_DELISTING_INPUT):
                own[m, _AT_CLOSE + at - _PRICE] = state[a, _PREVIOUS + at]
        if 0 <= dollars < np.inf:
            own[m, _TRADED_DAYS] += 1
            own[m, _TRADED] += dollars
        ret, first = growth - 1, np.isnan(own[m, _GROWTH])
        if not np.isnan(growth):
            if first:
                own[m, _FIRST_VALUE], own[m, _GROWTH] = value, 1.0
            own[m, _GROWTH] *= growth
            if growth > own[m, _RISE]:
                own[m, _RISE], own[m, _RISE_DAY] = growth, date
            if 0 < dollars < np.inf:
                own[m, _MOVES] += 1
                own[m, _IMPACT] += abs(ret) / dollars
        if not daily:
            continue

        # Without a usable open, a position is entered at the close.
        at_open = state[a, _PREVIOUS + _OPEN]
        at_open = at_open if 1 / _WILDEST_OPEN < at_open < _WILDEST_OPEN else 1.0
        if each_growth.size:
            each_growth[0, row], each_growth[1, row] = (1.0, 1.0) if np.isnan(growth) else (growth, growth * at_open)
        own[m, _LAST_DAY] = date
        own[m, _HIGH] = max(own[m, _HIGH], 1.0 if np.isnan(own[m, _GROWTH]) else own[m, _GROWTH])
        if np.isnan(growth):
            continue
        if first:
            own[m, _FIRST_DAY], own[m, _OVERNIGHT], own[m, _BEST_DAY] = date, growth * at_open - 1, ret
        own[m, _BEST_DAY] = max(own[m, _BEST_DAY], ret)
        own[m, _FINAL_DAY] = ret
        own[m, _DAYS] += 1
        own[m, _DAY_SUM] += ret
        own[m, _DAY_SQUARES] += ret * ret
    return len(asset), filled
