"""The page of one signal."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from outsample._core.errors import listing
from outsample.evaluation import HORIZONS
from outsample.report import _plotting
from outsample.report._page import Chart, Page, Section, Table, between, number
from outsample.report._plotting import BLUE, PALE
from outsample.report._signals import SignalFacts, signal_tables
from outsample.report._verdict import checks_table, doubt_sentences, headline_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def signal_page(facts: SignalFacts, name: str, frame: Page) -> Page:
    """`frame` has what the study gives: warnings, methods, and findings and sections to follow the signal's own."""
    row, book = facts.table.row(by_predicate=pl.col("signal") == name, named=True), facts.of(name, "book", 1)
    way = "higher" if (row["alpha"] or 0) > 0 else "lower"
    verdict, evidence = facts.verdicts[name], facts.evidence(name)
    headline = headline_of(
        verdict, f"{name}, {facts.dates},", f"{name} predicts {way} returns by more than luck, {facts.dates}", "a month"
    )
    lasts = facts.steps(name, "book").filter("beyond", pl.col("t") * (book["t"] or 0) > 0)["step"]
    near = facts.signals.nearest.filter(signal=name)
    findings = [
        f"Alone, its hedged book earned {number(row['alpha'], '.2%')} a month beyond the factors before costs, with a "
        f"t of {number(row['alpha_t'])}. Among {facts.looked_at}, luck reaches {number(row['bar'])} in size. Its IC "
        f"was {number(row['ic'], '.3f')}, where no skill gives {between(row['ic_low'], row['ic_high'], '.3f')}.",
        *doubt_sentences(verdict, evidence, facts.model),
        f"Unhedged, its textbook alpha was {number(row['textbook_alpha'], '.2%')} (t = "
        f"{number(row['textbook_alpha_t'])}), and the hedge itself earned {number(row['hedge_profit'], '.2%')}.",
        f"It covers {row['coverage']:.0%} of the rows and replaces {number(row['turnover'], '.0%')} of its book a "
        f"month. {'Traded in reverse, it' if way == 'lower' else 'It'} breaks even at a one-way cost of "
        f"{number(abs(row['break_even_bps'] or 0), '.0f')} bp. The months after formation in which its return is "
        f"beyond luck: {f'all {HORIZONS}' if len(lasts) == HORIZONS else listing(lasts, HORIZONS) or 'none'}.",
        "Without it, the model's IC in the development years changes by "
        f"{number(-(row['ic_lost_without'] or 0), '+.4f')}."
        + f" It is most like {listing(f'{other} ({number(value)})' for _, other, value in near.iter_rows())}."
        * bool(near.height),
    ]
    if book["t"] is None:
        headline = f"{name} cannot be tested: it varies in too few months of {facts.dates}."
        findings = [f"It covers {row['coverage']:.0%} of the rows."]
    neighbours = facts.table.filter((pl.int_range(pl.len()) < 12) | pl.col("signal").is_in([name, *near["other"]]))
    beside = signal_tables(facts, neighbours)
    sections = [
        Section("The checks", [checks_table(verdict, evidence, facts.flaws, facts.dates)]),
        Section("Decay", [_decay_table(facts, name), *_decay_charts(facts, name)], brief=True),
        Section("Beside the other signals", beside[:1], brief=True),
        Section("Its cost, its worth to the model, and its likeness", beside[1:]),
        Section("Through time and across deciles", _charts(facts, name)),
        *frame.sections,
    ]
    return replace(frame, headline=headline, findings=[*findings, *frame.findings], sections=sections)


def _decay_table(facts: SignalFacts, name: str) -> Table:
    rows = []
    for months in range(1, HORIZONS + 1):
        ic, book = facts.of(name, "ic", months), facts.of(name, "book", months)
        ranges = between(ic["low"], ic["high"], ".3f"), between(book["low"], book["high"], ".2%")
        rows.append(
            [
                number(months, "d"),
                number(ic["value"], ".3f"),
                ranges[0],
                number(book["value"], ".2%"),
                ranges[1],
                number(book["t"]),
            ]
        )
    header = ["Months", "IC over all of them", "No skill", "Return in the last", "No skill", "Alpha's t"]
    note = f"The book and its loadings stay as they were formed. Errors allow for overlap. {facts.widened}"
    return Table("decay", f"Decay of {name}, {facts.dates}", header, rows, note)


def _banded(name: str, title: str, note: str, steps: pl.DataFrame, along: str, spec: str) -> Chart:
    def draw(axes: "Axes") -> None:
        step, value, low, high = steps.select("step", "value", "low", "high").to_numpy().astype(float).T
        axes.bar(step, high - low, 1.0, bottom=low, color=PALE, label="no skill")
        axes.plot(step, value, "o", markersize=4.5, color=BLUE, label="the signal")
        axes.use_sticky_edges = False
        axes.set_xlabel(along)
        _plotting.zero_line(axes)
        _plotting.format_ticks(axes.xaxis, ".0f", 6)
        _plotting.format_ticks(axes.yaxis, spec)

    return Chart(name, title, note, draw, left=0.68)


def _decay_charts(facts: SignalFacts, name: str) -> list[Chart]:
    summed, single = facts.steps(name, "ic"), facts.steps(name, "book")
    return [
        _banded(
            "decay",
            "IC by horizon",
            f"With residuals summed over the horizon; {facts.dates}.",
            summed,
            "months held",
            ".2f",
        ),
        _banded(
            "decay_by_month",
            "Return in each later month",
            f"Hedged, before costs; {facts.dates}.",
            single,
            "month after formation",
            ".2%",
        ),
    ]


def _charts(facts: SignalFacts, name: str) -> list[Chart]:
    books, coverage, dates = facts.signals.books, facts.steps(name, "coverage_by_year"), facts.dates

    def summed(axes: "Axes") -> None:
        axes.plot(_plotting.years(books["date"]), np.nancumsum(books[name].to_numpy()), color=BLUE)
        _plotting.zero_line(axes)
        _plotting.format_ticks(axes.xaxis, ".0f")
        _plotting.format_ticks(axes.yaxis, ".0%")

    def covered(axes: "Axes") -> None:
        axes.bar(coverage["step"], coverage["value"], color=BLUE)
        axes.set_ylim(0, 1)
        _plotting.format_ticks(axes.xaxis, ".0f")
        _plotting.format_ticks(axes.yaxis, ".0%")

    return [
        _banded("ic", "IC by year", f"{dates}.", facts.steps(name, "ic_by_year"), "", ".2f"),
        _banded(
            "deciles",
            "Residual return by decile",
            f"A month, less the mean of all names; {dates}.",
            facts.steps(name, "decile"),
            "decile, lowest first",
            ".2%",
        ),
        Chart("book", "The signal's book", f"Summed hedged returns before costs; {dates}.", summed),
        Chart("coverage", "Coverage by year", "The share of the universe with a value, before any is filled.", covered),
    ]
