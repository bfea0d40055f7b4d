"""From each kind of strategy to its orders: weights at each signal day, before any overlay."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, kernel
from outsample._core.dates import as_date
from outsample._core.errors import InputError, StrategyError, listing
from outsample.backtesting._settings import Strategy
from outsample.backtesting._venue import Venue
from outsample.evaluation import find_lookahead, measure_reach
from outsample.portfolio import Targets, targets_of
from outsample.stats import top_weights

_CUTS = 24
# Nobody has promised that a user's code is safe in threads.
_ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True)
class Signal:
    orders: Callable[[Venue], Targets]
    """Made afresh from the venue's returns at each call, so that reach can be measured."""
    declared_reach: float
    """In periods."""


def built_in(strategy: Strategy, venue: Venue) -> Signal:
    momentum, (lookback, skip) = strategy.kind == "momentum", strategy.window
    far, near = venue.periods(lookback), venue.periods(skip)
    if near >= far:
        raise InputError(f"skip ({skip}) leaves nothing of the lookback ({lookback}). Lower skip.")

    def orders(venue: Venue) -> Targets:
        wanted = np.unique(np.maximum(np.append(venue.signal_days - far, venue.signal_days - near), 0))
        levels = levels_on(venue.tape.returns, wanted)
        start, end = (levels[np.searchsorted(wanted, np.maximum(venue.signal_days - back, 0))] for back in (far, near))
        with np.errstate(invalid="ignore", divide="ignore"):
            # Rounding makes equal returns tie, whatever happened before the window.
            growth = np.where((venue.signal_days >= far)[:, None], np.round(end / start, 10), np.nan)
        return rank_and_hold(growth if momentum else -growth, venue.eligible, strategy)

    return Signal(orders, far)


def levels_on(returns: Floats, days: Ints) -> Floats:
    """Each asset's growth since its first quote, on some `days` in order; NaN before that quote."""
    levels = np.empty((returns.shape[1], len(days)))
    _compound(returns.T, days.astype(np.int64), levels)
    return levels.T


@kernel
def _compound(returns: Floats, days: Ints, levels: Floats) -> None:
    for asset in range(len(returns)):
        level, done, listed = 1.0, 0, False
        for at in range(len(days)):
            for day in range(done, days[at] + 1):
                ret = returns[asset, day]
                level *= 1 + ret if listed and ret == ret else 1.0
                listed |= ret == ret
            done, levels[asset, at] = days[at] + 1, level if listed else np.nan


def rank_and_hold(scores: Floats, eligible: Flags, strategy: Strategy) -> Targets:
    """Equal weights on the best `holdings`, from the first day that has scores. Ties share the last places."""
    usable = eligible & np.isfinite(scores)
    weights = np.zeros(scores.shape)
    weights[~np.logical_or.accumulate(usable.any(axis=1))] = np.nan
    for day in np.flatnonzero(usable.sum(axis=1) > strategy.long_short):
        own = scores[day, usable[day]]
        count = min(strategy.holdings, len(own) // (1 + strategy.long_short))
        weights[day, usable[day]] = top_weights(own, count) - (top_weights(-own, count) if strategy.long_short else 0)  # type: ignore[arg-type]
    return targets_of(weights)


def from_table(weights: Floats, _: Strategy) -> Signal:
    """`weights` are signal days × assets."""
    return Signal(lambda venue: targets_of(weights[: len(venue.signal_days)]), 0)


def from_function(
    function: Callable[[Any], Any], strategy: Strategy, venue: Venue, reach: float | None = None
) -> Signal:
    """Scores from `function(prices)`. It is searched for look-ahead first, unless its `reach` is known."""
    name = getattr(function, "__name__", "the signal")

    def scores_of(prices: Any) -> Any:
        return _users_call(function, name, prices)

    scores_of.__name__ = name
    if reach is None:
        prices = prices_frame(venue)
        if (found := find_lookahead(scores_of, prices, cuts=_CUTS, seed=strategy.seed)).leaks:
            first = min(leak.first_date for leak in found.columns.values())
            raise InputError(
                f"{name} reads the future: its scores for {listing(found.leaks, 3)} change, from {str(first)[:10]} on, "
                "when only later prices do. Look for shift(-1), a centred window, a backward fill or a full-sample "
                "mean."
            )
        reach = measure_reach(scores_of, prices, seed=strategy.seed)

    def orders(venue: Venue) -> Targets:
        prices = prices_frame(venue)
        dates, assets = prices.index[venue.signal_days], prices.columns
        scores = scores_of(prices)
        if scores.ndim != 2:
            raise InputError(f"{name} must return a frame of dates × assets.")
        _refuse_strangers(name, scores.columns, assets)
        latest = scores.sort_index().reindex(dates, method="ffill").reindex(columns=assets)
        return rank_and_hold(latest.to_numpy(float, na_value=np.nan), venue.eligible, strategy)

    return Signal(orders, reach)


def from_class(kind: type) -> Signal:
    """A new instance is asked `decide(prices)` at each signal day, and shown nothing later."""
    name = kind.__name__
    if not hasattr(kind, "decide"):
        raise InputError(
            f"{name} has no method decide(self, prices). Add one that returns weights by asset, or None to hold."
        )

    def orders(venue: Venue) -> Targets:
        import pandas as pd

        prices = prices_frame(venue)
        values, shown = prices.to_numpy(), np.full(prices.shape, np.nan)
        instance, weights, done = (
            _users_call(lambda _: kind(), name, prices[:1]),
            np.full(venue.eligible.shape, np.nan),
            0,
        )
        for at, day in enumerate(venue.signal_days):
            # The future is not even in the memory behind the view.
            shown[done : day + 1], done = values[done : day + 1], day + 1
            past = shown[:done]
            past.flags.writeable = False
            wanted = _users_call(
                instance.decide, name, pd.DataFrame(past, prices.index[:done], prices.columns, copy=False)
            )
            if wanted is not None:
                wanted = pd.Series(wanted, dtype=float)
                _refuse_strangers(name, wanted.index, prices.columns)
                if not np.isfinite(wanted).all():
                    raise InputError(
                        f"{name} gave {wanted.index[~np.isfinite(wanted)][0]} a weight that is not finite on "
                        f"{as_date(venue.tape.days[day])}. Give a number, or leave the asset out."
                    )
                weights[at] = wanted.reindex(prices.columns, fill_value=0.0).to_numpy() * venue.eligible[at]
        return targets_of(weights)

    return Signal(orders, 0)


def prices_frame(venue: Venue) -> Any:
    """Each asset's total return, as an index from 100. Adjusted levels would tell of later splits."""
    import pandas as pd

    tape = venue.tape
    levels = levels_on(tape.returns, np.arange(len(tape.days)))
    levels *= 100
    levels[np.isnan(tape.returns)] = np.nan
    return pd.DataFrame(
        levels,
        pd.DatetimeIndex(tape.days.astype("datetime64[D]"), name="date").as_unit("ns"),
        tape.history.assets,
        copy=False,
    )


def _users_call(function: Callable[[Any], Any], name: str, prices: Any) -> Any:
    try:
        with _ONE_AT_A_TIME:
            return function(prices)
    except Exception as error:
        raise StrategyError.of(
            f"{name} failed on {prices.index[-1]:%Y-%m-%d}, the last date that it was shown", error
        ) from error


def _refuse_strangers(name: str, named: Any, assets: Any) -> None:
    if strangers := [each for each in named if each not in assets]:
        raise InputError(
            f"{name} names assets that the returns lack: {listing(strangers)}. Use the columns of the prices that it "
            "is given."
        )
