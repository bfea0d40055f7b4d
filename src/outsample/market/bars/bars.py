"""Cleaned prices, returns, volumes and delistings at the file's own frequency."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import xxhash

from outsample._core.arrays import Floats, Ints
from outsample._core.dates import Frequency
from outsample._core.digest import digest, one_nan
from outsample._core.threads import in_threads
from outsample.io import ColumnStore
from outsample.market.bars.bar_returns import BarReturns
from outsample.market.bars.delistings import Delistings
from outsample.market.bars.parts import Part
from outsample.schedule import BarCalendar, Schedule

_OPENS = ("open_ratio", "opens_at_last_close")


@dataclass(frozen=True)
class Conventions:
    """How a vendor's rows are to be understood."""

    is_price: bool
    trusted: bool
    """Whether the vendor has cleaned the prices, so that no rise is a break."""
    close_only: bool
    volume_unit: float
    """How many shares one unit of volume is."""
    every_exit_paid: bool
    """Whether each asset's last return holds its delisting return, with no flag that could say otherwise."""


class LazyParts:
    """Most commands need only a history, so the rows are fetched when they are first asked for."""

    def __init__(self, fetch: Callable[[], list[Part]], known_digest: str | None = None) -> None:
        self._fetch = fetch
        self._known_digest = known_digest

    @classmethod
    def of(cls, parts: list[Part]) -> "LazyParts":
        return cls(parts.copy)

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyParts.of, (self.parts,)

    @cached_property
    def parts(self) -> list[Part]:
        return self._fetch()

    @cached_property
    def digest(self) -> str:
        """Of the returns and opens. It does not depend on how the assets are split into parts."""
        if self._known_digest:
            return self._known_digest

        def of_column(name: str) -> str:
            state = xxhash.xxh3_128()
            for part in self.parts:
                state.update(np.ascontiguousarray(part[name]).view(np.uint8).data)
            return state.hexdigest()

        names = [name for name in ("day", "good", "growth", *_OPENS) if name in self.parts[0]]
        lengths = np.concatenate([np.diff(part.edges) for part in self.parts])
        return digest({"lengths": lengths} | dict(zip(names, in_threads(of_column, names), strict=True)))


@dataclass(frozen=True)
class Bars:
    assets: list[str]
    """In order of name."""
    calendar: BarCalendar
    first_bar: Ints
    last_bar: Ints
    """Each asset's first and last bar with a row, good or bad, or with a delisting."""
    conventions: Conventions
    delistings: Delistings
    rows: LazyParts

    @property
    def days(self) -> Ints:
        """The date of each bar."""
        return self.calendar.days

    @property
    def frequency(self) -> Frequency:
        return self.calendar.frequency

    @property
    def days_per_year(self) -> int:
        return self.calendar.days_per_year

    @property
    def bars_per_year(self) -> int:
        return {"day": self.days_per_year, "week": 52, "month": 12}[self.frequency]

    @property
    def parts(self) -> list[Part]:
        return self.rows.parts

    @cached_property
    def digest(self) -> str:
        """Of the dates, returns, opens and delistings."""
        delistings = asdict(self.delistings)
        delistings |= {name: one_nan(delistings[name]) for name in ("state", "payoff")}
        return digest({"days": self.days, "rows": self.rows.digest} | delistings)

    def closing_bars(self, schedule: Schedule) -> Ints:
        """The last bar of each period. For a month without one, the last bar before it."""
        return self.calendar.closing_bars(schedule)

    def with_returns(self, grid: BarReturns) -> "Bars":
        """The same rows with other returns and no opens, for a placebo.

        Where `grid` has no return a row keeps its own, so that a break is still found. A delisting
        on a bar without a quote pays what `grid` has there, and any other is part of its bar's return.
        """
        store = ColumnStore()
        bar_zero = grid.edges[:-1] - grid.first
        delisted = grid.place(self.delistings.asset, self.delistings.bar)
        on_a_quote = np.zeros(len(delisted), bool)
        parts = []
        for part in self.parts:
            growth = part["growth"].copy()
            rows = np.flatnonzero(~np.isnan(growth))
            places = (part.by_row(bar_zero) + self.calendar.bar_of(part["day"]))[rows]
            growth[rows] = _growth_of_rows(grid.returns[places], places, growth[rows])
            on_a_quote |= np.append(places, -1)[places.searchsorted(delisted)] == delisted
            columns = {name: column for name, column in part.columns.items() if name not in ("ret", *_OPENS)}
            parts.append(replace(part, columns=columns | {"growth": store.put(growth)}))
        payoff = np.where(self.delistings.apart & ~on_a_quote, grid.returns[delisted], np.nan)
        delistings = replace(self.delistings, payoff=payoff, apart=~np.isnan(payoff))
        return replace(self, delistings=delistings, rows=LazyParts.of(parts))


def _growth_of_rows(returns: Floats, places: Ints, otherwise: Floats) -> Floats:
    """Of several rows on one bar, the last earns its whole return."""
    is_last = np.diff(places, append=-1) != 0
    return np.where(np.isnan(returns), otherwise, np.where(is_last, 1 + returns, 1.0))
