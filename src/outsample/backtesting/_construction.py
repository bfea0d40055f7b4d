"""From a strategy's scores or raw weights to its book, under the study's rules and limits."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from outsample._core.arrays import Floats
from outsample._core.errors import InputError, StrategyError
from outsample.backtesting._market import BacktestMarket
from outsample.backtesting._settings import Strategy
from outsample.models import Forecasts
from outsample.portfolio import CONSTRUCTORS, Book, BookRules, Constructor, Weights, book_rules, within_stated_limits

_CUTS_OF_THE_SEARCH = (0.3, 0.6, 0.9)


@dataclass(frozen=True)
class Construction:
    constructor: Constructor
    rules: BookRules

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
        return cls(CONSTRUCTORS[book](rules) if isinstance(book, str) else _CheckedConstructor(book), rules)

    def weights(self, forecasts: Forecasts) -> Weights:
        return self.constructor.weights(self.rules.held(forecasts))


def within_limits(weights: Weights, settings: Book, market: BacktestMarket) -> Weights:
    history = market.history

    def dollar_volume(book: Weights) -> Floats:
        if "dollar_volume" not in history.fields:
            raise InputError(
                "capital and participation limit a book by dollar volume, which the returns lack. Add a volume with a "
                "price as traded, or remove those settings from [book]."
            )
        formations = market.engine.last_formations[book.periods[book.order]]
        return history.look_up(history.fields["dollar_volume"], book.asset, formations)

    return within_stated_limits(weights, settings, dollar_volume)


class _CheckedConstructor:
    """A user's own. The first time, it is also asked with the later forecasts left out."""

    def __init__(self, constructor: Constructor) -> None:
        self._constructor = constructor
        self._name = type(constructor).__name__
        self._searched = False

    def weights(self, forecasts: Forecasts) -> Weights:
        weights = self._ask(forecasts)
        if not self._searched and len(forecasts):
            self._searched = True
            for share in _CUTS_OF_THE_SEARCH:
                self._refuse_lookahead(forecasts, weights, int(share * len(forecasts.periods)))
        return weights

    def _refuse_lookahead(self, forecasts: Forecasts, weights: Weights, last: int) -> None:
        rows = slice(forecasts.edges[last + 1])
        columns = {name: getattr(forecasts, name)[rows] for name in ("period", "asset", "value", "fold")}
        formations = forecasts.periods[last] + 1
        early = self._ask(replace(forecasts, **columns)).until(formations)
        same = weights.until(formations)
        if not (
            np.array_equal(early.asset, same.asset) and np.allclose(early.weight, same.weight, rtol=1e-9, atol=1e-12)
        ):
            raise InputError(
                f"{self._name} reads the future: its weights up to {forecasts.dates[formations - 1]} change when the "
                "later forecasts are left out. Look for a mean, a deviation or a rank over all dates."
            )

    def _ask(self, forecasts: Forecasts) -> Weights:
        try:
            weights = self._constructor.weights(forecasts)
        except InputError:
            raise
        except Exception as error:
            raise StrategyError.of(f"{self._name} failed", error) from error
        if not (isinstance(weights, Weights) and _fits(weights, forecasts)):
            raise InputError(f"{self._name} must return Weights.of(forecasts, values), with a value for each forecast.")
        return weights


def _fits(weights: Weights, forecasts: Forecasts) -> bool:
    """Whether every entry is one of the forecasts, once. The engine's loop trusts that."""
    sizes = np.diff(weights.edges)
    if (
        len(sizes) != len(weights.periods)
        or (sizes < 0).any()
        or not sizes.sum() == len(weights.asset) == len(weights.weight)
    ):
        return False
    width = len(forecasts.assets)
    keys = weights.periods[weights.order].astype(np.int64) * width + weights.asset
    ascending = (
        (np.diff(keys) > 0).all()
        and np.isin(weights.periods, forecasts.periods).all()
        and (np.diff(weights.periods) > 0).all()
    )
    known = np.isin(keys, forecasts.period.astype(np.int64) * width + forecasts.asset).all()
    return bool(
        ascending
        and known
        and ((weights.asset >= 0) & (weights.asset < width)).all()
        and np.isfinite(weights.weight).all()
    )
