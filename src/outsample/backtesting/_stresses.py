"""The checks on a strategy's skill: the same orders, run again on returns with a possible flaw taken out."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from outsample import stats
from outsample._core.arrays import Flags, Floats, ratio, run_edges, spans
from outsample.backtesting._market import BacktestMarket
from outsample.backtesting._signals import levels_on
from outsample.backtesting._skill import StrategyTest
from outsample.evaluation import Evidence, examine, largest_outcomes, without_last_return
from outsample.models import Model
from outsample.portfolio import TradedBook, Weights

_MOST_REBALANCES = 300


def strategy_evidence(
    book: TradedBook, market: BacktestMarket, test: StrategyTest, bars: Flags, settings: Model
) -> Evidence:
    """Over some bars, before the comparison with random strategies."""
    inside = test.periods_of(bars)
    returns = test.hedge.returns(book.performance)
    changes = {}
    for name, table in _stressed_returns(book, market, bars, settings):
        stressed = replace(book, engine=market.with_returns(table).engine).performance
        changes[name] = (test.hedge.compounded(stressed.gross) - returns.unhedged)[inside, None]
    fills = market.engine.fills
    if fills.bars.overnight is not None and not fills.may_get_own_close:
        # An order that got an open equal to the signal's close waits for that bar's close instead.
        overnight = np.where(fills.repeats_close(), np.float32(np.nan), fills.bars.overnight)
        stressed = replace(book, engine=market.engine.with_bars(replace(fills.bars, overnight=overnight))).performance
        changes["own close"] = (test.hedge.compounded(stressed.gross) - returns.unhedged)[inside, None]
    ((evidence, alpha),) = examine(
        returns.hedged[inside, None],
        test.controls[inside],
        returns.hedge_returns[inside, None],
        changes,
        test.other_factors[inside],
    )
    ic = stats.mean_test(_implied_ics(book.weights, market, bars))
    return replace(evidence, ic=ic.value, ic_t=ic.t, sharpe=test.sharpe(alpha))


def _stressed_returns(
    book: TradedBook, market: BacktestMarket, bars: Flags, settings: Model
) -> Iterator[tuple[str, Floats]]:
    """Bars × assets for each doubt in turn. They share one array, since it can take gigabytes."""
    history = market.history
    fills = market.engine.fills
    returns = market.returns.copy("F")
    held = _held_by_period(book, market)
    held[np.setdiff1d(np.arange(len(held)), fills.period_of_bar[bars])] = False
    largest = largest_outcomes(history.as_table(history.fields["ret"]).ravel(), held.ravel())
    for period, asset in zip(*np.unravel_index(largest, held.shape), strict=True):
        quoted = (fills.period_of_bar == period) & ~np.isnan(returns[:, asset])
        returns[quoted, asset] = market.universe_return[quoted]
    yield "few outcomes", returns

    if len(history.vanishing):
        returns[:] = market.returns
        for asset in history.asset[history.vanishing]:
            after_last_quote = len(returns) - np.isnan(returns[::-1, asset]).argmin()
            returns[after_last_quote : after_last_quote + 1, asset] = settings.missing_delisting
        yield "missing delistings", returns

    if fills.may_get_own_close:
        returns[:] = market.returns
        bar, asset = np.nonzero(~np.isnan(market.returns[1:]))
        outcome = market.returns[bar + 1, asset]
        change = without_last_return(outcome, [market.returns[bar, asset]], run_edges(bar))
        returns[bar + 1, asset] = np.maximum(outcome + change, -0.99)
        yield "own close", returns


def _held_by_period(book: TradedBook, market: BacktestMarket) -> Flags:
    """Periods of the schedule × assets."""
    weights = book.weights
    period_of_bar = market.engine.fills.period_of_bar
    fill_bars = market.engine.fill_bars(weights)
    lag = market.engine.lag
    first = period_of_bar.take(fill_bars + lag, mode="clip")
    last = period_of_bar[np.append(fill_bars[1:] - 1 + lag, -1)]
    held = np.zeros((len(market.history.schedule) + 1, len(market.assets)), bool)
    for entries, start, stop in zip(spans(weights.edges), first, last + 1, strict=True):
        held[start:stop, weights.asset[entries]] = True
    return held


def _implied_ics(orders: Weights, market: BacktestMarket, bars: Flags) -> Floats:
    """At some rebalances, the IC that scores must have had for their order to earn what these weights did.

    Picking the top tenth hides most of a score, so the weights' own correlation would be too low.
    """
    from scipy.special import ndtri

    fill_bars = market.engine.fill_bars(orders)
    # A fill at an open, or at the close before, earns its own bar too.
    starts = fill_bars if market.engine.fills.name == "next close" else fill_bars - 1
    month = round(market.bars_per_year / 12)
    stops = np.minimum(np.append(starts[1:], len(market.days) - 1), starts + month)
    chosen = np.flatnonzero(bars[fill_bars] & (stops > starts))
    chosen = chosen[:: max(1, len(chosen) // _MOST_REBALANCES)]
    wanted = np.union1d(starts[chosen], stops[chosen])
    levels = levels_on(market.returns, wanted)
    ics = []
    for order in chosen:
        entries = slice(*orders.edges[order : order + 2])
        weights = np.zeros(levels.shape[1])
        weights[orders.asset[entries]] = orders.weight[entries]
        growth = ratio(*levels[wanted.searchsorted([stops[order], starts[order]])])
        known = market.eligible[orders.periods[order]] & ~np.isnan(growth)
        # Each group of equal weights gets the mean of the normal scores that its ranks would have.
        _, group, counts = np.unique(weights[known], return_inverse=True, return_counts=True)
        bounds = ndtri(np.append(0, counts.cumsum()) / max(known.sum(), 1))
        scores = (-np.diff(np.exp(-(bounds**2) / 2)) / np.sqrt(2 * np.pi) * known.sum() / counts)[group]
        ics.append(stats.correlation(scores, growth[known]) / scores.std() if len(counts) > 1 else np.nan)
    return np.array(ics, float)
