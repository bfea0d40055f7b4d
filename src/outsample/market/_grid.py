"""From the rows of bars to each asset's return on every bar."""

from dataclasses import replace

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Ints, or_zero, ratio, run_edges, span_of_rows
from outsample._core.dates import month_of
from outsample._core.errors import InputError
from outsample._core.threads import in_threads
from outsample.market._breaks import BreakRule
from outsample.market._membership import Membership
from outsample.market.bars import rules
from outsample.market.bars.bar_returns import BarReturns
from outsample.market.bars.bars import Bars
from outsample.market.bars.parts import Part

MOST_CELLS = 10**9


def lay_out_returns(bars: Bars, breaks: BreakRule, membership: Membership | None, dense: bool, name: str) -> BarReturns:
    """`name` is what an error calls the file."""
    grid = _empty_grid(bars, dense, name)

    def fill(part: Part) -> tuple[Ints, Ints]:
        counts = _fill_quotes(grid, bars, part)
        _pay_delistings(grid, bars, part)
        if not bars.conventions.trusted:
            _spoil_breaks(grid, bars, part, breaks)
        return counts

    quotes, opens = np.zeros((2, len(bars.days)), np.int64)
    for part_quotes, part_opens in in_threads(fill, bars.parts):
        quotes += part_quotes
        opens += part_opens
    member = None if membership is None else _members(grid, membership)
    return replace(grid, member=member, open_share=or_zero(ratio(opens, quotes)))


def _empty_grid(bars: Bars, dense: bool, name: str) -> BarReturns:
    first = bars.first_bar
    lengths = bars.last_bar - first + 1
    if dense:
        if len(bars.days) * len(bars.assets) > MOST_CELLS:
            raise InputError(
                f"{name}: {len(bars.days):,} dates × {len(bars.assets):,} assets is over the limit of {MOST_CELLS:,} "
                "for a backtest. Give fewer of either."
            )
        first = np.zeros_like(first)
        lengths = np.full(len(first), len(bars.days))
    edges = np.append(0, lengths.cumsum(dtype=np.int64))
    return BarReturns(
        days=bars.days,
        first=first,
        edges=edges,
        returns=np.full(edges[-1], np.nan),
        overnight=np.full(edges[-1], np.nan, np.float32) if "open_ratio" in bars.parts[0] else None,
        member=None,
        open_share=np.zeros(len(bars.days)),
    )


def _fill_quotes(grid: BarReturns, bars: Bars, part: Part) -> tuple[Ints, Ints]:
    """Returns how many of the part's assets have a quote on each bar, and how many a usable open."""
    rows = np.flatnonzero(part["good"])
    bar = bars.calendar.bar_of(part["day"][rows])
    places = part.by_row(grid.edges[:-1] - grid.first)[rows] + bar
    growth = part["growth"][rows]
    has_growth = ~np.isnan(growth)
    growth[~has_growth] = 1.0
    if (places[1:] == places[:-1]).any():  # A quote on a holiday joins the next trading day's.
        edges = run_edges(places)
        growth = np.multiply.reduceat(growth, edges[:-1])
        has_growth = np.logical_or.reduceat(has_growth, edges[:-1])
        last = edges[1:] - 1
        rows = rows[last]
        bar = bar[last]
        places = places[last]
    grid.returns[places] = or_zero(part["ret"][rows]) if "ret" in part else growth - 1
    quotes = np.bincount(bar, minlength=len(bars.days))
    if grid.overnight is None:
        return quotes, np.zeros_like(quotes)

    asset_edges = rows.searchsorted(part.edges)
    open_ratio = part["open_ratio"][rows]
    columns = {
        "age": np.arange(len(rows)) - np.repeat(asset_edges[:-1], np.diff(asset_edges)),
        "open_ratio": open_ratio,
        "opens_at_last_close": part["opens_at_last_close"][rows],
    }
    usable = pl.DataFrame(columns, nan_to_null=True).select(rules.usable_open()).to_series().to_numpy()
    grid.overnight[places[usable]] = np.where(has_growth[usable], growth[usable] * open_ratio[usable] - 1, 0.0)
    return quotes, np.bincount(bar[usable], minlength=len(bars.days))


def _pay_delistings(grid: BarReturns, bars: Bars, part: Part) -> None:
    delistings = bars.delistings
    due = delistings.apart & (delistings.asset >= part.assets.start) & (delistings.asset < part.assets.stop)
    places = grid.place(delistings.asset[due], delistings.bar[due])
    before = grid.returns[places]
    payoff = delistings.payoff[due]
    grid.returns[places] = (1 + or_zero(before)) * (1 + payoff) - 1


def _spoil_breaks(grid: BarReturns, bars: Bars, part: Part, breaks: BreakRule) -> None:
    """A break is known only from its own day. The rest of that month has no returns."""
    rows = np.flatnonzero(part["growth"] > breaks.limit)
    if not len(rows):
        return
    asset = span_of_rows(part.edges)[rows] + part.first_asset
    days = part["day"][rows]
    broken = ~breaks.is_kept(bars.assets, asset, days)
    asset = asset[broken]
    bar = bars.calendar.bar_of(days[broken])
    months = month_of(bars.days)
    stops = np.minimum(grid.place(asset, months.searchsorted(months[bar], "right")), grid.edges[asset + 1])
    for start, stop in zip(grid.place(asset, bar), stops, strict=True):
        grid.returns[start:stop] = np.nan
        if grid.overnight is not None:
            grid.overnight[start:stop] = np.nan


def _members(grid: BarReturns, membership: Membership) -> Flags:
    member = np.zeros(len(grid.returns), bool)
    for asset, start, stop in membership.bars(grid.days):
        first = int(grid.first[asset])
        member[grid.edges[asset] : grid.edges[asset + 1]][max(start - first, 0) : max(stop - first, 0)] = True
    return member
