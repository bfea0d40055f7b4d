"""The one way from market data to a model's findings, which every command that fits a model takes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from outsample._core.arrays import Floats
from outsample._core.dates import Span, as_date
from outsample._core.digest import digest
from outsample._core.errors import InputError, StrategyError
from outsample._core.progress import Progress
from outsample._core.threads import serial_blas
from outsample._core.version import build
from outsample.evaluation import (
    Decisions,
    Findings,
    OutOfSample,
    Signals,
    Trading,
    assess_signals,
    assess_trading,
    decide,
    stressed_changes,
    summarise,
)
from outsample.features import Audit, Panel, PanelBuild, as_traded, costliest, yearly_borrow_fees
from outsample.market import Fills, MarketData, TradableUniverse, can_fill_later
from outsample.models import (
    EstimatorForecaster,
    FoldData,
    Forecaster,
    Forecasts,
    Model,
    fit_tables_of,
    named_forecaster,
)
from outsample.portfolio import BookRules, CostModel, Engine, book_rules
from outsample.record import Identity
from outsample.revenue_field import field_table, firms_as_of, read_firms, revenue_fields
from outsample.risk import Residuals, estimate_loadings, residualize
from outsample.schedule import Fold, plan_folds
from outsample.workflows._code import users_code
from outsample.workflows._opening import panel_of, universe_of
from outsample.workflows._study import Study

SECTIONS = (
    "schedule",
    "universe",
    "characteristics",
    "derived",
    "model",
    "cuts",
    "costs",
    "classifier",
    "book",
    "revenue",
)
_MOSTLY_COMPLETE = 0.7


@dataclass(frozen=True)
class RunInputs:
    universe: TradableUniverse
    built: PanelBuild
    identity: Identity
    """Complete only once the user's own model, if there is one, has made its forecasts."""
    make_estimator: Callable[[], Any] | None
    borrow_fee: Floats | None
    firms: pl.DataFrame | None
    """The rows of the revenue table that were known at the last formation."""


@dataclass(frozen=True)
class RunRecord:
    """What is stored under a tag. Nothing in it depends on the ledger."""

    identity: Identity
    build: str
    checks_digest: str
    """Of the data that the tag does not cover: single bars, and what only the checks on the result read."""
    months: Span
    """The first and last month that were loaded."""
    resolved: dict[str, Any]
    """The settings of every stage, defaults and seeds included."""
    audit: Audit
    findings: Findings
    signals: Signals | None
    trading: Trading
    revenue: pl.DataFrame | None


def gather_inputs(study: Study, market_data: MarketData, progress: Progress) -> RunInputs:
    """Everything that reads a file: from bars to the universe and the panel."""
    universe = universe_of(study, market_data)
    _rules_of(study, universe)  # Refuses value weights without market values before the work.
    built = panel_of(study, universe, progress)
    if built.leaks:
        raise InputError(built.leaks[0])
    digests = dict(built.digests)
    firms = None
    if study.revenue.path is not None:
        close = as_date(built.panel.schedule.closes[built.panel.period[-1]])
        firms = read_firms(study.revenue.path, study.revenue, study.folder).filter(pl.col("date") < close)
        digests["revenue"] = digest({"columns": firms.columns, "rows": sorted(map(repr, firms.rows()))})
    borrow = study.costs.borrow
    estimator = study.model.estimator
    return RunInputs(
        universe=universe,
        built=built,
        identity=Identity("run", study.trial_settings(*SECTIONS), digests),
        make_estimator=None if estimator is None else users_code(estimator, study.folder),
        borrow_fee=None if borrow is None else yearly_borrow_fees(borrow, universe, study.folder)[0],
        firms=firms,
    )


def forecast_out_of_sample(
    study: Study, inputs: RunInputs, progress: Progress, holdout_from: int | None = None, advice: str = ""
) -> tuple[OutOfSample, Forecaster]:
    """From the panel to forecasts. The months from `holdout_from` on are forecast by one frozen model."""
    universe = inputs.universe
    panel = inputs.built.panel
    fills = Fills.of(universe, at_same_close=not can_fill_later(universe.market))
    loadings = estimate_loadings(panel, study.model.loading_method)
    residuals = residualize(panel, loadings)
    traded = as_traded(panel, fills, holdout_from)
    traded_residuals = residuals if traded is panel else residualize(traded, loadings)

    if not advice and panel.complete.mean() < _MOSTLY_COMPLETE:
        advice = costliest(inputs.built.audit.missing, len(panel.complete))
    data = FoldData(traded, traded_residuals, _folds(study, traded, traded_residuals, holdout_from, advice), progress)
    forecaster = _forecaster(study.model, inputs)
    forecasts = _forecasts_of(forecaster, data, study.model)

    engine = Engine(fills, CostModel.of(universe.history, study.costs, inputs.borrow_fee), fills.closing_bars)
    return OutOfSample(forecasts, data, panel, residuals, _rules_of(study, universe), engine), forecaster


def size_books(study: Study, sample: OutOfSample) -> Decisions:
    with serial_blas():
        return decide(sample, study.classifier, study.book, study.model.skill_level)


def fit_and_score(
    study: Study, inputs: RunInputs, progress: Progress, holdout_from: int | None = None, advice: str = ""
) -> RunRecord:
    """Forecasts, then weights, then what they earned."""
    sample, forecaster = forecast_out_of_sample(study, inputs, progress, holdout_from, advice)
    changes = stressed_changes(sample.data, sample.engine.fills, study.model.missing_delisting)
    with serial_blas():
        fits = fit_tables_of(forecaster, sample.data)
    del forecaster
    signals = None
    if holdout_from is None:  # The holdout tests one frozen model. It is no place to look through signals.
        signals = assess_signals(sample.data, fits, changes, study.cuts)
    with serial_blas():
        findings = summarise(sample, fits, changes, study.model)
    del changes  # Sizing the books is where memory peaks.
    decisions = size_books(study, sample)
    progress("Scoring", 0, 1)
    with serial_blas():
        trading = assess_trading(decisions)
    firms = [] if inputs.firms is None else firms_as_of(inputs.firms, None, study.revenue, decisions.garch_ratios())
    progress("Scoring", 1, 1)
    market_data = inputs.universe.market
    return RunRecord(
        identity=identity_of(study, inputs, sample.forecasts),
        build=build(),
        checks_digest=market_data.checks_digest,
        months=(int(market_data.covered[0]), int(market_data.last_month)),
        resolved=study.resolved("schedule", "model", "cuts", "costs", "classifier", "book", "revenue"),
        audit=with_stacked_rows(inputs.built.audit, sample.panel, sample.residuals),
        findings=replace(
            findings, cuts=findings.cuts.hstack(trading.cuts), forecasts=findings.forecasts.hstack(decisions.columns())
        ),
        signals=signals,
        trading=trading,
        revenue=field_table(revenue_fields(firms, study.revenue)) if firms else None,
    )


def identity_of(study: Study, inputs: RunInputs, forecasts: Forecasts) -> Identity:
    """A user's model is known by its forecasts, since no hash of code can see all that the code depends on."""
    if not study.model.is_users_code:
        return inputs.identity
    made = digest({"forecasts": forecasts.value.round(9) + 0.0})
    return replace(inputs.identity, digests=inputs.identity.digests | {"forecasts": made})


def with_stacked_rows(audit: Audit, panel: Panel, residuals: Residuals) -> Audit:
    rows = int((panel.complete & ~np.isnan(residuals.residual)).sum())
    step = pl.DataFrame({"step": "Loadings exist: the stacked n", "rows": rows})
    return replace(audit, funnel=pl.concat([audit.funnel, step]))


def _rules_of(study: Study, universe: TradableUniverse) -> BookRules:
    return book_rules(study.book, universe.history, np.arange(len(universe.history.schedule)))


def _folds(study: Study, panel: Panel, residuals: Residuals, holdout_from: int | None, advice: str) -> list[Fold]:
    earned_in = panel.formations.periods + 1
    scored = np.logical_or.reduceat(panel.complete & ~np.isnan(residuals.residual), panel.edges[:-1])
    folds = plan_folds(panel.schedule, earned_in[scored], study.cuts, holdout_from, advice)
    last_complete = earned_in[np.logical_or.reduceat(panel.complete, panel.edges[:-1])][-1]
    if holdout_from is not None and last_complete <= folds[-1].train_end:
        raise InputError(
            f"No row is complete from {panel.schedule.label(folds[-1].train_end)} on. Extend the characteristics to "
            "the end of the returns."
        )
    return folds


def _forecaster(settings: Model, inputs: RunInputs) -> Forecaster:
    if inputs.make_estimator:
        return EstimatorForecaster(inputs.make_estimator, settings.seed)
    return named_forecaster(settings) if isinstance(settings.kind, str) else settings.kind


def _forecasts_of(forecaster: Forecaster, data: FoldData, settings: Model) -> Forecasts:
    if isinstance(settings.kind, str):
        return forecaster.forecast(data)
    try:
        forecasts = forecaster.forecast(data)
    except InputError:
        raise
    except Exception as error:
        raise StrategyError.of("Your forecaster failed", error) from error
    if not (isinstance(forecasts, Forecasts) and np.array_equal(forecasts.asset, data.panel.asset[data.test_rows])):
        raise InputError("Your forecaster must return data.forecasts(...), of one array for each fold.")
    return forecasts
