"""Forecasts: a value for each date and asset, the fold that made it, and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints, run_edges, span_of_rows, spans


@dataclass(frozen=True, repr=False)
class Forecasts:
    """What a forecaster or a strategy thought of each asset at each formation. Higher is better.

    Rows are in order of formation and then asset.

    Parameters
    ----------
    dates : ndarray of datetime64
        The date of every formation.
    assets : sequence of str
        The name of every asset.
    period : ndarray of int
        Each row's place in `dates`.
    asset : ndarray of int
        Each row's place in `assets`.
    value : ndarray of float
        Each row's forecast, never NaN. A model's is the residual return of one period, in decimals.
    fold : ndarray of int
        The number of the fold that made each row, from 0.

    Examples
    --------
    >>> import numpy as np
    >>> from outsample import Forecasts
    >>> dates = np.array(["2020-01-31"], "datetime64[D]")
    >>> Forecasts.from_table(np.array([[0.2, np.nan, -0.1]]), dates, ["A", "B", "C"]).to_frame()["asset"].to_list()
    ['A', 'C']
    """

    dates: np.ndarray
    assets: Sequence[str]
    period: Ints
    asset: Ints
    value: Floats
    fold: Ints

    @classmethod
    def from_table(cls, scores: Floats, dates: np.ndarray, assets: Sequence[str]) -> "Forecasts":
        """From dates × assets of scores that needed no fit. What is not finite is no forecast."""
        known = np.isfinite(scores)
        period, asset = np.nonzero(known)
        return cls(dates, assets, period, asset, scores[known], fold=np.zeros(len(period), np.int16))

    def __len__(self) -> int:
        return len(self.value)

    def __repr__(self) -> str:
        return f"Forecasts({len(self):,} rows at {len(self.periods):,} formations)"

    @cached_property
    def edges(self) -> Ints:
        """Where each formation's rows start, and the number of rows."""
        return run_edges(self.period)

    @property
    def periods(self) -> Ints:
        """The formations that have rows."""
        return self.period[self.edges[:-1]]

    @cached_property
    def formation(self) -> Ints:
        """Each row's place in `periods`."""
        return span_of_rows(self.edges)

    @cached_property
    def rows_by_fold(self) -> list[slice]:
        """The rows of each fold."""
        return list(spans(run_edges(self.fold)))

    def to_frame(self) -> pl.DataFrame:
        """`date`, `asset`, `value` and `fold`."""
        names = pl.Series(self.assets, dtype=pl.String).gather(self.asset)
        return pl.DataFrame({"date": self.dates[self.period], "asset": names, "value": self.value, "fold": self.fold})
