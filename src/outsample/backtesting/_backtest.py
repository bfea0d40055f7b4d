"""A backtest in the order of work: variants, reach, cross-validation, nulls."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.arrays import Floats, ratio, run_edges
from outsample._core.errors import InputError
from outsample._core.progress import Progress
from outsample._core.threads import serial_blas
from outsample._core.workers import spread
from outsample.backtesting._cpcv import Plan, Validation, cross_validate, plan_splits
from outsample.backtesting._evidence import strategy_evidence
from outsample.backtesting._hedge import AssetLoadings, Hedge
from outsample.backtesting._nulls import null_of
from outsample.backtesting._overlays import Runner
from outsample.backtesting._reach import Reach, measure
from outsample.backtesting._settings import Cpcv, Strategy
from outsample.backtesting._signals import Signal
from outsample.backtesting._venue import Venue
from outsample.evaluation import Evidence
from outsample.models import Model
from outsample.portfolio import BASIS_POINT
from outsample.schedule import assemble_paths


@dataclass(frozen=True)
class Variants:
    """Every variant of a strategy, run through history, and scored from the day that the last one starts."""

    signals: Mapping[str, Signal]
    runners: Mapping[str, Runner]

    @classmethod
    def of(cls, venue: Venue, strategy: Strategy, signal_of: Callable[[Strategy], Signal]) -> "Variants":
        variants = strategy.variants()
        signals = {name: signal_of(variant) for name, variant in variants.items()}
        orders = spread(lambda signal: signal.orders(venue), list(signals.values()), venue.tape.returns.nbytes)
        grid = cls(
            signals, {name: Runner(venue, variants[name], own) for own, name in zip(orders, variants, strict=True)}
        )
        if grid.start > len(venue.tape.days) - 3:
            raise InputError(
                "The strategy never holds anything. Give more history than its lookback, or check that its scores are "
                "not all missing."
            )
        return grid

    @cached_property
    def start(self) -> int:
        return max(runner.start for runner in self.runners.values())

    @cached_property
    def returns(self) -> Floats:
        """Dates × variants, net."""
        return np.column_stack([runner.ordinary.net[self.start :] for runner in self.runners.values()])

    @cached_property
    def sharpes(self) -> Floats:
        return np.array([stats.sharpe(each, self.venue.tape.periods_a_year) for each in self.returns.T])

    @property
    def best(self) -> str:
        return list(self.runners)[int(np.nan_to_num(self.sharpes, nan=-np.inf).argmax())]

    @property
    def venue(self) -> Venue:
        return next(iter(self.runners.values())).venue

    @cached_property
    def reaches(self) -> dict[str, Reach]:
        pairs = [(self.signals[name], runner) for name, runner in self.runners.items()]
        found = list(spread(lambda pair: measure(*pair), pairs, 2 * self.venue.tape.returns.nbytes))
        return dict(zip(self.runners, found, strict=True))

    def plan(self, settings: Cpcv, study_the_purge: bool = False) -> Plan:
        known = study_the_purge and settings.purge != "auto"
        required = 0 if known else max(reach.required(settings.state) for reach in self.reaches.values())
        return plan_splits(self.venue, self.start, required, settings, study_the_purge)

    def validate(self, plan: Plan) -> Validation:
        return cross_validate(list(self.runners.values()), plan)


@dataclass(frozen=True)
class Performance:
    """One variant over one window. Ratios and means are for a year, with cash earning nothing."""

    first: str
    last: str
    sharpe: float
    sortino: float
    mean: float
    gross_mean: float
    max_drawdown: float
    traded: float
    break_even_bps: float
    exposure: float
    hedged_sharpe: float
    """Before costs, of what the skill test's controls leave."""
    textbook_alpha: float
    """The intercept of the unhedged return before costs on the universe and any factors."""
    textbook_alpha_t: float
    hedge_profit: float
    evidence: Evidence
    """With the alpha for a year, and measured from that of the nulls."""
    returns: pl.DataFrame
    nulls: pl.DataFrame

    @property
    def z(self) -> float:
        """Of `hedged_sharpe` among the nulls."""
        return self.evidence.t


def performance(
    runner: Runner, dates: slice, loadings: AssetLoadings, settings: Model, plan: Plan | None, progress: Progress
) -> Performance:
    venue, run, per_year = runner.venue, runner.ordinary, runner.venue.tape.periods_a_year
    hedge, count = Hedge(venue, dates, loadings), runner.strategy.nulls

    def null(number: int) -> dict[str, float]:
        other = null_of(runner, number)
        figures = {
            "sharpe": stats.sharpe(other.ordinary.net[dates], per_year),
            "hedged_sharpe": hedge.sharpe(hedge.test(other)),
        }
        if plan:
            validation = cross_validate([other], plan)
            figures |= {"split_pbo": validation.split_pbo, "correlation": validation.correlation}
        return figures

    rows = []
    with serial_blas():
        for row in spread(null, range(count)):
            rows.append(row)
            progress("Running nulls", len(rows), count)
    nulls, days = pl.DataFrame(rows), venue.tape.days[dates].astype("datetime64[D]")
    evidence = strategy_evidence(runner, hedge, dates, settings)
    hedged, hedges = hedge.returns(runner)
    textbook = stats.alpha(hedged + hedges.sum(axis=1), hedge.factors)
    net, gross, traded = run.net[dates], run.gross[dates], run.traded[dates]
    return Performance(
        first=str(days[0]),
        last=str(days[-1]),
        sharpe=stats.sharpe(net, per_year),
        sortino=stats.sortino(net, per_year),
        mean=float(per_year * net.mean()),
        gross_mean=float(per_year * gross.mean()),
        max_drawdown=stats.max_drawdown(net),
        traded=float(per_year * traded.mean()),
        break_even_bps=float(ratio(gross.sum(), traded.sum()) / BASIS_POINT),
        exposure=float(run.exposure[dates].mean()),
        hedged_sharpe=evidence.sharpe,
        textbook_alpha=hedge.per_year * textbook.value,
        textbook_alpha_t=textbook.t,
        hedge_profit=float(-hedge.per_year * np.nanmean(hedges.sum(axis=1))),
        evidence=_beside_nulls(evidence, nulls["hedged_sharpe"].to_numpy(), hedge.per_year),
        returns=pl.DataFrame(
            {
                "date": days,
                "ret": net,
                "gross": gross,
                "traded": traded,
                "exposure": run.exposure[dates],
                "market": venue.market[dates],
            }
        ),
        nulls=nulls,
    )


def _beside_nulls(evidence: Evidence, nulls: Floats, per_year: int) -> Evidence:
    """On a normal curve fitted to the nulls' hedged Sharpe ratios. It is never narrower than the test's own error."""
    risk = ratio(per_year * evidence.alpha, evidence.sharpe) if evidence.sharpe else 0.0
    centre, error = risk * nulls.mean(), np.maximum(per_year * evidence.error, risk * nulls.std(ddof=1))
    checks = [replace(each, t=float((each.t * per_year * evidence.error - centre) / error)) for each in evidence.checks]
    return replace(evidence, alpha=float(per_year * evidence.alpha - centre), error=float(error), checks=checks)


@dataclass(frozen=True)
class Backtest:
    best: str
    periods_a_year: int
    development: Performance
    variants: pl.DataFrame
    pbo: float
    without_membership: float
    """The Sharpe ratio if any name in the file could be bought; NaN with no membership table."""
    cpcv: dict[str, Any]
    """Counts, and reach and purge in trading days."""
    splits: pl.DataFrame
    diagram: pl.DataFrame
    """Each split's stretches of `train` and `test` dates."""
    paths: pl.DataFrame
    reach: pl.DataFrame
    warnings: list[str]


def backtest_variants(
    grid: Variants, settings: Cpcv, loadings: AssetLoadings, model: Model, progress: Progress
) -> Backtest:
    venue, runner, names = grid.venue, grid.runners[grid.best], list(grid.runners)
    per_year, days = venue.tape.periods_a_year, venue.tape.days[grid.start :].astype("datetime64[D]")
    progress("Measuring reach", 0, 1)
    plan, reach = grid.plan(settings), grid.reaches[grid.best]
    progress("Measuring reach", 1, 1)
    validation = grid.validate(plan)
    paths = grid.returns[np.arange(len(days)), validation.picks[assemble_paths(plan.splits, settings.groups)]]
    everyone = np.nan
    if venue.tape.member is not None:
        wider = venue.without_membership()
        everyone = stats.sharpe(
            replace(runner, venue=wider, orders=grid.signals[grid.best].orders(wider)).ordinary.net[grid.start :],
            per_year,
        )
    cpcv = {
        "state": settings.state,
        "n_splits": len(plan.splits),
        "dropped_splits": plan.dropped,
        "n_paths": len(paths),
        "positive_splits": int((validation.test > 0).sum()),
        "positive_paths": int((paths.mean(axis=1) > 0).sum()),
        "reach": venue.days(reach.measured),
        "declared_reach": venue.days(reach.declared),
        "min_required_purge": venue.days(max(each.required(settings.state) for each in grid.reaches.values())),
        "purge": venue.days(plan.after),
        "purge_before": venue.days(plan.before),
        "embargo": settings.embargo,
        "split_pbo": validation.split_pbo,
        "split_pbo_step": validation.step,
        "correlation": validation.correlation,
    }
    splits = {
        "test_groups": [list(split.test_groups) for split in plan.splits],
        "train_sharpe": validation.train,
        "test_sharpe": validation.test,
        "train_days": [venue.days(int(split.train.sum())) for split in plan.splits],
        "variant": [names[pick] for pick in validation.picks],
    }
    warnings = list(venue.warnings)
    if reach.reads_levels:
        warnings.append(
            "The strategy reads price levels: a change in any past return moves it for good, which no purge removes."
        )
    if 1 < len(names) < 10:
        warnings.append(f"With only {len(names)} variants, the PBO says little.")
    blocks = min(settings.pbo_blocks, len(days) // 4 * 2)
    return Backtest(
        grid.best,
        per_year,
        performance(runner, slice(grid.start, None), loadings, model, plan, progress),
        pl.DataFrame({"variant": names, "sharpe": grid.sharpes, "mean": per_year * grid.returns.mean(axis=0)}),
        stats.pbo(grid.returns, blocks).probability if len(names) > 1 else np.nan,
        everyone,
        cpcv,
        pl.DataFrame(splits),
        _diagram(plan, days),
        pl.DataFrame({"date": days, **{f"path {at + 1}": path for at, path in enumerate(paths)}}),
        pl.DataFrame({"days": venue.days(np.arange(len(reach.profile))), "share": reach.profile}),  # type: ignore[arg-type]
        warnings,
    )


def _diagram(plan: Plan, days: np.ndarray) -> pl.DataFrame:
    rows = []
    for number, split in enumerate(plan.splits):
        for role, mask in (("train", split.train), ("test", split.test)):
            edges = run_edges(mask)
            rows += [(number, role, days[a].item(), days[b - 1].item()) for a, b in pairwise(edges) if mask[a]]
    return pl.DataFrame(rows, ["split", "role", "first", "last"], orient="row")
