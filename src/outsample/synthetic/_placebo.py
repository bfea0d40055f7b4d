"""A real market with its skill taken out: each month's residuals get one random sign."""

from dataclasses import replace

import numpy as np

from outsample._core.arrays import Floats, or_zero, ratio, run_edges
from outsample._core.dates import month_of
from outsample.features import winsorize
from outsample.market import Formations, History, MarketData, Tape
from outsample.models import Model
from outsample.risk import frozen_loadings

_CLIPPED_SHARE = 0.01
_MOST_LOST = 0.95


def _month_signs(history: History, seed: int) -> Floats:
    return np.random.default_rng([seed, 6]).choice([-1.0, 1.0], history.last_month - history.first_month + 1)


def _flipped(returns: Floats, fitted: Floats, signs: Floats) -> Floats:
    # A large gain, reversed, would lose more than everything. Clipping only that side would leave a true mean.
    most = _MOST_LOST * np.maximum(1 + fitted, 0)
    return fitted + signs * np.clip(returns - fitted, -most, most)


def placebo_prices(prices: MarketData, seed: int) -> MarketData:
    """Each asset keeps what its loadings, over its whole life, explain. Nothing can predict the rest."""
    history, factors = prices.history, prices.factors
    assert factors is not None
    rows = Formations.everywhere(history)
    returns, asset = rows.by_row(history.fields["ret"]), rows.by_row(history.asset)
    rate, earned = or_zero(factors.risk_free_at(rows.month)), or_zero(factors.at(rows.months))
    frozen = frozen_loadings(rows.edges, asset, winsorize(returns - rate, rows.edges, _CLIPPED_SHARE), earned, Model())
    final = or_zero(frozen[rows.row_of_cell[history.edges[1:] - 1]])
    fitted = rate + np.einsum("ij,ij->i", final[asset], earned[rows.formation])
    flipped = _flipped(returns, fitted, _month_signs(history, seed)[rows.month - history.first_month])
    return replace(prices, history=replace(history, fields=history.fields | {"ret": rows.by_cell(flipped)}))


def placebo_tape(tape: Tape, seed: int) -> Tape:
    """The same for a backtest's dates, with the average name's return as the one factor."""
    history, quoted = tape.history, ~np.isnan(tape.returns)
    usual = np.clip(or_zero(tape.returns), -0.5, 0.5)
    market = or_zero(ratio(usual.sum(axis=1), quoted.sum(axis=1)))
    betas = or_zero(ratio(market @ usual, market**2 @ quoted)).clip(0, 3)
    month = month_of(tape.days) - history.first_month
    returns = _flipped(tape.returns, np.outer(market, betas), _month_signs(history, seed)[month, None])
    starts = run_edges(month)[:-1]
    monthly = np.full(tape.monthly_returns.shape, np.nan)
    monthly[month[starts]] = np.multiply.reduceat(1 + or_zero(returns), starts) - 1
    by_cell = monthly[history.month - history.first_month, history.asset] + 0 * history.fields["ret"]
    history = replace(history, fields=history.fields | {"ret": by_cell})
    # The real opens would not fit these closes, so orders are filled at the next close.
    return replace(tape, history=history, returns=np.asfortranarray(returns), overnight=None)
