"""The page of an evaluation, and the picture of a splitter."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from outsample._core.arrays import Flags
from outsample._core.errors import counted
from outsample.report.page import plotting as _plotting
from outsample.report.page.blocks import Block, Chart, Section, Table, number
from outsample.report.page.page import Page
from outsample.report.page.plotting import BLUE, GREY, ORANGE, PALE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from outsample.evaluation import Evaluation


def splits_chart(dates: np.ndarray, masks: Sequence[tuple[Flags, Flags]]) -> Chart:
    def draw(axes: "Axes") -> None:
        for side, (label, colour) in enumerate((("train", PALE), ("test", BLUE))):
            bounds = [np.flatnonzero(np.diff(pair[side], prepend=False, append=False)).reshape(-1, 2) for pair in masks]
            split, (start, stop) = np.repeat(np.arange(len(masks)), list(map(len, bounds))), np.vstack(bounds).T
            axes.barh(split, stop - start, 0.75, left=start, color=colour, label=label)
        ticks = np.linspace(0, len(dates) - 1, 4).astype(int)
        axes.set_xticks(ticks, [str(date)[:10] for date in dates[ticks]])
        axes.set(yticks=[], ylim=(len(masks) - 0.4, -0.6), xlim=(-0.04 * len(dates), 1.06 * len(dates)))
        axes.spines["left"].set_visible(False)

    return Chart("splits", "The splits", "Each row is one split. Gaps are the purge and the embargo.", draw, left=0.3)


def evaluation_page(found: "Evaluation") -> Page:
    folds, metric = found.folds, found.metric
    noise_in, noise_out = (folds[name].fill_nan(None).mean() for name in ("noise_in", "noise_out"))
    noise = f"Useless columns would give {number(noise_out, '.3f')} out of sample" + (
        f", and {number(noise_in, '.3f')} in sample." if noise_in is not None else "."
    )
    findings = [
        f"In sample it is {number(found.score_in, '.3f')}, a gap of {number(found.score_in - found.score_out, '.3f')}. "
        f"{noise}",
        f"Overlapping labels leave an effective sample of {found.effective_n:,.0f} rows, or fewer if rows of one date "
        f"move together. The mean label has a lag-1 autocorrelation of {number(found.autocorrelation)}.",
    ]
    columns = {
        "test_first": ("Tested from", ""),
        "test_last": ("To", ""),
        "n_train": ("Training rows", ","),
        "score_in": (f"{metric} in", ".3f"),
        "adjusted_r2": ("Adjusted", ".3f"),
        "score_out": (f"{metric} out", ".3f"),
        "gap": ("Gap", ".3f"),
        "noise_gap": ("Gap of noise", ".3f"),
    }
    columns |= {"tuned": ("Tuned to", "")} if (folds["tuned"] != "").any() else {}
    blocks: list[Block] = [
        Table.of("folds", "Each fold", folds.head(60), columns, labels=2),
        splits_chart(found.dates, found.masks),
        _scores("folds", "Scores by fold", folds.with_columns(value=pl.col("fold") + 1), "fold", metric),
    ]
    if found.complexity.height:
        blocks.append(
            _scores("complexity", "The complexity curve", found.complexity, found.complexity["setting"][0], metric)
        )
    if found.coefficients.height:
        largest = found.coefficients.sort(pl.col("mean").abs(), descending=True).head(20)
        spread = {
            "column": ("Column", ""),
            "mean": ("Mean", ".3g"),
            "deviation": ("Deviation", ".3g"),
            "same_sign": ("Same sign", ".0%"),
        }
        blocks.append(Table.of("coefficients", "The largest coefficients, over the folds", largest, spread))
    headline = f"Out of sample, the {metric} is {number(found.score_out, '.3f')} over {counted(folds.height, 'fold')}."
    return Page("Evaluation", headline, findings, (), found.warnings, [Section("The folds", blocks, brief=True)])


def _scores(name: str, title: str, table: pl.DataFrame, along: str, metric: str) -> Chart:
    def draw(axes: "Axes") -> None:
        for key, label, colour in (
            ("score_in", "in sample", GREY),
            ("score_out", "out of sample", BLUE),
            ("noise_out", "noise, out of sample", ORANGE),
        ):
            if key in table.columns:
                axes.plot(table[key], "o-", markersize=3.5, linewidth=1.1, color=colour, label=label)
        shown = range(0, table.height, -(-table.height // 8))
        axes.set_xticks(shown, [_plotting.short(str(table["value"][at]), 8) for at in shown])
        axes.set_xlabel(along)
        _plotting.format_ticks(axes.yaxis, ".3g")

    return Chart(
        name,
        title,
        f"{metric}. Picking the best point here and quoting it would overfit; use tune= for that."
        if name == "complexity"
        else f"{metric}.",
        draw,
    )
