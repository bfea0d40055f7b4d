"""The revenue field: a median never stands without its band."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from outsample._core.errors import counted
from outsample.report.page import plotting
from outsample.report.page.blocks import Block, Chart, Section, Table, number
from outsample.report.page.page import Page
from outsample.revenue_field import RevenueField

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_FIRMS = 200


def revenue_page(fields: Sequence[RevenueField], table: pl.DataFrame) -> Page:
    first = fields[0]
    settings = first.settings
    drawn = (
        f"{settings.draws:,} lognormal draws from seed {settings.seed}. No shock is shared between firms, and "
        "there is no terminal growth."
    )
    columns = {
        "asset": ("Firm", ""),
        "source": ("Centre is", ""),
        "centre": ("Centre", ",.5g"),
        "sigma": ("σ", ".3f"),
        "revenue_10": ("Revenue, 10%", ",.5g"),
        "revenue_50": ("Median", ",.5g"),
        "revenue_90": ("90%", ",.5g"),
        "return_10": ("Return, 10%", ".0%"),
        "return_50": ("Median", ".0%"),
        "return_90": ("90%", ".0%"),
        "delta_width": ("Delta width", ".0%"),
    }
    rest = f" The first {_MOST_FIRMS} firms are shown; revenue.csv has all." if table.height > _MOST_FIRMS else ""
    note = f"The delta method's width of the 10/90 band of returns is a check on the draws.{rest}"
    listed = Table.of("firms", "Next year", table.head(_MOST_FIRMS), columns, note, labels=2)
    if len(fields) > 1:
        return Page(
            "Revenue field",
            f"The revenue field of {counted(len(fields), 'firm')}.",
            [drawn],
            sections=[
                Section("The field", [typical_fan(table, "")]),
                Section("The firms", [listed], brief=len(fields) <= 20),
            ],
        )
    low, _, middle, _, high = first.fan[0]
    findings = [f"The mean is the {first.firm.source}, {first.firm.centre:,.6g}, and σ is {first.sigma:.3f}. {drawn}"]
    if not np.isnan(first.returns[0]):
        worst, _, median, _, best = (number(quantile, ".0%") for quantile in first.returns)
        findings.insert(
            0,
            f"Against market value that is a median return of {median}, within {worst} to {best}: a width of "
            f"{number(first.returns[-1] - first.returns[0], '.0%')}, where the delta method gives "
            f"{number(first.delta_width, '.0%')}.",
        )
    headline = f"Next year's revenue has a median of {middle:,.5g}, and a 10/90 band of {low:,.5g} to {high:,.5g}."
    return Page(
        "Revenue field",
        headline,
        findings,
        sections=[
            Section("The field", [_fan(first.fan, first.firm.centre, "The fan", "Revenue by year.", ",.4g"), listed])
        ],
    )


def revenue_section(table: pl.DataFrame) -> Section:
    blocks: list[Block] = [typical_fan(table, ", as known at the last formation before the holdout")]
    valued = table.drop_nans("return_50")
    if valued.height:
        low, middle, high = (number(np.median(valued[f"return_{q}"].to_numpy()), ".0%") for q in (10, 50, 90))
        blocks.insert(
            0,
            f"For the typical one of {counted(valued.height, 'firm')} with a valuation, next year's revenue implies a "
            f"median return of {middle}, within a 10/90 band of {low} to {high}. This sizes nothing.",
        )
    return Section("The revenue field", blocks)


def typical_fan(table: pl.DataFrame, when: str) -> Chart:
    row = table.sort("sigma", maintain_order=True).row(table.height // 2, named=True)
    note = f"Revenue over its centre for the firm with the middle σ ({row['sigma']:.3f}) of {table.height:,}{when}."
    return _fan(np.array(row["fan"]) / row["centre"], 1.0, "The revenue fan of a typical firm", note, ".0%")


def _fan(fan: np.ndarray, centre: float, title: str, note: str, spec: str) -> Chart:
    def draw(axes: "Axes") -> None:
        bands = np.vstack([np.full(5, centre), fan]).T
        years = np.arange(bands.shape[1])
        axes.fill_between(years, bands[0], bands[4], color=plotting.PALE, linewidth=0, label="10 to 90%")
        axes.fill_between(years, bands[1], bands[3], color="#a9c3e2", linewidth=0, label="25 to 75%")
        axes.plot(years, bands[2], color=plotting.BLUE, label="median")
        axes.set(xlim=(0, years[-1]), xlabel="years ahead")
        plotting.format_ticks(axes.xaxis, ".0f")
        plotting.format_ticks(axes.yaxis, spec)

    return Chart("fan", title, note, draw, left=0.8)
