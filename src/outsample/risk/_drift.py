"""Letting loadings drift, by as much as the market's own past says that they do."""

import numpy as np

from outsample._core.arrays import Floats, Ints, kernel

_MEMORY = 0.92
"""The weight that a month's evidence keeps in the next: a half-life of eight months."""
_PRIOR_MONTHS = 12
_PRIOR_MONTHLY_VARIANCE = 0.01
# The precision of the belief that nothing drifts, for each of the two corrections.
_PRIOR_PRECISION = np.diag([1000.0, 50.0])


class Drift:
    """Two corrections to loadings that were fitted on an asset's whole history.

    One follows how the asset's recent residuals moved with each factor. The other fades its distance
    from the typical asset. Their sizes are the slopes with which they would have predicted all
    earlier residuals, so both are near zero where loadings are constant. Without them, a column made
    from recent returns knows the error in a drifting loading, and earns the factors' momentum.
    """

    def __init__(self, assets: int, factors: int, months_per_period: float) -> None:
        self._pace = _MEMORY**months_per_period, _PRIOR_MONTHS / months_per_period
        self._recent = np.zeros((assets, factors))
        # The count and sum of squares of each asset's residuals, and last of everyone's.
        self._squares = np.zeros((assets + 1, 2))
        self._squares[-1] = 1, _PRIOR_MONTHLY_VARIANCE * months_per_period
        self._products = np.zeros((2, 3))

    def correct_and_learn(self, asset: Ints, loadings: Floats, excess: Floats, factors: Floats) -> None:
        """Corrects one formation's `loadings` in place, and only then learns from what was earned."""
        sizes = np.linalg.solve(self._products[:, :2] + _PRIOR_PRECISION, self._products[:, 2])
        _step(asset, loadings, excess, factors, sizes, self._pace, self._recent, self._squares, self._products)


@kernel
def _step(
    asset: Ints,
    loadings: Floats,
    excess: Floats,
    factors: Floats,
    sizes: Floats,
    pace: tuple[float, float],
    recent: Floats,
    squares: Floats,
    products: Floats,
) -> None:
    rows, width = loadings.shape
    memory, prior_periods = pace
    variance, residual = np.empty(rows), np.empty(rows)
    means, mean_residual, known = np.zeros((2, width)), 0.0, 0
    usual_variance = squares[-1, 1] / squares[-1, 0]
    for row in range(rows):
        own = asset[row]
        variance[row] = (squares[own, 1] + prior_periods * usual_variance) / (squares[own, 0] + prior_periods)
        residual[row] = excess[row]
        for i in range(width):
            means[0, i] += recent[own, i] / variance[row] / rows
            means[1, i] += loadings[row, i] / rows
            residual[row] -= loadings[row, i] * factors[i]
        if not np.isnan(residual[row]):
            mean_residual += residual[row]
            known += 1
    terms = np.empty(3)  # What each correction earns, and the residual.
    for row in range(rows):
        own, terms[0], terms[1], terms[2] = asset[row], 0.0, 0.0, residual[row] - mean_residual / max(known, 1)
        for i in range(width):
            moved, distance = recent[own, i] / variance[row] - means[0, i], loadings[row, i] - means[1, i]
            loadings[row, i] += sizes[0] * moved + sizes[1] * distance
            terms[0] += moved * factors[i]
            terms[1] += distance * factors[i]
        if np.isnan(terms[2]):
            continue
        for i in range(width):
            recent[own, i] = memory * recent[own, i] + terms[2] * factors[i]
        for i in range(2):
            for j in range(3):
                products[i, j] += terms[i] * terms[j] / variance[row]
        for place in (np.int64(own), len(squares) - 1):
            squares[place, 0] += 1
            squares[place, 1] += terms[2] ** 2
