"""From prices to findings. `run`, `reveal` and `verify` all go this one way."""

from dataclasses import dataclass
from typing import Any

from outsample._core.calendar import Span
from outsample._core.errors import InputError
from outsample._core.progress import Progress
from outsample._core.version import build
from outsample.data import Audit, Built, Prices, build_panel, costliest
from outsample.model import Findings, plan_cuts, residualize, summarise, walk_forward
from outsample.record import Identity
from outsample.workflows._check import with_stacked_rows
from outsample.workflows._study import Study

SECTIONS = ("universe", "characteristics", "model", "cuts")


@dataclass(frozen=True)
class RunRecord:
    """What is stored under a tag. Nothing in it depends on the ledger."""

    identity: Identity
    build: str
    months: Span
    """The first and last month that were loaded."""
    resolved: dict[str, Any]
    """The model's and the cuts' settings, defaults and seeds included."""
    audit: Audit
    findings: Findings


def build_for_model(study: Study, prices: Prices, progress: Progress) -> tuple[Built, Identity]:
    if study.factors is None:
        raise InputError("The model needs factors. Add a [factors] section with the path of Ken French's file.")
    built = build_panel(prices, study.universe, study.characteristics, study.folder, progress)
    if built.leaks:
        raise InputError(built.leaks[0])
    return built, Identity("run", study.trial_settings(*SECTIONS), built.digests)


def fit(
    study: Study,
    prices: Prices,
    built: Built,
    identity: Identity,
    progress: Progress,
    holdout_from: int | None = None,
    advice: str = "",
) -> RunRecord:
    panel = built.panel
    if not advice and panel.complete.mean() < 0.7:
        advice = costliest(built.audit.missing, len(panel.complete))
    residuals = residualize(panel, study.model.pooled_months)
    cuts = plan_cuts(panel, residuals, study.cuts, holdout_from, advice)
    fits = walk_forward(panel, residuals, cuts, study.model, progress)
    panel.release_columns()
    findings = summarise(panel, residuals, fits, study.model)
    resolved = study.model_dump(mode="json", include={"model", "cuts"}, exclude={"cuts": {"holdout"}})
    months = int(prices.covered[0]), int(prices.history.last_month)
    return RunRecord(identity, build(), months, resolved, with_stacked_rows(built.audit, panel, residuals), findings)
