"""The page of one signal."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from outsample._core.errors import counted, listing
from outsample.evaluation import HORIZONS, TearSheet
from outsample.report._methods import signal_methods
from outsample.report._run import RunFacts
from outsample.report._tear_sheet import RAW, tear_sheet_blocks
from outsample.report.page import plotting
from outsample.report.page.blocks import Chart, Section, Table, between, number
from outsample.report.page.page import Page
from outsample.report.page.plotting import BLUE, PALE
from outsample.report.sections.periods import per, plural, return_format
from outsample.report.sections.signals import SignalFacts, signal_tables
from outsample.report.sections.verdict import checks_table, doubt_sentences, headline_of, spent_alert

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NEIGHBOURS = 12


def signal_page(run: RunFacts, name: str, *, raw: TearSheet, lopsided_periods: int, methods: str) -> Page:
    """`lopsided_periods` counts those in which one name makes over half of a side. `methods` are the run's."""
    facts = run.signals
    row = facts.table.row(by_predicate=pl.col("signal") == name, named=True)
    verdict = facts.verdicts[name]
    nearest = facts.signals.nearest.filter(signal=name)
    if facts.of(name, "book", 1)["t"] is None:
        headline = f"{name} cannot be tested: it varies in too few {plural(facts.unit)} of {facts.dates}."
        findings = [f"It covers {row['coverage']:.0%} of the rows."]
    else:
        direction = "higher" if (row["alpha"] or 0) > 0 else "lower"
        claim = f"{name} predicts {direction} returns by more than luck, {facts.dates}"
        headline = headline_of(verdict, f"{name}, {facts.dates},", claim, per(facts.unit), facts.unit)
        findings = _findings(facts, row, nearest)
    if run.model.sector_neutral:
        findings.append("The signal and its returns are sector-neutral.")

    alerts = [*run.audit.flaws.values(), *spent_alert(run.holdout, run.spent)]
    cautions = [warning for warning in run.audit.warnings if warning not in alerts]
    if lopsided_periods:
        cautions.insert(
            0,
            f"In {counted(lopsided_periods, facts.unit)} one name makes over half of a side of the book, because "
            f"'{name}' has outliers. "
            'Rank it: rank(...) in [derived], or transform = "rank" for its file.',
        )

    is_strong = pl.int_range(pl.len()) < _MOST_NEIGHBOURS
    neighbours = facts.table.filter(is_strong | pl.col("signal").is_in([name, *nearest["other"]]))
    worth, *other_tables = signal_tables(facts, neighbours)
    sections = [
        Section("The checks", [checks_table(verdict, facts.evidence(name), facts.flaws, facts.dates)]),
        Section("Decay", [_decay_table(facts, name), *_decay_charts(facts, name)], brief=True),
        Section("Beside the other signals", [worth], brief=True),
        Section("Its cost, its worth to the model, and its likeness", other_tables),
        Section("Through time and across deciles", _charts(facts, name)),
        Section("On raw returns", [RAW, *tear_sheet_blocks(raw, plural(facts.unit).capitalize())]),
    ]
    return Page(
        "One signal",
        headline,
        findings=findings,
        alerts=alerts,
        cautions=cautions,
        sections=sections,
        stamp={"tag": run.tag, "trials": f"{run.verdict.trials:,}"},
        methods=f"{methods} {signal_methods(facts, name)}",
    )


def _findings(facts: SignalFacts, row: Mapping[str, Any], nearest: pl.DataFrame) -> list[str]:
    name = row["signal"]
    first_t = facts.of(name, "book", 1)["t"]
    lasting = facts.steps(name, "book").filter("beyond", pl.col("t") * first_t > 0)["step"]
    horizons = f"all {HORIZONS}" if len(lasting) == HORIZONS else listing(lasting, HORIZONS) or "none"
    traded = "It" if (row["alpha"] or 0) > 0 else "Traded in reverse, it"
    among_others = []
    if facts.model.is_elastic_net:
        change = number(-(row["ic_lost_without"] or 0), "+.4f")
        among_others.append(f"Without it, the model's IC in the development years changes by {change}.")
    if nearest.height:
        alike = (f"{other} ({number(correlation)})" for _, other, correlation in nearest.iter_rows())
        among_others.append(f"It is most like {listing(alike)}.")
    sentences = [
        f"Alone, its hedged book earned {number(row['alpha'], return_format(facts.unit))} "
        f"{per(facts.unit)} beyond the factors before "
        f"costs, with a t of {number(row['alpha_t'])}. Among {facts.looked_at}, luck reaches {number(row['bar'])} in "
        f"size. Its IC was {number(row['ic'], '.3f')}, where no skill gives "
        f"{between(row['ic_low'], row['ic_high'], '.3f')}.",
        *doubt_sentences(facts.verdicts[name], facts.evidence(name), facts.model),
        f"Unhedged, its textbook alpha was {number(row['textbook_alpha'], return_format(facts.unit))} (t = "
        f"{number(row['textbook_alpha_t'])}), and the hedge itself earned "
        f"{number(row['hedge_profit'], return_format(facts.unit))}.",
        f"It covers {row['coverage']:.0%} of the rows and replaces {number(row['turnover'], '.0%')} of its book "
        f"{per(facts.unit)}. {traded} breaks even at a one-way cost of "
        f"{number(abs(row['break_even_bps'] or 0), '.0f')} bp. "
        f"The {plural(facts.unit)} after formation in which its return is beyond luck: {horizons}.",
    ]
    if among_others:
        sentences.append(" ".join(among_others))
    return sentences


def _decay_table(facts: SignalFacts, name: str) -> Table:
    rows = []
    for horizon in range(1, HORIZONS + 1):
        ic = facts.of(name, "ic", horizon)
        book = facts.of(name, "book", horizon)
        rows.append(
            [
                number(horizon, "d"),
                number(ic["value"], ".3f"),
                between(ic["low"], ic["high"], ".3f"),
                number(book["value"], return_format(facts.unit)),
                between(book["low"], book["high"], return_format(facts.unit)),
                number(book["t"]),
            ]
        )
    periods = plural(facts.unit).capitalize()
    header = [periods, "IC over all of them", "No skill", "Return in the last", "No skill", "Alpha's t"]
    note = f"The book and its loadings stay as they were formed. Errors allow for overlap. {facts.widened}"
    return Table("decay", f"Decay of {name}, {facts.dates}", header, rows, note)


def _banded(name: str, title: str, note: str, steps: pl.DataFrame, along: str, spec: str) -> Chart:
    def draw(axes: "Axes") -> None:
        step, value, low, high = steps.select("step", "value", "low", "high").to_numpy().astype(float).T
        axes.bar(step, high - low, 1.0, bottom=low, color=PALE, label="no skill")
        axes.plot(step, value, "o", markersize=4.5, color=BLUE, label="the signal")
        axes.use_sticky_edges = False
        axes.set_xlabel(along)
        plotting.zero_line(axes)
        plotting.format_ticks(axes.xaxis, ".0f", 6)
        plotting.format_ticks(axes.yaxis, spec)

    return Chart(name, title, note, draw, left=0.68)


def _decay_charts(facts: SignalFacts, name: str) -> list[Chart]:
    return [
        _banded(
            "decay",
            "IC by horizon",
            f"With residuals summed over the horizon; {facts.dates}.",
            facts.steps(name, "ic"),
            f"{plural(facts.unit)} held",
            ".2f",
        ),
        _banded(
            "decay_by_month",
            f"Return in each later {facts.unit}",
            f"Hedged, before costs; {facts.dates}.",
            facts.steps(name, "book"),
            f"{facts.unit} after formation",
            ".2%",
        ),
    ]


def _charts(facts: SignalFacts, name: str) -> list[Chart]:
    books = facts.signals.books
    coverage = facts.steps(name, "coverage_by_year")
    dates = facts.dates

    def summed(axes: "Axes") -> None:
        axes.plot(plotting.years(books["date"]), np.nancumsum(books[name].to_numpy()), color=BLUE)
        plotting.zero_line(axes)
        plotting.format_ticks(axes.xaxis, ".0f")
        plotting.format_ticks(axes.yaxis, ".0%")

    def covered(axes: "Axes") -> None:
        axes.bar(coverage["step"], coverage["value"], color=BLUE)
        axes.set_ylim(0, 1)
        plotting.format_ticks(axes.xaxis, ".0f")
        plotting.format_ticks(axes.yaxis, ".0%")

    return [
        _banded("ic", "IC by year", f"{dates}.", facts.steps(name, "ic_by_year"), "", ".2f"),
        _banded(
            "deciles",
            "Residual return by decile",
            f"{per(facts.unit).capitalize()}, less the mean of all names; {dates}.",
            facts.steps(name, "decile"),
            "decile, lowest first",
            ".2%",
        ),
        Chart("book", "The signal's book", f"Summed hedged returns before costs; {dates}.", summed),
        Chart("coverage", "Coverage by year", "The share of the universe with a value, before any is filled.", covered),
    ]
