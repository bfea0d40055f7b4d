"""`outsample reveal`: read the holdout, once."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from outsample import stats
from outsample._core.calendar import Span, month_label, month_start, span_label
from outsample._core.errors import InputError, counted
from outsample._core.progress import Progress, silent
from outsample.model import POWER, Findings, Verdict, is_below, judge
from outsample.portfolio import Hedge, Strategy, performance
from outsample.record import HoldoutState, open_ledger, store
from outsample.report import Revealed
from outsample.workflows._backtest import BacktestResult, backtest_trial, figures_of, report_backtest, verdict_on
from outsample.workflows._opening import Opened, read
from outsample.workflows._pipeline import fit, gather_inputs
from outsample.workflows._result import result_folder
from outsample.workflows._run import RunResult, facts_of, report_run, scores_summary
from outsample.workflows._strategy import Desk
from outsample.workflows._study import PathLike, Study
from outsample.workflows._trial import run_trial, stored_run

Announce = Callable[[str], None]


def reveal(
    study: Study | PathLike,
    out: PathLike | None = None,
    *,
    model: bool = False,
    force: bool = False,
    progress: Progress = silent,
    announce: Announce = lambda sentence: None,
) -> RunResult | BacktestResult:
    """Score the study's strategy on the holdout, or its frozen model if it has none or `model` is set.

    `announce` is first told what so short a block can detect, and the read is recorded before
    anything is loaded. Showing the same trial again is free; another trial, or months that were
    developed on, need `force`, and are marked as spent.
    """
    study = Study.of(study)
    if study.cuts.holdout is False:
        raise InputError("The study has no holdout to reveal. Remove holdout = false from [cuts].")
    return (_reveal_model if model or study.of_the_model else _reveal_strategy)(study, out, force, progress, announce)


def _reveal_model(study: Study, out: PathLike | None, force: bool, progress: Progress, announce: Announce) -> RunResult:
    trial = run_trial(study, force, False, progress)
    facts, months = facts_of(study, trial), _readable(trial.opened)
    error, power = _power(trial.record.findings, months, study.model.skill_level)
    spent = _record_the_read(trial.opened, months, facts.tag, force, partial(announce, power))
    inputs = gather_inputs(study, read(study, (months[1] + 1,) * 2), progress)
    kind = f"reveal-{inputs.identity.tag}"
    record = stored_run(facts.tag, kind, inputs) or fit(study, inputs, progress, months[0])
    store(facts.tag, kind, record)
    found, books = record.findings, record.trading.holdout
    assert found.holdout is not None
    assert found.holdout_evidence is not None
    assert found.holdout_change is not None
    assert books is not None
    verdict = judge(found.holdout_evidence, record.audit.flaws, study.model, *_tries(facts.verdict, spent))
    facts = replace(
        facts,
        found=replace(found, columns=facts.found.columns),
        trading=record.trading,
        audit=replace(record.audit, flaws=facts.audit.flaws | record.audit.flaws),
        spent=spent,
        revealed=verdict,
        power=power,
    )
    holdout = scores_summary(found.holdout, found.holdout_evidence, verdict, books)
    holdout |= _against_development(found.holdout_change, spent) | {"ic_standard_error": error}
    return report_run(
        study,
        facts,
        kind,
        result_folder(out, facts.tag, "reveal", study.folder),
        progress,
        more_summary={"holdout": holdout},
    )


def _reveal_strategy(
    study: Study, out: PathLike | None, force: bool, progress: Progress, announce: Announce
) -> BacktestResult:
    opened, facts = backtest_trial(study, force, False, progress)
    months = _readable(opened)
    error = math.sqrt(12 / (length := months[1] - months[0] + 1))
    bar = stats.critical_t(study.model.skill_level, max(length - 1, 1))
    power = _what_it_can_detect("a hedged Sharpe ratio", ".2f", error, bar, length)
    spent = _record_the_read(opened, months, facts.tag, force, partial(announce, power))
    # The variant that was best in development is the only one that the holdout sees.
    chosen = study.model_copy(update={"strategy": (study.strategy or Strategy()).variants()[facts.found.best]})
    desk = Desk(chosen, read(study, (months[1] + 1,) * 2))
    prepared = desk.prepare(chosen)
    (runner,) = prepared.variants.runners.values()
    dates = slice(int(desk.tape.days.searchsorted(month_start(months[0]))), None)
    scores = performance(runner, dates, prepared.loadings, study.model, None, progress)
    store(facts.tag, f"reveal-{month_label(months[1])}", scores)
    # A holdout is too short to fit the controls' slopes, so both windows share them.
    first = int(desk.tape.days.searchsorted(np.datetime64(facts.found.development.first).astype(int)))
    both = Hedge(runner.venue, slice(first, None), prepared.loadings)
    adjusted, later = both.per_year * both.test(runner).adjusted, both.months >= months[0]
    change = stats.change_in_mean(adjusted[~later], adjusted[later])
    verdict = verdict_on(scores, desk.tape.flaws, study, *_tries(facts.verdict, spent))
    figures = figures_of(scores, verdict, study, desk.tape.periods_a_year) | _against_development(change, spent)
    revealed = Revealed(scores, verdict, figures, change)
    return report_backtest(
        study,
        replace(facts, spent=spent, revealed=revealed, power=power, flaws=facts.flaws | desk.tape.flaws),
        result_folder(out, facts.tag, "reveal", study.folder),
        [],
    )


def _readable(opened: Opened) -> Span:
    holdout, last = opened.prices.holdout, opened.prices.covered[1]
    assert holdout is not None
    if last < holdout[0]:
        raise InputError(
            f"The files end in {month_label(last)}, before the holdout ({span_label(*holdout)}) starts. Add its months."
        )
    return holdout[0], min(holdout[1], last)


def _record_the_read(opened: Opened, months: Span, tag: str, force: bool, announce: Callable[[], None]) -> str | None:
    """Why the holdout is spent, if it is."""
    with open_ledger(write=True) as ledger:
        events = HoldoutState(ledger.market(opened.sample)).reveal(months, tag, force)
        announce()
        for event in events:
            ledger.add_event(opened.sample, event)
        market = ledger.market(opened.sample)
    return HoldoutState(market).why_spent(months, tag)


def _tries(development: Verdict, spent: str | None) -> tuple[int, float]:
    """A clean holdout is one try, however many were made in development."""
    return (development.trials, development.effective_trials) if spent else (1, 1.0)


def _against_development(change: stats.Estimate, spent: str | None) -> dict[str, Any]:
    return {
        "spent": spent is not None,
        "below_development": is_below(change),
        "alpha_change": change.value,
        "alpha_change_t": change.t,
    }


def _power(found: Findings, months: Span, level: float) -> tuple[float, str]:
    """The standard error of the holdout's IC, from the development months alone."""
    length = months[1] - months[0] + 1
    error = float(found.months.filter(role="development")["ic"].to_numpy().std()) / math.sqrt(length)
    return error, _what_it_can_detect("an IC", ".3f", error, stats.critical_t(level, max(length - 1, 1)), length)


def _what_it_can_detect(figure: str, spec: str, error: float, bar: float, months: int) -> str:
    detectable = error * (bar + NormalDist().inv_cdf(POWER))
    return (
        f"Over {counted(months, 'month')} {figure} has a standard error near {error:{spec}}, so this holdout can "
        f"detect a true {figure.partition(' ')[2]} of about {detectable:{spec}} four times in five. A weaker one will "
        "usually pass unseen."
    )
