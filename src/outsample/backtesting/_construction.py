"""From a strategy's scores or raw weights to its book, under the study's rules and limits."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from outsample import stats
from outsample._core.arrays import Floats
from outsample.backtesting._checked_constructor import CheckedConstructor, forecast_rows
from outsample.backtesting._market import BacktestMarket
from outsample.backtesting._settings import Strategy
from outsample.models import Forecasts
from outsample.portfolio import CONSTRUCTORS, Book, BookRules, Constructor, Weights, book_rules, within_stated_limits


@dataclass(frozen=True)
class Construction:
    """How one variant turns scores into weights."""

    constructor: Constructor
    rules: BookRules
    settings: Book

    @classmethod
    def of(cls, strategy: Strategy, settings: Book, market: BacktestMarket) -> "Construction":
        book = strategy.chosen_book
        rules = replace(
            book_rules(settings, market.history, market.engine.last_formations),
            hold_periods=max(1, round((settings.hold_months or 0) * market.signals_per_month)),
        )
        if book == "top":
            holdings: Any = strategy.holdings
            rules = replace(rules, long_only=not strategy.long_short, holdings=holdings)
        constructor = CONSTRUCTORS[book](rules) if isinstance(book, str) else CheckedConstructor(book)
        return cls(constructor, rules, settings)

    def weights(self, forecasts: Forecasts, market: BacktestMarket) -> Weights:
        held = self.rules.held(forecasts)
        weights = self.constructor.weights(held)
        conviction = _conviction(weights, held) if "names" in self.settings.stated_limits else None
        return within_limits(weights, self.settings, market, conviction)


def within_limits(
    weights: Weights, settings: Book, market: BacktestMarket, conviction: Floats | None = None
) -> Weights:
    """Inside the limits that the study states."""
    if not settings.stated_limits:
        return weights
    dollar_volume = None
    history = market.history
    if settings.stated_limits & {"capital", "participation"} and "dollar_volume" in history.fields:
        formations = market.engine.last_formations[weights.periods[weights.order]]
        dollar_volume = history.look_up(history.fields["dollar_volume"], weights.asset, formations)
    return within_stated_limits(weights, settings, dollar_volume, conviction)


def _conviction(weights: Weights, forecasts: Forecasts) -> Floats:
    """For each entry, how far its forecast ranks from the middle, on the side that it is held."""
    ranks = stats.centred_ranks(forecasts.value, forecasts.edges)
    return np.sign(weights.weight) * ranks[forecast_rows(weights, forecasts)]
