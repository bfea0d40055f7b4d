"""From each asset's rows to its months, under the rule for bad prices."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Floats, Ints, kernel, ratio, run_edges, stable_order
from outsample._core.calendar import as_date, month_of
from outsample._core.errors import InputError
from outsample.data._keys import conflict
from outsample.data._returns.layout import Layout
from outsample.data._returns.months import Months
from outsample.data._units import check_units

TRADING_DAYS_A_MONTH = 21
_AT_CLOSE = ("price", "market_cap", "half_spread", "share_code")
_NOTHING = np.empty(0)
# An open this many times away from its close is a bad tick.
_WILDEST_OPEN = 5.0


@dataclass(frozen=True)
class Reduction:
    """The same treatment for every part of one source."""

    label: str
    layout: Layout
    names: dict[int, str]
    months: Months
    last_month: int
    daily: bool
    units: str

    def __call__(self, part: "Rows") -> tuple[pl.DataFrame, Counter[str]]:
        """One row for each asset and month, and counts of the rows read and dropped."""
        counts: Counter[str] = Counter()
        month = month_of(part["day"])
        # The holdout goes first, so that nothing below can depend on it.
        rows = _keep(part | {"month": month}, month <= self.last_month)
        counts["rows"] = len(rows["day"])
        rows = _keep(rows, self.months.has_close[rows["month"] - self.months.first])
        counts["partial"] = counts["rows"] - len(rows["day"])
        rows = self._collapse(rows)
        counts["repeated"] = counts["rows"] - counts["partial"] - len(rows["day"])
        if not len(rows["day"]):
            return pl.DataFrame(), counts
        if "ret" in rows:
            self._to_decimals(rows)
        cells, counts["bad"] = self._by_month(rows)
        return pl.DataFrame(cells), counts

    def _collapse(self, rows: "Rows") -> "Rows":
        asset, when = rows["asset"], rows["day" if self.daily else "month"]
        repeats = np.flatnonzero((asset[1:] == asset[:-1]) & (when[1:] == when[:-1])) + 1
        if not len(repeats):
            return rows
        values = {key: column for key, column in rows.items() if column.dtype.kind == "f"}
        for column in values.values():
            a, b = column[repeats - 1], column[repeats]
            if len(clash := repeats[(a != b) & ~(np.isnan(a) & np.isnan(b))]):
                pair = [clash[0] - 1, clash[0]]
                shown = {"asset": [self.names[int(asset[clash[0]])]] * 2}
                dates = {"date": [as_date(day) for day in rows["day"][pair]]}
                numbers = {key.replace("level", "adj_close"): v[pair] for key, v in values.items()}
                raise conflict(self.label, pl.DataFrame({**shown, **dates, **numbers}))
        first = np.ones(len(asset), bool)
        first[repeats] = False
        return _keep(rows, first)

    def _to_decimals(self, rows: "Rows") -> None:
        if self.units == "percent":
            rows |= {key: rows[key] / 100 for key in ("ret", "delisting_ret") if key in rows}
        check_units(rows["ret"], self.daily, self.units, self.label)
        if len(impossible := np.flatnonzero((rows["ret"] < -1) & np.isfinite(rows["ret"]))):
            row = impossible[0]
            raise InputError(
                f"{self.label}: {self.names[int(rows['asset'][row])]} returns "
                f"{rows['ret'][row]:.0%} on {as_date(rows['day'][row])}, and nothing can lose more "
                'than 100%. Leave a missing return empty, or set units = "percent".'
            )

    def _by_month(self, rows: "Rows") -> tuple["Rows", int]:
        edges = run_edges(rows["asset"], rows["month"])
        starts = edges[:-1]
        asset, month = rows["asset"][starts], rows["month"][starts]
        is_price, place = "level" in rows, month - self.months.first
        growth, quoted = np.empty(edges[-1]), np.empty(edges[-1], bool)
        joined = np.empty(len(starts), bool)
        values = rows["level" if is_price else "ret"]
        volume, price = rows.get("volume", _NOTHING), rows.get("price", _NOTHING)
        _grow(edges, asset, month, values, is_price, volume, price, growth, quoted, joined)
        total, high = np.empty(len(starts)), np.empty(len(starts))
        first, last, steepest = np.empty((3, len(starts)), np.int64)
        _compound(edges, growth, quoted, total, high, first, last, steepest)

        whole = joined
        if not is_price:
            follows = np.append(False, (np.diff(asset) == 0) & (np.diff(month) == 1) & (last[:-1] >= 0))
            from_open = rows["day"][first] <= self.months.opens[place]
            whole = joined & ((follows | from_open) & self.months.has_open[place] | (not self.daily))
        # A monthly return is passed on as it came, to the last digit.
        ret = total - 1 if is_price or self.daily else np.where(first >= 0, values[starts], np.nan)
        closes = (last >= 0) & (total != 0)
        if self.daily:
            closes &= rows["day"][last] >= self.months.closes[place]
        cells = {"asset": asset, "month": month, "ret": np.where(whole, ret, np.nan), "closes": closes}
        cells |= {key: np.where(last >= 0, rows[key][last], np.nan) for key in _AT_CLOSE if key in rows}
        for key in ("delisting_ret", "delisting"):
            if key in rows:
                cells[key] = np.fmax.reduceat(rows[key], starts)
        if not self.layout.trusted:
            cells["rise"] = np.where(steepest >= 0, growth[steepest], np.nan)
            cells["rise_day"] = rows["day"][steepest].astype(np.float32)
        if self.daily:
            cells |= _within_month(rows, edges, growth, first) | {"high": ratio(high, total)}
        if "dollar_volume" in rows:
            cells |= self._liquidity(rows["dollar_volume"], edges, growth, quoted)
        return cells, int((~quoted).sum())

    def _liquidity(self, dollars: Floats, edges: Ints, growth: Floats, quoted: Flags) -> "Rows":
        traded, impact = np.empty((2, len(edges) - 1))
        _average_liquidity(edges, growth, quoted, dollars, traded, impact)
        unit = 1 if self.daily else self.layout.monthly_volume_unit
        days = 1 if self.daily else TRADING_DAYS_A_MONTH
        return {"dollar_volume": traded * unit / days, "impact": impact / unit}


Rows = dict[str, np.ndarray]


def in_order(part: pl.DataFrame) -> Rows:
    """The columns as arrays, with each asset's rows together and in order of day."""
    rows = {
        column.name: column.to_numpy().astype(np.int32 if column.dtype.is_integer() else float, copy=False)
        for column in part
    }
    asset, day = rows["asset"], rows["day"]
    grouped = len(run_edges(asset)) - 1 == np.count_nonzero(np.bincount(asset))
    order = None if grouped else stable_order(asset)
    if order is not None:
        asset, day = asset[order], day[order]
    if ((day[1:] < day[:-1]) & (asset[1:] == asset[:-1])).any():
        by_day = stable_order(rows["day"])
        order = by_day[stable_order(rows["asset"][by_day])]
    return rows if order is None else {key: column[order] for key, column in rows.items()}


def is_daily(rows: Rows, label: str) -> bool:
    asset, day = rows["asset"][:200_000], rows["day"][:200_000]
    gaps = np.diff(day)[(np.diff(asset) == 0) & (np.diff(day) > 0)]
    # The lower quartile, since gaps in a history lengthen the others.
    usual = np.quantile(gaps, 0.25, method="lower") if len(gaps) else 30
    if usual > 4 and not 24 <= usual <= 35 and len(gaps) > 10:
        raise InputError(f"{label}: an asset's rows are {usual} days apart. Give daily or monthly data.")
    return bool(usual <= 4)


def _keep(rows: Rows, kept: Flags) -> Rows:
    return rows if kept.all() else {key: column[kept] for key, column in rows.items()}


def _within_month(rows: Rows, edges: Ints, growth: Floats, first: Ints) -> Rows:
    days, total, squares, best = np.empty((4, len(first)))
    _moments(edges, growth, days, total, squares, best)
    cells = {"days": days, "day_sum": total, "day_squares": squares, "best_day": best}
    if "open_ratio" in rows:
        at_open = rows["open_ratio"][first]
        # Without a usable open, the position is entered at the first close.
        usable = (at_open > 1 / _WILDEST_OPEN) & (at_open < _WILDEST_OPEN)
        cells["overnight"] = np.where(first >= 0, growth[first] * np.where(usable, at_open, 1) - 1, np.nan)
    return cells


@kernel
def _grow(
    edges: Ints,
    asset: Ints,
    month: Ints,
    values: Floats,
    is_price: bool,
    volume: Floats,
    price: Floats,
    growth: Floats,
    quoted: Flags,
    joined: Flags,
) -> None:
    """Each row's growth since the asset's last good quote, and whether a month joins the last."""
    level, carried, has_traded, last_good = np.nan, np.nan, False, -(1 << 30)
    for cell in range(len(asset)):
        if cell == 0 or asset[cell] != asset[cell - 1]:
            level, carried, has_traded, last_good = np.nan, np.nan, False, -(1 << 30)
        joined[cell] = last_good == month[cell] - 1 or (not is_price and np.isnan(carried))
        for row in range(edges[cell], edges[cell + 1]):
            value = values[row]
            usable = np.isfinite(value) and (value > 0 or not is_price)
            idle = len(volume) > 0 and has_traded and volume[row] == 0
            has_traded = has_traded or (len(volume) > 0 and volume[row] > 0)
            quoted[row] = not idle and (usable or (not is_price and len(price) > 0 and price[row] > 0))
            growth[row] = np.nan
            if quoted[row]:
                last_good = month[cell]
            if usable and is_price and not idle:
                growth[row], level = value / level, value
            elif usable and not is_price:
                # Skipping a bad quote joins the returns on either side of it.
                carried = (1 + value) * (1.0 if np.isnan(carried) else carried)
                if not idle:
                    growth[row], carried = carried, np.nan


@kernel
def _compound(
    edges: Ints, growth: Floats, quoted: Flags, total: Floats, high: Floats, first: Ints, last: Ints, steepest: Ints
) -> None:
    """Each month's growth and peak; its first return, last quote and largest rise, as rows."""
    for cell in range(len(total)):
        level, peak, rise = 1.0, 0.0, 0.0
        first[cell] = last[cell] = steepest[cell] = -1
        for row in range(edges[cell], edges[cell + 1]):
            if not np.isnan(growth[row]):
                level *= growth[row]
                if first[cell] < 0:
                    first[cell] = row
                if growth[row] > rise:
                    rise, steepest[cell] = growth[row], row
            if quoted[row]:
                last[cell], peak = row, max(peak, level)
        total[cell], high[cell] = level if first[cell] >= 0 else np.nan, peak


@kernel
def _moments(edges: Ints, growth: Floats, days: Floats, total: Floats, squares: Floats, best: Floats) -> None:
    for cell in range(len(days)):
        count, first, second, most = 0, 0.0, 0.0, -1.0
        for row in range(edges[cell], edges[cell + 1]):
            ret = growth[row] - 1
            if not np.isnan(ret):
                count, first, second, most = count + 1, first + ret, second + ret**2, max(most, ret)
        days[cell], total[cell], squares[cell], best[cell] = count, first, second, most


@kernel
def _average_liquidity(
    edges: Ints, growth: Floats, quoted: Flags, dollars: Floats, traded: Floats, impact: Floats
) -> None:
    """Each month's mean dollar volume, and mean of |return| over dollar volume."""
    for cell in range(len(traded)):
        days, total, moves, total_impact = 0.0, 0.0, 0.0, 0.0
        for row in range(edges[cell], edges[cell + 1]):
            if quoted[row] and 0 <= dollars[row] < np.inf:
                days, total = days + 1, total + dollars[row]
                if dollars[row] > 0 and not np.isnan(growth[row]):
                    moves, total_impact = (moves + 1, total_impact + abs(growth[row] - 1) / dollars[row])
        traded[cell], impact[cell] = total / days, total_impact / moves
