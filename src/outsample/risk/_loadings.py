"""Each asset's loadings on the factors, as they could be estimated at each formation."""

from typing import NamedTuple

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, kernel, solve_small, spans
from outsample.market import Formations
from outsample.risk._drift import Drift

# Shrinking trusts each fit's estimate of its own noise. With fewer degrees of freedom that estimate is often near
# zero, and a wild fit would be kept whole. It matters on a quarterly schedule, and with many factors.
_FEWEST_DEGREES = 8


class LoadingMethod(NamedTuple):
    """How loadings are estimated."""

    shrunk: bool = True
    """Whether least squares is shrunk towards the cross-section, and allowed to drift."""
    pooled_months: int = 14
    """An asset with no more history than this gets the typical asset's loadings."""


def frozen_loadings(rows: Formations, excess: Floats, factors: Floats, method: LoadingMethod) -> Floats:
    """Rows × factors, each from earlier formations only. NaN before any fit exists.

    `excess` is what each row went on to earn, or NaN, and `factors` (formations × factors) is what
    the factors earned meanwhile. On any schedule, the regressions are solved once a month.
    """
    schedule = rows.history.schedule
    asset_count = len(rows.history.assets)
    width = factors.shape[1]
    pooled_periods = schedule.periods_in(method.pooled_months)
    if method.shrunk:
        pooled_periods = max(pooled_periods, width + _FEWEST_DEGREES)
    regressions = _Regressions(asset_count, width, pooled_periods)
    drift = Drift(asset_count, width, schedule.months_per_period)
    months = schedule.month(rows.periods)
    starts_a_month = np.append(True, np.diff(months) != 0)
    loadings = np.empty((len(rows), width))
    for formation, span in enumerate(spans(rows.edges)):
        assets = rows.asset[span]
        if starts_a_month[formation] or np.isnan(regressions.typical[0]):
            regressions.solve(assets, method.shrunk)
        regressions.look_up(assets, loadings[span])
        if method.shrunk and regressions.any_fitted:
            drift.correct_and_learn(assets, loadings[span], excess[span], factors[formation])
        # Only now may the outcomes be seen.
        regressions.learn(assets, excess[span], factors[formation])
    return loadings


class _Regressions:
    """Every asset's regression on the factors over its history so far."""

    def __init__(self, asset_count: int, width: int, pooled_periods: int) -> None:
        self._pooled_periods = pooled_periods
        self._counts = np.zeros(asset_count, np.int64)
        self._means = np.zeros((asset_count, width + 1))
        # Centred cross-products of [factors, return] for each asset.
        self._scatter = np.zeros((asset_count, width + 1, width + 1))
        # Their sum over every asset's first periods, which gives the pooled fit with asset effects.
        self._early_scatter = np.zeros((width + 1, width + 1))
        self._slopes = np.full((asset_count, width), np.nan)
        self.typical = np.full(width, np.nan)
        """The loadings of an asset that has no fit of its own."""
        self.any_fitted = False

    def solve(self, assets: Ints, shrunk: bool) -> None:
        """Refits the `assets` that have enough history, and the typical loadings."""
        width = len(self.typical)
        work = np.empty((width + 1, width + 1))
        slopes = np.empty((len(assets), width))
        noise = np.zeros((len(assets), width, width))
        fitted = self._counts[assets] > self._pooled_periods
        _least_squares(assets, self._counts, self._scatter, work, fitted, slopes, noise)
        self.any_fitted = bool(fitted.any())
        if shrunk and self.any_fitted:
            self.typical, covariance = _prior(slopes[fitted], noise[fitted])
            _shrink(self.typical, covariance, fitted, noise, work, slopes)
        elif not solve_small(self._early_scatter[:width], work, self.typical):
            self.typical[:] = np.nan
        slopes[~fitted] = np.nan
        self._slopes[assets] = slopes

    def look_up(self, assets: Ints, loadings: Floats) -> None:
        """Fills in `loadings` (assets × factors) from the latest fits."""
        self._slopes.take(assets, axis=0, out=loadings, mode="clip")
        loadings[np.isnan(loadings[:, 0])] = self.typical

    def learn(self, assets: Ints, excess: Floats, factors: Floats) -> None:
        """Takes in one period: what each of `assets` earned, or NaN, and what each factor earned."""
        _learn(
            assets, excess, factors, self._pooled_periods, self._counts, self._means, self._scatter, self._early_scatter
        )


def _prior(slopes: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance of the true loadings: those of the estimates, less their own sampling noise.

    `slopes` is assets × factors, and `noise` is assets × factors × factors.
    """
    total_noise = np.einsum("nii->n", noise)
    # The noisiest estimates would otherwise swamp the difference of the two covariances.
    weights = 1 / (total_noise + np.median(total_noise) + 1e-12)
    weights /= weights.sum()
    mean = np.einsum("n,ni->i", weights, slopes)
    gaps = slopes - mean
    of_estimates = (gaps.T * weights) @ gaps / max(1 - float(weights @ weights), 1e-12)
    values, vectors = np.linalg.eigh(of_estimates - np.einsum("n,nij->ij", weights, noise))
    # The difference of two covariances can have negative eigenvalues, which no covariance has.
    return mean, (vectors * np.maximum(values, 0)) @ vectors.T


@kernel
def _least_squares(
    asset: Ints, counts: Ints, scatter: Floats, work: Floats, fitted: Flags, slopes: Floats, noise: Floats
) -> None:
    """Each `fitted` row's slopes, and their sampling covariance. A row whose fit is singular is unflagged."""
    width = slopes.shape[1]
    for row in range(len(asset)):
        if not fitted[row]:
            continue
        place = asset[row]
        for i in range(width + 1):
            for j in range(width + 1):
                work[i, j] = scatter[place, i, j]
        # Gauss-Jordan in place leaves the inverse, the slopes and the residual sum of squares.
        for pivot in range(width):
            if not work[pivot, pivot] > 1e-9 * scatter[place, pivot, pivot]:
                fitted[row] = False
                break
            reciprocal = 1 / work[pivot, pivot]
            work[pivot, pivot] = 1.0
            for j in range(width + 1):
                work[pivot, j] *= reciprocal
            for i in range(width + 1):
                if i != pivot:
                    amount = work[i, pivot]
                    work[i, pivot] = 0.0
                    for j in range(width + 1):
                        work[i, j] -= amount * work[pivot, j]
        degrees = max(int(counts[place]) - width - 1, 1)
        variance = max(float(work[width, width]), 0.0) / degrees
        for i in range(width):
            slopes[row, i] = work[i, width]
            for j in range(width):
                noise[row, i, j] = variance * work[i, j]


@kernel
def _shrink(mean: Floats, covariance: Floats, fitted: Flags, noise: Floats, work: Floats, slopes: Floats) -> None:
    """slopes ← mean + covariance (covariance + noise)⁻¹ (slopes − mean). An estimate with no noise stays."""
    width = len(mean)
    system = np.empty((width, width + 1))
    pull = np.empty(width)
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
    pooled_periods: int,
    counts: Ints,
    means: Floats,
    scatter: Floats,
    early_scatter: Floats,
) -> None:
    """Add one period to each asset's running means and cross-products (Welford's update)."""
    width = len(factors)
    step = np.empty(width + 1)
    for row in range(len(asset)):
        if np.isnan(excess[row]):
            continue
        place = asset[row]
        counts[place] += 1
        share = 1 / counts[place]
        for i in range(width + 1):
            value = factors[i] if i < width else excess[row]
            step[i] = value - means[place, i]
            means[place, i] += step[i] * share
        for i in range(width + 1):
            for j in range(width + 1):
                added = step[i] * step[j] * (1 - share)
                scatter[place, i, j] += added
                if counts[place] <= pooled_periods:
                    early_scatter[i, j] += added
