"""Every asset's periods, laid end to end so that a lag is a step back in one array."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Floats, Ints, kernel, run_edges, span_of_rows, spans
from outsample.schedule import Schedule

SIZES = {"market_cap": "market value", "dollar_volume": "dollar volume"}


@dataclass(frozen=True)
class History:
    """One cell for each period from an asset's first to its last. A gap is a cell of NaN.

    It has those of these fields that the file can fill:

    | field | meaning |
    |---|---|
    | `ret` | from the period before, delisting returns included; NaN after a period without a quote |
    | `closes` | 1 if there is a good quote on the period's last bar, and the asset has not paid out |
    | `price`, `market_cap`, `half_spread`, `share_code` | at the last good quote |
    | `rise`, `rise_day` | the largest growth from one quote to the next, and its day; not for a trusted vendor |
    | `dollar_volume` | the mean for a day, over the period or, if that is shorter, over the last month |
    | `impact` | the mean size of a bar's return for each dollar traded |
    | `bridged_ret` | in periods under a month: `ret`, but 0 in a gap of up to a month, then the whole move |

    These describe the days inside a period, where it has several:

    | field | meaning |
    |---|---|
    | `days`, `day_sum`, `day_squares` | how many daily returns there are, their sum, and the sum of their squares |
    | `best_day`, `final_day` | the largest of them, and the last |
    | `high` | the highest close over the last |
    | `overnight` | in months only: the return up to the first open, or the first close without one |
    """

    schedule: Schedule
    assets: list[str]
    first: Ints
    """Each asset's first period."""
    edges: Ints
    """Where each asset's cells start, and the number of cells."""
    fields: dict[str, Floats]
    daily: bool
    """Whether the bars are daily."""
    delisted: Ints
    """The cells whose return is known to hold a delisting return, however it came."""

    @classmethod
    def spanning(cls, schedule: Schedule, assets: list[str], first: Ints, last: Ints, daily: bool) -> "History":
        """With no fields yet, from each asset's `first` period to its `last`."""
        edges = np.append(0, np.cumsum(last - first + 1, dtype=np.int64))
        return cls(schedule, assets, first, edges, {}, daily, delisted=np.empty(0, np.int64))

    @property
    def first_period(self) -> int:
        return int(self.first.min())

    @property
    def last_period(self) -> int:
        return len(self.schedule) - 1

    @property
    def last(self) -> Ints:
        """Each asset's last period."""
        return self.first + np.diff(self.edges) - 1

    @cached_property
    def asset(self) -> Ints:
        return span_of_rows(self.edges, np.int32)

    @cached_property
    def age(self) -> Ints:
        """How many earlier cells belong to the same asset."""
        return self._counting_from(np.zeros_like(self.first))

    @cached_property
    def period(self) -> Ints:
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
        closed = np.flatnonzero(self.has_close)
        last = closed[run_edges(self.asset[closed])[1:] - 1]
        # A return after that close is earned. One that comes after a gap is nobody's outcome.
        follows = self.delisted[self.age[self.delisted] > 0] - 1
        return np.setdiff1d(last[self.period[last] < self.last_period], np.append(self.delisted, follows))

    def cell(self, asset: Ints, period: Ints) -> Ints:
        return (self.edges[:-1] - self.first).take(asset) + period

    def look_up(self, values: Floats, asset: Ints, period: Ints) -> Floats:
        """From values by cell; NaN for a period outside the asset's life."""
        alive = (period >= self.first[asset]) & (period <= self.last[asset])
        return np.where(alive, values.take(self.cell(asset, period), mode="clip"), np.nan)

    def as_table(self, values: np.ndarray, missing: float = np.nan) -> np.ndarray:
        """Values by cell as periods × assets. A last row, all `missing`, serves for period −1."""
        table = np.full((len(self.schedule) + 1, len(self.assets)), missing, values.dtype)
        table[self.period, self.asset] = values
        return table

    def keys(self, period: Ints, asset: Ints) -> pl.DataFrame:
        """`date` and `asset`."""
        dates = pl.Series(self.schedule.date(np.arange(len(self.schedule))))
        return pl.DataFrame(
            {"date": dates.gather(period), "asset": pl.Series(self.assets, dtype=pl.String).gather(asset)}
        )

    def asset_of(self, cells: Ints) -> Ints:
        """`asset[cells]`, for a few cells."""
        return self.edges.searchsorted(cells, "right") - 1

    def count_by_period(self, flags: Flags) -> Ints:
        """How many of each period's cells are flagged, from the first period to the last."""
        counts = np.zeros(self.last_period - self.first_period + 1, np.int32)
        _count_by_period(flags, self.edges, self.first - self.first_period, counts)
        return counts

    def in_periods(self, flags: Flags) -> Flags:
        """The cells of the periods that are flagged, from the first period to the last."""
        flagged = np.empty(self.edges[-1], bool)
        _in_periods(flags, self.edges, self.first - self.first_period, flagged)
        return flagged

    @property
    def has_close(self) -> Flags:
        """By cell: whether the asset has a good quote at the period's close."""
        return self.fields["closes"] == 1

    def next_period(self, values: Floats) -> Floats:
        """For each cell, the value a period later; NaN once the asset has gone."""
        later = np.roll(values, -1)
        later[self.edges[1:] - 1] = np.nan
        return later

    def parts(self, cells: int) -> list["History"]:
        """Views of whole assets, with about so many cells each."""
        parts = []
        for assets in spans(run_edges(self.edges[:-1] // cells)):
            edges = self.edges[assets.start : assets.stop + 1]
            fields = {name: values[edges[0] : edges[-1]] for name, values in self.fields.items()}
            parts.append(
                replace(
                    self, assets=self.assets[assets], first=self.first[assets], edges=edges - edges[0], fields=fields
                )
            )
        return parts

    def onward(self, values: Floats, cells: Ints, periods: int) -> Floats:
        """Cells × periods: the values after each of `cells`. NaN from the first period that has none."""
        returns = np.empty((len(cells), periods))
        _onward(values, cells, self.edges[self.asset[cells] + 1], returns)
        return returns

    def spells(self, asset: Ints, first: Ints, last: Ints) -> tuple[Ints, Ints]:
        """The cells inside each spell of periods, and the spell that each came from."""
        first = np.maximum(first, self.first[asset])
        last = np.minimum(last, self.last[asset])
        lengths = np.where(asset >= 0, np.maximum(last - first + 1, 0), 0)
        spell = np.repeat(np.arange(len(asset)), lengths)
        steps = np.arange(len(spell)) - (np.cumsum(lengths) - lengths)[spell]
        return self.cell(asset, first)[spell] + steps, spell


@kernel
def _count_by_period(flags: Flags, edges: Ints, first: Ints, counts: Ints) -> None:
    for asset in range(len(first)):
        cells = flags[edges[asset] : edges[asset + 1]]
        periods = counts[first[asset] :]
        for at in range(len(cells)):
            periods[at] += cells[at]


@kernel
def _in_periods(flags: Flags, edges: Ints, first: Ints, flagged: Flags) -> None:
    for asset in range(len(first)):
        cells = flagged[edges[asset] : edges[asset + 1]]
        periods = flags[first[asset] :]
        for at in range(len(cells)):
            cells[at] = periods[at]


@kernel
def _onward(ret: Floats, cells: Ints, ends: Ints, returns: Floats) -> None:
    for row in range(len(cells)):
        value = 0.0
        for later in range(returns.shape[1]):
            cell = cells[row] + later + 1
            value = ret[cell] if cell < ends[row] and not np.isnan(value) else np.nan
            returns[row, later] = value
