"""From a study's [strategy] to its variants, run through history."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from outsample._core.arrays import Flags
from outsample._core.digest import digest
from outsample.backtesting import (
    BUILT_IN,
    BacktestMarket,
    Strategy,
    StrategyTest,
    Variants,
    asset_loadings,
    read_weights,
)
from outsample.evaluation import AssetLoadings
from outsample.features import yearly_borrow_fees
from outsample.market import Fills, MarketData, read_market_data
from outsample.portfolio import Book, Constructor, CostModel, book_rules, without_market_value
from outsample.workflows._code import users_code
from outsample.workflows._opening import returns_source, universe_of
from outsample.workflows._pipeline import RunRecord
from outsample.workflows._prepared_strategy import PreparedStrategy
from outsample.workflows._strategy_settings import fills_at_same_close, refuse_idle_settings
from outsample.workflows._strategy_signals import (
    class_signals,
    model_forecasts,
    model_signals,
    score_signals,
    table_signals,
)
from outsample.workflows._study import Study


class StrategyRunner:
    """Prepares any number of strategies on one universe, whose bars and loadings it makes once."""

    def __init__(self, study: Study, market_data: MarketData) -> None:
        self._universe = universe_of(study, market_data)
        self._loading_method = study.model.loading_method
        self._fills = Fills.of(self._universe, at_same_close=False, dense=True)

    @cached_property
    def _loadings(self) -> AssetLoadings:
        return asset_loadings(self._universe, self._loading_method)

    @cached_property
    def _digests(self) -> dict[str, str]:
        bars = self._fills.bars
        digests = self._universe.digests | {"daily returns": digest({"days": bars.days, "returns": bars.returns})}
        member = self._universe.member_by_bar()
        return digests if member is None else digests | {"membership": digest({"member": member})}

    def prepare(self, study: Study, model_run: RunRecord | None = None) -> PreparedStrategy:
        """`model_run` has the forecasts of a strategy whose kind is the model."""
        strategy = study.strategy or Strategy()
        universe = self._universe
        digests = dict(self._digests)
        warnings = [warning for notes in universe.readings for warning in notes.warnings]
        code = None
        if not (isinstance(strategy.kind, str) and strategy.kind in BUILT_IN):
            code = users_code(strategy.kind, study.folder)
        refuse_idle_settings(study, strategy, gives_weights=strategy.kind == "weights" or inspect.isclass(code))

        fee = None
        if study.costs.borrow is not None:
            fee, notes = yearly_borrow_fees(study.costs.borrow, universe, study.folder)
            digests["borrow"] = digest({"fees": fee})
            warnings += notes.warnings
        costs = CostModel.of(universe.history, study.costs, fee)
        warnings += costs.warnings(universe.screened)

        table = None
        if strategy.weights is not None:
            table = read_weights(strategy.weights, universe.market.bars, study.folder, partial(_every_asset, study))
            digests["weights"] = digest({"days": table.signal_bars, "weights": table.weights})
            warnings += table.warnings
        fills = replace(self._fills, at_same_close=fills_at_same_close(strategy, universe.market))
        market = BacktestMarket.of(universe, fills, costs, strategy, None if table is None else table.signal_bars)

        quoted = None
        if model_run is not None:
            digests["model"] = model_run.identity.tag
            signal_of = model_signals(model_run, study.book, market)
            quoted = _development_bars(model_run, market)
        elif table is not None:
            signal_of = table_signals(table.weights, study)
        elif inspect.isclass(code):
            signal_of = class_signals(code, study.book)
        else:
            signal_of = score_signals(code, strategy, study.book, market)
        variants = Variants.of(market, strategy, signal_of, quoted)
        if code is None and isinstance(strategy.book, Constructor):
            code = type(strategy.book)
        return PreparedStrategy(
            study=study,
            variants=variants,
            test=StrategyTest.of(market, self._loadings, universe.factors),
            digests=digests,
            flaws=universe.flaws,
            warnings=warnings + _unvalued(market, study.book, model_run),
            code=code,
        )


def _development_bars(run: RunRecord, market: BacktestMarket) -> Flags:
    periods = run.findings.periods.filter(role="development")["period"].to_numpy()
    return np.isin(market.engine.fills.period_of_bar, periods)


def _unvalued(market: BacktestMarket, settings: Book, model_run: RunRecord | None) -> list[str]:
    """A warning, if value weights leave out some names that could have been held."""
    if settings.weighting != "value":
        return []
    if model_run is None:
        candidates = market.forecasts(np.zeros(market.eligible.shape))
    else:
        candidates = model_forecasts(model_run, market)
    return without_market_value(book_rules(settings, market.history, market.engine.last_formations), candidates)


def _every_asset(study: Study) -> Sequence[str]:
    return read_market_data(returns_source(study), None, None, live=True).bars.assets
