"""The scale of each asset's leftover (residual less forecast), as it was known at each formation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from outsample import stats
from outsample._core.arrays import Flags, Floats, Ints, kernel, or_zero, ratio, stable_order
from outsample.schedule import Schedule

# An asset's own variance starts from this many months' worth of everyone's.
_PRIOR_MONTHS = 6
# These three are sample sizes, so they are the same on every schedule.
_FEWEST_TO_POOL = 12
_MOST_POOLED_VALUES = 12_000
_FEWEST_FOR_CLUSTERING = 24

# The columns of a table of GARCH models: the four parameters, and the variance that the recursion has reached.
_MU, _OMEGA, _ALPHA, _BETA, _VARIANCE = range(5)
_PARAMETER_COUNT = 4


class Leftovers:
    """The known leftovers of some forecasts, with each asset's together and in order."""

    def __init__(self, leftover: Floats, asset: Ints, asset_count: int) -> None:
        """`leftover` and `asset` are by forecast, in order of formation. An unknown leftover is NaN."""
        self.by_row = leftover
        self.asset = asset
        order = stable_order(asset)
        known = ~np.isnan(leftover[order])
        self.rows = order[known].astype(np.int32)
        """The forecast behind each of `values`."""
        self.values = leftover[self.rows]
        counts = np.bincount(asset[self.rows], minlength=asset_count)
        self.starts = counts.cumsum() - counts
        """Where each asset's leftovers begin."""
        self.stops = np.empty(len(order), np.int32)
        """For each forecast, where the leftovers that were known at its formation end."""
        self.stops[order] = known.cumsum(dtype=np.int32) - known

    def back(self, rows: slice | Ints, periods: int) -> Floats:
        """The leftover that was `periods` from the latest at each formation; 0 if there was none."""
        at = self.stops[rows] - 1 - periods
        return np.where(at >= self.starts[self.asset[rows]], self.values.take(at, mode="clip"), 0.0)


@dataclass(frozen=True)
class Volatility:
    """By forecast. A scale is a standard deviation for the coming period."""

    leftovers: Leftovers
    scale: Floats
    """From the asset's own fit, or the pooled one if it has none or its own is explosive."""
    cautious_scale: Floats
    """The larger of `scale` and what an explosive fit says. It can only veto a trade."""
    has_own_fit: Flags
    explosive: Flags
    long_run: Floats
    """By asset: the level to which the scale returns, in the last fold that had the asset."""


def estimate_volatility(
    leftovers: Leftovers, folds: Sequence[slice], first_variance: float, schedule: Schedule, own_from_months: int
) -> Volatility:
    """Refits GARCH(1,1) at the start of each fold's rows. `first_variance` is all that is known at the first."""
    row_count = len(leftovers.asset)
    result = Volatility(
        leftovers,
        scale=np.empty(row_count),
        cautious_scale=np.empty(row_count),
        has_own_fit=np.zeros(row_count, bool),
        explosive=np.zeros(row_count, bool),
        long_run=np.full(len(leftovers.starts), np.nan),
    )
    fitter = _GarchFitter(leftovers, first_variance, schedule.periods_in(_PRIOR_MONTHS))
    # The pool is the last fold's names: which names this one will have is not known yet.
    pool = leftovers.asset[:0]
    for rows in folds:
        asset = leftovers.asset[rows]
        present = np.flatnonzero(np.bincount(asset))
        pooled = fitter.pooled_models(pool)
        individual = fitter.individual_models(present, schedule.periods_in(own_from_months))
        # It is NaN for an asset with no fit, which is then neither stationary nor explosive.
        persistence = individual[:, _ALPHA] + individual[:, _BETA]
        stationary = persistence < 1
        explosive = persistence >= 1
        usable = np.where(stationary[:, None], individual, pooled)
        cautious = np.where(explosive[:, None], individual, usable)

        result.scale[rows] = _scales(leftovers, rows, usable)
        result.cautious_scale[rows] = np.maximum(result.scale[rows], _scales(leftovers, rows, cautious))
        result.has_own_fit[rows] = (stationary | explosive)[asset]
        result.explosive[rows] = explosive[asset]
        result.long_run[present] = _long_run_scale(usable[present])

        # Only now may the fold's own leftovers be seen.
        fitter.learn(rows)
        pool = present
    return result


class _GarchFitter:
    """Fits GARCH(1,1) to the leftovers of the folds that it has learnt. Models are tables of assets × 5."""

    def __init__(self, leftovers: Leftovers, first_variance: float, prior_periods: int) -> None:
        asset_count = len(leftovers.starts)
        self._leftovers = leftovers
        self._first_variance = first_variance
        self._prior_periods = prior_periods
        self._squares = np.zeros(asset_count)
        self._counts = np.zeros(asset_count, np.int64)
        self._latest_fit = np.full((asset_count, _PARAMETER_COUNT), np.nan)

    def learn(self, rows: slice) -> None:
        """Takes in the leftovers of one fold's forecasts."""
        asset = self._leftovers.asset[rows]
        leftover = self._leftovers.by_row[rows]
        self._squares += np.bincount(asset, or_zero(leftover) ** 2, len(self._squares))
        self._counts += np.bincount(asset[~np.isnan(leftover)], minlength=len(self._counts))

    def pooled_models(self, pool: Ints) -> Floats:
        """For every asset: the persistence of those in `pool`, around its own variance."""
        variance = self._variances()
        alpha, beta = self._pooled_persistence(pool, variance)
        models = np.empty((len(variance), _PARAMETER_COUNT + 1))
        models[:, _MU] = 0.0
        models[:, _OMEGA] = variance * (1 - alpha - beta)
        models[:, _ALPHA] = alpha
        models[:, _BETA] = beta
        models[:, _VARIANCE] = variance
        return models

    def individual_models(self, assets: Ints, fewest_periods: int) -> Floats:
        """Every asset's latest fit, or NaN, after refitting those of `assets` that have enough history."""
        refitted = assets[self._counts[assets] >= fewest_periods]
        starts = self._leftovers.starts[refitted]
        stops = starts + self._counts[refitted]
        fit = stats.garch_spans(self._leftovers.values, starts, stops, self._latest_fit[refitted])
        self._latest_fit[refitted] = np.column_stack([fit.mu, fit.omega, fit.alpha, fit.beta])
        return np.column_stack([self._latest_fit, self._variances()])

    def _variances(self) -> Floats:
        """Each asset's mean square, shrunk towards everyone's."""
        # An exact sum, so that not even its rounding depends on names that list later.
        everyone = math.fsum(self._squares) / self._counts.sum() if self._counts.any() else self._first_variance
        return (self._squares + self._prior_periods * everyone) / (self._counts + self._prior_periods)

    def _pooled_persistence(self, pool: Ints, variance: Floats) -> tuple[float, float]:
        """Alpha and beta of one fit to the assets' series end to end, each in units of its own deviation."""
        assets = pool[self._counts[pool] >= _FEWEST_TO_POOL]
        stride = 1 + int(self._counts[assets].sum()) // _MOST_POOLED_VALUES
        series = [np.empty(0)]
        for asset in assets[::stride]:
            start = self._leftovers.starts[asset]
            series.append(self._leftovers.values[start : start + self._counts[asset]] / np.sqrt(variance[asset]))
        joined = np.concatenate(series)
        no_earlier_fit = np.full((1, _PARAMETER_COUNT), np.nan)
        fit = stats.garch_spans(joined, np.array([0]), np.array([len(joined)]), no_earlier_fit)
        if fit.alpha[0] + fit.beta[0] < 1:
            return fit.alpha[0], fit.beta[0]
        return 0.0, 0.0  # An explosive or failed fit counts as no clustering.


def _long_run_scale(models: Floats) -> Floats:
    return np.sqrt(models[:, _OMEGA] / (1 - models[:, _ALPHA] - models[:, _BETA]))


def _scales(leftovers: Leftovers, rows: slice, models: Floats) -> Floats:
    """For each of some forecasts, what its asset's model makes of the leftovers that were known by then."""
    asset = leftovers.asset[rows]
    scale = np.empty(len(asset))
    _filter(leftovers.values, leftovers.starts.copy(), models.copy(), asset, leftovers.stops[rows], scale)
    return scale


@kernel
def _filter(values: Floats, cursor: Ints, models: Floats, asset: Ints, stops: Ints, scale: Floats) -> None:
    """Runs the GARCH recursion up to each row's stop. Each asset's `cursor` and variance move on with it."""
    for row in range(len(asset)):
        place = asset[row]
        variance = models[place, _VARIANCE]
        for at in range(cursor[place], stops[row]):
            shock = values[at] - models[place, _MU]
            variance = models[place, _OMEGA] + models[place, _ALPHA] * shock * shock + models[place, _BETA] * variance
        models[place, _VARIANCE] = variance
        cursor[place] = stops[row]
        scale[row] = np.sqrt(variance)


def clustering(leftovers: Leftovers, period: Ints, inside: Flags) -> stats.Estimate:
    """The lag-1 correlation of squared leftovers, each over its asset's mean, with a Newey-West error.

    `period` is each forecast's formation, and `inside` marks the forecasts that count.
    """
    kept = inside[leftovers.rows]
    rows = leftovers.rows[kept]
    squares = leftovers.values[kept] ** 2
    asset = leftovers.asset[rows]
    formed = period[rows]
    counts = np.bincount(asset)
    relative = squares * ratio(counts, np.bincount(asset, squares))[asset] - 1
    enough = (counts[asset] >= _FEWEST_FOR_CLUSTERING) & ~np.isnan(relative)
    consecutive = (np.diff(asset) == 0) & (np.diff(formed) == 1)
    pairs = np.flatnonzero(enough[1:] & consecutive)
    if not len(pairs):
        return stats.mean_test([])
    # The assets of one period are not independent, so the test is on each period's sum.
    has_pairs = np.bincount(formed[pairs]) > 0
    sums = np.bincount(formed[pairs], relative[pairs] * relative[pairs + 1])[has_pairs]
    variance = np.mean(relative[enough] ** 2)
    return stats.mean_test(sums * len(sums) / (len(pairs) * variance))
