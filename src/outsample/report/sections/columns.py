"""The elastic net's columns, each beside what no skill gives."""

import math
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from outsample._core.errors import listing
from outsample.evaluation import Findings
from outsample.models import Model
from outsample.report.page import plotting
from outsample.report.page.blocks import Chart, Section, Table, between
from outsample.report.page.plotting import BLUE, GREY, LINES, ORANGE, PALE, RULE
from outsample.report.sections.periods import plural
from outsample.report.sections.scores import window

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DRAWN = 12


def columns_section(findings: Findings, settings: Model, unit: str) -> Section:
    last = findings.cuts.filter(role="development").row(-1, named=True)
    trained = f"trained to {last['train_end']:%Y-%m}"
    twins = findings.columns.drop_nulls("same_as").group_by("same_as").agg(twins=pl.col("column").sort())
    leaders = findings.columns.filter(pl.col("same_as").is_null()).join(
        twins, left_on="column", right_on="same_as", how="left", maintain_order="left"
    )
    names = [
        name + (f" (with {listing(others, 3)})" if others else "")
        for name, others in leaders.select("column", "twins").iter_rows()
    ]
    columns = {
        "name": ("Column", ""),
        "coefficient": ("Coefficient", ".3f"),
        "null_size": ("Size that luck reaches", ".3f"),
        "mark": ("Beyond luck", ""),
        "frequency": ("Live in halves", ".0%"),
        "null_frequency": ("No skill", ".0%"),
        "keep_rate": ("Keep-rate", ".0%"),
        "null_keep_rate": ("No skill", ".0%"),
    }
    note = (
        f"Coefficients are percent a month for one standard deviation. A column is beyond luck if a book that is "
        f"exposed to it alone passes the skill test on the training {plural(unit)}, at a bar that holds for the whole "
        "table. Factor premia get no credit. Nearly identical columns are added up under the more stable name. "
        "Keep-rates cover the development cuts."
    )
    rates = findings.penalties
    rates = rates.with_columns(null=band(rates, "live", ".1f"), null_rate=band(rates, "keep_rate", ".0%"))
    by_penalty = {
        "penalty": ("λ", "g"),
        "live": ("Live", ".1f"),
        "null": ("No skill", ""),
        "keep_rate": ("Keep-rate", ".0%"),
        "null_rate": ("No skill", ""),
        "r2_in": ("R² in sample", ".3%"),
    }
    return Section(
        "The columns",
        [
            "Expanding windows share most of their rows, so noise is also live, stable and kept. Each figure stands "
            f"beside {settings.sign_flips} repeats in which every {unit}'s targets got a random sign. A live column "
            "is not thereby a true factor.",
            Table.of(
                "columns",
                f"Each column, {trained}",
                leaders.with_columns(name=pl.Series(names), mark=yes_or_no("beyond_luck")),
                columns,
                note,
            ),
            _path(findings, last["penalty"], trained),
            _stability(leaders, settings, trained),
            _keep_rate(findings),
            _loadings(findings, trained, unit),
            Table.of("penalties", "Penalties, averaged over the development cuts", rates, by_penalty),
        ],
    )


def yes_or_no(column: str) -> pl.Expr:
    return pl.when(column).then(pl.lit("yes")).otherwise(pl.lit("no"))


def band(table: pl.DataFrame, name: str, spec: str) -> pl.Series:
    ends = table.select(f"null_{name}_low", f"null_{name}_high").fill_nan(None).iter_rows()
    return pl.Series([str(between(low, high, spec)) for low, high in ends])


def _strongest(findings: Findings, most: int) -> list[str]:
    return findings.columns["column"].head(most).to_list()


def _draw_lines(axes: "Axes", table: pl.DataFrame, x: str, findings: Findings) -> None:
    """A line for each column. The strongest are coloured and named in the margin."""
    from matplotlib.collections import LineCollection

    named = _strongest(findings, len(LINES))
    lines = {
        name: rows.select(x, "coefficient").to_numpy()
        for (name,), rows in table.group_by("column", maintain_order=True)
    }
    axes.add_collection(
        LineCollection([line for name, line in lines.items() if name not in named], colors=RULE, linewidths=0.7)
    )
    for name, colour in zip(named, LINES, strict=False):
        axes.plot(*lines[name].T, color=colour)
    axes.autoscale_view()
    box = axes.get_position()
    axes.set_position((box.x0, box.y0, box.width - 0.25, box.height))
    low, high = axes.get_ylim()
    ends = sorted((np.nan_to_num(lines[name][-1, 1]), name, colour) for name, colour in zip(named, LINES, strict=False))
    floor = 0.0
    for above, (end, name, colour) in zip(range(len(ends) - 1, -1, -1), ends, strict=True):
        place = min(max((end - low) / (high - low), floor), 1 - 0.07 * above)
        axes.text(
            1.02, place, plotting.short(name, 17), color=colour, fontsize=8.5, va="center", transform=axes.transAxes
        )
        floor = place + 0.07
    plotting.zero_line(axes)
    plotting.format_ticks(axes.yaxis, ".2f")


def coefficients_by_cut(findings: Findings) -> Chart:
    cuts = findings.cuts.filter(pl.col("role") != "holdout")
    table = findings.coefficients.join(cuts, "train_end", "semi", maintain_order="left").with_columns(
        year=pl.col("train_end").dt.year()
    )

    def draw(axes: "Axes") -> None:
        luck = table.group_by("year", maintain_order=True).agg(pl.col("null_size").median())
        axes.fill_between(
            luck["year"], -luck["null_size"], luck["null_size"], color=PALE, linewidth=0, label="no skill"
        )
        _draw_lines(axes, table, "year", findings)
        plotting.format_ticks(axes.xaxis, ".0f", 4)
        axes.set_xlabel("last training year")

    note = "In sample, percent a month. The band is the size that luck reaches, for a typical column."
    return Chart("coefficients", "Coefficients at each cut", note, draw)


def _path(findings: Findings, penalty: float, trained: str) -> Chart:
    def draw(axes: "Axes") -> None:
        _draw_lines(axes, findings.path, "penalty", findings)
        grid = findings.path["penalty"].to_numpy()
        plotting.log_x(axes, [10.0**power for power in range(-9, 9) if grid.min() <= 10.0**power <= grid.max()])
        axes.axvline(penalty, color=GREY, linestyle="--", linewidth=1, label=f"λ = {penalty:g}")
        axes.set(xlim=(grid.max(), grid.min()), xlabel="penalty λ")

    return Chart("path", "Coefficient paths", f"In sample, {trained}; percent a month.", draw)


def _stability(leaders: pl.DataFrame, settings: Model, trained: str) -> Chart:
    shown = leaders.head(_MOST_DRAWN)

    def draw(axes: "Axes") -> None:
        place = range(shown.height)
        axes.barh(place, shown["frequency"].fill_nan(0), 0.6, color=BLUE, label="the data")
        axes.plot(shown["null_frequency"], place, "D", color=ORANGE, markersize=4.5, label="no skill")
        axes.set(xlim=(0, 1.04), xlabel=f"share of {2 * settings.pairs} half-fits in which it is live")
        plotting.label_rows(axes, shown["column"].to_list())
        plotting.format_ticks(axes.xaxis, ".0%")

    return Chart(
        "stability",
        "Stability",
        f"The strongest columns, {trained}. Only a bar well past its diamond says anything.",
        draw,
        left=1.45,
    )


def _keep_rate(findings: Findings) -> Chart:
    table = findings.penalties

    def draw(axes: "Axes") -> None:
        axes.fill_between(
            table["penalty"],
            table["null_keep_rate_low"],
            table["null_keep_rate_high"],
            color=PALE,
            linewidth=0,
            label="no skill",
        )
        axes.plot(table["penalty"], table["keep_rate"], "o-", color=BLUE, markersize=4, label="the data")
        plotting.log_x(axes, table["penalty"].gather_every(math.ceil(table.height / 7)).to_list())
        axes.set(ylim=(0, 1.04), xlabel="penalty λ")
        plotting.format_ticks(axes.yaxis, ".0%")

    note = f"Live columns that stay live at the next cut; development, {window(findings.development)}."
    return Chart("keep_rate", "Keep-rate", note, draw)


def _loadings(findings: Findings, trained: str, unit: str) -> Chart:
    names = _strongest(findings, _MOST_DRAWN)
    table = findings.loadings.filter(pl.col("column").is_in(names)).with_columns(
        place=pl.col("column").replace_strict(names, range(len(names)))
    )

    def draw(axes: "Axes") -> None:
        axes.plot(table["before"], table["place"], "o", color=ORANGE, markersize=4, alpha=0.75, label="before")
        axes.plot(table["after"], table["place"], "|", color=BLUE, markersize=9, markeredgewidth=1.6, label="after")
        reach = max(1e-4, 1.3 * np.nan_to_num(table["before"].abs().to_numpy()).max())
        axes.set(xlim=(-reach, reach), xlabel=f"correlation with next {unit}'s factor")
        plotting.label_rows(axes, names)
        plotting.format_ticks(axes.xaxis, ".2g", 4)

    note = f"One dot for each of {listing(findings.factors.columns, 6)}, on the stacked rows {trained}."
    return Chart("loadings", "Factor loadings, before and after partialling", note, draw, left=1.45)
