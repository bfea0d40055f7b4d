"""The page for a table of returns from another tool."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from outsample._core.errors import counted, listing
from outsample.report.page import plotting
from outsample.report.page.blocks import Chart, Section, Table, number
from outsample.report.page.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CONFIDENCE = 0.95
"""The deflated Sharpe ratio that a series must pass."""


def score_page(table: pl.DataFrame, overfitting: Mapping[str, Any] | None, trials: int, per_year: float) -> Page:
    best = table.row(0, named=True)
    survivors = int((table["deflated_sharpe"] > CONFIDENCE).sum())
    findings = [
        f"The strongest is {best['name']}, with a Sharpe ratio of {number(best['sharpe'])} from {best['first']} to "
        f"{best['last']}, and a deflated Sharpe of {number(best['deflated_sharpe'], '.3f')}. Each series is judged on "
        f"its own dates, at {per_year:g} periods a year."
    ]
    cautions = [
        "The ratios are against zero, not a benchmark, and say nothing of costs, look-ahead, or trials that are not in "
        "the table."
    ]
    doubted = table.filter(verdict="in doubt")["name"]
    if len(doubted):
        findings.append(f"These pass only with their ten largest returns, so check those: {listing(doubted)}.")
    smooth = table.filter(pl.col("variance_inflation") > 3)["name"]
    if len(smooth):
        cautions.append(
            f"The returns of {listing(smooth)} are strongly autocorrelated, as overlapping or smoothed ones are. The "
            "probabilities allow for that, but a yearly Sharpe ratio overstates such a series."
        )
    if overfitting:
        findings.append(
            f"The series that is best in sample ranks in the lower half out of sample {overfitting['probability']:.0%} "
            f"of the time (the PBO), among the {overfitting['series']} that fill {overfitting['first']} to "
            f"{overfitting['last']}."
        )
        if overfitting["series"] < 10:
            cautions.append(f"With only {overfitting['series']} series, the PBO says little.")
    else:
        findings.append(
            "The PBO is undefined: it needs two or more series on the same dates, and two periods for each block."
        )
    columns = {
        "name": ("Series", ""),
        "verdict": ("Verdict", ""),
        "first": ("From", "%Y-%m"),
        "last": ("To", "%Y-%m"),
        "sharpe": ("Sharpe", ".2f"),
        "max_drawdown": ("Drawdown", ".0%"),
        "probabilistic_sharpe": ("Probabilistic", ".3f"),
        "deflated_sharpe": ("Deflated", ".3f"),
        "min_track_record_years": ("Years needed", ".1f"),
    }

    def draw(axes: "Axes") -> None:
        passes = (table["deflated_sharpe"] > CONFIDENCE).fill_null(False).to_numpy()
        for chosen, colour, label in (
            (~passes, plotting.RULE, "could be luck"),
            (passes, plotting.BLUE, "deflated Sharpe over 0.95"),
        ):
            axes.plot(
                table["periods"].to_numpy()[chosen] / per_year,
                np.asarray(table["sharpe"], float)[chosen],
                "o",
                markersize=3.5,
                color=colour,
                label=label,
            )
        axes.set(xlabel="years of returns", ylabel="Sharpe")
        plotting.zero_line(axes)
        plotting.format_ticks(axes.yaxis, ".1f")

    sections = [
        Section(
            "The strongest",
            [
                Table.of("strongest", "By deflated Sharpe", table.head(10), columns, labels=2),
                Chart("sharpe", "Sharpe ratio against length", "One dot for each series.", draw),
            ],
            brief=True,
        ),
    ]
    if table.height > 10:
        rest = Table.of("rest", "Up to 1,000; scores.csv has all", table.slice(10, 990), columns, labels=2)
        sections.append(Section("The rest", [rest]))
    headline = (
        f"{survivors:,} of {table.height:,} series {'has' if survivors == 1 else 'have'} a deflated Sharpe over 0.95 "
        f"after {counted(trials, 'trial')}."
    )
    if len(doubted):
        headline += f" Of those, {len(doubted):,} {'is' if len(doubted) == 1 else 'are'} in doubt: few outcomes."
    return Page("Scores", headline, findings, cautions=cautions, sections=sections)
