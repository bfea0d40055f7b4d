"""The panel: one row for each asset in the universe at each formation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Floats, Ints, run_edges, spans
from outsample._core.calendar import end_dates
from outsample.data._factors import FactorReturns
from outsample.data._universe import Formations


@dataclass(frozen=True)
class Panel:
    """Rows are in order of formation and then asset. Returns are decimals."""

    assets: Sequence[str]
    asset: Ints
    """Each row's place in `assets`."""
    month: Ints
    """Each row's formation. Its outcome is earned in the month after."""
    outcome: Floats
    """The next month's excess return; NaN for a name that vanished or broke."""
    winsorized: Floats
    columns: dict[str, Floats]
    complete: Flags
    """Rows with every characteristic. The others serve only to estimate loadings."""
    factors: FactorReturns | None
    formations: Formations
    overnight: Floats | None = None
    """The part of the outcome that someone who buys at the next open misses."""
    rivals: dict[str, tuple[str, float]] = field(default_factory=dict)
    """Columns that a cut drops if their correlation with another passes a limit."""
    borrow: dict[str, Floats] = field(default_factory=dict)

    def trading(self, name: str, rows: Ints) -> Floats:
        """A field such as `price`, `dollar_volume` or `borrow_fee` at formation; NaN if no file has it."""
        if name in self.borrow:
            return self.borrow[name][rows]
        values = self.formations.history.fields.get(name)
        return np.full(len(rows), np.nan) if values is None else values[self.formations.cell[rows]]

    @cached_property
    def edges(self) -> Ints:
        """Where each formation's rows start, and the number of rows."""
        return run_edges(self.month)

    def release_columns(self) -> None:
        """Free the characteristics' values, which are most of a run's memory. Their names stay."""
        self.columns.update(dict.fromkeys(self.columns, np.empty(0)))

    def keys(self, rows: Ints) -> pl.DataFrame:
        """`date` and `asset` of some rows."""
        names = pl.Series(self.assets, dtype=pl.String).gather(self.asset[rows])
        return pl.DataFrame({"date": end_dates(self.month[rows]), "asset": names})


def winsorize(values: Floats, edges: Ints, share: float) -> Floats:
    """Clip `share` of each tail between each pair of `edges`, at NumPy's default quantiles."""
    clipped = values.copy()
    for month in spans(edges):
        ordered = np.sort(values[month][~np.isnan(values[month])])
        if len(ordered):
            places = np.array([share, 1 - share]) * (len(ordered) - 1)
            np.clip(values[month], *np.interp(places, np.arange(len(ordered)), ordered), out=clipped[month])
    return clipped
