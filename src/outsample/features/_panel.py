"""The panel: one row for each asset in the universe at each formation."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Floats, Ints, run_edges, spans
from outsample.features._sectors import Sectors
from outsample.io import Column
from outsample.market import FactorReturns, Formations
from outsample.schedule import Schedule

ROWS_AT_A_TIME = 1 << 16


@dataclass(frozen=True)
class Panel:
    """Rows are in order of formation and then asset. Returns are decimals."""

    formations: Formations
    columns: dict[str, Column]
    complete: Flags
    """Rows with every characteristic. The others serve only to estimate loadings."""
    known: Ints
    """Columns × formations: how many rows had a value before any was filled."""
    returns: Floats
    """By cell of the history. A row's outcome is made of the cell after its own."""
    factors: FactorReturns
    winsorized_share: float
    sectors: Sectors | None
    sector_neutral: bool
    """Whether columns are, and residuals are to be, demeaned inside each formation's sectors."""
    rivals: dict[str, tuple[str, float]]
    """Columns that a fold drops if their correlation with another passes a limit."""

    @property
    def schedule(self) -> Schedule:
        return self.formations.history.schedule

    @property
    def assets(self) -> Sequence[str]:
        return self.formations.history.assets

    @property
    def asset(self) -> Ints:
        """Each row's place in `assets`."""
        return self.formations.asset

    @property
    def period(self) -> Ints:
        """The period at whose close each row is formed. Its outcome is earned in the next."""
        return self.formations.period

    @property
    def edges(self) -> Ints:
        """Where each formation's rows start, and the number of rows."""
        return self.formations.edges

    @property
    def rival_places(self) -> list[tuple[int, int, float]]:
        """For each of `rivals`: the place of the column, that of its rival, and the limit."""
        names = list(self.columns)
        return [(names.index(name), names.index(rival), limit) for name, (rival, limit) in self.rivals.items()]

    @cached_property
    def outcome(self) -> Floats:
        """The next period's excess return; NaN for a name that vanished or broke."""
        outcome = self.formations.by_row(self.formations.history.next_period(self.returns))
        outcome -= np.repeat(self.factors.risk_free_at(self.formations.periods + 1), np.diff(self.edges))
        return outcome

    def winsorized_outcome(self) -> Floats:
        return winsorize(self.outcome, self.edges, self.winsorized_share)

    def cross_sections(self, formations: slice, columns: Iterable[int] | None = None) -> Iterator[tuple[slice, Floats]]:
        """For each of some formations, its rows, and columns × rows of values. Few rows are in memory at a time."""
        every = list(self.columns.values())
        chosen = every if columns is None else [every[at] for at in columns]
        edges = self.edges[formations.start : formations.stop + 1]
        for batch in spans(run_edges((edges[:-1] - edges[0]) // ROWS_AT_A_TIME)):
            first = edges[batch.start]
            block = np.array([column[first : edges[batch.stop]] for column in chosen])
            for rows in spans(edges[batch.start : batch.stop + 1]):
                yield rows, block[:, rows.start - first : rows.stop - first].astype(float)

    def field(self, name: str, rows: Ints) -> Floats:
        """A field of the history, such as `price` or `dollar_volume`, at formation; NaN if the file lacks it."""
        values = self.formations.history.fields.get(name)
        return np.full(len(rows), np.nan) if values is None else values[self.formations.cell[rows]]

    def keys(self, rows: Ints) -> pl.DataFrame:
        """`date` and `asset` of some rows."""
        return self.formations.history.keys(self.period[rows], self.asset[rows])


def winsorize(values: Floats, edges: Ints, share: float) -> Floats:
    """Clip `share` of each tail between each pair of `edges`, at NumPy's default quantiles."""
    clipped = values.copy()
    for rows in spans(edges):
        ordered = np.sort(values[rows][~np.isnan(values[rows])])
        if len(ordered):
            places = np.array([share, 1 - share]) * (len(ordered) - 1)
            np.clip(values[rows], *np.interp(places, np.arange(len(ordered)), ordered), out=clipped[rows])
    return clipped
