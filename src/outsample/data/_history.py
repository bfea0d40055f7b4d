"""Every asset's months, laid end to end so that a lag is a step back in one array."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outsample._core.arrays import Floats, Ints, kernel, span_of_rows
from outsample.data._shelf import Column

SIZES = {"market_cap": "market value", "dollar_volume": "dollar volume"}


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

    @classmethod
    def spanning(
        cls, assets: list[str], first: Ints, last: Ints, daily: bool, last_month: int, days: Ints
    ) -> "History":
        """With no fields yet, from each asset's `first` month to its `last`."""
        return cls(assets, first, np.append(0, np.cumsum(last - first + 1)), {}, daily, last_month, days)

    @classmethod
    def from_arrays(cls, assets: list[str], daily: bool, last_month: int, arrays: Mapping[str, Column]) -> "History":
        fields = {name: values[:] for name, values in arrays.items()}
        first, edges, days = (fields.pop(f"@{name}") for name in ("first", "edges", "days"))
        return cls(assets, first, edges, fields, daily, last_month, days)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"@first": self.first, "@edges": self.edges, "@days": self.days, **self.fields}

    @cached_property
    def asset(self) -> Ints:
        return span_of_rows(self.edges, np.int32)

    @cached_property
    def age(self) -> Ints:
        """How many earlier cells belong to the same asset."""
        return np.arange(self.edges[-1], dtype=np.int32) - np.repeat(
            self.edges[:-1].astype(np.int32), np.diff(self.edges)
        )

    @cached_property
    def month(self) -> Ints:
        return np.repeat(self.first, np.diff(self.edges)) + self.age

    @cached_property
    def size_field(self) -> str | None:
        """What measures a name's size: the first of `SIZES` that the file has."""
        return next((key for key in SIZES if key in self.fields and (self.fields[key] > 0).any()), None)

    def cell(self, asset: Ints, month: Ints) -> Ints:
        return (self.edges[:-1] - self.first).take(asset) + month

    def ahead(self, values: Floats, cells: Ints, months: int = 1) -> Floats:
        """The value some calendar months after each of `cells`; NaN once the asset has gone."""
        later = np.empty(len(cells))
        _ahead(values, self.age, cells, months, later)
        return later

    def onward(self, cells: Ints, months: int) -> Floats:
        """Cells × months: the returns after each of `cells`. NaN from the first month that has none."""
        returns = np.empty((len(cells), months))
        _onward(self.fields["ret"], cells, self.edges[self.asset[cells] + 1], returns)
        return returns

    def spells(self, asset: Ints, first: Ints, last: Ints) -> tuple[Ints, Ints]:
        """The cells inside each spell of months, and the spell that each came from."""
        final = self.first + np.diff(self.edges) - 1
        first, last = np.maximum(first, self.first[asset]), np.minimum(last, final[asset])
        lengths = np.where(asset >= 0, np.maximum(last - first + 1, 0), 0)
        spell = np.repeat(np.arange(len(asset)), lengths)
        steps = np.arange(len(spell)) - (np.cumsum(lengths) - lengths)[spell]
        return self.cell(asset, first)[spell] + steps, spell


@kernel
def _ahead(values: Floats, age: Ints, cells: Ints, months: int, later: Floats) -> None:
    for row in range(len(cells)):
        cell = np.uint64(cells[row] + months)
        later[row] = values[cell] if cell < len(age) and age[cell] >= months else np.nan


@kernel
def _onward(ret: Floats, cells: Ints, ends: Ints, returns: Floats) -> None:
    for row in range(len(cells)):
        value = 0.0
        for later in range(returns.shape[1]):
            cell = cells[row] + later + 1
            value = ret[cell] if cell < ends[row] and value == value else np.nan
            returns[row, later] = value
