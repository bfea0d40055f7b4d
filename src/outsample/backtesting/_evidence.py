"""The checks on a strategy's skill: the same orders, run again on returns with a possible flaw taken out."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from outsample import stats
from outsample._core.arrays import Flags, Floats, Ints, ratio, run_edges, spans
from outsample._core.dates import TRADING_DAYS_A_MONTH, month_of
from outsample.backtesting._hedge import Hedge
from outsample.backtesting._overlays import Runner
from outsample.backtesting._signals import levels_on
from outsample.evaluation import Evidence, examine, largest_outcomes, without_last_return
from outsample.models import Model

_MOST_REBALANCES = 300


def strategy_evidence(runner: Runner, hedge: Hedge, dates: slice, settings: Model) -> Evidence:
    """Over some dates, before the comparison with random strategies."""
    venue, (hedged, hedges) = runner.venue, hedge.returns(runner)
    changes = {}
    for name, returns in _stressed_returns(runner, dates, settings):
        other = replace(runner, venue=venue.with_returns(returns))
        changes[name] = (hedge.gross(other.ordinary) - hedge.gross(runner.ordinary))[:, None]
    ((evidence, test),) = examine(hedged[:, None], hedge.factors, hedges[:, None], changes, hedge.other_factors)
    ic = stats.mean_test(_implied_ics(runner, dates))
    return replace(evidence, ic=ic.value, ic_t=ic.t, sharpe=hedge.sharpe(test))


def _stressed_returns(runner: Runner, dates: slice, settings: Model) -> Iterator[tuple[str, Floats]]:
    """Dates × assets for each doubt in turn. They share one array, since it can take gigabytes."""
    tape, history = runner.venue.tape, runner.venue.tape.history
    returns, month = tape.returns.copy("F"), month_of(tape.days) - tape.first_month

    held = _held_by_month(runner, month)
    held[: month[dates][0]] = False
    largest = largest_outcomes(tape.monthly_returns.ravel(), held.ravel())
    for at, asset in zip(*np.unravel_index(largest, held.shape), strict=True):
        quoted = (month == at) & ~np.isnan(returns[:, asset])
        returns[quoted, asset] = runner.venue.market[quoted]
    yield "few outcomes", returns

    if len(vanishing := history.asset[history.vanishing]):
        returns[:] = tape.returns
        for asset in vanishing:
            after = len(returns) - np.isnan(returns[::-1, asset]).argmin()
            returns[after : after + 1, asset] = settings.missing_delisting
        yield "missing delistings", returns

    if runner.strategy.same_close:
        returns[:] = tape.returns
        date, asset = np.nonzero(~np.isnan(tape.returns[1:]))
        outcome, last = tape.returns[date + 1, asset], tape.returns[date, asset]
        returns[date + 1, asset] = np.maximum(outcome + without_last_return(outcome, [last], run_edges(date)), -0.99)
        yield "own close", returns


def _held_by_month(runner: Runner, month: Ints) -> Flags:
    """Months × assets. `month` is each date's."""
    orders, fills = runner.orders, runner.venue.fills(runner.orders)
    held = np.zeros(runner.venue.tape.monthly_returns.shape, bool)
    first, last = month.take(fills + 1, mode="clip"), month[np.append(fills[1:], -1)]
    for entries, start, stop in zip(spans(orders.edges), first, last + 1, strict=True):
        held[start:stop, orders.asset[entries]] = True
    return held


def _implied_ics(runner: Runner, dates: slice) -> Floats:
    """At some rebalances, the IC that scores must have had for their order to earn what these weights did.

    Picking the top tenth hides most of a score, so the weights' own correlation would be too low.
    """
    from scipy.special import ndtri

    venue, orders = runner.venue, runner.orders
    fills, last_day = venue.fills(orders), len(venue.tape.days) - 1
    starts = fills - (venue.tape.overnight is not None)  # A fill at the open earns that day too.
    stops = np.minimum(np.append(starts[1:], last_day), starts + venue.periods(TRADING_DAYS_A_MONTH))
    chosen = np.flatnonzero((fills >= (dates.start or 0)) & (stops > starts))
    chosen = chosen[:: max(1, len(chosen) // _MOST_REBALANCES)]
    days = np.union1d(starts[chosen], stops[chosen])
    levels, ics = levels_on(venue.tape.returns, days), []
    for order in chosen:
        weights, entries = np.zeros(levels.shape[1]), slice(*orders.edges[order : order + 2])
        weights[orders.asset[entries]] = orders.weight[entries]
        growth = ratio(*levels[days.searchsorted([stops[order], starts[order]])])
        known = venue.eligible[orders.periods[order]] & ~np.isnan(growth)
        # Each group of equal weights gets the mean of the normal scores that its ranks would have.
        _, group, counts = np.unique(weights[known], return_inverse=True, return_counts=True)
        bounds = ndtri(np.append(0, counts.cumsum()) / max(known.sum(), 1))
        scores = (-np.diff(np.exp(-(bounds**2) / 2)) / np.sqrt(2 * np.pi) * known.sum() / counts)[group]
        ics.append(stats.correlation(scores, growth[known]) / scores.std() if len(counts) > 1 else np.nan)
    return np.array(ics, float)
