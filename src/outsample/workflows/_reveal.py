"""`outsample reveal`: read the holdout, once."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import NormalDist

from outsample import stats
from outsample._core.calendar import Span, month_label, span_label
from outsample._core.errors import InputError, counted
from outsample._core.progress import Progress, silent
from outsample.model import Findings, judge
from outsample.record import HoldoutState, load, open_ledger, store
from outsample.workflows._opening import read
from outsample.workflows._pipeline import RunRecord, fit, gather_inputs
from outsample.workflows._run import RunResult, facts_of, report_run, scores_summary
from outsample.workflows._study import PathLike, Study
from outsample.workflows._trial import run_trial

_POWER = 0.8


def reveal(
    study: Study | PathLike,
    out: PathLike | None = None,
    *,
    force: bool = False,
    progress: Progress = silent,
    announce: Callable[[str], None] = lambda sentence: None,
) -> RunResult:
    """Score one frozen model on the holdout. The read is recorded before anything is loaded.

    `announce` is first told what so short a block can detect. Showing the same trial again is
    free; another trial, or months that were developed on, need `force`, and are marked as spent.
    """
    study = Study.of(study)
    if study.cuts.holdout is False:
        raise InputError("The study has no holdout to reveal. Remove holdout = false from [cuts].")
    trial = run_trial(study, force, False, progress)
    facts, opened = facts_of(study, trial), trial.opened
    assert facts.holdout is not None
    months = facts.holdout[0], min(facts.holdout[1], opened.prices.covered[1])
    if months[1] < months[0]:
        raise InputError(
            f"The files end in {month_label(months[1])}, before the holdout ({span_label(*facts.holdout)}) starts. Add "
            "its months."
        )
    error, power = _power(trial.record.findings, months, study.model.skill_level)
    with open_ledger(write=True) as ledger:
        events = HoldoutState(ledger.market(opened.sample)).reveal(months, facts.tag, force)
        announce(power)
        for event in events:
            ledger.add_event(opened.sample, event)
        market = ledger.market(opened.sample)

    prices = read(study, (months[1] + 1, months[1] + 1))
    inputs = gather_inputs(study, prices, progress)
    kind = f"reveal-{inputs.identity.tag}"
    record = load(facts.tag, kind, RunRecord) or fit(study, inputs, progress, months[0])
    store(facts.tag, kind, record)
    scores = record.findings.holdout
    assert scores is not None
    assert record.trading.holdout is not None
    spent = HoldoutState(market).why_spent(months, facts.tag)
    # A clean holdout is one try, however many were made in development.
    verdict = judge(scores, study.model, market.count if spent else 1)
    facts = replace(
        facts,
        found=record.findings,
        trading=record.trading,
        audit=record.audit,
        spent=spent,
        revealed=verdict,
        power=power,
    )
    holdout = scores_summary(scores, verdict, record.trading.holdout) | {
        "spent": spent is not None,
        "ic_standard_error": error,
    }
    folder = study.folder / "runs" / facts.tag / "reveal" if out is None else Path(out)
    return report_run(study, facts, kind, folder, progress, more_summary={"holdout": holdout})


def _power(found: Findings, months: Span, level: float) -> tuple[float, str]:
    """The standard error of the holdout's IC, from the development months alone."""
    length = months[1] - months[0] + 1
    error = float(found.months.filter(role="development")["ic"].to_numpy().std()) / math.sqrt(length)
    detectable = error * (stats.critical_t(level, max(length - 1, 1)) + NormalDist().inv_cdf(_POWER))
    return error, (
        f"Over {counted(length, 'month')} an IC has a standard error near {error:.3f}, so this holdout can detect a "
        "true IC "
        f"of about {detectable:.3f} four times in five. A weaker signal will usually pass unseen."
    )
