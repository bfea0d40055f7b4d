"""For each kind of strategy, the way from one variant's settings to its signal."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from outsample._core.arrays import Floats
from outsample.backtesting import (
    BacktestMarket,
    Construction,
    Signal,
    Strategy,
    from_class,
    from_scores,
    from_table,
    function_scores,
    past_returns,
)
from outsample.models import Forecasts
from outsample.portfolio import Book, Weights
from outsample.workflows._pipeline import RunRecord
from outsample.workflows._study import Study

SignalOf = Callable[[Strategy], Signal]
_SCREENS = {"largest", "min_price", "share_codes"}


def table_signals(weights: Floats, study: Study) -> SignalOf:
    """A table is held to the universe's screens only if the study states one."""
    signal = from_table(weights, study.book, screened=bool(_SCREENS & study.universe.model_fields_set))
    return lambda _: signal


def class_signals(kind: type, settings: Book) -> SignalOf:
    signal = from_class(kind, settings)
    return lambda _: signal


def score_signals(function: Any, strategy: Strategy, settings: Book, market: BacktestMarket) -> SignalOf:
    """For a user's `function`, or without one for momentum or mean reversion."""
    # No variant changes a function's scores, so it is searched for look-ahead only once.
    searched = None if function is None else function_scores(function, market, strategy.seed)

    def signal_of(variant: Strategy) -> Signal:
        scores, reach = searched or past_returns(variant, market)
        return from_scores(scores, reach, Construction.of(variant, settings, market))

    return signal_of


def model_signals(run: RunRecord, settings: Book, market: BacktestMarket) -> SignalOf:
    forecasts = model_forecasts(run, market)

    def signal_of(variant: Strategy) -> Signal:
        if variant.book == "kelly":  # It is inside its limits already.
            weights = Weights.of(forecasts, run.findings.forecasts["weight"].to_numpy())
        else:
            weights = Construction.of(variant, settings, market).weights(forecasts, market)
        return Signal(lambda _: weights, declared_reach=0)

    return signal_of


def model_forecasts(run: RunRecord, market: BacktestMarket) -> Forecasts:
    """A run's forecasts, on the signal dates of a backtest."""
    table = run.findings.forecasts
    periods = market.history.schedule.period_of(table["date"].to_physical().to_numpy())
    folds = run.findings.cuts["train_end"].search_sorted(table["date"], "right")
    return Forecasts(
        dates=market.days[market.signal_bars].astype("datetime64[D]"),
        assets=market.assets,
        period=market.signal_bars.searchsorted(market.engine.fills.closing_bars)[periods],
        asset=table["asset"].cast(pl.Enum(market.assets)).to_physical().to_numpy().astype(np.int32),
        value=table["forecast"].fill_null(0.0).to_numpy(writable=True),
        fold=folds.to_numpy().astype(np.int16) - 1,
    )
