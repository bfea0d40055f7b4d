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


def run_page(facts: RunFacts, methods: str, first_sections: Sequence[Section] = ()) -> Page:
    found, scores = facts.found, facts.found.development
    alerts = list(facts.audit.flaws.values())
    for verdict, evidence in ((facts.verdict, found.evidence), (facts.revealed, found.holdout_evidence)):
        if verdict and evidence and verdict.likely_leak:
            alerts.append(leak_alert(evidence, _suspects(facts)))
            break
    alerts += spent_alert(facts.holdout, facts.spent)
    cautions = [
        each
        for each in (*facts.warnings, *facts.audit.warnings, *found.warnings, *facts.trading.warnings)
        if each not in alerts
    ]
    if facts.verdict.verdict == "no skill" and scores.ic > found.selection["null_ic_high"]:
        cautions.append(
            "The IC is above its range without skill, yet the skill test fails. A residual keeps some factor premium, "
            "and an IC counts that too."
        )
    dates, quoted = f"development, {window(scores)}", found.cuts.filter(role="development")
    development = [
        _what_was_tested(facts),
        _the_test(scores, facts.verdict, "development", facts.picked_from),
        *doubt_sentences(facts.verdict, found.evidence, facts.model),
        after_costs(facts.trading.development, quoted),
        _beside_no_skill(found),
    ]
    sections = [
        *first_sections,
        Section("The checks", [checks_table(facts.verdict, found.evidence, facts.audit.flaws, dates)]),
        development_section(found),
        books_section(facts.trading, facts.book, dates),
        slices_section(found.slices, facts.verdict, dates),
        signals_section(facts.signals),
        cuts_section(found, facts.holdout),
        columns_section(found, facts.model),
        sizing_section(facts.trading, found.cuts, facts.book, dates),
        *([] if facts.revenue is None else [revenue_section(facts.revenue)]),
        *data_sections(facts.audit),
        settings_section(facts.settings),
    ]
    stamp = {"tag": facts.tag, "trials": f"{facts.verdict.trials:,}"}
    if facts.revealed is None or found.holdout is None or facts.trading.holdout is None:
        headline = f"{_headline(facts.verdict, scores, facts.trading.development)} {facts.cut_short}".rstrip()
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
        _holdout_section(found, found.holdout, facts.trading, facts.trading.holdout),
        Section("Development, for comparison", development),
    ]
    assert found.holdout_change is not None
    assert found.holdout_evidence is not None
    headline = holdout_headline(facts.verdict, facts.revealed, found.holdout_change, window(found.holdout), facts.spent)
    findings = [
        against_development(found.holdout_change, "a month"),
        facts.power,
        _the_test(found.holdout, facts.revealed, "the holdout"),
        *doubt_sentences(facts.revealed, found.holdout_evidence, facts.model),
        after_costs(facts.trading.holdout, found.cuts.tail(1)),
    ]
    return Page(
        "The holdout, revealed",
        headline,
        findings=findings,
        alerts=alerts,
        cautions=cautions,
        sections=sections,
        stamp=stamp,
        methods=methods,
    )


def _headline(verdict: Verdict, scores: Scores, books: Window) -> str:
    plain, place = books.book("plain"), f"the development years, {window(scores)},"
    if plain.alpha <= 0:
        costs = "but costs take all of it"
    elif plain.alpha_t > verdict.bar:
        costs = "and it outlasts costs"
    else:
        costs = "but it is not significant after costs"
    return headline_of(verdict, f"The alpha in {place}", f"Skill is detected in {place} {costs}", "a month")


def _suspects(facts: RunFacts) -> list[str]:
    """The columns behind a leak: those with at least half the largest IC."""
    size = pl.col("ic").abs()
    strongest = facts.signals.table.filter(size >= size.max() / 2).sort(size, descending=True)
    return [f"{name} (IC {number(ic)})" for name, ic in strongest.select("signal", "ic").iter_rows()]


def _what_was_tested(facts: RunFacts) -> str:
    found = facts.found
    quoted, names = (found.months.filter(role="development"), found.coefficients["column"].unique(maintain_order=True))
    gaps = found.cuts.filter(role="gap")["test_year"]
    return (
        f"{'Your own model' if found.elastic_net else 'An elastic net'} on {counted(len(names), 'characteristic')} "
        f"({listing(names, 3)}) forecast next month's return, hedged for {listing(found.factors.columns, 6)}, of about "
        f"{quoted['scored'].to_numpy().mean():,.0f} names. It was refitted each year on earlier years only, and scored "
        f"on {counted(quoted.height, 'month')}"
        + (f", leaving out {listing(gaps)}." if len(gaps) else ".")
        + _robustness(facts)
    )


def _robustness(facts: RunFacts) -> str:
    book = facts.book
    cuts = {
        "sector-neutral": facts.model.sector_neutral,
        "among the largest names only": "universe.largest" in facts.settings,
        "value-weighted": book.weighting == "value",
        "long only, net of the whole universe": book.long_only,
        f"held for {book.hold_months} months": book.hold_months > 1,
        f"traded only past a buffer of {book.buffer:.0%}": book.buffer > 0,
    }
    chosen = "; ".join(name for name, applies in cuts.items() if applies)
    return f" The book is {chosen}." * bool(chosen)


def _the_test(scores: Scores, verdict: Verdict, place: str, picked_from: int = 0) -> str:
    if number(scores.alpha_t) == "–":
        return f"In {place} the forecasts held nothing, or the months were too few, so the skill test is undefined."
    return (
        f"In {place}, a book weighted by the forecast earned {number(scores.alpha, '.2%')} a month beyond the factors, "
        f"with a t of {number(scores.alpha_t)}. A claim of skill needs {number(verdict.bar)} "
        f"{after_trials(verdict, picked_from)}. The IC was {number(scores.ic, '.3f')}, and"
        f" the top decile led the bottom by {number(scores.decile_spread, '.2%')} a "
        "month before costs."
    )


def _beside_no_skill(found: Findings) -> str:
    each = found.selection
    if net := found.elastic_net:
        return (
            f"On the same rows the elastic net had an IC of {number(net.ic, '.3f')} and a t of {number(net.alpha_t)}. "
            "Coefficients, in-sample fits and every range without skill in this report are the elastic net's."
        )
    return (
        f"With no skill (random signs on the same rows), the IC would have been {number(each['null_ic_low'], '.3f')} "
        f"to {number(each['null_ic_high'], '.3f')} nine times in ten. About {number(each['null_live'], '.1f')} columns "
        f"would still be live (here {number(each['live'], '.1f')}), with a keep-rate of "
        f"{number(each['null_keep_rate'], '.0%')} (here {number(each['keep_rate'], '.0%')})."
    )


def _sealed(facts: RunFacts) -> str:
    free = "The researcher has been free to react to these years."
    if facts.holdout is None:
        return f"{free} There is no holdout to check them against."
    state = "spent" if facts.spent else "revealed in a report of its own" if facts.was_read else "still sealed"
    return f"{free} The holdout, {span_label(*facts.holdout)}, is {state}, and nothing here depends on it."


def _holdout_section(found: Findings, scores: Scores, trading: Trading, books: Window) -> Section:
    months, cut = found.months.filter(pl.col("role") == "holdout"), found.cuts.row(-1, named=True)
    dates = f"holdout, {window(scores)}"
    return Section(
        f"The holdout, {window(scores)}",
        [
            f"One model, trained to {cut['train_end']:%Y-%m} and then frozen, made every forecast here. The "
            "classifier, its thresholds and the Kelly odds were frozen with it. With no skill its IC would have been "
            f"{number(cut['null_ic_low'], '.3f')} to {number(cut['null_ic_high'], '.3f')} nine times in ten.",
            score_table("holdout_scores", f"Scores, {dates}", {"Holdout": scores}),
            decile_chart(months, "holdout_deciles", dates),
            *book_blocks(books, trading.returns.filter(role="holdout"), "holdout_", dates),
            *classifier_blocks(books.classifier, "holdout_", dates),
        ],
        apart=True,
    )
