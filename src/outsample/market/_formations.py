"""The rows of a panel, and moving values between them and the cells of the history."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, gather, kernel, scatter, span_of_rows
from outsample.market._history import History


@dataclass(frozen=True)
class Formations:
    """Some of a history's cells as rows, in order of period and then asset."""

    history: History
    periods: Ints
    """By formation: its period in the schedule."""
    edges: Ints
    """Where each formation's rows start, and the number of rows."""
    row_of_cell: Ints
    """By cell: its row, or `len(self)` if it has none."""

    @classmethod
    def of(cls, history: History, inside: Flags) -> "Formations":
        start = history.first_period
        counts = history.count_by_period(inside)
        edges = np.append(0, counts.cumsum())
        row_of_cell = np.empty(len(inside), np.int32)
        _number_rows(inside, history.edges, history.first - start, edges.astype(np.int32), row_of_cell)
        return cls(history, start + np.flatnonzero(counts).astype(np.int32), np.unique(edges), row_of_cell)

    @classmethod
    def everywhere(cls, history: History) -> "Formations":
        """A row for every cell, in the universe or not."""
        return cls.of(history, np.ones(history.edges[-1], bool))

    def on(self, finer: History) -> "Formations":
        """The same rows, as cells of a history whose closes include this one's."""
        if finer is self.history:
            return self
        period = finer.schedule.period_of(self.history.schedule.closes)[self.period]
        inside = np.zeros(finer.edges[-1], bool)
        inside[finer.cell(self.asset, period)] = True
        return Formations.of(finer, inside)

    def __len__(self) -> int:
        return int(self.edges[-1])

    @cached_property
    def cell(self) -> Ints:
        return self.by_row(np.arange(len(self.row_of_cell), dtype=np.int32))

    @cached_property
    def asset(self) -> Ints:
        return self.by_row(self.history.asset)

    @cached_property
    def period(self) -> Ints:
        return np.repeat(self.periods, np.diff(self.edges))

    @cached_property
    def formation(self) -> Ints:
        """Each row's place among the formations."""
        return span_of_rows(self.edges)

    def by_row(self, by_cell: np.ndarray) -> np.ndarray:
        """`by_cell[cell]`, six times as fast: in the order of the cells, few places are in use at a time."""
        return scatter(by_cell, self.row_of_cell, len(self))

    def by_cell(self, by_row: np.ndarray, missing: float = np.nan) -> Floats:
        """`missing` in a cell that has no row."""
        return gather(np.append(by_row, np.float64(missing)), self.row_of_cell)


@kernel
def _number_rows(inside: Flags, edges: Ints, first: Ints, next_row: Ints, row_of_cell: Ints) -> None:
    """`next_row` starts as each period's first row, and ends with the number of rows."""
    outside = next_row[-1]
    for asset in range(len(first)):
        has_row = inside[edges[asset] : edges[asset + 1]]
        rows = row_of_cell[edges[asset] : edges[asset + 1]]
        cursor = next_row[first[asset] :]
        for at in range(len(has_row)):
            rows[at] = cursor[at] if has_row[at] else outside
            cursor[at] += has_row[at]
