"""From a study's [strategy] to its variants, run through history."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from outsample._core.digest import digest
from outsample._core.errors import InputError
from outsample.backtesting import (
    AssetLoadings,
    Hedge,
    Signal,
    Strategy,
    Variants,
    Venue,
    built_in,
    from_class,
    from_function,
    from_table,
    read_weights,
)
from outsample.features import yearly_fees
from outsample.market import MarketData, Tape, read_tape
from outsample.record import Identity, Series, Trial
from outsample.report import plain
from outsample.workflows._code import describe_code, users_code
from outsample.workflows._opening import LoadedMarket
from outsample.workflows._study import Study
from outsample.workflows._trial import TrialReturns

SECTIONS = ("universe", "costs", "strategy", "cpcv")


@dataclass(frozen=True)
class PreparedStrategy:
    study: Study
    variants: Variants
    loadings: AssetLoadings
    digests: dict[str, str]
    warnings: list[str]
    code: Any = None
    """The user's own function or class, if the strategy is one."""

    def identity(self, name: str) -> Identity:
        variant = self.variants.runners[name].strategy
        settings = self.study.model_copy(update={"strategy": variant}).trial_settings(*SECTIONS)
        if self.study.model.loadings != "shrunk":
            settings["model.loadings"] = self.study.model.loadings
        if self.code is None:
            return Identity("backtest", settings, self.digests)
        # No hash of code can see all that the code depends on, so a user's strategy is known by its orders.
        orders = self.variants.runners[name].orders
        made = digest(orders._replace(weight=orders.weight.round(10) + 0.0)._asdict())
        return Identity("backtest", settings, self.digests | {"orders": made})

    def tested(self) -> dict[str, Series]:
        """For each variant, the monthly returns that its skill test is made on."""
        hedge = Hedge(self.variants.venue, slice(self.variants.start, None), self.loadings)
        runners = self.variants.runners
        return {name: Series.of(hedge.months, hedge.test(runner).adjusted) for name, runner in runners.items()}

    def trials(self, loaded: LoadedMarket) -> list[TrialReturns]:
        """One for each variant, the best last."""
        variants, tried = self.variants, {}
        tested, description = self.tested(), "" if self.code is None else describe_code(self.code)
        for name, returns, sharpe in zip(variants.runners, variants.returns.T, variants.sharpes, strict=True):
            trial = Trial(
                (identity := self.identity(name)).tag,
                identity,
                loaded.months,
                plain({"sharpe": sharpe}),
                description=description,
                source=loaded.prices.readings[0].name,
            )
            tried[name] = TrialReturns(trial, variants.venue.tape.days[variants.start :], returns, tested[name])
        return sorted(tried.values(), key=lambda each: each is tried[variants.best])


class Desk:
    """The tape of one set of prices, on which any number of strategies can be prepared."""

    def __init__(self, study: Study, prices: MarketData, tape: Tape | None = None) -> None:
        self._prices, self._model = prices, study.model
        self.tape = tape or read_tape(prices, study.returns, study.universe, study.folder)

    @cached_property
    def _digests(self) -> dict[str, str]:
        return self._prices.digests | self.tape.digests()

    @cached_property
    def _loadings(self) -> AssetLoadings:
        return AssetLoadings.of(self.tape, self._model)

    def prepare(self, study: Study) -> PreparedStrategy:
        strategy, tape, digests = study.strategy or Strategy(), self.tape, dict(self._digests)
        fees, warnings, days = None, list(tape.warnings), None
        if study.costs.borrow is not None:
            fees, unpriced = yearly_fees(study.costs.borrow, tape, study.folder)
            digests["borrow"], warnings = digest({"fees": fees}), warnings + unpriced
        if strategy.weights is not None:
            days, weights = read_weights(strategy.weights, tape, study.folder)
            digests["weights"] = digest({"days": days, "weights": weights})
            warnings.append(
                "A table of weights cannot be searched for look-ahead, and its reach is unknown. Both are taken on "
                "trust."
            )
        venue = Venue.of(tape, strategy, study.costs, fees, days)
        code = None
        if strategy.weights is not None:
            signal_of: Callable[[Strategy], Signal] = partial(from_table, weights)
        elif strategy.kind in ("momentum", "mean-reversion"):
            signal_of = partial(built_in, venue=venue)
        else:
            code = users_code(strategy.kind, study.folder)
            signal_of = _users_signals(code, strategy, venue)
        return PreparedStrategy(study, Variants.of(venue, strategy, signal_of), self._loadings, digests, warnings, code)


def _users_signals(code: Any, strategy: Strategy, venue: Venue) -> Callable[[Strategy], Signal]:
    if strategy.lookback is not None or strategy.skip is not None:
        raise InputError("lookback and skip are for the built-in signals. Remove them, and set them inside your own.")
    if inspect.isclass(code):
        return lambda _: from_class(code)
    reach = from_function(code, strategy, venue).declared_reach
    return lambda variant: from_function(code, variant, venue, reach)
