"""The classifier, and the Kelly sizes that follow from it."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.errors import counted
from outsample.evaluation import ClassifierScores, Trading
from outsample.portfolio import RULES, Book
from outsample.report.page import plotting
from outsample.report.page.blocks import Block, Chart, Section, Table, number
from outsample.report.page.plotting import BLUE, GREY, ORANGE
from outsample.report.sections.periods import per, return_format

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIDES = {"long": BLUE, "short": ORANGE}
_MODELS = {"full": "all inputs", "cost_only": "costs only", "no_news": "without news"}


def classifier_blocks(scores: ClassifierScores | None, prefix: str, dates: str, unit: str) -> list[Block]:
    if scores is None:
        return [
            "The classifier is undefined here: it had no earlier forecasts to learn from, or the labels are all of one "
            "class."
        ]
    areas = {
        "side": ("Side", ""),
        "model": ("Booster", ""),
        "auc": ("AUC", ".4f"),
        "error": ("DeLong error", ".4f"),
        "clustered_error": (f"Error by {unit}", ".4f"),
        "z": ("Full model's lead, z", ".2f"),
    }
    decisions = {
        "side": ("Side", ""),
        "rule": ("Rule", ""),
        "threshold": ("Threshold", ".3f"),
        "yes": ("Says yes", ".0%"),
        "precision": ("Precision", ".3f"),
        "recall": ("Recall", ".3f"),
        "f1": ("F1", ".3f"),
        "accuracy": ("Accuracy", ".3f"),
    }
    note = (
        "Costs alone make the label predictable, so only the lead over that twin means anything. "
        f"{unit.capitalize()} by {unit}, over both sides and net of factor premia, that lead has a t of "
        f"{number(scores.advantage_t)}."
    )
    return [
        Table.of(
            f"{prefix}auc",
            f"AUC, {dates}",
            scores.auc.with_columns(pl.col("model").replace(_MODELS)),
            areas,
            note,
            labels=2,
        ),
        _roc(scores, prefix, dates),
        _calibration(scores, prefix, dates),
        Table.of(
            f"{prefix}decisions",
            f"Yes or no, {dates}",
            scores.decisions,
            decisions,
            "Each cut took its thresholds from the cuts before it; their mean is shown.",
            labels=2,
        ),
    ]


def sizing_section(trading: Trading, cuts: pl.DataFrame, settings: Book, dates: str, unit: str) -> Section:
    cuts = cuts.with_row_index("cut").filter(pl.col("role") != "holdout")
    columns = {
        "test_year": ("Test year", "d"),
        "emptied": ("Kelly book", ""),
        "auc": ("AUC", ".3f"),
        "auc_cost_only": ("Costs only", ".3f"),
        "advantage_t": ("Earlier lead, t", ".2f"),
        "kelly_names": ("Names", ".0f"),
        "kelly_gross": ("Gross", ".0%"),
        "kelly_return": (f"Net, {per(unit)}", return_format(unit)),
    }
    used = [f"“{rule}”: {RULES[rule]}" for rule in cuts["emptied"].drop_nulls().unique(maintain_order=True)]
    note = "The AUC is the long side's. " + ("; ".join(used) + "." if used else "")
    shown = cuts.with_columns(emptied=("empty: " + pl.col("emptied")).fill_null("trades"))
    muted = [at for at, role in enumerate(cuts["role"]) if role != "development"]
    blocks: list[Block] = [
        "For each side, a booster gives the chance that the residual beats its cost. It learns from earlier cuts' "
        "out-of-sample forecasts only. The Kelly book bets on those chances, but only once earlier cuts have earned "
        "the right.",
        *classifier_blocks(trading.development.classifier, "", dates, unit),
        Table.of(
            "sizing", "The classifier and the Kelly book at each cut", shown, columns, note, labels=2, muted=muted
        ),
    ]
    last = cuts.filter(role="development").row(-1, named=True)
    odds = trading.odds.filter("known", cut=last["cut"])
    if odds.height:
        blocks += [_group_means(odds, last), _kelly_curve(odds, settings, last, unit)]
    clear = trading.risk["clear_the_hurdle"]
    if not np.isnan(clear):
        blocks.append(
            f"As a screen only: {clear:.0%} of the Kelly book's longs had an expected return above their hurdle, the "
            f"risk-free rate plus beta × {settings.equity_premium:.1%}. Vetoes removed "
            f"{counted(int(trading.risk['vetoed']), 'trade')}."
        )
    return Section("The classifier and the Kelly book", blocks)


def _roc(scores: ClassifierScores, prefix: str, dates: str) -> Chart:
    def draw(axes: "Axes") -> None:
        for (side, model), curve in scores.roc.group_by("side", "model", maintain_order=True):
            style: dict[str, Any] = {"label": side}
            if model != "full":
                style = {"linestyle": ":", "linewidth": 1.2, "label": "costs only" if side == "long" else None}
            axes.plot(
                curve["false_positive"], curve["true_positive"] - curve["false_positive"], color=_SIDES[side], **style
            )
        axes.set(xlabel="false positive rate", xlim=(0, 1))
        plotting.zero_line(axes)
        plotting.format_ticks(axes.xaxis, ".0%")
        plotting.format_ticks(axes.yaxis, ".1%")

    note = f"True less false positive rate, since the curves lie too near the diagonal to see; {dates}."
    return Chart(f"{prefix}roc", "ROC curve, above the diagonal", note, draw)


def _calibration(scores: ClassifierScores, prefix: str, dates: str) -> Chart:
    def draw(axes: "Axes") -> None:
        for (side,), groups in scores.calibration.group_by("side", maintain_order=True):
            axes.plot(
                groups["predicted"], groups["observed"], "o-", markersize=4, linewidth=1, color=_SIDES[side], label=side
            )
        middle = float(scores.calibration["predicted"].to_numpy().mean())
        axes.axline((middle, middle), slope=1, color=GREY, linewidth=0.7)
        axes.set_xlabel("predicted chance")
        plotting.format_ticks(axes.xaxis, ".1%")
        plotting.format_ticks(axes.yaxis, ".1%")

    return Chart(
        f"{prefix}calibration",
        "Calibration",
        f"How often the cost was beaten, by decile of probability; {dates}.",
        draw,
    )


def _group_means(odds: pl.DataFrame, cut: dict[str, object]) -> Chart:
    def draw(axes: "Axes") -> None:
        for (side, colour), shift in zip(_SIDES.items(), (-0.2, 0.2), strict=True):
            groups = odds.filter(side=side)
            axes.bar(groups["decile"] + shift, groups["mean"], 0.4, color=colour, label=side)
        axes.set(xticks=range(1, 11), xlabel="decile of probability, lowest first")
        plotting.zero_line(axes)
        plotting.format_ticks(axes.yaxis, ".2%")

    note = f"Out-of-sample trades finished by {cut['train_end']:%Y-%m}. Only a group with a positive mean is traded."
    return Chart("odds", "Mean net payoff of each group", note, draw, left=0.68)


def _kelly_curve(odds: pl.DataFrame, settings: Book, cut: dict[str, object], unit: str) -> Chart:
    best = odds.sort("mean").row(-1, named=True)
    win_rate = best["win_rate"]
    win = best["win"]
    loss = best["loss"]
    full = float(stats.kelly(win_rate, win, loss).weight)

    def growth(weight: np.ndarray | float) -> np.ndarray:
        return win_rate * np.log1p(weight * win) + (1 - win_rate) * np.log1p(-weight * loss)

    def draw(axes: "Axes") -> None:
        weights = np.linspace(0, min(2.3 * full or 1.0, 0.95 / loss), 60)
        axes.plot(weights, growth(weights), color=BLUE)
        if full:
            axes.plot(full, growth(full), "o", color=GREY, label="full Kelly")
            chosen = settings.kelly_fraction * full
            axes.plot(
                chosen,
                growth(chosen),
                "o",
                color=ORANGE,
                label="the most that is used",
            )
        axes.set_xlabel("weight of one trade, before limits")
        plotting.zero_line(axes)
        plotting.format_ticks(axes.yaxis, ".2%")

    note = (
        f"Expected log growth {per(unit)} for the best group ({best['side']}, decile {best['decile']}) of trades "
        f"finished by {cut['train_end']:%Y-%m}: it wins {win:.2%} in {win_rate:.1%} of them, and otherwise loses "
        f"{loss:.2%}."
    )
    return Chart("kelly", "The Kelly curve", note, draw, left=0.68)
