"""The scale of each asset's leftover (residual less forecast), as it was known at each formation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from outsample import stats
from outsample._core.arrays import Flags, Floats, Ints, kernel, or_zero, ratio, stable_order
from outsample.schedule import Schedule
from outsample.stats import garch_spans

# An asset's own variance starts from this many months' worth of everyone's.
_PRIOR_MONTHS = 6
_POOLED_FROM = 12
_POOLED_VALUES = 12_000
_CLUSTERING_FROM = 24
_MU, _OMEGA, _ALPHA, _BETA = range(4)


class Leftovers:
    """The known leftovers of some forecasts, with each asset's together and in order."""

    def __init__(self, leftover: Floats, asset: Ints, asset_count: int) -> None:
        self.by_row = leftover
        self.asset = asset
        order = stable_order(asset)
        known = ~np.isnan(leftover[order])
        self.rows = order[known].astype(np.int32)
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
    asset_count = len(leftovers.starts)
    result = Volatility(
        leftovers,
        scale=np.empty(row_count),
        cautious_scale=np.empty(row_count),
        has_own_fit=np.zeros(row_count, bool),
        explosive=np.zeros(row_count, bool),
        long_run=np.full(asset_count, np.nan),
    )
    squares = np.zeros(asset_count)
    counts = np.zeros(asset_count, np.int64)
    latest_fit = np.full((asset_count, 4), np.nan)
    prior_periods = schedule.periods_in(_PRIOR_MONTHS)
    # The pool is the last fold's names: which names this one will have is not known yet.
    pool = leftovers.asset[:0]
    for rows in folds:
        asset = leftovers.asset[rows]
        # An exact sum, so that not even its rounding depends on names that list later.
        everyone = math.fsum(squares) / counts.sum() if counts.any() else first_variance
        variance = (squares + prior_periods * everyone) / (counts + prior_periods)
        starts = leftovers.starts
        stops = starts + counts
        alpha, beta = _pooled_persistence(leftovers.values, starts[pool], stops[pool], variance[pool])
        pooled = np.column_stack(np.broadcast_arrays(0.0, variance * (1 - alpha - beta), alpha, beta, variance))

        pool = np.flatnonzero(np.bincount(asset))
        long_enough = pool[counts[pool] >= schedule.periods_in(own_from_months)]
        fit = garch_spans(leftovers.values, starts[long_enough], stops[long_enough], latest_fit[long_enough])
        latest_fit[long_enough] = np.column_stack([fit.mu, fit.omega, fit.alpha, fit.beta])
        own = np.column_stack([latest_fit, variance])
        persistence = own[:, _ALPHA] + own[:, _BETA]
        usable = np.where((persistence < 1)[:, None], own, pooled)
        cautious = np.where((persistence >= 1)[:, None], own, usable)
        for parameters, scale in ((usable, result.scale), (cautious, result.cautious_scale)):
            _filter(leftovers.values, starts.copy(), parameters.copy(), asset, leftovers.stops[rows], scale[rows])
        result.long_run[pool] = np.sqrt(usable[pool, _OMEGA] / (1 - usable[pool, _ALPHA] - usable[pool, _BETA]))
        result.has_own_fit[rows] = ~np.isnan(persistence)[asset]
        result.explosive[rows] = (persistence >= 1)[asset]

        leftover = leftovers.by_row[rows]
        squares += np.bincount(asset, or_zero(leftover) ** 2, asset_count)
        counts += np.bincount(asset[~np.isnan(leftover)], minlength=asset_count)
    np.maximum(result.scale, result.cautious_scale, out=result.cautious_scale)
    return result


def _pooled_persistence(values: Floats, starts: Ints, stops: Ints, variance: Floats) -> tuple[float, float]:
    """One fit to the assets' series end to end, each in its own deviations. Explosive: no clustering."""
    assets = np.flatnonzero(stops - starts >= _POOLED_FROM)
    assets = assets[:: 1 + int((stops - starts)[assets].sum()) // _POOLED_VALUES]
    joined = np.concatenate([np.empty(0), *(values[starts[a] : stops[a]] / np.sqrt(variance[a]) for a in assets)])
    fit = stats.garch_spans(joined, np.array([0]), np.array([len(joined)]), np.full((1, 4), np.nan))
    return (fit.alpha[0], fit.beta[0]) if fit.alpha[0] + fit.beta[0] < 1 else (0.0, 0.0)


@kernel
def _filter(values: Floats, cursor: Ints, parameters: Floats, place: Ints, stops: Ints, scale: Floats) -> None:
    """`parameters` are mu, omega, alpha, beta and the variance at `cursor`, which both move on."""
    for row in range(len(place)):
        a = place[row]
        for at in range(cursor[a], stops[row]):
            shock = values[at] - parameters[a, 0]
            parameters[a, 4] = parameters[a, 1] + parameters[a, 2] * shock * shock + parameters[a, 3] * parameters[a, 4]
        cursor[a] = stops[row]
        scale[row] = np.sqrt(parameters[a, 4])


def clustering(leftovers: Leftovers, period: Ints, inside: Flags) -> stats.Estimate:
    """The lag-1 correlation of squared leftovers, each over its asset's mean, with a Newey-West error."""
    kept = inside[leftovers.rows]
    rows, squares = leftovers.rows[kept], leftovers.values[kept] ** 2
    asset = leftovers.asset[rows]
    formed = period[rows]
    counts = np.bincount(asset)
    relative = squares * ratio(counts, np.bincount(asset, squares))[asset] - 1
    enough = (counts[asset] >= _CLUSTERING_FROM) & ~np.isnan(relative)
    pairs = np.flatnonzero(enough[1:] & (np.diff(asset) == 0) & (np.diff(formed) == 1))
    if not len(pairs):
        return stats.mean_test([])
    sums = np.bincount(formed[pairs], relative[pairs] * relative[pairs + 1])[np.bincount(formed[pairs]) > 0]
    return stats.mean_test(sums * len(sums) / (len(pairs) * np.mean(relative[enough] ** 2)))
