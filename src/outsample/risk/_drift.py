"""Letting loadings drift, by as much as the market's own past says that they do."""

import numpy as np

from outsample._core.arrays import Floats, Ints, kernel

_MEMORY = 0.92
"""The weight that a month's evidence keeps in the next: a half-life of eight months."""
_PRIOR_MONTHS = 12
_PRIOR_MONTHLY_VARIANCE = 0.01
# The precision of the belief that nothing drifts, for each of the two corrections.
_PRIOR_PRECISION = np.diag([1000.0, 50.0])

# The terms of the regression that sizes the corrections: what each would have earned, and what they explain.
_FOLLOW, _FADE, _RESIDUAL = range(3)


class Drift:
    """Two corrections to loadings that were fitted on an asset's whole history.

    One follows how the asset's recent residuals moved with each factor. The other fades its distance
    from the typical asset. Their sizes are the slopes with which they would have predicted all
    earlier residuals, so both are near zero where loadings are constant. Without them, a column made
    from recent returns knows the error in a drifting loading, and earns the factors' momentum.
    """

    def __init__(self, assets: int, factors: int, months_per_period: float) -> None:
        self._memory = _MEMORY**months_per_period
        self._prior_periods = _PRIOR_MONTHS / months_per_period
        self._comovement = np.zeros((assets, factors))
        """Each asset's fading sum of its residuals times the factors' returns."""
        # Of each asset's residuals. The extra last place is everyone's, and starts from the prior.
        self._counts = np.append(np.zeros(assets), 1.0)
        self._squares = np.append(np.zeros(assets), _PRIOR_MONTHLY_VARIANCE * months_per_period)
        self._products = np.zeros((2, 3))
        """Corrections × terms: the cross-products of the regression that sizes the corrections."""

    def correct_and_learn(self, asset: Ints, loadings: Floats, excess: Floats, factors: Floats) -> None:
        """Corrects one formation's `loadings` (rows × factors) in place, and only then learns from what was earned.

        `excess` is what each row went on to earn, or NaN, and `factors` is what each factor earned meanwhile.
        """
        sizes = np.linalg.solve(self._products[:, :_RESIDUAL] + _PRIOR_PRECISION, self._products[:, _RESIDUAL])
        variance = np.empty(len(asset))
        terms = np.zeros((len(asset), 3))
        _variances(asset, self._counts, self._squares, self._prior_periods, variance)
        _centred_residuals(loadings, excess, factors, terms)
        _correct(asset, self._comovement, variance, sizes, factors, loadings, terms)
        _learn(
            asset, terms, variance, factors, self._memory, self._comovement, self._counts, self._squares, self._products
        )


@kernel
def _variances(asset: Ints, counts: Floats, squares: Floats, prior_periods: float, variance: Floats) -> None:
    """Fills in each row's residual `variance`: its asset's so far, shrunk towards everyone's."""
    pooled = squares[-1] / counts[-1]
    for row in range(len(asset)):
        variance[row] = (squares[asset[row]] + prior_periods * pooled) / (counts[asset[row]] + prior_periods)


@kernel
def _centred_residuals(loadings: Floats, excess: Floats, factors: Floats, terms: Floats) -> None:
    """Fills in the residuals of `terms`, less their mean. They are NaN where `excess` is."""
    total = 0.0
    known = 0
    for row in range(len(excess)):
        residual = excess[row]
        for i in range(len(factors)):
            residual -= loadings[row, i] * factors[i]
        terms[row, _RESIDUAL] = residual
        if not np.isnan(residual):
            total += residual
            known += 1
    mean = total / max(known, 1)
    for row in range(len(excess)):
        terms[row, _RESIDUAL] -= mean


@kernel
def _correct(
    asset: Ints, comovement: Floats, variance: Floats, sizes: Floats, factors: Floats, loadings: Floats, terms: Floats
) -> None:
    """Corrects `loadings`, and adds to `terms` what each correction would earn at a size of one."""
    rows, width = loadings.shape
    mean_move = np.zeros(width)
    mean_loading = np.zeros(width)
    for row in range(rows):
        for i in range(width):
            mean_move[i] += comovement[asset[row], i] / variance[row] / rows
            mean_loading[i] += loadings[row, i] / rows
    for row in range(rows):
        for i in range(width):
            move = comovement[asset[row], i] / variance[row] - mean_move[i]
            distance = loadings[row, i] - mean_loading[i]
            loadings[row, i] += sizes[_FOLLOW] * move + sizes[_FADE] * distance
            terms[row, _FOLLOW] += move * factors[i]
            terms[row, _FADE] += distance * factors[i]


@kernel
def _learn(
    asset: Ints,
    terms: Floats,
    variance: Floats,
    factors: Floats,
    memory: float,
    comovement: Floats,
    counts: Floats,
    squares: Floats,
    products: Floats,
) -> None:
    """Adds the rows whose residual is known to the running sums, which are the last four arguments."""
    for row in range(len(asset)):
        residual = terms[row, _RESIDUAL]
        if np.isnan(residual):
            continue
        place = asset[row]
        for i in range(len(factors)):
            comovement[place, i] = memory * comovement[place, i] + residual * factors[i]
        for correction in range(2):
            for term in range(3):
                products[correction, term] += terms[row, correction] * terms[row, term] / variance[row]
        counts[place] += 1
        squares[place] += residual**2
        counts[-1] += 1
        squares[-1] += residual**2
