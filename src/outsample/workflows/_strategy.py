"""From a study's [strategy] to its variants, run through history."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from outsample._core.arrays import Flags
from outsample._core.digest import digest
from outsample._core.errors import InputError, listing
from outsample.backtesting import (
    BUILT_IN,
    BacktestMarket,
    Construction,
    Signal,
    Strategy,
    StrategyTest,
    Variants,
    asset_loadings,
    from_class,
    from_scores,
    from_table,
    function_scores,
    past_returns,
    read_weights,
    within_limits,
)
from outsample.evaluation import AssetLoadings
from outsample.features import yearly_borrow_fees
from outsample.market import Fills, MarketData, can_fill_later, read_market_data
from outsample.models import Forecasts
from outsample.portfolio import Book, Constructor, CostModel, Weights, book_rules, without_market_value
from outsample.record import Identity, Series, Trial
from outsample.report import plain
from outsample.workflows._code import describe_code, users_code
from outsample.workflows._opening import LoadedMarket, returns_source, universe_of
from outsample.workflows._pipeline import RunRecord
from outsample.workflows._study import Study
from outsample.workflows._trial import TrialReturns

_SECTIONS = ("schedule", "universe", "costs", "strategy", "cpcv")
_SHAPES_OF_A_BOOK = ("weighting", "hold_months", "buffer")
_SCREENS = {"largest", "min_price", "share_codes"}


@dataclass(frozen=True)
class PreparedStrategy:
    study: Study
    variants: Variants
    test: StrategyTest
    digests: dict[str, str]
    flaws: dict[str, str]
    warnings: list[str]
    code: Any = None
    """The user's own function, class or constructor, if the strategy has one."""

    def identity(self, name: str) -> Identity:
        study = self.study
        settings = study.model_copy(update={"strategy": self.variants.strategies[name]}).trial_settings(*_SECTIONS)
        shapes = {key for key in _SHAPES_OF_A_BOOK if f"book.{key}" in study.trial_settings("book")}
        settings |= {f"book.{key}": getattr(study.book, key) for key in sorted(shapes | study.book.stated_limits)}
        if study.model.loadings != "shrunk":
            settings["model.loadings"] = study.model.loadings
        if self.code is None:
            return Identity("backtest", settings, self.digests)
        # No hash of code can see all that the code depends on, so a user's strategy is known by its orders.
        orders = self.variants.books[name].weights
        made = digest(
            {
                "periods": orders.periods,
                "edges": orders.edges,
                "asset": orders.asset.astype(np.int32),
                "weight": orders.weight.round(10) + 0.0,
            }
        )
        return Identity("backtest", settings, self.digests | {"orders": made})

    def tested(self) -> dict[str, Series]:
        """For each variant, the returns that its skill test is made on, summed by month."""
        bars = self.variants.scored
        months = self.test.months[self.test.periods_of(bars)]
        books = self.variants.books
        return {
            name: Series.of(months, self.test.alpha(book.performance, bars).adjusted) for name, book in books.items()
        }

    def trials(self, loaded: LoadedMarket) -> list[TrialReturns]:
        """One for each variant, the best last."""
        variants = self.variants
        tested = self.tested()
        description = "" if self.code is None else describe_code(self.code)
        trials = {}
        for name, returns, sharpe in zip(variants.books, variants.returns.T, variants.sharpes, strict=True):
            identity = self.identity(name)
            trial = Trial(
                identity.tag,
                identity,
                loaded.months,
                plain({"sharpe": sharpe}),
                description=description,
                source=loaded.market_data.readings[0].name,
            )
            trials[name] = TrialReturns(trial, variants.market.days[variants.scored], returns, tested[name])
        best = trials.pop(variants.best)
        return [*trials.values(), best]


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
        _refuse_idle_settings(study, strategy, gives_weights=strategy.kind == "weights" or inspect.isclass(code))

        fee = None
        if study.costs.borrow is not None:
            fee, notes = yearly_borrow_fees(study.costs.borrow, universe, study.folder)
            digests["borrow"] = digest({"fees": fee})
            warnings += notes.warnings
        costs = CostModel.of(universe.history, study.costs, fee)
        warnings += costs.warnings(universe.screened)

        decided = None
        if strategy.weights is not None:
            decided, table = read_weights(
                strategy.weights, universe.market.bars, study.folder, partial(_every_asset, study)
            )
            digests["weights"] = digest({"days": decided, "weights": table})
            warnings.append(
                "A table of weights cannot be searched for look-ahead, and its reach is unknown. Both "
                "are taken on trust."
            )
        fills = replace(self._fills, at_same_close=_fills_at_same_close(strategy, universe.market))
        market = BacktestMarket.of(universe, fills, costs, strategy, decided)

        quoted = None
        if model_run is not None:
            digests["model"] = model_run.identity.tag
            signal_of = _model_signals(model_run, study.book, market)
            quoted = bars_with_role(model_run, market, "development")
        elif decided is not None:
            signal = from_table(table, screened=bool(_SCREENS & study.universe.model_fields_set))
            signal_of = partial(_limited, signal, study.book)
        elif inspect.isclass(code):
            signal_of = partial(_limited, from_class(code), study.book)
        else:
            signal_of = _score_signals(code, strategy, study.book, market)
        variants = Variants.of(market, strategy, signal_of, quoted)
        return PreparedStrategy(
            study=study,
            variants=variants,
            test=StrategyTest.of(market, self._loadings, universe.factors),
            digests=digests,
            flaws=universe.flaws,
            warnings=warnings + _unvalued(variants, study.book),
            code=type(strategy.book) if code is None and isinstance(strategy.book, Constructor) else code,
        )


def bars_with_role(run: RunRecord, market: BacktestMarket, role: str) -> Flags:
    periods = run.findings.periods.filter(role=role)["period"].to_numpy()
    return np.isin(market.engine.fills.period_of_bar, periods)


def _limited(signal: Signal, settings: Book, _variant: Strategy) -> Signal:
    return replace(signal, weights=lambda market: within_limits(signal.weights(market), settings, market))


def _score_signals(
    code: Any, strategy: Strategy, settings: Book, market: BacktestMarket
) -> Callable[[Strategy], Signal]:
    """For momentum, mean reversion, or a user's function."""
    of_the_function = None if code is None else function_scores(code, market, strategy.seed)

    def signal_of(variant: Strategy) -> Signal:
        scores, reach = of_the_function or past_returns(variant, market)
        return _limited(from_scores(scores, reach, Construction.of(variant, settings, market)), settings, variant)

    return signal_of


def _model_signals(run: RunRecord, settings: Book, market: BacktestMarket) -> Callable[[Strategy], Signal]:
    table = run.findings.forecasts
    closes = market.history.schedule.period_of(table["date"].to_physical().to_numpy())
    forecasts = Forecasts(
        dates=market.days[market.signal_bars].astype("datetime64[D]"),
        assets=market.assets,
        period=market.signal_bars.searchsorted(market.engine.fills.closing_bars[closes]),
        asset=table["asset"].cast(pl.Enum(market.assets)).to_physical().to_numpy().astype(np.int32),
        value=table["forecast"].fill_null(0.0).to_numpy(writable=True),
        fold=run.findings.cuts["train_end"].search_sorted(table["date"], "right").to_numpy().astype(np.int16) - 1,
    )

    def signal_of(variant: Strategy) -> Signal:
        if variant.book == "kelly":  # It is inside its limits already.
            weights = Weights.of(forecasts, table["weight"].to_numpy())
        else:
            weights = within_limits(Construction.of(variant, settings, market).weights(forecasts), settings, market)
        return Signal(lambda _: weights, 0)

    return signal_of


def _unvalued(variants: Variants, settings: Book) -> list[str]:
    """A warning, if value weights leave out some names that could have been held."""
    if settings.weighting != "value":
        return []
    market = variants.market
    rules = book_rules(settings, market.history, market.engine.last_formations)
    return without_market_value(rules, market.forecasts(np.zeros(market.eligible.shape)))


def _every_asset(study: Study) -> Sequence[str]:
    return read_market_data(returns_source(study), None, None, live=True).bars.assets


def _fills_at_same_close(strategy: Strategy, market_data: MarketData) -> bool:
    if strategy.same_close and can_fill_later(market_data):
        raise InputError(
            "same_close is for monthly data, or weekly data on a weekly schedule: nobody can trade at the close that "
            "gave the signal, and these bars allow better. Remove it."
        )
    if strategy.same_close is None:
        return strategy.kind == "model" and not can_fill_later(market_data)
    return strategy.same_close


def _refuse_idle_settings(study: Study, strategy: Strategy, *, gives_weights: bool) -> None:
    """A setting that seems to shape this backtest, and would not, is refused by name."""
    stated = {key for key in strategy.model_fields_set - {"weights"} if getattr(strategy, key) not in (None, False)}
    shapes = {key.removeprefix("book.") for key in study.trial_settings("book")} & set(_SHAPES_OF_A_BOOK)
    reasons: list[tuple[set[str], str]] = []
    if strategy.kind not in ("momentum", "mean-reversion"):
        reasons.append((stated & {"lookback", "skip"}, "lookback and skip are for the built-in signals"))
    if gives_weights:
        reasons.append(
            (stated & {"book", "holdings", "long_short"} | shapes, "a table or a class gives its own weights")
        )
    elif strategy.chosen_book != "top":
        reasons.append((stated & {"holdings", "long_short"}, 'holdings and long_short are for book = "top"'))
    if strategy.book == "kelly":
        reasons.append((shapes, "the Kelly book sizes each period's trades by their odds alone"))
    if isinstance(strategy.book, Constructor):
        reasons.append((shapes & {"weighting"}, "your constructor gives its own weights"))
    if strategy.long_short and study.book.long_only:
        reasons.append(({"long_only"}, "long_short asks for shorts"))
    if strategy.kind == "weights":
        reasons.append((stated & {"rebalance"}, "a table is traded on its own dates"))
    if strategy.kind == "model":
        if strategy.rebalance not in (None, study.schedule.rebalance):
            reasons.append(
                ({"rebalance"}, "the model is rebalanced at each formation, which 'every' under [schedule] sets")
            )
        reasons.append(
            (
                study.cpcv.model_fields_set - {"trial_variance", "pbo_blocks"},
                "the model is walk-forward, and has no CPCV",
            )
        )
    for keys, reason in reasons:
        if keys:
            raise InputError(
                f"This backtest cannot use {listing(repr(key) for key in sorted(keys))}: {reason}. Remove that."
            )
