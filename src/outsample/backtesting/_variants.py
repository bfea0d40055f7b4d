"""Every variant of a strategy, run through history."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outsample import stats
from outsample._core.arrays import Flags, Floats
from outsample._core.errors import InputError
from outsample._core.workers import spread
from outsample.backtesting._cpcv import Plan, Validation, cross_validate, plan_splits
from outsample.backtesting._market import BacktestMarket
from outsample.backtesting._nulls import null_of
from outsample.backtesting._reach import Reach, measure_strategy_reach
from outsample.backtesting._settings import Cpcv, Strategy
from outsample.backtesting._signals import Signal
from outsample.portfolio import Overlays, TradedBook

_FEWEST_BARS = 3


@dataclass(frozen=True)
class Variants:
    """Each mapping has the same keys: the variants' names."""

    market: BacktestMarket
    strategies: Mapping[str, Strategy]
    signals: Mapping[str, Signal]
    books: Mapping[str, TradedBook]
    quoted: Flags | None = None
    """For a model's book: the bars of its development years. It is walk-forward already, so it has no CPCV."""

    @classmethod
    def of(
        cls,
        market: BacktestMarket,
        strategy: Strategy,
        signal_of: Callable[[Strategy], Signal],
        quoted: Flags | None = None,
    ) -> "Variants":
        strategies = strategy.variants()
        signals = {name: signal_of(variant) for name, variant in strategies.items()}
        weights = spread(lambda signal: signal.weights(market), list(signals.values()), market.returns.nbytes)
        books = {
            name: TradedBook(
                market.engine, orders, Overlays(variant.kelly, variant.kill_switch, market.signals_per_month)
            )
            for (name, variant), orders in zip(strategies.items(), weights, strict=True)
        }
        variants = cls(market, strategies, signals, books, quoted)
        # A model's Kelly book may rightly stay empty.
        is_empty = quoted is None and not any(len(book.weights.weight) for book in books.values())
        if is_empty or variants.scored.sum() < _FEWEST_BARS:
            raise InputError(
                "The strategy never holds anything. Give more history than its lookback, or check that its scores or "
                "weights are not all missing, zero or on the last date."
            )
        return variants

    @cached_property
    def start(self) -> int:
        """The bar on which the last variant starts."""
        return max(book.first_bar for book in self.books.values())

    @cached_property
    def scored(self) -> Flags:
        """The bars on which all of them are scored."""
        started = np.arange(len(self.market.days)) >= self.start
        return started if self.quoted is None else started & self.quoted

    @cached_property
    def returns(self) -> Floats:
        """Scored bars × variants, net."""
        return np.column_stack([book.performance.net[self.scored] for book in self.books.values()])

    @cached_property
    def sharpes(self) -> Floats:
        return np.array([stats.sharpe(returns, self.market.bars_per_year) for returns in self.returns.T])

    @property
    def best(self) -> str:
        return list(self.books)[int(np.nan_to_num(self.sharpes, nan=-np.inf).argmax())]

    @cached_property
    def reaches(self) -> dict[str, Reach]:
        market = self.market
        tasks = [(self.signals[name], book, market, self.strategies[name]) for name, book in self.books.items()]
        reaches = spread(lambda task: measure_strategy_reach(*task), tasks, 2 * market.returns.nbytes)
        return dict(zip(self.books, reaches, strict=True))

    def required_purge(self, settings: Cpcv) -> float:
        return max(reach.required(settings.state) for reach in self.reaches.values())

    def plan(self, settings: Cpcv, study_the_purge: bool = False) -> Plan:
        required = 0 if study_the_purge and settings.purge != "auto" else self.required_purge(settings)
        return plan_splits(self.market, self.start, required, settings, study_the_purge)

    def validate(self, plan: Plan) -> Validation:
        return cross_validate(list(self.books.values()), plan)

    def null(self, name: str, number: int) -> TradedBook:
        """A random strategy with one variant's weights and dates."""
        return null_of(self.books[name], self.market.eligible, self.strategies[name].seed, number)
