"""From each kind of strategy to its weights at each signal date, before any overlay."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from outsample._core.arrays import Floats, Ints, kernel, ratio
from outsample._core.dates import as_date
from outsample._core.errors import InputError, listing
from outsample.backtesting._construction import Construction, within_limits
from outsample.backtesting._market import BacktestMarket
from outsample.backtesting._settings import Strategy
from outsample.backtesting._users_code import call_on_prices
from outsample.evaluation import find_lookahead, measure_reach
from outsample.portfolio import Book, Weights

_LOOKAHEAD_TRIES = 24


@dataclass(frozen=True)
class Signal:
    """A strategy without its overlays."""

    weights: Callable[[BacktestMarket], Weights]
    """Made afresh from the market's returns at each call, so that reach can be measured."""
    declared_reach: float
    """In bars."""


def from_scores(scores_of: Callable[[BacktestMarket], Floats], reach: float, construction: Construction) -> Signal:
    """`scores_of` gives signal dates × assets. From the first date with scores, one without any sells everything."""

    def weights(market: BacktestMarket) -> Weights:
        return construction.weights(market.forecasts(scores_of(market)), market).until(len(market.signal_bars))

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


def levels_on(returns: Floats, bars: Ints) -> Floats:
    """Each asset's growth since its first quote, on some `bars` in order; NaN before that quote."""
    levels = np.empty((returns.shape[1], len(bars)))
    _compound(returns.T, bars.astype(np.int64), levels)
    return levels.T


@kernel
def _compound(returns: Floats, bars: Ints, levels: Floats) -> None:
    for asset in range(len(returns)):
        level = 1.0
        listed = False
        done = 0
        for at in range(len(bars)):
            for bar in range(done, bars[at] + 1):
                ret = returns[asset, bar]
                quoted = ret == ret
                level *= 1 + ret if listed and quoted else 1.0
                listed |= quoted
            done = bars[at] + 1
            levels[asset, at] = level if listed else np.nan


def from_table(table: Floats, settings: Book, *, screened: bool) -> Signal:
    """`table` is signal dates × assets. With `screened`, names outside the universe get no weight."""

    def weights(market: BacktestMarket) -> Weights:
        inside = table[: len(market.signal_bars)]
        return within_limits(Weights.from_table(inside * market.screened if screened else inside), settings, market)

    return Signal(weights, 0)


def function_scores(
    function: Callable[[Any], Any], market: BacktestMarket, seed: int
) -> tuple[Callable[[BacktestMarket], Floats], float]:
    """The scores of a user's `function(prices)`, and their reach. It is searched for look-ahead first."""
    name = getattr(function, "__name__", "the signal")

    def scores_of(prices: Any) -> Any:
        return call_on_prices(function, name, prices)

    scores_of.__name__ = name
    prices = prices_frame(market)
    search = find_lookahead(scores_of, prices, cuts=_LOOKAHEAD_TRIES, seed=seed)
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


def from_class(kind: type, settings: Book) -> Signal:
    """A new instance is asked `decide(prices)` at each signal day, and shown nothing later."""
    name = kind.__name__
    if not hasattr(kind, "decide"):
        raise InputError(
            f"{name} has no method decide(self, prices). Add one that returns weights by asset, or None to hold."
        )

    def decided(market: BacktestMarket) -> Weights:
        import pandas as pd

        prices = prices_frame(market)
        values = prices.to_numpy()
        shown = np.full(prices.shape, np.nan)
        instance = call_on_prices(lambda _: kind(), name, prices[:1])
        weights = np.full(market.eligible.shape, np.nan)
        done = 0
        for at, bar in enumerate(market.signal_bars):
            # The future is not even in the memory behind the view.
            shown[done : bar + 1] = values[done : bar + 1]
            done = bar + 1
            past = shown[:done]
            past.flags.writeable = False
            past_prices = pd.DataFrame(past, prices.index[:done], prices.columns, copy=False)
            wanted = call_on_prices(instance.decide, name, past_prices)
            if wanted is not None:
                wanted = pd.Series(wanted, dtype=float)
                _refuse_unknown_assets(name, wanted.index, prices.columns)
                if not np.isfinite(wanted).all():
                    raise InputError(
                        f"{name} gave {wanted.index[~np.isfinite(wanted)][0]} a weight that is not finite on "
                        f"{as_date(market.days[bar])}. Give a number, or leave the asset out."
                    )
                weights[at] = wanted.reindex(prices.columns, fill_value=0.0).to_numpy() * market.eligible[at]
        return within_limits(Weights.from_table(weights), settings, market)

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


def _refuse_unknown_assets(name: str, named: Any, assets: Any) -> None:
    unknown = [asset for asset in named if asset not in assets]
    if unknown:
        raise InputError(
            f"{name} names assets that the returns lack: {listing(unknown)}. Use the columns of the prices that it "
            "is given."
        )
