"""Each asset's loadings on the factors, as they could be estimated at each formation."""

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, kernel, solve_small, spans
from outsample.models import Model
from outsample.risk._drift import Drift


def frozen_loadings(edges: Ints, asset: Ints, excess: Floats, factors: Floats, settings: Model) -> Floats:
    """Rows × factors, each from earlier formations only. NaN before any fit exists.

    The rows of each formation lie between two `edges`. `excess` is what each row went on to earn,
    or NaN, and `factors` (formations × factors) is what the factors earned meanwhile.
    """
    names, width = int(asset.max(initial=0)) + 1, factors.shape[1]
    months, means = np.zeros(names, np.int64), np.zeros((names, width + 1))
    # Centred cross-products of [factors, return] for each asset; and their sum over every asset's first months,
    # which gives the pooled fit with asset effects.
    scatter, early = np.zeros((names, width + 1, width + 1)), np.zeros((width + 1, width + 1))
    loadings, work = np.empty((len(asset), width)), np.empty((width + 1, width + 1))
    drift = Drift(names, width)
    for formation, rows in enumerate(spans(edges)):
        present, slopes = asset[rows], loadings[rows]
        noise, fitted = np.zeros((len(present), width, width)), months[present] > settings.pooled_months
        _least_squares(present, months, scatter, work, fitted, slopes, noise)
        if settings.loadings == "shrunk" and fitted.any():
            typical, covariance = _prior(slopes[fitted], noise[fitted])
            _shrink(typical, covariance, fitted, noise, work, slopes)
        elif not solve_small(early[:width], work, typical := np.empty(width)):
            typical[:] = np.nan
        slopes[~fitted] = typical
        if settings.loadings == "shrunk" and fitted.any():
            drift.correct_and_learn(present, slopes, excess[rows], factors[formation])
        # Only now may the outcomes be seen.
        _learn(present, excess[rows], factors[formation], settings.pooled_months, months, means, scatter, early)
    return loadings


def _prior(slopes: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance of the true loadings: those of the estimates, less their own sampling noise."""
    size = np.einsum("nii->n", noise)
    # The noisiest estimates would otherwise swamp the difference of the two covariances.
    weights = 1 / (size + np.median(size) + 1e-12)
    weights /= weights.sum()
    mean = np.einsum("n,ni->i", weights, slopes)
    gaps = slopes - mean
    spread = (gaps.T * weights) @ gaps / max(1 - float(weights @ weights), 1e-12)
    values, vectors = np.linalg.eigh(spread - np.einsum("n,nij->ij", weights, noise))
    return mean, (vectors * np.maximum(values, 0)) @ vectors.T


@kernel
def _least_squares(
    asset: Ints, months: Ints, scatter: Floats, work: Floats, fitted: Flags, slopes: Floats, noise: Floats
) -> None:
    """Each `fitted` row's slopes, and their sampling covariance. A row whose fit is singular is unflagged."""
    width = slopes.shape[1]
    for row in range(len(asset)):
        if not fitted[row]:
            continue
        own = asset[row]
        for i in range(width + 1):
            for j in range(width + 1):
                work[i, j] = scatter[own, i, j]
        # Gauss-Jordan in place leaves the inverse, the slopes and the residual sum of squares.
        for pivot in range(width):
            if not work[pivot, pivot] > 1e-9 * scatter[own, pivot, pivot]:
                fitted[row] = False
                break
            reciprocal, work[pivot, pivot] = 1 / work[pivot, pivot], 1.0
            for j in range(width + 1):
                work[pivot, j] *= reciprocal
            for i in range(width + 1):
                if i != pivot:
                    amount, work[i, pivot] = work[i, pivot], 0.0
                    for j in range(width + 1):
                        work[i, j] -= amount * work[pivot, j]
        variance = max(float(work[width, width]), 0.0) / max(int(months[own]) - width - 1, 1)
        for i in range(width):
            slopes[row, i] = work[i, width]
            for j in range(width):
                noise[row, i, j] = variance * work[i, j]


@kernel
def _shrink(mean: Floats, covariance: Floats, fitted: Flags, noise: Floats, work: Floats, slopes: Floats) -> None:
    """slopes ← mean + covariance (covariance + noise)⁻¹ (slopes − mean). An estimate with no noise stays."""
    width = len(mean)
    system, pull = np.empty((width, width + 1)), np.empty(width)
    for row in range(len(slopes)):
        if not fitted[row]:
            continue
        for i in range(width):
            system[i, width] = slopes[row, i] - mean[i]
            for j in range(width):
                system[i, j] = covariance[i, j] + noise[row, i, j]
        if solve_small(system, work, pull):
            for i in range(width):
                slopes[row, i] = mean[i]
                for j in range(width):
                    slopes[row, i] += covariance[i, j] * pull[j]


@kernel
def _learn(
    asset: Ints,
    excess: Floats,
    factors: Floats,
    pooled_months: int,
    months: Ints,
    means: Floats,
    scatter: Floats,
    early: Floats,
) -> None:
    """Add one month to each asset's running means and cross-products (Welford's update)."""
    width = len(factors)
    step = np.empty(width + 1)
    for row in range(len(asset)):
        if np.isnan(excess[row]):
            continue
        own = asset[row]
        months[own] += 1
        share = 1 / months[own]
        for i in range(width + 1):
            step[i] = (factors[i] if i < width else excess[row]) - means[own, i]
            means[own, i] += step[i] * share
        for i in range(width + 1):
            for j in range(width + 1):
                added = step[i] * step[j] * (1 - share)
                scatter[own, i, j] += added
                if months[own] <= pooled_months:
                    early[i, j] += added
