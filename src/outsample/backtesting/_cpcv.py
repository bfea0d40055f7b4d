"""Combinatorial purged cross-validation of strategies that may carry state."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from outsample import stats
from outsample._core.arrays import Floats, Ints
from outsample._core.errors import InputError
from outsample.backtesting._market import BacktestMarket
from outsample.backtesting._settings import Cpcv
from outsample.portfolio import TradedBook
from outsample.schedule import Split, combinatorial_splits


class NoSplits(InputError):
    """The history is too short for the purge. A backtest goes on without cross-validation."""


@dataclass(frozen=True)
class Plan:
    """The splits of the bars from `start` on. `before` and `after` are the bars purged around a test block."""

    start: int
    splits: list[Split]
    dropped: int
    before: int
    after: int
    sealed: bool


def plan_splits(
    market: BacktestMarket, start: int, required: float, settings: Cpcv, study_the_purge: bool = False
) -> Plan:
    """`required` is the purge that reach asks for. Only an experiment that studies it may use less."""
    bars = len(market.days) - start
    if not study_the_purge:
        _require_purge(market, required, settings)
    if settings.purge == "auto":
        before = market.holding_bars
        after = int(min(required, bars))
    else:
        before = after = market.bars_in(settings.purge)
    embargo = market.bars_in(settings.embargo)
    candidates = list(combinatorial_splits(bars, settings.groups, settings.test_groups, before, after, embargo))
    least_train = market.bars_in(settings.min_train_days)
    least_test = market.bars_in(settings.min_test_days)
    splits = [split for split in candidates if split.train.sum() >= least_train and split.test.sum() >= least_test]
    if not splits:
        raise NoSplits(
            f"No split is left: {market.days_in(bars):,} days with a purge of {market.days_in(after):,} leave none "
            f"with {settings.min_train_days} training and {settings.min_test_days} test days. Give more history, or "
            "lower groups, the lookback or those floors under [cpcv]."
        )
    dropped = len(candidates) - len(splits)
    return Plan(start, splits, dropped=dropped, before=before, after=after, sealed=settings.state == "sealed")


def _require_purge(market: BacktestMarket, required: float, settings: Cpcv) -> None:
    if math.isinf(required) and settings.state == "carried":
        raise InputError(
            "With state carried, this strategy's reach is unbounded (a high-water mark never forgets), so no purge is "
            'long enough. Set state = "sealed" under [cpcv].'
        )
    if settings.purge == "auto" or market.bars_in(settings.purge) >= required:
        return
    needed = "is unbounded"
    if math.isfinite(required):
        needed = f"needs at least {market.days_in(required)} (min_required_purge)"
    raise InputError(
        f"purge = {settings.purge} is too short: with state {settings.state}, the strategy's reach {needed}. "
        'Raise it, or set purge = "auto".'
    )


@dataclass(frozen=True)
class Validation:
    """For each split: the variant that was best in training, and its Sharpe ratios. A flat stretch scores zero."""

    picks: Ints
    train: Floats
    test: Floats

    @property
    def split_pbo(self) -> float:
        return stats.split_pbo(self.train, self.test)

    @property
    def step(self) -> float:
        """Split PBO moves in steps of this size."""
        return 1 / math.ceil(len(self.train) / 2)

    @property
    def correlation(self) -> float:
        return stats.correlation(self.train, self.test)


def training_returns(book: TradedBook, plan: Plan, split: Split) -> Floats:
    if plan.sealed and book.overlays.have_state:
        performance = book.learning_from(np.append(np.zeros(plan.start, bool), split.train))
    else:
        performance = book.performance
    return performance.net[plan.start :][split.train]


def cross_validate(books: Sequence[TradedBook], plan: Plan) -> Validation:
    def score(returns: Floats) -> float:
        return float(np.nan_to_num(stats.sharpe(returns, books[0].engine.fills.bars_per_year)))

    train = np.array([[score(training_returns(book, plan, split)) for book in books] for split in plan.splits])
    picks = train.argmax(axis=1)
    test = [
        score(books[pick].performance.net[plan.start :][split.test])
        for pick, split in zip(picks, plan.splits, strict=True)
    ]
    return Validation(picks, train.max(axis=1), np.array(test))
