"""A strategy that has been run through history, and the trials by which the ledger knows its variants."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from outsample._core.digest import digest
from outsample.backtesting import StrategyTest, Variants
from outsample.record import Identity, Series, Trial
from outsample.report import plain
from outsample.workflows._code import describe_code
from outsample.workflows._opening import LoadedMarket
from outsample.workflows._strategy_settings import stated_shapes
from outsample.workflows._study import Study
from outsample.workflows._trial import TrialReturns

_SECTIONS = ("schedule", "universe", "costs", "strategy", "cpcv")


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
        for key in sorted(stated_shapes(study) | study.book.stated_limits):
            settings[f"book.{key}"] = getattr(study.book, key)
        if study.model.loadings != "shrunk":
            settings["model.loadings"] = study.model.loadings
        if self.code is None:
            return Identity("backtest", settings, self.digests)
        # No hash of code can see all that the code depends on, so a user's strategy is known by its orders.
        orders = self.variants.books[name].weights
        parts = {
            "periods": orders.periods,
            "edges": orders.edges,
            "asset": orders.asset.astype(np.int32),
            "weight": orders.weight.round(10) + 0.0,  # Adding zero turns −0.0 into 0.0.
        }
        return Identity("backtest", settings, self.digests | {"orders": digest(parts)})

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
