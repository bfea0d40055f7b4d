"""The usual tear sheet: a signal on raw returns."""

from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from outsample.evaluation import TearSheet
from outsample.report.page import plotting as _plotting
from outsample.report.page.blocks import Block, Chart, Section, Table, number
from outsample.report.page.page import Page
from outsample.report.page.plotting import BLUE, GREY, ORANGE, PALE, RULE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RAW = (
    "These figures are on raw returns, before costs and with no hedge, as most papers and tools give them. They count "
    "factor premia as the signal's, skewed returns can give a rank IC with no profit behind it, and no t here is "
    "corrected for the number of tries."
)


def tear_sheet_page(sheet: TearSheet) -> Page:
    first = sheet.periods.row(0, named=True)
    headline = (
        f"The rank IC over {first['period']} of the prices' dates is {number(first['rank_ic'], '.3f')}, with a t of "
        f"{number(first['rank_ic_t'])}."
    )
    return Page(
        "Tear sheet",
        headline,
        cautions=[RAW],
        sections=[Section("On raw returns", tear_sheet_blocks(sheet, "Dates"), brief=True)],
    )


def tear_sheet_blocks(sheet: TearSheet, unit: str) -> list[Block]:
    """The tables and charts. `unit` names what the holding periods count, such as "Months"."""
    first = sheet.dates.filter(period=sheet.periods["period"][0])
    dates = f"formed {first['date'][0]!s:.10} to {first['date'][-1]!s:.10}"
    names = first.select("^quantile_.*$").columns
    by_period = {
        "period": (f"{unit} held", "d"),
        "rank_ic": ("Rank IC", ".3f"),
        "rank_ic_t": ("IC t", ".2f"),
        "rank_ic_deviation": ("Deviation", ".3f"),
        "ic_ratio": ("IC over deviation", ".2f"),
        "rank_ic_skew": ("Skew", ".2f"),
        "rank_ic_kurtosis": ("Excess kurtosis", ".2f"),
        "spread": ("Top less bottom", ".3%"),
        "spread_t": ("Spread t", ".2f"),
        "alpha": ("Alpha", ".3%"),
        "beta": ("Beta", ".2f"),
    }
    returns = {
        f"return {period}": [row[quantile - 1] for quantile in sheet.quantiles["quantile"]]
        for period, *row in sheet.periods.select("period", *names).iter_rows()
    }
    by_quantile = {
        "quantile": ("Quantile", "d"),
        "rows": ("Rows", ","),
        "lowest": ("Lowest", ".3g"),
        "mean": ("Mean", ".3g"),
        "highest": ("Highest", ".3g"),
        "turnover": ("Turnover", ".0%"),
        **{key: (f"Return over {key.split()[1]}", ".3%") for key in returns},
    }
    periods = sheet.periods.with_columns(ic_ratio=pl.col("rank_ic") / pl.col("rank_ic_deviation"))
    blocks: list[Block] = [
        Table.of(
            "raw_periods",
            f"By holding period, {dates}",
            periods,
            by_period,
            "Alpha and beta are those of the signal-weighted book, 50% long and 50% short, on the mean of all names. "
            "Returns are for the whole period, and each t allows for overlap.",
        ),
        Table.of(
            "raw_quantiles",
            "By quantile",
            sheet.quantiles.hstack(pl.DataFrame(returns)),
            by_quantile,
            "Returns are less the mean of all names. Turnover is the share of names that are new to the quantile. The "
            f"ranks' autocorrelation from one date to the next is {number(sheet.autocorrelation)}.",
        ),
    ]
    if sheet.groups.height:
        by_group = {
            "group": ("Inside", ""),
            "names": ("Names", ",.0f"),
            "rank_ic": ("Rank IC", ".3f"),
            "spread": ("Top less bottom", ".3%"),
        }
        blocks.append(Table.of("raw_groups", "By group, over the first period", sheet.groups, by_group))
    return [*blocks, *_charts(first, names, f"Over the first period, {dates}.")]


def _charts(first: pl.DataFrame, names: list[str], note: str) -> list[Chart]:
    when = _plotting.years(first["date"]) if first["date"].dtype.is_temporal() else first["date"].to_numpy()
    ic = first["rank_ic"]
    # A year of months, or a quarter of days.
    usual_window = 12 if first.height < 1000 else 63
    window = max(2, min(usual_window, first.height // 4))
    known = ic.drop_nulls().to_numpy()

    def ic_through_time(axes: "Axes") -> None:
        axes.plot(when, ic, color=RULE, linewidth=0.7, label="each date")
        axes.plot(when, ic.rolling_mean(window), color=BLUE, label=f"mean of {window}")
        _plotting.zero_line(axes)
        _plotting.format_ticks(axes.xaxis, "g")
        _plotting.format_ticks(axes.yaxis, ".2f")

    def ic_histogram(axes: "Axes") -> None:
        _, bounds, _ = axes.hist(known, 21, density=len(known) > 0, color=PALE, label="rank IC")
        if len(known) > 1 and known.std():
            grid = np.linspace(bounds[0], bounds[-1], 60)
            axes.plot(grid, list(map(NormalDist(known.mean(), known.std()).pdf, grid)), color=GREY, label="normal")
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        _plotting.format_ticks(axes.xaxis, ".2f")

    def summed_returns(axes: "Axes") -> None:
        styles = {names[0]: (ORANGE, "bottom"), names[-1]: (BLUE, "top"), "book": (GREY, "weighted book")}
        for name in (*names[1:-1], *styles):
            colour, label = styles.get(name, (PALE, None))
            axes.plot(when, first[name].fill_null(0).cum_sum(), color=colour, linewidth=1.2, label=label)
        _plotting.zero_line(axes)
        _plotting.format_ticks(axes.xaxis, "g")
        _plotting.format_ticks(axes.yaxis, ".0%")

    def box_plot(axes: "Axes") -> None:
        columns = [first[name].drop_nulls().to_numpy() for name in names]
        axes.boxplot(columns, showfliers=False, medianprops={"color": BLUE}, boxprops={"color": GREY})
        axes.set_xlabel("quantile, lowest first")
        _plotting.zero_line(axes)
        _plotting.format_ticks(axes.yaxis, ".1%")

    return [
        Chart("raw_ic", "Rank IC through time", note, ic_through_time),
        Chart("raw_ic_spread", "How the rank IC is spread", note, ic_histogram, left=0.25),
        Chart("raw_summed", "Summed returns by quantile", f"Less the mean of all names. {note}", summed_returns),
        Chart("raw_boxes", "How each quantile's return is spread", note, box_plot),
    ]
