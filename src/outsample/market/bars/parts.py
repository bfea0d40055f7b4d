"""How the rows of bars are kept: in parts of whole assets, so that few are in memory at a time."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from outsample._core.arrays import Ints
from outsample.io import Column
from outsample.market.bars.sorting import MergedColumn

AT_THE_CLOSE = ("price", "market_cap", "half_spread", "share_code")
"""The columns of which a period takes the value at its last good quote."""


@dataclass(frozen=True)
class _Shortened:
    """A column without each asset's last rows. They are left out as it is read, so a cut copies nothing."""

    column: "Column | MergedColumn | _Shortened"
    runs: Ints
    """How many rows to keep and how many to leave out, by turns."""

    def __getitem__(self, rows: slice) -> np.ndarray:
        kept = np.repeat(np.arange(len(self.runs)) % 2 == 0, self.runs)
        return self.column[:][kept][rows]


@dataclass(frozen=True)
class Part:
    """The rows of some consecutive assets, in order of asset and day. A missing number is NaN.

    | column | meaning |
    |---|---|
    | `day` | the row's date in the file |
    | `good` | whether it is a good quote |
    | `growth` | one plus the return since the asset's last good quote |
    | `ret` | that return as the file states it; only in weekly and monthly files of returns |
    | `carries` | whether it holds the returns of idle rows before it; only in files of returns |
    | `open_ratio`, `opens_at_last_close` | the open over the close, and whether it repeats the close before |
    | `dollar_volume`, `AT_THE_CLOSE` | as in `ReturnsLayout` |
    """

    first_asset: int
    edges: Ints
    """Where each asset's rows start, and the number of rows."""
    columns: Mapping[str, Column | MergedColumn | _Shortened]

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name][:]

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    @property
    def assets(self) -> slice:
        return slice(self.first_asset, self.first_asset + len(self.edges) - 1)

    def by_row(self, by_asset: np.ndarray) -> np.ndarray:
        """From a value for each of all the assets."""
        return np.repeat(by_asset[self.assets], np.diff(self.edges))

    def cut(self, last_day: int, first_asset: int) -> tuple["Part", Ints]:
        """The rows up to `last_day`, and which of the part's assets have any. Those are numbered from `first_asset`."""
        kept = np.add.reduceat(self["day"] <= last_day, self.edges[:-1], dtype=np.int64)
        dropped = np.diff(self.edges) - kept
        columns = self.columns
        if dropped.any():
            runs = np.column_stack([kept, dropped]).ravel()
            columns = {name: _Shortened(column, runs) for name, column in columns.items()}
        part = Part(first_asset, np.append(0, kept[kept > 0].cumsum()), columns)
        return part, self.first_asset + np.flatnonzero(kept)
