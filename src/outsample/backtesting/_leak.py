"""The direct measure of a leak: how far a training Sharpe ratio moves when only the test blocks are disturbed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from outsample import stats
from outsample._core.arrays import Flags, Floats, spans
from outsample.backtesting._cpcv import Plan, training_returns
from outsample.backtesting._market import BacktestMarket
from outsample.backtesting._variants import Variants
from outsample.portfolio import TradedBook, Weights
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
    signal = variants.signals[variants.best]
    book = variants.books[variants.best]
    careless = replace(plan, sealed=False)

    def sharpes(traded: TradedBook, split: Split) -> Floats:
        as_planned = training_returns(traded, plan, split)
        unpurged = training_returns(traded, careless, replace(split, train=~split.test))
        return np.nan_to_num(
            [stats.sharpe(returns, variants.market.bars_per_year) for returns in (as_planned, unpurged)]
        )

    moves = []
    for split in plan.splits:
        before = sharpes(book, split)
        test_bars = np.append(np.zeros(plan.start, bool), split.test)
        for drift in _YEARLY_DRIFTS:
            market = _with_drift(variants.market, book.weights, test_bars, drift)
            moved = replace(book, engine=market.engine, weights=signal.weights(market))
            moves.append(np.abs(sharpes(moved, split) - before))
    return Leak(*(float(move) if move > _ROUNDING else 0.0 for move in np.max(moves, axis=0)))


def _with_drift(market: BacktestMarket, weights: Weights, bars: Flags, drift: float) -> BacktestMarket:
    """On some bars, every position that the strategy held earns `drift` a year more."""
    returns = market.returns.copy("F")
    first_held = market.engine.fill_bars(weights) + market.engine.lag
    for entries, held in zip(spans(weights.edges), spans(np.append(first_held, len(bars))), strict=True):
        cells = np.ix_(held.start + np.flatnonzero(bars[held]), weights.asset[entries])
        growth = np.exp(np.sign(weights.weight[entries]) * drift / market.bars_per_year)
        returns[cells] = (1 + returns[cells]) * growth - 1
    return market.with_returns(returns)
