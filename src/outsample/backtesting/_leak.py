"""The direct measure of a leak: how far a training Sharpe ratio moves when only the test blocks are disturbed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from outsample import stats
from outsample._core.arrays import Flags, Floats, spans
from outsample.backtesting._backtest import Variants
from outsample.backtesting._cpcv import Plan, training_returns
from outsample.backtesting._overlays import Runner
from outsample.backtesting._venue import Venue
from outsample.schedule import Split

_ROUNDING = 1e-9
# Of log returns: strong enough to turn what any test block teaches a pool or a high-water mark, in either direction.
_YEARLY_DRIFTS = (-0.6, 0.6)


class Leak(NamedTuple):
    """The largest move over all splits, in Sharpe ratio a year."""

    leak: float
    leak_without_purge: float
    """With state carried and every other date in training: what the measure could have found."""


def measure_leak(variants: Variants, plan: Plan) -> Leak:
    """For the variant that is best over all dates."""
    signal, runner = variants.signals[variants.best], variants.runners[variants.best]
    careless, moves = replace(plan, sealed=False), []

    def sharpes(run: Runner, split: Split) -> Floats:
        ways = training_returns(run, plan, split), training_returns(run, careless, replace(split, train=~split.test))
        return np.nan_to_num([stats.sharpe(each, run.venue.tape.periods_a_year) for each in ways])

    for split in plan.splits:
        before = sharpes(runner, split)
        for drift in _YEARLY_DRIFTS:
            venue = _disturbed(runner, np.append(np.zeros(plan.start, bool), split.test), drift)
            moves.append(np.abs(sharpes(replace(runner, venue=venue, orders=signal.orders(venue)), split) - before))
    return Leak(*(float(move) if move > _ROUNDING else 0.0 for move in np.max(moves, axis=0)))


def _disturbed(runner: Runner, dates: Flags, drift: float) -> Venue:
    """On some dates, every position that the strategy held earns `drift` a year more."""
    venue, orders = runner.venue, runner.orders
    returns, fills = venue.tape.returns.copy("F"), venue.fills(orders)
    for entries, held in zip(spans(orders.edges), spans(np.append(fills + 1, len(dates))), strict=True):
        if len(days := held.start + np.flatnonzero(dates[held])):
            cells = np.ix_(days, orders.asset[entries])
            growth = np.exp(np.sign(orders.weight[entries]) * drift / venue.tape.periods_a_year)
            returns[cells] = (1 + returns[cells]) * growth - 1
    return venue.with_returns(returns)
