"""From rows to each asset's months in one pass, under the rule for bad prices.

Rows may come in any order in which each asset's days ascend. Every month depends on earlier rows
alone, so the holdout can be cut off afterwards, and a fault is reported only if it lies before.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints, kernel, spans
from outsample._core.calendar import FIRST_YEAR, LAST_YEAR, december, month_end, month_of, month_start

INPUTS = (
    "value",
    "volume",
    "dollar_volume",
    "open_ratio",
    "price",
    "market_cap",
    "half_spread",
    "share_code",
    "delisting_ret",
    "delisting",
)
_VALUE, _VOLUME, _DOLLARS, _OPEN, _PRICE = range(5)
_FIRST_DELISTING_INPUT, _INPUT_COUNT = INPUTS.index("delisting_ret"), len(INPUTS)

# What is known of an asset's open month. It ends with the inputs from `price` on.
_FIELDS = (
    *("asset", "month", "repeated", "bad", "joined", "follows", "first_value", "first_day", "last_day"),
    *("growth", "peak", "rise", "rise_day", "overnight", "days", "day_sum", "day_squares", "best_day"),
    *("traded_days", "traded", "moves", "impact", *INPUTS[_PRICE:]),
)
_ASSET, _MONTH, _REPEATED, _BAD, _JOINED, _FOLLOWS, _FIRST_VALUE, _FIRST_DAY, _LAST_DAY = range(9)
_GROWTH, _PEAK, _RISE, _RISE_DAY, _OVERNIGHT, _DAYS, _DAY_SUM, _DAY_SQUARES, _BEST_DAY = range(9, 18)
_TRADED_DAYS, _TRADED, _MOVES, _IMPACT, _AT_CLOSE = range(18, 23)
# What carries over from month to month, and then the asset's previous row.
_LEVEL, _CARRIED, _HAS_TRADED, _LAST_GOOD, _DAY, _PREVIOUS = range(len(_FIELDS), len(_FIELDS) + 6)

_SUMS = (
    "repeated",
    "bad",
    "peak",
    "rise",
    "days",
    "day_sum",
    "day_squares",
    "traded_days",
    "traded",
    "moves",
    "impact",
)
_NEW_MONTH = np.array([0.0 if name in _SUMS else np.nan for name in _FIELDS])
# An open this many times away from its close is a bad tick.
_WILDEST_OPEN = 5.0
DAY_ZERO = int(month_start(december(FIRST_YEAR - 1) + 1))
_MONTH_OF_DAY = month_of(np.arange(DAY_ZERO, month_end(december(LAST_YEAR))))
_SLICE = 50_000
_NOT_WANTED = np.empty((2, 0))


class OutOfOrder(Exception):
    """An asset's days do not ascend, so the rows must be sorted first."""


@dataclass(frozen=True)
class Rows:
    asset: Ints
    day: Ints
    values: Floats
    """One row for each of the source's inputs."""

    @classmethod
    def of(cls, frame: pl.DataFrame, inputs: Sequence[str], scale: float) -> "Rows":
        """From standard columns whose `asset` and `day` are numbers. `scale` makes returns decimals."""
        columns = {"value" if each.name in ("ret", "level") else each.name: each for each in frame}
        values = np.empty((len(inputs), frame.height))
        for name, row in zip(inputs, values, strict=True):
            row[:] = columns[name].to_numpy() if name in columns else np.nan
            if scale != 1 and name in ("value", "delisting_ret"):
                row /= scale
        asset, day = (columns[key].to_numpy().view(np.int32) for key in ("asset", "day"))
        asset.flags.writeable = day.flags.writeable = False  # One compiled form then serves every source.
        return cls(asset, day, values)


@dataclass(frozen=True)
class Fault:
    """Two rows that conflict, or twice the same row if its return is impossible."""

    asset: int
    days: tuple[int, int]
    values: dict[str, Floats]
    conflict: bool


class Tally:
    def __init__(self, is_price: bool, daily: bool, inputs: Sequence[str], fields: Sequence[str]) -> None:
        self._is_price, self._daily, self.fields = is_price, daily, list(fields)
        self._places = np.array([_PREVIOUS + INPUTS.index(name) for name in inputs], np.uint64)
        self._wanted = np.array([_FIELDS.index(name) for name in fields], np.uint64)
        self._state = np.empty((0, _PREVIOUS + len(INPUTS)))
        self._closed: dict[str, list[Floats]] = {name: [] for name in fields}
        self.rows_by_day = np.zeros(len(_MONTH_OF_DAY), np.int64)
        """From `DAY_ZERO` on."""
        self._scratch = np.empty((len(fields), _SLICE))
        self._fault = np.full((2, self._state.shape[1]), np.inf)

    def add(self, rows: Rows, growth: Floats = _NOT_WANTED) -> None:
        """`growth`, if given, gets each good quote's growth to its close and to its open."""
        if (lacking := int(rows.asset.max()) + 1 - len(self._state)) > 0:
            more = np.full((max(lacking, len(self._state) // 2), self._state.shape[1]), np.nan)
            self._state = np.vstack([self._state, more])
        # A slice at a time, so that the scratch space stays in cache and no fresh memory is touched.
        for start in range(0, len(rows.day), _SLICE):
            columns = rows.asset, rows.day, rows.values, start, self._places, self._is_price, self._daily
            count = _tally(
                *columns,
                _MONTH_OF_DAY,
                self.rows_by_day,
                self._state,
                _NEW_MONTH,
                self._wanted,
                self._scratch,
                self._fault,
                growth,
            )
            if count < 0:
                raise OutOfOrder
            for parts, values in zip(self._closed.values(), self._scratch, strict=True):
                parts.append(values[:count].copy())

    def field(self, name: str) -> Floats:
        """One value for every asset and month. An asset's months come in order."""
        return np.concatenate(self._pieces(name))

    def lay_out(self, name: str, places: Ints, size: int) -> Floats:
        """Hands over a field, with its values at `places`. One past the end drops a value."""
        laid_out, pieces = np.full(size + 1, np.nan), self._pieces(name)
        del self._closed[name]
        for piece, span in zip(pieces, spans(np.cumsum([0, *map(len, pieces)])), strict=True):
            laid_out[places[span]] = piece
        return laid_out[:-1]

    def _pieces(self, name: str) -> list[Floats]:
        return [*self._closed[name], self._state[~np.isnan(self._state[:, _MONTH]), _FIELDS.index(name)]]

    def fault(self, last_month: int) -> Fault | None:
        """The earliest, unless it comes after `last_month`."""
        if self._fault[1, _MONTH] > last_month:
            return None
        before, after = np.nan_to_num(self._fault[:, _DAY]).astype(int).tolist()
        values = dict(zip(INPUTS, self._fault[:, _PREVIOUS:].T, strict=True))
        return Fault(int(self._fault[1, _ASSET]), (before, after), values, bool(self._fault[1, _REPEATED]))


@kernel
def _tally(
    asset: Ints,
    day: Ints,
    values: Floats,
    start: int,
    places: Ints,
    is_price: bool,
    daily: bool,
    month_of_day: Ints,
    rows_by_day: Ints,
    state: Floats,
    new_month: Floats,
    wanted: Ints,
    closed: Floats,
    fault: Floats,
    each_growth: Floats,
) -> int:
    """Returns how many months were closed, or −1 if the rows are out of order."""
    count, has_more = 0, places[-1] >= _PREVIOUS + _PRICE
    for place in range(start, min(len(asset), start + _SLICE)):
        row = np.uint64(place)
        a = np.uint32(asset[row])
        month = month_of_day[np.uint32(day[row] - DAY_ZERO)]
        rows_by_day[np.uint32(day[row] - DAY_ZERO)] += 1
        opens = state[a, _MONTH] != month
        if day[row] < state[a, _DAY]:
            return -1
        repeats = not opens and (not daily or day[row] == state[a, _DAY])
        if opens:
            if not np.isnan(state[a, _MONTH]):
                for at in range(len(wanted)):
                    closed[at, count] = state[a, wanted[at]]
                count += 1
            for at in range(len(new_month)):
                state[a, at] = new_month[at]
            follows = state[a, _LAST_GOOD] == month - 1
            state[a, _ASSET], state[a, _MONTH], state[a, _FOLLOWS] = a, month, follows
            state[a, _JOINED] = follows or (not is_price and np.isnan(state[a, _CARRIED]))
        value = values[0, row]
        differs = False
        if repeats:
            state[a, _REPEATED] += 1
            for at in range(len(places)):
                old, new = state[a, places[at]], values[at, row]
                differs |= old != new and not (np.isnan(old) and np.isnan(new))
        if (differs or (not is_price and -np.inf < value < -1)) and day[row] < fault[1, _DAY]:
            for at in range(state.shape[1]):
                fault[0, at] = fault[1, at] = state[a, at]
            for at in range(len(places)):
                fault[1, places[at]] = values[at, row]
            fault[1, _DAY], fault[1, _REPEATED] = day[row], differs
        if repeats:
            continue
        state[a, _DAY] = day[row]
        for at in range(len(places)):
            state[a, places[at]] = values[at, row]
        for at in range(_FIRST_DELISTING_INPUT, _INPUT_COUNT if has_more else 0):
            if not np.isnan(state[a, _PREVIOUS + at]):
                state[a, _AT_CLOSE + at - _PRICE] = state[a, _PREVIOUS + at]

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
            state[a, _BAD] += 1
            continue

        state[a, _LAST_GOOD], state[a, _LAST_DAY] = month, day[row]
        for at in range(_PRICE, _FIRST_DELISTING_INPUT if has_more else 0):
            state[a, _AT_CLOSE + at - _PRICE] = state[a, _PREVIOUS + at]
        if 0 <= dollars < np.inf:
            state[a, _TRADED_DAYS] += 1
            state[a, _TRADED] += dollars
        # Without a usable open, a position is entered at the close.
        at_open = state[a, _PREVIOUS + _OPEN]
        at_open = at_open if 1 / _WILDEST_OPEN < at_open < _WILDEST_OPEN else 1.0
        if each_growth.size:
            each_growth[0, row], each_growth[1, row] = (1.0, 1.0) if np.isnan(growth) else (growth, growth * at_open)
        if np.isnan(growth):
            state[a, _PEAK] = max(state[a, _PEAK], 1.0 if state[a, _DAYS] == 0 else state[a, _GROWTH])
            continue
        ret = growth - 1
        if state[a, _DAYS] == 0:
            state[a, _OVERNIGHT] = growth * at_open - 1
            state[a, _FIRST_VALUE], state[a, _FIRST_DAY] = value, day[row]
            state[a, _GROWTH], state[a, _BEST_DAY] = 1.0, ret
        state[a, _GROWTH] *= growth
        state[a, _PEAK], state[a, _BEST_DAY] = max(state[a, _PEAK], state[a, _GROWTH]), max(state[a, _BEST_DAY], ret)
        state[a, _DAYS] += 1
        state[a, _DAY_SUM] += ret
        state[a, _DAY_SQUARES] += ret * ret
        if growth > state[a, _RISE]:
            state[a, _RISE], state[a, _RISE_DAY] = growth, day[row]
        if 0 < dollars < np.inf:
            state[a, _MOVES] += 1
            state[a, _IMPACT] += abs(ret) / dollars
    return count
