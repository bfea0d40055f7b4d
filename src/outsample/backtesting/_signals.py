"""From each kind of strategy to its weights at each signal date, before any limit or overlay."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from outsample._core.arrays import Floats, Ints, kernel, ratio
from outsample._core.dates import as_date
from outsample._core.errors import InputError, StrategyError, listing
from outsample.backtesting._construction import Construction
from outsample.backtesting._market import BacktestMarket
from outsample.backtesting._settings import Strategy
from outsample.evaluation import find_lookahead, measure_reach
from outsample.portfolio import Weights

_CUTS = 24
# Nobody has promised that a user's code is safe in threads.
_ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True)
class Signal:
    weights: Callable[[BacktestMarket], Weights]
    """Made afresh from the market's returns at each call, so that reach can be measured."""
    declared_reach: float
    """In bars."""


def from_scores(scores_of: Callable[[BacktestMarket], Floats], reach: float, construction: Construction) -> Signal:
    """`scores_of` gives signal dates × assets. From the first date with scores, one without any sells everything."""

    def weights(market: BacktestMarket) -> Weights:
        return construction.weights(market.forecasts(scores_of(market))).until(len(market.signal_bars))

    return Signal(weights, reach)


def past_returns(strategy: Strategy, market: BacktestMarket) -> tuple[Callable[[BacktestMarket], Floats], float]:
    """The scores of momentum or mean reversion, and their reach."""
    lookback, skip = strategy.window(market.history.schedule.days_per_year)
    far = market.bars_in(lookback)
    near = market.bars_in(skip)
    if near >= far:
        raise InputError(f"skip ({skip}) leaves nothing of the lookback ({lookback}). Lower skip.")

    def scores(market: BacktestMarket) -> Floats:
        starts = np.maximum(market.signal_bars - far, 0)
        ends = np.maximum(market.signal_bars - near, 0)
        wanted = np.union1d(starts, ends)
        levels = levels_on(market.returns, wanted)
        # Rounding makes equal returns tie, whatever happened before the window.
        growth = np.round(ratio(levels[wanted.searchsorted(ends)], levels[wanted.searchsorted(starts)]), 10)
        growth[market.signal_bars < far] = np.nan
        return growth if strategy.kind == "momentum" else -growth

    return scores, far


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


def from_table(table: Floats, *, screened: bool) -> Signal:
    """`table` is signal dates × assets. With `screened`, names outside the universe get no weight."""

    def weights(market: BacktestMarket) -> Weights:
        inside = table[: len(market.signal_bars)]
        return Weights.from_table(inside * market.screened if screened else inside)

    return Signal(weights, 0)


def function_scores(
    function: Callable[[Any], Any], market: BacktestMarket, seed: int
) -> tuple[Callable[[BacktestMarket], Floats], float]:
    """The scores of a user's `function(prices)`, and their reach. It is searched for look-ahead first."""
    name = getattr(function, "__name__", "the signal")

    def scores_of(prices: Any) -> Any:
        return _users_call(function, name, prices)

    scores_of.__name__ = name
    prices = prices_frame(market)
    search = find_lookahead(scores_of, prices, cuts=_CUTS, seed=seed)
    if search.leaks:
        first = min(leak.first_date for leak in search.columns.values())
        raise InputError(
            f"{name} reads the future: its scores for {listing(search.leaks, 3)} change, from {str(first)[:10]} on, "
            "when only later prices do. Look for shift(-1), a centred window, a backward fill or a full-sample mean."
        )

    def scores(market: BacktestMarket) -> Floats:
        prices = prices_frame(market)
        dates = prices.index[market.signal_bars]
        assets = prices.columns
        table = scores_of(prices)
        if table.ndim != 2:
            raise InputError(f"{name} must return a frame of dates × assets.")
        _refuse_unknown_assets(name, table.columns, assets)
        latest = table.sort_index().reindex(dates, method="ffill").reindex(columns=assets)
        return latest.to_numpy(float, na_value=np.nan)

    return scores, measure_reach(scores_of, prices, seed=seed)


def from_class(kind: type) -> Signal:
    """A new instance is asked `decide(prices)` at each signal day, and shown nothing later."""
    name = kind.__name__
    if not hasattr(kind, "decide"):
        raise InputError(
            f"{name} has no method decide(self, prices). Add one that returns weights by asset, or None to hold."
        )

    def decided(market: BacktestMarket) -> Weights:
        import pandas as pd

        prices = prices_frame(market)
        values, shown = prices.to_numpy(), np.full(prices.shape, np.nan)
        instance, weights, done = (
            _users_call(lambda _: kind(), name, prices[:1]),
            np.full(market.eligible.shape, np.nan),
            0,
        )
        for at, day in enumerate(market.signal_bars):
            # The future is not even in the memory behind the view.
            shown[done : day + 1], done = values[done : day + 1], day + 1
            past = shown[:done]
            past.flags.writeable = False
            wanted = _users_call(
                instance.decide, name, pd.DataFrame(past, prices.index[:done], prices.columns, copy=False)
            )
            if wanted is not None:
                wanted = pd.Series(wanted, dtype=float)
                _refuse_unknown_assets(name, wanted.index, prices.columns)
                if not np.isfinite(wanted).all():
                    raise InputError(
                        f"{name} gave {wanted.index[~np.isfinite(wanted)][0]} a weight that is not finite on "
                        f"{as_date(market.days[day])}. Give a number, or leave the asset out."
                    )
                weights[at] = wanted.reindex(prices.columns, fill_value=0.0).to_numpy() * market.eligible[at]
        return Weights.from_table(weights)

    return Signal(decided, 0)


def prices_frame(market: BacktestMarket) -> Any:
    """Each asset's total return, as an index from 100. Adjusted levels would tell of later splits."""
    import pandas as pd

    levels = levels_on(market.returns, np.arange(len(market.days)))
    levels *= 100
    levels[np.isnan(market.returns)] = np.nan
    return pd.DataFrame(
        levels,
        pd.DatetimeIndex(market.days.astype("datetime64[D]"), name="date").as_unit("ns"),
        list(market.assets),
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


def _refuse_unknown_assets(name: str, named: Any, assets: Any) -> None:
    if unknown := [each for each in named if each not in assets]:
        raise InputError(
            f"{name} names assets that the returns lack: {listing(unknown)}. Use the columns of the prices that it "
            "is given."
        )
