"""The textbook form: residuals from each asset's own fit inside the training window."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from outsample._core.arrays import Floats, Ints, kernel
from outsample._core.threads import in_threads
from outsample.models.elastic_net.design import BucketSums, ColumnBlock, Design
from outsample.models.elastic_net.moments import Moments


def in_window_moments(design: Design, years: Sequence[int]) -> Moments:
    """Cross-products of the return and the characteristics, each regressed asset by asset."""
    panel = design.panel
    excess = panel.winsorized_outcome()
    centre = design.centre(*next(design.batches(years[0])))
    sums = np.zeros((len(panel.assets), design.controls, design.width))
    for year in years:
        for rows, block in design.batches(year):
            _add_by_asset(np.ascontiguousarray(design.matrix(block, centre, excess, rows).T), panel.asset[rows], sums)
    slopes = _slopes(sums, design.controls, panel.schedule.periods_in(design.settings.pooled_months))

    def residuals(block: ColumnBlock, rows: Ints) -> Floats:
        matrix = np.ascontiguousarray(design.matrix(block, centre, excess, rows).T)
        _subtract_fits(matrix, panel.asset[rows], slopes)
        return matrix.T

    def moments_of(year: int) -> Moments:
        by_bucket = BucketSums(design, year)
        for rows, block in design.batches(year):
            by_bucket.add(rows, partial(residuals, block))
        return by_bucket.moments(centre)

    each_year = in_threads(moments_of, years, design.year_bytes)
    total = next(each_year)
    for later in each_year:
        total.add(later)
    return total


def _slopes(sums: Floats, controls: int, pooled_periods: int) -> Floats:
    """Assets × controls × columns. Short histories share factor slopes and keep an intercept."""
    counts = sums[:, 0, 0]
    means = sums[:, 0] / np.maximum(counts, 1)[:, None]
    scatter = sums[:, 1:] - sums[:, 1:, :1] * means[:, None]
    short = counts <= pooled_periods
    scatter[short] = scatter[short].sum(axis=0)
    slopes = np.linalg.pinv(scatter[:, :, 1:controls], 1e-11, hermitian=True) @ scatter[:, :, controls:]
    intercepts = means[:, None, controls:] - means[:, None, 1:controls] @ slopes
    return np.concatenate([intercepts, slopes], axis=1)


@kernel
def _add_by_asset(rows: Floats, asset: Ints, sums: Floats) -> None:
    for row in range(len(rows)):
        for control in range(sums.shape[1]):
            total, weight = sums[asset[row], control], rows[row, control]
            for column in range(len(total)):
                total[column] += weight * rows[row, column]


@kernel
def _subtract_fits(rows: Floats, asset: Ints, slopes: Floats) -> None:
    controls = slopes.shape[1]
    for row in range(len(rows)):
        left = rows[row, controls:]
        for control in range(controls):
            own, weight = slopes[asset[row], control], rows[row, control]
            for column in range(len(left)):
                left[column] -= weight * own[column]
