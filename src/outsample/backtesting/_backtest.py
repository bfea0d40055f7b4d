"""A backtest in the order of work: variants, reach, cross-validation, nulls."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.arrays import run_edges
from outsample._core.progress import Progress
from outsample.backtesting._cpcv import NoSplits, Plan
from outsample.backtesting._scores import StrategyScores, score_strategy
from outsample.backtesting._settings import Cpcv
from outsample.backtesting._skill import StrategyTest
from outsample.backtesting._variants import Variants
from outsample.models import Model
from outsample.schedule import assemble_paths

_FEWEST_FOR_PBO = 10


@dataclass(frozen=True)
class CrossValidation:
    figures: dict[str, Any]
    """Counts, and reach and purge in trading days."""
    splits: pl.DataFrame
    diagram: pl.DataFrame
    """Each split's stretches of `train` and `test` dates."""
    paths: pl.DataFrame
    reach: pl.DataFrame


@dataclass(frozen=True)
class Backtest:
    best: str
    periods_per_year: float
    """Of its returns, which are by bar."""
    days_per_year: int
    fill: str
    """Where orders were filled: "same close", "next open" or "next close"."""
    delay_share: float
    development: StrategyScores
    variants: pl.DataFrame
    pbo: float
    without_membership: float
    """The Sharpe ratio if any name in the file could be bought; NaN with no membership table."""
    cpcv: CrossValidation | None
    why_no_cpcv: str | None
    warnings: list[str]


def backtest_variants(
    variants: Variants, test: StrategyTest, settings: Cpcv, model: Model, progress: Progress
) -> Backtest:
    market = variants.market
    names = list(variants.books)
    plan, why_no_cpcv = _plan(variants, settings, progress)
    warnings = []
    if variants.quoted is None and variants.reaches[variants.best].reads_levels:
        warnings.append(
            "The strategy reads price levels: a change in any past return moves it for good, which no purge removes."
        )
    if 1 < len(names) < _FEWEST_FOR_PBO:
        warnings.append(f"With only {len(names)} variants, the PBO says little.")
    blocks = min(settings.pbo_blocks, len(variants.returns) // 4 * 2)
    means = market.bars_per_year * variants.returns.mean(axis=0)
    return Backtest(
        best=variants.best,
        periods_per_year=market.bars_per_year,
        days_per_year=market.history.schedule.days_per_year,
        fill=market.engine.fills.name,
        delay_share=market.engine.delay_share,
        development=score_strategy(variants, test, variants.scored, model, plan=plan, progress=progress),
        variants=pl.DataFrame({"variant": names, "sharpe": variants.sharpes, "mean": means}),
        pbo=stats.pbo(variants.returns, blocks).probability if len(names) > 1 else np.nan,
        without_membership=_sharpe_without_membership(variants),
        cpcv=None if plan is None else _cross_validation(variants, plan, settings),
        why_no_cpcv=why_no_cpcv,
        warnings=warnings,
    )


def _plan(variants: Variants, settings: Cpcv, progress: Progress) -> tuple[Plan | None, str | None]:
    """The splits, or why there are none."""
    if variants.quoted is not None:
        return None, "The model is walk-forward already."
    progress("Measuring reach", 0, 1)
    try:
        return variants.plan(settings), None
    except NoSplits as reason:
        return None, str(reason)
    finally:
        progress("Measuring reach", 1, 1)


def _sharpe_without_membership(variants: Variants) -> float:
    if variants.market.engine.fills.bars.member is None or variants.quoted is not None:
        return np.nan
    wider = variants.market.without_membership()
    book = replace(
        variants.books[variants.best], engine=wider.engine, weights=variants.signals[variants.best].weights(wider)
    )
    return stats.sharpe(book.performance.net[variants.scored], wider.bars_per_year)


def _cross_validation(variants: Variants, plan: Plan, settings: Cpcv) -> CrossValidation:
    market = variants.market
    names = list(variants.books)
    days = market.days[variants.scored].astype("datetime64[D]")
    reach = variants.reaches[variants.best]
    validation = variants.validate(plan)
    picks = validation.picks[assemble_paths(plan.splits, settings.groups)]
    paths = variants.returns[np.arange(len(days)), picks]
    figures = {
        "state": settings.state,
        "n_splits": len(plan.splits),
        "dropped_splits": plan.dropped,
        "n_paths": len(paths),
        "positive_splits": int((validation.test > 0).sum()),
        "positive_paths": int((paths.mean(axis=1) > 0).sum()),
        "reach": market.days_in(reach.measured),
        "declared_reach": market.days_in(reach.declared),
        "min_required_purge": market.days_in(variants.required_purge(settings)),
        "purge": market.days_in(plan.after),
        "purge_before": market.days_in(plan.before),
        "embargo": settings.embargo,
        "split_pbo": validation.split_pbo,
        "split_pbo_step": validation.step,
        "correlation": validation.correlation,
    }
    splits = {
        "test_groups": [list(split.test_groups) for split in plan.splits],
        "train_sharpe": validation.train,
        "test_sharpe": validation.test,
        "train_days": [market.days_in(int(split.train.sum())) for split in plan.splits],
        "variant": [names[pick] for pick in validation.picks],
    }
    return CrossValidation(
        figures=figures,
        splits=pl.DataFrame(splits),
        diagram=_diagram(plan, days),
        paths=pl.DataFrame({"date": days, **{f"path {number}": path for number, path in enumerate(paths, 1)}}),
        reach=pl.DataFrame({"days": market.days_in(np.arange(len(reach.profile))), "share": reach.profile}),
    )


def _diagram(plan: Plan, days: np.ndarray) -> pl.DataFrame:
    rows = []
    for number, split in enumerate(plan.splits):
        for role, mask in (("train", split.train), ("test", split.test)):
            for start, stop in pairwise(run_edges(mask)):
                if mask[start]:
                    rows.append((number, role, days[start].item(), days[stop - 1].item()))
    return pl.DataFrame(rows, ["split", "role", "first", "last"], orient="row")
