"""The one pass over the rows: a year of the panel in, its cross-products out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from outsample._core.arrays import Floats, Ints, kernel, run_edges, spans, stable_order
from outsample._core.dates import year_of
from outsample.features import Panel
from outsample.models._settings import Model
from outsample.models.elastic_net import draws
from outsample.models.elastic_net.coefficient_tests import MonthlyProducts
from outsample.models.elastic_net.moments import PERCENT, Moments, robust_centre
from outsample.risk import Residuals
from outsample.schedule import HOLDOUT, Fold


@dataclass(frozen=True)
class YearSums:
    """What one year of outcomes gives, to train on and to be tested on."""

    moments: Moments
    signs: Floats
    """Repeats × months."""
    by_month: Floats
    """Each month's cross-products, with the unclipped residual as the target."""
    months: Ints
    products: MonthlyProducts


class ColumnBlock(NamedTuple):
    """The characteristics from row `first` on, for a year or so. No more than that need be in memory."""

    first: int
    columns: list[Floats]


class Design:
    """The rows that can be forecast and trained on, by the year in which outcomes are earned."""

    def __init__(self, panel: Panel, residuals: Residuals, settings: Model, last: Fold) -> None:
        assert panel.factors is not None
        self.panel, self.residuals, self.settings, self.factors = (panel, residuals, settings, panel.factors)
        self.controls = 1 + len(panel.factors.names)
        self._keys = draws.asset_keys(panel.assets, settings.seed)
        rows = np.flatnonzero(panel.complete & ~np.isnan(residuals.loadings[:, 0]))
        self._holdout_from = last.train_end + 1
        years = year_of(panel.month[rows] + 1)
        if last.test_year == HOLDOUT:
            years[panel.month[rows] >= last.train_end] = HOLDOUT
        self.forecastable = {int(years[span.start]): rows[span] for span in spans(run_edges(years)) if len(rows)}
        known = {year: rows[~np.isnan(panel.outcome[rows])] for year, rows in self.forecastable.items()}
        self.trainable = {year: rows for year, rows in known.items() if len(rows)}

    @property
    def year_bytes(self) -> int:
        """About what the sums of one year take while they are made."""
        width = self.controls + len(self.panel.columns) + 1
        return width * (
            16 * max(map(len, self.forecastable.values())) + 8 * draws.BUCKETS * (width + self.settings.sign_flips)
        )

    def slab(self, rows: Ints) -> ColumnBlock:
        first = int(rows.min())
        return ColumnBlock(first, [column[first : rows.max() + 1] for column in self.panel.columns.values()])

    def centre(self, year: int, slab: ColumnBlock) -> Floats:
        sample = self.trainable[year][:: max(1, len(self.trainable[year]) // 31)] - slab.first
        typical = [robust_centre(column[sample]) for column in slab.columns]
        return np.array([0.0] * self.controls + typical + [0.0])

    def gather(self, slab: ColumnBlock, rows: Ints, centre: Floats, target: Floats) -> Floats:
        """Columns × rows of [1, factors, characteristics − centre, target in percent]."""
        block, places = np.empty((len(centre), len(rows))), rows - slab.first
        block[0] = 1.0
        block[1 : self.controls] = self.factors.at(self.panel.month[rows] + 1).T
        for at, column in enumerate(slab.columns, self.controls):
            _take_centred(column, places, centre[at], block[at])
        block[-1] = PERCENT * target
        return block

    def year_sums(self, year: int) -> YearSums | None:
        """None for the months of a live forecast, if none of their outcomes is known."""
        if year not in self.trainable:
            return None
        rows = self.trainable[year]
        centre = self.centre(year, slab := self.slab(rows))
        earned = self.panel.month[rows] + 1
        edges = run_edges(earned)
        months = earned[edges[:-1]]
        by_month, with_loadings = [], []
        for month in spans(edges):
            block = self.gather(slab, rows[month], centre, self.residuals.residual[rows[month]])
            by_month.append(block @ block.T)
            with_loadings.append(block @ self.residuals.loadings[rows[month]])
        sums = np.stack(by_month)

        def for_fitting(some: Ints) -> Floats:
            return self.gather(slab, some, centre, self.panel.winsorized[some] - self.residuals.hedge[some])

        signs, place = self._signs(year, months)
        products = self._demeaned_products(months, sums, np.stack(with_loadings))
        return YearSums(self.moments(year, centre, for_fitting), signs[:, place], sums, months, products)

    def _demeaned_products(self, months: Ints, sums: Floats, with_loadings: Floats) -> MonthlyProducts:
        """From months × columns × columns, and months × columns × factors. The first column is the constant."""
        both = np.concatenate([sums[:, :, -1:], PERCENT * with_loadings], axis=2)
        means = sums[:, self.controls : -1, :1] / sums[:, :1, :1]
        centred, factors = both[:, self.controls : -1] - means * both[:, :1], self.factors.at(months)
        return MonthlyProducts(
            months, centred[:, :, 0], centred[:, :, 1:].swapaxes(1, 2) * factors[:, :, None], factors
        )

    def moments(self, year: int, centre: Floats, block_of: Callable[[Ints], Floats]) -> Moments:
        """Sum one year's rows by bucket, where `block_of` gives the columns of some rows."""
        rows = self.trainable[year]
        bucket = draws.buckets(self._keys[self.panel.asset[rows]], year)
        rows = rows[stable_order(bucket)]
        edges = np.append(0, np.bincount(bucket, minlength=draws.BUCKETS).cumsum())
        block, width = block_of(rows), len(centre)
        signs, month = self._signs(year, self.panel.month[rows] + 1)
        gram = np.empty((draws.BUCKETS, width, width))
        with_target = np.empty((draws.BUCKETS, signs.shape[1], width))
        by_month = np.zeros((signs.shape[1], len(rows)))
        by_month[month, np.arange(len(rows))] = block[-1]
        for at, span in enumerate(spans(edges)):
            part = block[:, span]
            np.matmul(part, part.T, out=gram[at])
            np.matmul(by_month[:, span], part.T, out=with_target[at])
        return Moments(centre, gram, signs @ with_target)

    def forecast(self, year: int, mean: Floats, weights: Floats) -> Floats:
        """(characteristic − mean) · weights for the year's rows, whatever became of them."""
        rows = self.forecastable[year]
        total, centred, places = np.zeros(len(rows)), np.empty(len(rows)), rows - rows[0]
        for column, centre, weight in zip(self.panel.columns.values(), mean, weights, strict=True):
            if weight:
                _take_centred(column[rows[0] : rows[-1] + 1], places, centre, centred)
                centred *= weight
                total += centred
        return total

    def _signs(self, year: int, earned: Ints) -> tuple[Floats, Ints]:
        """Repeats × months of the year, and the place among those of each of `earned`."""
        place = earned - self._holdout_from if year == HOLDOUT else earned % 12
        months = max(12, int(place.max()) + 1)
        return draws.signs(self.settings.seed, year, self.settings.sign_flips, months), place


@kernel
def _take_centred(column: Floats, rows: Ints, centre: float, out: Floats) -> None:
    for at in range(len(rows)):
        out[at] = column[np.uint64(rows[at])] - centre
