"""The out-of-sample scores of the forecast."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from outsample._core.errors import listing
from outsample.evaluation import Findings, Scores
from outsample.report.page import plotting
from outsample.report.page.blocks import Chart, Section, Table, number
from outsample.report.page.plotting import PALE, ROLES
from outsample.report.sections.periods import per, plural, return_format

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def score_rows(unit: str) -> dict[str, tuple[str, str]]:
    """Each score's key and format, by its label."""
    return {
        plural(unit).capitalize(): ("months" if unit == "month" else "periods", "d"),
        f"Plain book's alpha, {per(unit)}": ("alpha", return_format(unit)),
        "Its t (the skill test)": ("alpha_t", ".2f"),
        "Textbook alpha, unhedged": ("textbook_alpha", return_format(unit)),
        "The textbook t": ("textbook_alpha_t", ".2f"),
        "The hedge's own profit": ("hedge_profit", return_format(unit)),
        "IC": ("ic", ".3f"),
        "The IC's t": ("ic_t", ".2f"),
        "Rank IC": ("rank_ic", ".3f"),
        "Out-of-sample R²": ("r2", ".3%"),
        f"Decile spread, {per(unit)}": ("decile_spread", return_format(unit)),
        "The same, from the next open": ("decile_spread_next_open", return_format(unit)),
        "Plain book's Sharpe ratio": ("sharpe", ".2f"),
        f"Its turnover, {per(unit)}": ("turnover", ".0%"),
    }


def window(scores: Scores) -> str:
    return f"{scores.first} to {scores.last}"


def score_table(name: str, title: str, columns: dict[str, Scores], unit: str, note: str = "") -> Table:
    rows = []
    for label, (key, spec) in score_rows(unit).items():
        cells = [number(getattr(scores, key), spec) for scores in columns.values()]
        if key != "decile_spread_next_open" or cells[0].exact:  # Many files have no opens.
            rows.append([label, *cells])
    return Table(name, title, ["Before costs", *columns], rows, note)


def development_section(findings: Findings, unit: str) -> Section:
    dates = f"development, {window(findings.development)}"
    scores = {"All rows": findings.development, "Less ten largest": findings.without_largest}
    loadings = (f"{name} {number(slope)}" for name, slope in findings.book_loadings.items())
    note = (
        "The plain book weights each name's hedged return by its demeaned forecast. Its alpha is the weaker of "
        "two regressions, and zero if they differ in sign. "
        "The textbook alpha is the intercept of the unhedged book on the factors. It counts the timing of factors as "
        f"skill, and has these loadings: {listing(loadings, 20)}. "
        "The last column leaves out the ten outcomes that are largest in size."
    )
    return Section(
        "Out-of-sample scores",
        [
            score_table("scores", f"Scores, {dates}", scores, unit, note),
            decile_chart(findings.periods.filter(role="development"), "deciles", dates, unit),
            _ic_by_year(findings),
            stitched_chart(
                findings.periods.filter(pl.col("role") != "holdout"),
                "stitched",
                "The stitched curve of all cuts (development)",
            ),
        ],
    )


def decile_chart(periods: pl.DataFrame, name: str, dates: str, unit: str) -> Chart:
    means = periods.select(pl.col("^decile_.*$").fill_nan(None).mean()).to_numpy()[0].astype(float)

    def draw(axes: "Axes") -> None:
        axes.bar(range(1, 11), np.nan_to_num(means), color=ROLES[periods["role"][0]])
        axes.set(xticks=range(1, 11), xlabel="decile of forecast, lowest first")
        plotting.zero_line(axes)
        plotting.format_ticks(axes.yaxis, ".2%")

    return Chart(name, "Residual return by decile", f"Mean {per(unit)}, before costs; {dates}.", draw, left=0.68)


def stitched_chart(periods: pl.DataFrame, name: str, title: str) -> Chart:
    def draw(axes: "Axes") -> None:
        when = plotting.period_edges(periods["date"].to_numpy())
        level = np.append(0, periods["book"].cum_sum())
        roles = periods["role"].to_numpy()
        for role in dict.fromkeys(roles):
            ends = np.append(roles == role, False) | np.append(False, roles == role)
            axes.plot(when, np.where(ends, level, np.nan), color=ROLES[role], label=role)
        plotting.zero_line(axes)
        plotting.format_ticks(axes.xaxis, ".0f")
        plotting.format_ticks(axes.yaxis, ".0%")

    dates = f"{periods['date'][0]:%Y-%m} to {periods['date'][-1]:%Y-%m}"
    return Chart(name, title, f"Summed hedged returns of the plain book, before costs; {dates}.", draw)


def _ic_by_year(findings: Findings) -> Chart:
    cuts = findings.cuts.filter(pl.col("role") != "holdout")

    def draw(axes: "Axes") -> None:
        low, high = cuts["null_ic_low"], cuts["null_ic_high"]
        axes.bar(cuts["test_year"], high - low, 1.0, bottom=low, color=PALE, label="no skill")
        for (role,), with_role in cuts.group_by("role", maintain_order=True):
            axes.plot(with_role["test_year"], with_role["ic"], "o", markersize=4.5, color=ROLES[role], label=role)
        axes.use_sticky_edges = False
        plotting.zero_line(axes)
        plotting.format_ticks(axes.xaxis, ".0f")
        plotting.format_ticks(axes.yaxis, ".2f")

    note = f"Test years {cuts['test_year'][0]} to {cuts['test_year'][-1]}. The band holds 90% of the sign flips."
    return Chart("ic", "IC by year", note, draw)
