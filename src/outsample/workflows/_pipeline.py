"""From prices to findings. `run`, `reveal`, `verify` and `forecast` all go this one way."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl

from outsample._core.dates import Span, as_date, last_trading_day
from outsample._core.digest import digest
from outsample._core.errors import InputError
from outsample._core.progress import Progress
from outsample._core.threads import serial_blas
from outsample._core.version import build
from outsample.evaluation import (
    Decisions,
    Findings,
    Signals,
    Trading,
    assess,
    assess_signals,
    decide,
    stressed_changes,
    summarise,
)
from outsample.features import Audit, PanelBuild, costliest
from outsample.market import MarketData
from outsample.models import Fit, Forecasts, walk_forward, with_own_forecasts
from outsample.record import Identity
from outsample.revenue_field import field_table, firms_as_of, read_firms, revenue_fields
from outsample.risk import Residuals, residualize
from outsample.schedule import plan_folds
from outsample.workflows._check import with_stacked_rows
from outsample.workflows._code import users_code
from outsample.workflows._opening import panel_of
from outsample.workflows._study import Study

SECTIONS = ("universe", "characteristics", "derived", "model", "cuts", "costs", "classifier", "book", "revenue")


@dataclass(frozen=True)
class RunInputs:
    prices: MarketData
    built: PanelBuild
    identity: Identity
    """Complete only once the user's own model, if there is one, has made its forecasts."""
    make_model: Callable[[], Any] | None
    firms: pl.DataFrame | None
    """The rows of the revenue table that were known at the last formation."""


@dataclass(frozen=True)
class RunRecord:
    """What is stored under a tag. Nothing in it depends on the ledger."""

    identity: Identity
    build: str
    checks_digest: str
    """Of the data that only the checks on the result read."""
    months: Span
    """The first and last month that were loaded."""
    resolved: dict[str, Any]
    """The settings of every stage, defaults, knobs and seeds included."""
    audit: Audit
    findings: Findings
    signals: Signals | None
    trading: Trading
    revenue: pl.DataFrame | None


class Walked(NamedTuple):
    residuals: Residuals
    fits: list[Fit]
    forecasts: Forecasts


def gather_inputs(study: Study, prices: MarketData, progress: Progress) -> RunInputs:
    if study.factors is None:
        raise InputError("The model needs factors. Add a [factors] section with the path of Ken French's file.")
    if study.book.weighting == "value" and prices.history.size_field != "market_cap":
        raise InputError(
            'weighting = "value" needs market values. Add a market_cap column to the returns, or remove it from [book].'
        )
    built = panel_of(study, prices, progress)
    if built.leaks:
        raise InputError(built.leaks[0])
    digests, firms = dict(built.digests), None
    make_model = None
    if study.model.estimator is not None:
        make_model = users_code(study.model.estimator, study.folder)
    if study.revenue.path is not None:
        close = as_date(last_trading_day(built.panel.month[-1]))
        firms = read_firms(study.revenue.path, study.revenue, study.folder).filter(pl.col("date") < close)
        digests["revenue"] = digest({"columns": firms.columns, "rows": sorted(map(repr, firms.rows()))})
    return RunInputs(prices, built, Identity("run", study.trial_settings(*SECTIONS), digests), make_model, firms)


def walk(study: Study, inputs: RunInputs, progress: Progress, holdout_from: int | None, advice: str = "") -> Walked:
    built, panel = inputs.built, inputs.built.panel
    if not advice and panel.complete.mean() < 0.7:
        advice = costliest(built.audit.missing, len(panel.complete))
    residuals = residualize(panel, study.model)
    cuts = plan_folds(panel, residuals, study.cuts, holdout_from, advice)
    fits = walk_forward(panel, residuals, cuts, study.model, progress)
    forecasts = Forecasts.of(panel, residuals, fits, study.book)
    if inputs.make_model:
        own = with_own_forecasts(inputs.make_model, panel, residuals, fits, study.model, progress)
        forecasts = replace(Forecasts.of(panel, residuals, own, study.book), elastic_net=forecasts)
    return Walked(residuals, fits, forecasts)


def identity_of(inputs: RunInputs, forecasts: Forecasts) -> Identity:
    """A user's model is known by its forecasts, since no hash of code can see all that the code depends on."""
    if inputs.make_model is None:
        return inputs.identity
    made = digest({"forecasts": forecasts.forecast.round(9) + 0.0})
    return replace(inputs.identity, digests=inputs.identity.digests | {"forecasts": made})


def size(study: Study, forecasts: Forecasts, progress: Progress) -> Decisions:
    with serial_blas():
        return decide(forecasts, study.model.skill_level, study.costs, study.classifier, study.book, progress)


def fit(
    study: Study, inputs: RunInputs, progress: Progress, holdout_from: int | None = None, advice: str = ""
) -> RunRecord:
    residuals, fits, forecasts = walk(study, inputs, progress, holdout_from, advice)
    changes = stressed_changes(forecasts.panel, residuals.residual, study.model.missing_delisting)
    signals = None
    if holdout_from is None:  # The holdout tests one frozen model. It is no place to look through signals.
        signals = assess_signals(forecasts.panel, residuals, fits, changes, study.cuts, progress)
    audit = with_stacked_rows(inputs.built.audit, forecasts.panel, residuals)
    del residuals
    decisions = size(study, forecasts, progress)
    progress("Scoring", 0, 1)
    with serial_blas():
        # One after the other: side by side, they set the peak memory of a run.
        trading = assess(decisions, study.book)
        found = summarise(forecasts, fits, changes, study.model)
    found = replace(found, cuts=found.cuts.hstack(trading.cuts), forecasts=found.forecasts.hstack(decisions.columns()))
    firms = [] if inputs.firms is None else firms_as_of(inputs.firms, None, study.revenue, decisions.garch_ratios())
    progress("Scoring", 1, 1)
    return RunRecord(
        identity_of(inputs, forecasts),
        build(),
        inputs.prices.checks_digest,
        (int(inputs.prices.covered[0]), int(inputs.prices.history.last_month)),
        study.resolved("model", "cuts", "costs", "classifier", "book", "revenue"),
        audit,
        found,
        signals,
        trading,
        field_table(revenue_fields(firms, study.revenue)) if firms else None,
    )
