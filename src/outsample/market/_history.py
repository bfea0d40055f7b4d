"""Every asset's months, laid end to end so that a lag is a step back in one array."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, kernel, run_edges, span_of_rows, spans
from outsample.io import Column

SIZES = {"market_cap": "market value", "dollar_volume": "dollar volume"}
_OWN_ARRAYS = ("first", "edges", "days", "paid", "payoffs", "delisted")


@dataclass(frozen=True)
class History:
    """One cell for each month from an asset's first to its last. A gap is a cell of NaN."""

    assets: list[str]
    first: Ints
    """Each asset's first month."""
    edges: Ints
    """Where each asset's cells start, and the number of cells."""
    fields: dict[str, Floats]
    daily: bool
    last_month: int
    days: Ints
    """The trading days of a daily file."""
    paid: Ints
    """The cells whose return holds a delisting return that came apart from the rows."""
    payoffs: Floats
    """Those delisting returns."""
    delisted: Ints
    """The cells whose return is known to hold a delisting return, however it came."""

    @classmethod
    def spanning(
        cls, assets: list[str], first: Ints, last: Ints, daily: bool, last_month: int, days: Ints
    ) -> "History":
        """With no fields yet, from each asset's `first` month to its `last`."""
        edges = np.append(0, np.cumsum(last - first + 1))
        none = np.empty(0, np.int64)
        return cls(assets, first, edges, {}, daily, last_month, days, paid=none, payoffs=np.empty(0), delisted=none)

    @classmethod
    def from_arrays(cls, assets: list[str], daily: bool, last_month: int, arrays: Mapping[str, Column]) -> "History":
        fields = {name: values[:] for name, values in arrays.items()}
        own = {name: fields.pop(f"@{name}") for name in _OWN_ARRAYS}
        return cls(assets, fields=fields, daily=daily, last_month=last_month, **own)

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"@{name}": getattr(self, name) for name in _OWN_ARRAYS} | self.fields

    @property
    def first_month(self) -> int:
        return int(self.first.min())

    @property
    def last(self) -> Ints:
        """Each asset's last month."""
        return self.first + np.diff(self.edges) - 1

    @cached_property
    def asset(self) -> Ints:
        return span_of_rows(self.edges, np.int32)

    @cached_property
    def age(self) -> Ints:
        """How many earlier cells belong to the same asset."""
        return self._counting_from(np.zeros_like(self.first))

    @cached_property
    def month(self) -> Ints:
        return self._counting_from(self.first)

    def _counting_from(self, start: Ints) -> Ints:
        counts = np.repeat((start - self.edges[:-1]).astype(np.int32), np.diff(self.edges))
        counts += np.arange(len(counts), dtype=np.int32)
        return counts

    @cached_property
    def size_field(self) -> str | None:
        """What measures a name's size: the first of `SIZES` that the file has."""
        return next((key for key in SIZES if key in self.fields and (self.fields[key] > 0).any()), None)

    @cached_property
    def vanishing(self) -> Ints:
        """The cell of the last close of each name that then leaves with no delisting return."""
        closed = np.flatnonzero(self.fields["closes"] == 1)
        last = closed[run_edges(self.asset[closed])[1:] - 1]
        # A return after that close is earned. One that comes after a gap is nobody's outcome.
        follows = self.delisted[self.age[self.delisted] > 0] - 1
        return np.setdiff1d(last[self.month[last] < self.last_month], np.append(self.delisted, follows))

    def cell(self, asset: Ints, month: Ints) -> Ints:
        return (self.edges[:-1] - self.first).take(asset) + month

    def asset_of(self, cells: Ints) -> Ints:
        """`asset[cells]`, for a few cells."""
        return self.edges.searchsorted(cells, "right") - 1

    def running(self, cells: Ints) -> Ints:
        """Those of some ascending `cells` that have their asset's next month among them too."""
        return cells[:-1][(np.diff(cells) == 1) & (np.diff(self.asset_of(cells)) == 0)]

    def count_by_month(self, flags: Flags) -> Ints:
        """How many of each month's cells are flagged, from the first month to the last."""
        counts = np.zeros(self.last_month - self.first_month + 1, np.int32)
        _count_by_month(flags, self.edges, self.first - self.first_month, counts)
        return counts

    def in_months(self, flags: Flags) -> Flags:
        """The cells of the months that are flagged, from the first month to the last."""
        flagged = np.empty(self.edges[-1], bool)
        _in_months(flags, self.edges, self.first - self.first_month, flagged)
        return flagged

    def next_month(self, field: str) -> Floats:
        """For each cell, the value a calendar month later; NaN once the asset has gone."""
        later = np.roll(self.fields[field], -1)
        later[self.edges[1:] - 1] = np.nan
        return later

    def parts(self, cells: int) -> list["History"]:
        """Views of whole assets, with about so many cells each."""
        parts = []
        for some in spans(run_edges(self.edges[:-1] // cells)):
            edges = self.edges[some.start : some.stop + 1]
            fields = {name: values[edges[0] : edges[-1]] for name, values in self.fields.items()}
            parts.append(
                replace(self, assets=self.assets[some], first=self.first[some], edges=edges - edges[0], fields=fields)
            )
        return parts

    def onward(self, cells: Ints, months: int) -> Floats:
        """Cells × months: the returns after each of `cells`. NaN from the first month that has none."""
        returns = np.empty((len(cells), months))
        _onward(self.fields["ret"], cells, self.edges[self.asset[cells] + 1], returns)
        return returns

    def spells(self, asset: Ints, first: Ints, last: Ints) -> tuple[Ints, Ints]:
        """The cells inside each spell of months, and the spell that each came from."""
        first, last = np.maximum(first, self.first[asset]), np.minimum(last, self.last[asset])
        lengths = np.where(asset >= 0, np.maximum(last - first + 1, 0), 0)
        spell = np.repeat(np.arange(len(asset)), lengths)
        steps = np.arange(len(spell)) - (np.cumsum(lengths) - lengths)[spell]
        return self.cell(asset, first)[spell] + steps, spell


@kernel
def _count_by_month(flags: Flags, edges: Ints, first: Ints, counts: Ints) -> None:
    for asset in range(len(first)):
        own, months = flags[edges[asset] : edges[asset + 1]], counts[first[asset] :]
        for at in range(len(own)):
            months[at] += own[at]


@kernel
def _in_months(flags: Flags, edges: Ints, first: Ints, flagged: Flags) -> None:
    for asset in range(len(first)):
        own, months = flagged[edges[asset] : edges[asset + 1]], flags[first[asset] :]
        for at in range(len(own)):
            own[at] = months[at]


@kernel
def _onward(ret: Floats, cells: Ints, ends: Ints, returns: Floats) -> None:
    for row in range(len(cells)):
        value = 0.0
        for later in range(returns.shape[1]):
            cell = cells[row] + later + 1
            value = ret[cell] if cell < ends[row] and value == value else np.nan
            returns[row, later] = value
