"""The report of a run or a reveal: what was found first, then the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from outsample._core.dates import Span, span_label
from outsample._core.errors import counted, listing
from outsample.evaluation import Findings, Scores, Trading, Verdict, Window
from outsample.features import Audit
from outsample.models import Model
from outsample.portfolio import Book
from outsample.report._revenue import revenue_section
from outsample.report.page.blocks import Section, number
from outsample.report.page.page import Page
from outsample.report.sections.columns import columns_section
from outsample.report.sections.cuts import cuts_section
from outsample.report.sections.data import data_sections
from outsample.report.sections.fills import fill_sentence, hedge_sentences
from outsample.report.sections.periods import per, plural, return_format
from outsample.report.sections.scores import decile_chart, development_section, score_table, window
from outsample.report.sections.settings import settings_section
from outsample.report.sections.signals import SignalFacts, signals_section
from outsample.report.sections.sizing import classifier_blocks, sizing_section
from outsample.report.sections.slices import slices_section
from outsample.report.sections.trading import after_costs, book_blocks, books_section
from outsample.report.sections.verdict import (
    after_trials,
    against_development,
    checks_table,
    doubt_sentences,
    headline_of,
    holdout_headline,
    leak_alert,
    spent_alert,
)


@dataclass(frozen=True)
class RunFacts:
    tag: str
    found: Findings
    signals: SignalFacts
    trading: Trading
    revenue: pl.DataFrame | None
    audit: Audit
    model: Model
    book: Book
    settings: dict[str, Any]
    """Those that differ from their defaults."""
    verdict: Verdict
    picked_from: int
    """From how many shown signals the columns were picked; zero if they were not."""
    holdout: Span | None
    spent: str | None
    """Why the holdout is no clean test of this trial, if it is not."""
    was_read: bool
    warnings: Sequence[str] = ()
    revealed: Verdict | None = None
    power: str = ""
    cut_short: str = ""
    """What to add to the headline if an early holdout leaves most of the data unused."""
    unit: str = "month"
    """What one period of the schedule is called."""


def run_page(facts: RunFacts, methods: str, first_sections: Sequence[Section] = ()) -> Page:
    findings = facts.found
    scores = findings.development
    unit = facts.unit
    alerts = list(facts.audit.flaws.values())
    for verdict, evidence in ((facts.verdict, findings.evidence), (facts.revealed, findings.holdout_evidence)):
        if verdict and evidence and verdict.likely_leak:
            alerts.append(leak_alert(evidence, _suspects(facts), unit))
            break
    alerts += spent_alert(facts.holdout, facts.spent)
    warnings = [*facts.warnings, *facts.audit.warnings, *findings.warnings, *facts.trading.warnings]
    cautions = [warning for warning in warnings if warning not in alerts]
    if facts.verdict.verdict == "no skill" and scores.traded_ic > findings.selection["null_ic_high"]:
        cautions.append(
            "The IC is above its range without skill, yet the skill test fails. A residual keeps some factor premium, "
            "and an IC counts that too."
        )
    dates = f"development, {window(scores)}"
    quoted = findings.cuts.filter(role="development")
    development = [
        _what_was_tested(facts),
        _the_test(scores, facts.verdict, "development", unit, facts.picked_from),
        *doubt_sentences(facts.verdict, findings.evidence, facts.model),
        after_costs(facts.trading.development, quoted, unit),
        _beside_no_skill(findings),
    ]
    sections = [
        *first_sections,
        Section("The checks", [checks_table(facts.verdict, findings.evidence, facts.audit.flaws, dates)]),
        development_section(findings, unit),
        books_section(facts.trading, facts.book, dates, unit),
        slices_section(findings.slices, facts.verdict, dates, unit),
        signals_section(facts.signals),
        cuts_section(findings, facts.holdout, unit),
    ]
    if findings.is_elastic_net:
        sections.append(columns_section(findings, facts.model, unit))
    sections.append(sizing_section(facts.trading, findings.cuts, facts.book, dates, unit))
    if facts.revenue is not None:
        sections.append(revenue_section(facts.revenue))
    sections += [*data_sections(facts.audit, unit), settings_section(facts.settings)]
    stamp = {"tag": facts.tag, "trials": f"{facts.verdict.trials:,}"}
    if facts.revealed is None or findings.holdout is None or facts.trading.holdout is None:
        headline = f"{_headline(facts.verdict, scores, facts.trading.development, unit)} {facts.cut_short}".rstrip()
        return Page(
            "Walk-forward report",
            headline,
            findings=[*development, _sealed(facts)],
            alerts=alerts,
            cautions=cautions,
            sections=sections,
            stamp=stamp,
            methods=methods,
        )
    sections[:0] = [
        _holdout_section(findings, findings.holdout, facts.trading, facts.trading.holdout, unit),
        Section("Development, for comparison", development),
    ]
    assert findings.holdout_change is not None
    assert findings.holdout_evidence is not None
    headline = holdout_headline(
        facts.verdict, facts.revealed, findings.holdout_change, window(findings.holdout), facts.spent
    )
    opening = [
        against_development(findings.holdout_change, per(unit)),
        facts.power,
        _the_test(findings.holdout, facts.revealed, "the holdout", unit),
        *doubt_sentences(facts.revealed, findings.holdout_evidence, facts.model),
        after_costs(facts.trading.holdout, findings.cuts.tail(1), unit),
    ]
    return Page(
        "The holdout, revealed",
        headline,
        findings=opening,
        alerts=alerts,
        cautions=cautions,
        sections=sections,
        stamp=stamp,
        methods=methods,
    )


def _headline(verdict: Verdict, scores: Scores, books: Window, unit: str) -> str:
    plain = books.book("plain")
    place = f"the development years, {window(scores)},"
    if plain.alpha <= 0:
        costs = "but costs take all of it"
    elif plain.alpha_t > verdict.bar:
        costs = "and it outlasts costs"
    else:
        costs = "but it is not significant after costs"
    return headline_of(verdict, f"The alpha in {place}", f"Skill is detected in {place} {costs}", per(unit), unit)


def _suspects(facts: RunFacts) -> list[str]:
    """The columns behind a leak: those with at least half the largest IC."""
    size = pl.col("ic").abs()
    strongest = facts.signals.table.filter(size >= size.max() / 2).sort(size, descending=True)
    return [f"{name} (IC {number(ic)})" for name, ic in strongest.select("signal", "ic").iter_rows()]


def _what_was_tested(facts: RunFacts) -> str:
    findings = facts.found
    quoted = findings.periods.filter(role="development")
    names = facts.signals.signals.names
    gaps = findings.cuts.filter(role="gap")["test_year"]
    breadth = quoted["scored"].to_numpy().mean()
    model = "An elastic net" if findings.is_elastic_net else "Your own model"
    execution = [
        fill_sentence(findings.fill, facts.trading.delay_share),
        *hedge_sentences(findings.factors.columns, findings.factor_frequency, findings.fill),
    ]
    left_out = f", leaving out {listing(gaps)}" if len(gaps) else ""
    return (
        f"{model} on {counted(len(names), 'characteristic')} ({listing(names, 3)}) forecast next {facts.unit}'s "
        f"return, hedged for {listing(findings.factors.columns, 6)}, of about {breadth:,.0f} "
        f"names. It was refitted each year on earlier years only, and scored on {counted(quoted.height, facts.unit)}"
        f"{left_out}.{_robustness(facts)} {' '.join(execution)}"
    )


def _robustness(facts: RunFacts) -> str:
    book = facts.book
    variations = {
        "sector-neutral": facts.model.sector_neutral,
        "among the largest names only": "universe.largest" in facts.settings,
        "value-weighted": book.weighting == "value",
        "long only, net of the whole universe": book.long_only,
        f"held for {book.hold_months} months": "book.hold_months" in facts.settings,
        f"traded only past a buffer of {book.buffer:.0%}": book.buffer > 0,
    }
    chosen = "; ".join(name for name, applies in variations.items() if applies)
    return f" The book is {chosen}." if chosen else ""


def _the_test(scores: Scores, verdict: Verdict, place: str, unit: str, picked_from: int = 0) -> str:
    if number(scores.alpha_t) == "–":
        return (
            f"In {place} the forecasts held nothing, or the {plural(unit)} were too few, so the skill test is "
            "undefined."
        )
    return (
        f"In {place}, a book weighted by the forecast earned {number(scores.alpha, return_format(unit))} "
        f"{per(unit)} beyond the "
        f"factors, with a t of {number(scores.alpha_t)}. A claim of skill needs {number(verdict.bar)} "
        f"{after_trials(verdict, picked_from)}. The IC was {number(scores.ic, '.3f')}, and the top decile led the "
        f"bottom by {number(scores.decile_spread, return_format(unit))} {per(unit)} before costs."
    )


def _beside_no_skill(findings: Findings) -> str:
    selection = findings.selection
    sentences = [
        "With no skill (random signs on the same rows), the IC would have been "
        f"{number(selection['null_ic_low'], '.3f')} to {number(selection['null_ic_high'], '.3f')} nine times in ten."
    ]
    if findings.fill != "same close":
        sentences.append(
            "The IC is from close to close. From fill to fill, which is all that anyone could earn, it was "
            f"{number(findings.development.traded_ic, '.3f')}."
        )
    if findings.is_elastic_net:
        sentences.append(
            f"Without skill, about {number(selection['null_live'], '.1f')} columns would still be live (here "
            f"{number(selection['live'], '.1f')}), with a keep-rate of {number(selection['null_keep_rate'], '.0%')} "
            f"(here {number(selection['keep_rate'], '.0%')})."
        )
    return " ".join(sentences)


def _sealed(facts: RunFacts) -> str:
    free = "The researcher has been free to react to these years."
    if facts.holdout is None:
        return f"{free} There is no holdout to check them against."
    if facts.spent:
        state = "spent"
    elif facts.was_read:
        state = "revealed in a report of its own"
    else:
        state = "still sealed"
    return f"{free} The holdout, {span_label(*facts.holdout)}, is {state}, and nothing here depends on it."


def _holdout_section(findings: Findings, scores: Scores, trading: Trading, books: Window, unit: str) -> Section:
    periods = findings.periods.filter(role="holdout")
    cut = findings.cuts.row(-1, named=True)
    dates = f"holdout, {window(scores)}"
    return Section(
        f"The holdout, {window(scores)}",
        [
            f"One model, trained to {cut['train_end']:%Y-%m} and then frozen, made every forecast here. The "
            "classifier, its thresholds and the Kelly odds were frozen with it. With no skill its IC would have been "
            f"{number(cut['null_ic_low'], '.3f')} to {number(cut['null_ic_high'], '.3f')} nine times in ten.",
            score_table("holdout_scores", f"Scores, {dates}", {"Holdout": scores}, unit),
            decile_chart(periods, "holdout_deciles", dates, unit),
            *book_blocks(books, trading.returns.filter(role="holdout"), "holdout_", dates, unit),
            *classifier_blocks(books.classifier, "holdout_", dates, unit),
        ],
        apart=True,
    )
