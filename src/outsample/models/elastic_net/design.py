"""The one pass over the rows: a year of the panel in, its cross-products out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from outsample._core.arrays import Floats, Ints, kernel, run_edges, spans, stable_order
from outsample._core.dates import december
from outsample.features import ROWS_AT_A_TIME
from outsample.models._forecaster import FoldData
from outsample.models._settings import Model
from outsample.models.elastic_net import draws
from outsample.models.elastic_net.coefficient_tests import PeriodProducts
from outsample.models.elastic_net.moments import CONSTANT, PERCENT, TARGET, Moments, robust_centre, thinned
from outsample.schedule import HOLDOUT_YEAR


@dataclass(frozen=True)
class YearSums:
    """What one year of outcomes gives, to train on and to be tested on."""

    moments: Moments
    signs: Floats
    """Repeats × periods."""
    by_period: Floats
    """Periods × columns × columns: each period's cross-products, with the unclipped residual as the target."""
    products: PeriodProducts


class ColumnBlock(NamedTuple):
    """The characteristics from row `first` on, for a batch of rows. No more than that need be in memory."""

    first: int
    columns: list[Floats]


class Design:
    """The matrix [1, factors, characteristics, target], a batch of rows at a time."""

    def __init__(self, data: FoldData, settings: Model) -> None:
        self.data = data
        self.panel = data.panel
        self.settings = settings
        self.controls = 1 + len(self.panel.factors.names)
        """How many columns are partialled out: the constant and the factors."""
        self.characteristics = slice(self.controls, TARGET)
        """Their places among the columns."""
        self.width = self.controls + len(self.panel.columns) + 1
        self.to_monthly_percent = PERCENT / self.panel.schedule.months_per_period
        """In these units a penalty has the same strength on every schedule."""
        self._target = data.target
        self._asset_keys = draws.asset_keys(self.panel.assets, settings.seed)

    @property
    def year_bytes(self) -> int:
        """About what the sums of one year take while they are made."""
        rows = min(max(map(len, self.data.forecastable.values())), 2 * ROWS_AT_A_TIME)
        return self.width * (16 * rows + 8 * draws.BUCKETS * (self.width + self.settings.sign_flips))

    def batches(self, year: int) -> Iterator[tuple[Ints, ColumnBlock]]:
        """A year's trainable rows, in whole formations."""
        rows = self.data.trainable[year]
        edges = run_edges(self.panel.period[rows])
        for formations in spans(run_edges(edges[:-1] // ROWS_AT_A_TIME)):
            batch = rows[edges[formations.start] : edges[formations.stop]]
            columns = [column[batch[0] : batch[-1] + 1] for column in self.panel.columns.values()]
            yield batch, ColumnBlock(first=batch[0], columns=columns)

    def centre(self, rows: Ints, block: ColumnBlock) -> Floats:
        """A typical value of each column, to subtract so that no digits are lost."""
        sample = thinned(rows) - block.first
        centre = np.zeros(self.width)
        centre[self.characteristics] = [robust_centre(column[sample]) for column in block.columns]
        return centre

    def matrix(self, block: ColumnBlock, centre: Floats, target: Floats, rows: Ints) -> Floats:
        """Columns × rows, less the `centre`. `target` is by row of the panel, in decimals."""
        matrix = np.empty((self.width, len(rows)))
        matrix[CONSTANT] = 1.0
        matrix[1 : self.controls] = self.panel.factors.at(self.panel.period[rows] + 1).T
        places = rows - block.first
        for at, column in enumerate(block.columns, self.controls):
            _take_centred(column, places, centre[at], matrix[at])
        matrix[TARGET] = self.to_monthly_percent * target[rows]
        return matrix

    def year_sums(self, year: int) -> YearSums | None:
        """The sums of one year. None if it has no known outcome, as the year of a live forecast may not."""
        if year not in self.data.trainable:
            return None
        residuals = self.data.residuals
        by_bucket = BucketSums(self, year)
        centre = None
        formed = []
        by_period = []
        with_loadings = []
        for rows, block in self.batches(year):
            if centre is None:
                centre = self.centre(rows, block)
            # Models train on the winsorized target, and are tested on the residual as it was.
            by_bucket.add(rows, partial(self.matrix, block, centre, self._target))
            whole = self.matrix(block, centre, residuals.residual, rows)
            for span in spans(run_edges(self.panel.period[rows])):
                matrix = whole[:, span]
                formed.append(self.panel.period[rows[span.start]])
                by_period.append(matrix @ matrix.T)
                with_loadings.append(matrix @ residuals.loadings[rows[span]])
        assert centre is not None
        earned = np.array(formed) + 1
        sums = np.stack(by_period)
        return YearSums(
            moments=by_bucket.moments(centre),
            signs=by_bucket.signs[:, by_bucket.month_of(earned)],
            by_period=sums,
            products=self._demeaned_products(earned, sums, np.stack(with_loadings)),
        )

    def _demeaned_products(self, earned: Ints, sums: Floats, with_loadings: Floats) -> PeriodProducts:
        """From `sums` (periods × columns × columns) and `with_loadings` (periods × columns × factors)."""
        # Periods × columns × [residual, loadings].
        products = np.concatenate([sums[:, :, TARGET, None], self.to_monthly_percent * with_loadings], axis=2)
        means = sums[:, self.characteristics, CONSTANT] / sums[:, CONSTANT, CONSTANT, None]
        centred = products[:, self.characteristics] - means[:, :, None] * products[:, None, CONSTANT]
        factors = self.panel.factors.at(earned)
        return PeriodProducts(
            periods=earned,
            months=self.panel.schedule.month(earned),
            with_residual=centred[:, :, 0],
            with_hedges=centred[:, :, 1:].swapaxes(1, 2) * factors[:, :, None],
            factors=factors,
        )

    def buckets(self, year: int) -> Ints:
        """Each asset's bucket in one year."""
        return draws.buckets(self._asset_keys, year)

    def forecast(self, year: int, mean: Floats, weights: Floats) -> Floats:
        """(characteristic − mean) · weights for the year's rows, whatever became of them."""
        rows = self.data.forecastable[year]
        places = rows - rows[0]
        total = np.zeros(len(rows))
        centred = np.empty(len(rows))
        for column, centre, weight in zip(self.panel.columns.values(), mean, weights, strict=True):
            if weight:
                _take_centred(column[rows[0] : rows[-1] + 1], places, centre, centred)
                centred *= weight
                total += centred
        return total


class BucketSums:
    """One year's cross-products by bucket of assets. The target's are also by month, whose sign a repeat may flip."""

    def __init__(self, design: Design, year: int) -> None:
        self._panel = design.panel
        self._bucket_of_asset = design.buckets(year)
        schedule = design.panel.schedule
        self._first_month = december(year - 1) + 1
        if year == HOLDOUT_YEAR:
            self._first_month = schedule.month(design.data.folds[-1].train_end + 1)
        last_earned = design.panel.period[design.data.trainable[year][-1]] + 1
        month_count = max(12, int(self.month_of(last_earned)) + 1)
        self.signs = draws.signs(design.settings.seed, year, design.settings.sign_flips, month_count)
        """Repeats × months."""
        self._gram = np.zeros((draws.BUCKETS, design.width, design.width))
        self._with_target = np.zeros((draws.BUCKETS, month_count, design.width))

    def month_of(self, periods: Ints) -> Ints:
        """The month in which each of some periods ends, counted from the year's first."""
        return self._panel.schedule.month(periods) - self._first_month

    def add(self, rows: Ints, matrix_of: Callable[[Ints], Floats]) -> None:
        """Adds some rows of the panel. `matrix_of` gives their columns × rows, in whatever order it is asked for."""
        bucket = self._bucket_of_asset[self._panel.asset[rows]]
        rows = rows[stable_order(bucket)]
        matrix = matrix_of(rows)
        month = self.month_of(self._panel.period[rows] + 1)
        months = slice(month.min(), month.max() + 1)
        # Each row's target stands in its own month and is zero elsewhere, so one product sums every month.
        target_by_month = np.zeros((months.stop - months.start, len(rows)))
        target_by_month[month - months.start, np.arange(len(rows))] = matrix[TARGET]
        edges = np.append(0, np.bincount(bucket, minlength=draws.BUCKETS).cumsum())
        for at, span in enumerate(spans(edges)):
            part = matrix[:, span]
            self._gram[at] += part @ part.T
            self._with_target[at, months] += target_by_month[:, span] @ part.T

    def moments(self, centre: Floats) -> Moments:
        """The sums so far, whose rows had `centre` subtracted."""
        return Moments(centre=centre, gram=self._gram, signed=self.signs @ self._with_target)


@kernel
def _take_centred(column: Floats, rows: Ints, centre: float, out: Floats) -> None:
    """out = column[rows] − centre. An unsigned index spares numba its check for a negative one."""
    for at in range(len(rows)):
        out[at] = column[np.uint64(rows[at])] - centre
