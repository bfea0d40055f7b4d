"""Scoring fits on their test year, from its cross-products alone."""

import numpy as np

from outsample._core.arrays import Floats, Ints, ratio
from outsample.models.elastic_net.design import YearSums
from outsample.models.elastic_net.moments import CONSTANT, TARGET

# Below this share of their mean square, the variance of a period's forecasts is rounding error.
_NO_VARIANCE = 1e-10


class YearScorer:
    """Scores coefficients on one test year. A failed fit forecasts zero.

    `characteristics` are their places among the columns of the `sums`. `mean` and `scale` are by
    characteristic, and come from the training rows.
    """

    def __init__(self, sums: YearSums, characteristics: slice, mean: Floats, scale: Floats) -> None:
        self._by_period = sums.by_period
        self._signs = sums.signs
        self._characteristics = characteristics
        self._scale = scale
        self._offset = sums.moments.centre[characteristics] - mean
        self.periods: Ints = sums.products.periods

    def squared_errors(self, paths: Floats) -> Floats:
        """Repeats × penalties, from repeats × penalties × characteristics.

        The residuals' own squares are left out, since every fit shares them.
        """
        weights = self._weights(paths)
        forecast_squares = np.einsum("rli,rli->rl", weights @ self._by_period.sum(axis=0), weights)
        with_residual = np.einsum("rli,ri->rl", weights, self._signs @ self._by_period[:, TARGET])
        return forecast_squares - 2 * with_residual

    def ic_of_repeats(self, coefficients: Floats) -> Floats:
        """Repeats × periods: each repeat's IC, on residuals that have its own signs."""
        return self.ic(coefficients) * self._signs

    def ic(self, coefficients: Floats) -> Floats:
        """Fits × periods, from fits × characteristics: the correlation of forecasts and residuals, or zero if none."""
        weights = self._weights(coefficients)
        products = weights @ self._by_period  # Periods × fits × columns.
        # Periods × 1.
        rows = self._by_period[:, CONSTANT, CONSTANT, None]
        residual_sum = self._by_period[:, CONSTANT, TARGET, None]
        residual_squares = self._by_period[:, TARGET, TARGET, None]
        residual_scatter = np.maximum(residual_squares - residual_sum**2 / rows, 0)
        # Periods × fits.
        forecast_sum = products[:, :, CONSTANT]
        forecast_squares = np.einsum("pfi,fi->pf", products, weights)
        forecast_scatter = forecast_squares - forecast_sum**2 / rows
        forecast_scatter = np.where(forecast_scatter > _NO_VARIANCE * forecast_squares, forecast_scatter, 0)
        joint_scatter = products[:, :, TARGET] - forecast_sum * residual_sum / rows
        return np.nan_to_num(ratio(joint_scatter, np.sqrt(forecast_scatter * residual_scatter))).T

    def _weights(self, coefficients: Floats) -> Floats:
        """The forecast as weights on the columns of the sums, which have another centre than the training mean."""
        weights = np.zeros((*coefficients.shape[:-1], self._by_period.shape[-1]))
        weights[..., self._characteristics] = np.nan_to_num(coefficients) / self._scale
        weights[..., CONSTANT] = weights[..., self._characteristics] @ self._offset
        return weights
