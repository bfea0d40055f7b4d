"""The panel: one row for each asset in the universe at each formation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Floats, Ints, or_zero, spans
from outsample._core.dates import end_dates
from outsample.features._sectors import Sectors
from outsample.io import Column
from outsample.market import FactorReturns, Formations


@dataclass(frozen=True)
class Panel:
    """Rows are in order of formation and then asset. Returns are decimals."""

    formations: Formations
    columns: dict[str, Column]
    complete: Flags
    """Rows with every characteristic. The others serve only to estimate loadings."""
    known: Ints
    """Columns × formations: how many rows had a value before any was filled."""
    factors: FactorReturns | None
    clipped_share: float
    sectors: Sectors | None
    sector_neutral: bool
    """Whether columns are, and residuals are to be, demeaned inside each month's sectors."""
    rivals: dict[str, tuple[str, float]]
    """Columns that a cut drops if their correlation with another passes a limit."""
    borrow: dict[str, Floats]

    @property
    def assets(self) -> Sequence[str]:
        return self.formations.history.assets

    @cached_property
    def asset(self) -> Ints:
        """Each row's place in `assets`."""
        return self.formations.by_row(self.formations.history.asset)

    @property
    def month(self) -> Ints:
        """Each row's formation. Its outcome is earned in the month after."""
        return self.formations.month

    @property
    def edges(self) -> Ints:
        """Where each formation's rows start, and the number of rows."""
        return self.formations.edges

    @cached_property
    def outcome(self) -> Floats:
        """The next month's excess return; NaN for a name that vanished or broke."""
        ret = self._next("ret")
        if self.factors:
            ret -= np.repeat(self.factors.risk_free_at(self.formations.months + 1), np.diff(self.edges))
        return ret

    @cached_property
    def winsorized(self) -> Floats:
        return winsorize(self.outcome, self.edges, self.clipped_share)

    @cached_property
    def overnight(self) -> Floats | None:
        """The part of the outcome that someone who buys at the next open misses."""
        if "overnight" not in self.formations.history.fields:
            return None
        gap = or_zero(self._next("overnight"))
        return (1 + self._next("ret")) * np.divide(gap, 1 + gap, out=np.zeros_like(gap), where=gap > -1)

    def trading(self, name: str, rows: Ints) -> Floats:
        """A field such as `price`, `dollar_volume` or `borrow_fee` at formation; NaN if no file has it."""
        if name in self.borrow:
            return self.borrow[name][rows]
        values = self.formations.history.fields.get(name)
        return np.full(len(rows), np.nan) if values is None else values[self.formations.cell[rows]]

    def keys(self, rows: Ints) -> pl.DataFrame:
        """`date` and `asset` of some rows."""
        names = pl.Series(self.assets, dtype=pl.String).gather(self.asset[rows])
        return pl.DataFrame({"date": end_dates(self.month[rows]), "asset": names})

    def _next(self, field: str) -> Floats:
        return self.formations.by_row(self.formations.history.next_month(field))


def winsorize(values: Floats, edges: Ints, share: float) -> Floats:
    """Clip `share` of each tail between each pair of `edges`, at NumPy's default quantiles."""
    clipped = values.copy()
    for month in spans(edges):
        ordered = np.sort(values[month][~np.isnan(values[month])])
        if len(ordered):
            places = np.array([share, 1 - share]) * (len(ordered) - 1)
            np.clip(values[month], *np.interp(places, np.arange(len(ordered)), ordered), out=clipped[month])
    return clipped
