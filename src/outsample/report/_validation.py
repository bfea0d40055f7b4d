"""The page of an evaluation, and the picture of a splitter."""

import math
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
    from matplotlib.figure import Figure

    from outsample.evaluation import Evaluation

_MOST_FOLDS = 60
_MOST_COEFFICIENTS = 20


def splits_chart(dates: np.ndarray, masks: Sequence[tuple[Flags, Flags]]) -> Chart:
    def draw(axes: "Axes") -> None:
        for side, (label, colour) in enumerate((("train", PALE), ("test", BLUE))):
            # Where each run of such dates starts and stops, for each split.
            bounds = [np.flatnonzero(np.diff(pair[side], prepend=False, append=False)).reshape(-1, 2) for pair in masks]
            split = np.repeat(np.arange(len(masks)), list(map(len, bounds)))
            (start, stop) = np.vstack(bounds).T
            axes.barh(split, stop - start, 0.75, left=start, color=colour, label=label)
        ticks = np.linspace(0, len(dates) - 1, 4).astype(int)
        axes.set_xticks(ticks, [str(date)[:10] for date in dates[ticks]])
        axes.set(yticks=[], ylim=(len(masks) - 0.4, -0.6), xlim=(-0.04 * len(dates), 1.06 * len(dates)))
        axes.spines["left"].set_visible(False)

    return Chart("splits", "The splits", "Each row is one split. Gaps are the purge and the embargo.", draw, left=0.3)


def evaluation_page(evaluation: "Evaluation") -> Page:
    folds = evaluation.folds
    metric = evaluation.metric
    headline = (
        f"Out of sample, the {metric} is {number(evaluation.score_out, '.3f')} over {counted(folds.height, 'fold')}."
    )
    gap = evaluation.score_in - evaluation.score_out
    findings = [
        f"In sample it is {number(evaluation.score_in, '.3f')}, a gap of {number(gap, '.3f')}. {_noise(evaluation)}",
        f"Overlapping labels leave an effective sample of {evaluation.effective_n:,.0f} rows, or fewer if rows of one "
        f"date move together. The mean label has a lag-1 autocorrelation of {number(evaluation.autocorrelation)}.",
    ]
    by_fold = folds.with_columns(value=pl.col("fold") + 1)
    blocks: list[Block] = [
        _folds_table(folds, metric),
        splits_chart(evaluation.dates, evaluation.masks),
        _scores_chart("folds", "Scores by fold", by_fold, along="fold", note=f"{metric}."),
    ]
    curve = evaluation.complexity
    if curve.height:
        note = f"{metric}. Picking the best point here and quoting it would overfit; use tune= for that."
        blocks.append(_scores_chart("complexity", "The complexity curve", curve, along=curve["setting"][0], note=note))
    if evaluation.coefficients.height:
        blocks.append(_coefficients_table(evaluation.coefficients))
    return Page("Evaluation", headline, findings, (), evaluation.warnings, [Section("The folds", blocks, brief=True)])


def _noise(evaluation: "Evaluation") -> str:
    """What the model scores on noise, and how that was found."""
    shuffled = evaluation.folds.filter(noise="shuffled")
    if not shuffled.height:
        return (
            f"Useless columns would give {number(evaluation.noise_out, '.3f')} out of sample, and "
            f"{number(evaluation.noise_in, '.3f')} in sample, by the formula for least squares."
        )
    fold = shuffled.row(0, named=True)
    settings = ", with the settings tuned on the real labels" if fold["tuned"] else ""
    return (
        f"On shuffled labels, the same model gives {number(fold['noise_out'], '.3f')} out of sample, and "
        f"{number(fold['noise_in'], '.3f')} in sample. That is one shuffle of fold {fold['fold'] + 1}{settings}. The "
        f"real labels give {number(fold['score_out'], '.3f')} and {number(fold['score_in'], '.3f')} there."
    )


def _folds_table(folds: pl.DataFrame, metric: str) -> Table:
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
    if folds["adjusted_r2"].is_nan().all():
        del columns["adjusted_r2"]
    if (folds["tuned"] != "").any():
        columns["tuned"] = ("Tuned to", "")
    return Table.of("folds", "Each fold", folds.head(_MOST_FOLDS), columns, labels=2)


def _coefficients_table(coefficients: pl.DataFrame) -> Table:
    largest = coefficients.sort(pl.col("mean").abs(), descending=True).head(_MOST_COEFFICIENTS)
    columns = {
        "column": ("Column", ""),
        "mean": ("Mean", ".3g"),
        "deviation": ("Deviation", ".3g"),
        "same_sign": ("Same sign", ".0%"),
    }
    return Table.of("coefficients", "The largest coefficients, over the folds", largest, columns)


def _scores_chart(name: str, title: str, table: pl.DataFrame, *, along: str, note: str) -> Chart:
    def draw(axes: "Axes") -> None:
        for key, label, colour in (
            ("score_in", "in sample", GREY),
            ("score_out", "out of sample", BLUE),
            ("noise_out", "noise, out of sample", ORANGE),
        ):
            if key in table.columns:
                axes.plot(table[key], "o-", markersize=3.5, linewidth=1.1, color=colour, label=label)
        ticks = range(0, table.height, math.ceil(table.height / 8))
        axes.set_xticks(ticks, [_plotting.short(str(table["value"][tick]), 8) for tick in ticks])
        axes.set_xlabel(along)
        _plotting.format_ticks(axes.yaxis, ".3g")

    return Chart(name, title, note, draw)


def splits_figure(dates: np.ndarray, masks: Sequence[tuple[Flags, Flags]]) -> "Figure":
    return Page("", "", sections=[Section("", [splits_chart(dates, masks)])]).figures()["splits"]
