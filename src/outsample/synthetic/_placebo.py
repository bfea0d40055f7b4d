"""A real market with its skill taken out: each month's residuals get one random sign."""

from dataclasses import replace

import numpy as np

from outsample._core.arrays import Floats, Ints, or_zero, ratio, span_of_rows
from outsample._core.dates import month_of
from outsample.backtesting import asset_loadings
from outsample.market import MarketData, TradableUniverse, can_fill_later
from outsample.risk import LoadingMethod

_MOST_LOST = 0.95


def _flipped(returns: Floats, fitted: Floats, signs: Floats) -> Floats:
    # A large gain, reversed, would lose more than everything. Clipping only that side would leave a true mean.
    most = _MOST_LOST * np.maximum(1 + fitted, 0)
    return fitted + signs * np.clip(returns - fitted, -most, most)


class Placebos:
    """Each asset keeps what its loadings, over its whole life, explain. Nothing can predict the rest.

    The loadings are on the study's factors if each bar is one of its periods, and otherwise on the
    average name. The real opens would not fit the new closes, so a placebo has none.
    """

    def __init__(self, universe: TradableUniverse) -> None:
        self._market = universe.market
        self._bars = bars = universe.bar_returns(dense=False)
        asset = span_of_rows(bars.edges, np.int32)
        bar = np.arange(len(asset)) - (bars.edges[:-1] - bars.first)[asset]
        self._month = (month_of(bars.days) - month_of(bars.days[0]))[bar]
        if self._market.factors and not can_fill_later(self._market):
            self._fitted = _fitted_by_factors(universe, asset, bar)
        else:
            self._fitted = _fitted_by_the_average(bars.returns, asset, bar)

    def market(self, seed: int) -> MarketData:
        signs = np.random.default_rng([seed, 6]).choice([-1.0, 1.0], self._month.max() + 1)
        returns = _flipped(self._bars.returns, self._fitted, signs[self._month])
        return self._market.with_bars(self._market.bars.with_returns(replace(self._bars, returns=returns)))


def _fitted_by_factors(universe: TradableUniverse, asset: Ints, period: Ints) -> Floats:
    rows, loadings, _, _ = asset_loadings(universe, LoadingMethod())
    last_row = np.zeros(len(universe.history.assets), np.int64)
    np.maximum.at(last_row, rows.asset, np.arange(len(rows)))
    final = or_zero(loadings[last_row])
    factors = universe.factors
    return or_zero(factors.risk_free_at(period) + np.einsum("ij,ij->i", final[asset], factors.at(period)))


def _fitted_by_the_average(returns: Floats, asset: Ints, bar: Ints) -> Floats:
    quoted = ~np.isnan(returns)
    usual = np.clip(or_zero(returns), -0.5, 0.5)
    average = or_zero(ratio(np.bincount(bar, usual), np.bincount(bar, quoted)))[bar]
    betas = or_zero(ratio(np.bincount(asset, average * usual), np.bincount(asset, average**2 * quoted))).clip(0, 3)
    return betas[asset] * average
