"""The report of a run or a reveal: what was found first, then the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from outsample._core.calendar import Span, span_label
from outsample._core.errors import counted, listing
from outsample.data import Audit
from outsample.model import Findings, Model, Scores, Verdict
from outsample.portfolio import Book, Trading, Window
from outsample.report import _scores, _trading
from outsample.report._columns import columns_section
from outsample.report._cuts import cuts_section
from outsample.report._data import data_sections
from outsample.report._page import Page, Section, Table, number
from outsample.report._revenue import revenue_section
from outsample.report._scores import window
from outsample.report._signals import SignalFacts, signals_section
from outsample.report._sizing import classifier_blocks, sizing_section
from outsample.report._slices import slices_section

LEAK_CHECKS = (
    "Check that each column was known at formation, that accounts are dated by filing, that no column is made "
    "from next month's price, and that nothing was ranked or scaled over the whole sample."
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
    holdout: Span | None
    spent: str | None
    """Why the holdout is no clean test of this trial, if it is not."""
    was_read: bool
    warnings: Sequence[str] = ()
    revealed: Verdict | None = None
    power: str = ""


def run_page(facts: RunFacts, first_sections: Sequence[Section] = ()) -> Page:
    found, scores = facts.found, facts.found.development
    alerts = [facts.audit.survival] if facts.audit.survival else []
    for verdict, tested in ((facts.verdict, scores), (facts.revealed, found.holdout)):
        if verdict and tested and verdict.likely_leak:
            alerts.append(
                f"This is likely a leak: an IC of {number(tested.ic)} with a t of {number(tested.ic_t, '.0f')} in "
                f"{window(tested)} is more than honest signals give. {LEAK_CHECKS}"
            )
    alerts += spent_alert(facts.holdout, facts.spent)
    cautions = [
        each
        for each in (*facts.warnings, *facts.audit.warnings, *found.warnings, *facts.trading.warnings)
        if each not in alerts
    ]
    if facts.verdict.skill_detected and not found.without_largest.alpha_t > facts.verdict.bar:
        cautions.append(
            f"Without the ten largest outcomes the skill test fails (t = {number(found.without_largest.alpha_t)})."
        )
    if not facts.verdict.skill_detected and scores.ic > found.selection["null_ic_high"]:
        cautions.append(
            "The IC is above its range without skill, yet the skill test fails. A residual keeps some factor premium, "
            "and an IC counts that too."
        )
    dates, quoted = f"development, {window(scores)}", found.cuts.filter(role="development")
    development = [
        _what_was_tested(facts),
        _the_test(scores, facts.verdict, "development"),
        _trading.after_costs(facts.trading.development, quoted),
        _beside_no_skill(found),
    ]
    sections = [
        *first_sections,
        _scores.development_section(found),
        _trading.books_section(facts.trading, facts.book, dates),
        slices_section(found.slices, facts.model.skill_level, facts.verdict.trials, dates),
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
        headline = _headline(
            facts.verdict, "the development years", scores, facts.trading.development, bool(facts.audit.survival)
        )
        return Page("Walk-forward report", headline, [*development, _sealed(facts)], alerts, cautions, sections, stamp)
    sections[:0] = [
        _holdout_section(found, found.holdout, facts.trading, facts.trading.holdout),
        Section("Development, for comparison", development),
    ]
    place = "the spent holdout" if facts.spent else "the holdout"
    headline = _headline(facts.revealed, place, found.holdout, facts.trading.holdout, bool(facts.audit.survival))
    findings = [
        facts.power,
        _the_test(found.holdout, facts.revealed, "the holdout"),
        _trading.after_costs(facts.trading.holdout, found.cuts.tail(1)),
    ]
    return Page("The holdout, revealed", headline, findings, alerts, cautions, sections, stamp)


def spent_alert(holdout: Span | None, why: str | None) -> list[str]:
    return (
        [f"The holdout ({span_label(*holdout)}) is spent: {why}. It is no clean test of this result."]
        if holdout and why
        else []
    )


def _headline(verdict: Verdict, place: str, scores: Scores, books: Window, survivors: bool) -> str:
    if verdict.likely_leak:
        return f"The result in {place} is too good to be true."
    if not verdict.skill_detected:
        return f"No skill is detected in {place}, {window(scores)}."
    plain, among = books.book("plain"), " among survivors only" * survivors
    costs = "but costs take all of it" if plain.alpha <= 0 else "but costs leave it in doubt"
    costs = "and it outlasts costs" if plain.alpha_t > verdict.bar else costs
    return f"Skill is detected{among} in {place}, {window(scores)}, {costs}."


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


def _the_test(scores: Scores, verdict: Verdict, place: str) -> str:
    if number(scores.alpha_t) == "–":
        return f"In {place} the forecasts held nothing, or the months were too few, so the skill test is undefined."
    tries = "on a first trial" if verdict.trials == 1 else f"after {verdict.trials:,} trials on this market"
    return (
        f"In {place}, a book weighted by the forecast earned {number(scores.alpha, '.2%')} a month beyond the factors, "
        f"with a t of {number(scores.alpha_t)}. A claim of skill needs {number(verdict.bar)} {tries}. The IC was "
        f"{number(scores.ic, '.3f')}, and the top decile led the bottom by {number(scores.decile_spread, '.2%')} a "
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
            _scores.score_table("holdout_scores", f"Scores, {dates}", {"Holdout": scores}),
            _scores.decile_chart(months, "holdout_deciles", dates),
            *_trading.book_blocks(books, trading.returns.filter(role="holdout"), "holdout_", dates),
            *classifier_blocks(books.classifier, "holdout_", dates),
        ],
        apart=True,
    )


def settings_section(settings: dict[str, Any]) -> Section:
    if not settings:
        return Section("Settings", ["Every setting is at its default."])
    rows = [
        [key, listing(value, 12) if isinstance(value, list) else "on" if value == {} else str(value)]
        for key, value in settings.items()
    ]
    return Section(
        "Settings", [Table("settings", "Those that differ from their defaults", ["Setting", "Value"], rows, labels=2)]
    )
