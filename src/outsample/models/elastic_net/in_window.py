"""The textbook form: residuals from each asset's own fit inside the training window."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from outsample._core.arrays import Floats, Ints, kernel
from outsample._core.threads import in_threads
from outsample.models.elastic_net.design import Design
from outsample.models.elastic_net.moments import Moments


def in_window_moments(design: Design, years: Sequence[int]) -> Moments:
    """Cross-products of the return and the characteristics, each regressed asset by asset."""
    panel, controls, centre = (
        design.panel,
        design.controls,
        design.centre(years[0], design.slab(design.trainable[years[0]])),
    )

    def raw(rows: Ints) -> Floats:
        return design.gather(design.slab(rows), rows, centre, panel.winsorized[rows])

    sums = np.zeros((len(panel.assets), controls, len(centre)))
    for year in years:
        rows = design.trainable[year]
        _add_by_asset(np.ascontiguousarray(raw(rows).T), panel.asset[rows], sums)
    slopes = _slopes(sums, controls, design.settings.pooled_months)

    def residuals(rows: Ints) -> Floats:
        block = np.ascontiguousarray(raw(rows).T)
        _subtract_fits(block, panel.asset[rows], slopes)
        return block.T

    each_year = in_threads(partial(design.moments, centre=centre, block_of=residuals), years, design.year_bytes)
    total = next(each_year)
    for later in each_year:
        total.add(later)
    return total


def _slopes(sums: Floats, controls: int, pooled_months: int) -> Floats:
    """Assets × controls × columns. Short histories share factor slopes and keep an intercept."""
    months = sums[:, 0, 0]
    means = sums[:, 0] / np.maximum(months, 1)[:, None]
    scatter = sums[:, 1:] - sums[:, 1:, :1] * means[:, None]
    short = months <= pooled_months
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
