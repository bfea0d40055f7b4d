"""The textbook form: residuals from each asset's own fit inside the training window."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from outsample._core.arrays import Floats, Ints, kernel
from outsample._core.threads import in_threads
from outsample.models.elastic_net.design import BucketSums, ColumnBlock, Design
from outsample.models.elastic_net.moments import CONSTANT, Moments


def in_window_moments(design: Design, years: Sequence[int]) -> Moments:
    """Cross-products of the return and the characteristics, each regressed asset by asset."""
    panel = design.panel
    excess = panel.winsorized_outcome()
    centre = design.centre(*next(design.batches(years[0])))

    def rows_by_columns(block: ColumnBlock, rows: Ints) -> Floats:
        return np.ascontiguousarray(design.matrix(block, centre, excess, rows).T)

    sums = np.zeros((len(panel.assets), design.controls, design.width))
    for year in years:
        for rows, block in design.batches(year):
            _add_by_asset(rows_by_columns(block, rows), panel.asset[rows], sums)
    slopes = _slopes(sums, design.controls, panel.schedule.periods_in(design.settings.pooled_months))

    def residuals(block: ColumnBlock, rows: Ints) -> Floats:
        matrix = rows_by_columns(block, rows)
        _subtract_fits(matrix, panel.asset[rows], slopes)
        return matrix.T

    def moments_of(year: int) -> Moments:
        by_bucket = BucketSums(design, year)
        for rows, block in design.batches(year):
            by_bucket.add(rows, partial(residuals, block))
        return by_bucket.moments(centre)

    by_year = in_threads(moments_of, years, design.year_bytes)
    total = next(by_year)
    for later in by_year:
        total.add(later)
    return total


def _slopes(sums: Floats, controls: int, pooled_periods: int) -> Floats:
    """Assets × controls × the other columns, from `sums` of assets × controls × all columns.

    Short histories share their slopes on the factors, and each keeps its own intercept.
    """
    factors = slice(1, controls)
    others = slice(controls, None)
    counts = sums[:, CONSTANT, CONSTANT]
    means = (sums[:, CONSTANT] / np.maximum(counts, 1)[:, None])[:, None]  # Assets × 1 × columns.
    scatter = sums[:, factors] - sums[:, factors, CONSTANT, None] * means
    short = counts <= pooled_periods
    scatter[short] = scatter[short].sum(axis=0)
    slopes = np.linalg.pinv(scatter[:, :, factors], 1e-11, hermitian=True) @ scatter[:, :, others]
    intercepts = means[:, :, others] - means[:, :, factors] @ slopes
    return np.concatenate([intercepts, slopes], axis=1)


@kernel
def _add_by_asset(matrix: Floats, asset: Ints, sums: Floats) -> None:
    """Adds each row's products of controls and columns to its asset's `sums`. `matrix` is rows × columns."""
    for row in range(len(matrix)):
        for control in range(sums.shape[1]):
            total = sums[asset[row], control]
            weight = matrix[row, control]
            for column in range(len(total)):
                total[column] += weight * matrix[row, column]


@kernel
def _subtract_fits(matrix: Floats, asset: Ints, slopes: Floats) -> None:
    """Replaces all but the controls of `matrix` (rows × columns) by their residuals from each asset's `slopes`."""
    controls = slopes.shape[1]
    for row in range(len(matrix)):
        residuals = matrix[row, controls:]
        for control in range(controls):
            asset_slopes = slopes[asset[row], control]
            weight = matrix[row, control]
            for column in range(len(residuals)):
                residuals[column] -= weight * asset_slopes[column]
