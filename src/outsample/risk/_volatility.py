"""The scale of each asset's leftover (residual less forecast), as it was known at each formation."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outsample import stats
from outsample._core.arrays import Flags, Floats, Ints, kernel, or_zero, ratio, stable_order
from outsample.models import Forecasts

# An asset's own variance starts from this many months' worth of everyone's.
_PRIOR_MONTHS = 6
_POOLED_FROM, _POOLED_VALUES = 12, 12_000
_CLUSTERING_FROM = 24


class Leftovers:
    """The known leftovers, with each asset's together and in order."""

    def __init__(self, forecasts: Forecasts) -> None:
        self._forecasts = forecasts
        leftover = forecasts.residual - forecasts.forecast
        order = stable_order(forecasts.asset)
        known = ~np.isnan(leftover[order])
        self.rows = order[known]
        self.values = leftover[self.rows]
        counts = np.bincount(forecasts.asset[self.rows], minlength=len(forecasts.panel.assets))
        self.starts = counts.cumsum() - counts
        """Where each asset's leftovers begin."""
        self.stops = np.empty(len(order), np.int64)
        """For each forecast, where the leftovers that were known at its formation end."""
        self.stops[order] = known.cumsum() - known

    def back(self, rows: slice | Ints, months: int) -> Floats:
        """The leftover that was `months` from the latest at each formation; 0 if there was none."""
        at = self.stops[rows] - 1 - months
        return np.where(at >= self.starts[self._forecasts.asset[rows]], self.values.take(at, mode="clip"), 0.0)


@dataclass(frozen=True)
class Volatility:
    """By forecast. A scale is a standard deviation for the coming month."""

    leftovers: Leftovers
    scale: Floats
    """From the asset's own fit, or the pooled one if it has none or its own is explosive."""
    long_run: Floats
    own: Flags
    explosive: Flags
    cautious_scale: Floats
    """The larger of `scale` and what an explosive fit says. It can only add to costs."""

    @cached_property
    def latest_leftover(self) -> Floats:
        return self.leftovers.back(slice(None), 0)


def estimate_volatility(forecasts: Forecasts, own_from: int) -> Volatility:
    leftovers, count = Leftovers(forecasts), len(forecasts.asset)
    scale, long_run, cautious = np.empty((3, count))
    own, explosive = np.zeros((2, count), bool)
    squares, months = np.zeros((2, len(leftovers.starts)))
    earlier, before = np.full((len(squares), 4), np.nan), forecasts.asset[:0]
    for rows in forecasts.by_cut:
        assets, place = np.unique(forecasts.asset[rows], return_inverse=True)
        # An exact sum, so that not even its rounding depends on names that list later.
        everyone = math.fsum(squares) / months.sum() if months.any() else forecasts.first_variance
        variances = (squares + _PRIOR_MONTHS * everyone) / (months + _PRIOR_MONTHS)
        starts, variance = leftovers.starts[assets], variances[assets]
        stops = starts + months[assets].astype(np.int64)
        # The pool is the last cut's names: which names this one will have is not known yet.
        pool = leftovers.starts[before]
        alpha, beta = _pooled_persistence(
            leftovers.values, pool, pool + months[before].astype(np.int64), variances[before]
        )
        before = assets
        pooled = np.column_stack(np.broadcast_arrays(0.0, variance * (1 - alpha - beta), alpha, beta, variance))

        fitted, long_enough = pooled.copy(), stops - starts >= own_from
        fit = stats.garch_spans(leftovers.values, starts[long_enough], stops[long_enough], earlier[assets[long_enough]])
        fitted[long_enough, :4] = earlier[assets[long_enough]] = np.column_stack(
            [fit.mu, fit.omega, fit.alpha, fit.beta]
        )
        long_enough &= ~np.isnan(fitted[:, 2])
        explodes = long_enough & (fitted[:, 2] + fitted[:, 3] >= 1)
        usable = np.where((long_enough & ~explodes)[:, None], fitted, pooled)
        for parameters, out in ((usable, scale), (np.where(explodes[:, None], fitted, usable), cautious)):
            _filter(leftovers.values, starts.copy(), parameters.copy(), place, leftovers.stops[rows], out[rows])
        long_run[rows] = np.sqrt(usable[:, 1] / (1 - usable[:, 2] - usable[:, 3]))[place]
        own[rows], explosive[rows] = long_enough[place], explodes[place]

        leftover = forecasts.residual[rows] - forecasts.forecast[rows]
        squares += np.bincount(forecasts.asset[rows], or_zero(leftover) ** 2, len(squares))
        months += np.bincount(forecasts.asset[rows], ~np.isnan(leftover), len(squares))
    return Volatility(leftovers, scale, long_run, own, explosive, np.maximum(scale, cautious))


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


def clustering(forecasts: Forecasts, leftovers: Leftovers, inside: Flags) -> stats.Estimate:
    """The lag-1 correlation of squared leftovers, each over its asset's mean, with a Newey-West error."""
    kept = inside[leftovers.rows]
    rows, squares = leftovers.rows[kept], leftovers.values[kept] ** 2
    asset, month = forecasts.asset[rows], forecasts.month[rows]
    counts = np.bincount(asset)
    relative = squares * ratio(counts, np.bincount(asset, squares))[asset] - 1
    enough = (counts[asset] >= _CLUSTERING_FROM) & ~np.isnan(relative)
    pairs = np.flatnonzero(enough[1:] & (np.diff(asset) == 0) & (np.diff(month) == 1))
    if not len(pairs):
        return stats.mean_test([])
    period = month[pairs] - month.min()
    sums = np.bincount(period, relative[pairs] * relative[pairs + 1])[np.bincount(period) > 0]
    return stats.mean_test(sums * len(sums) / (len(pairs) * np.mean(relative[enough] ** 2)))
