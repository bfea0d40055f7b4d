"""Every cut on a row of its own."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from outsample._core.dates import Span, month_label
from outsample.evaluation import Findings
from outsample.report.page import plotting
from outsample.report.page.blocks import Chart, Section, Table
from outsample.report.page.plotting import ORANGE, PALE, ROLES
from outsample.report.sections.columns import band, coefficients_by_cut
from outsample.report.sections.periods import return_format

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def cuts_section(findings: Findings, holdout: Span | None, unit: str) -> Section:
    cuts = findings.cuts.filter(pl.col("role") != "holdout")
    out = cuts.with_columns(null=band(cuts, "ic", ".3f"))
    muted = [at for at, role in enumerate(cuts["role"]) if role != "development"]
    forward = {
        "test_year": ("Test year", "d"),
        "role": ("Role", ""),
        "ic": ("IC", ".3f"),
        "null": ("IC with no skill", ""),
        "rank_ic": ("Rank IC", ".3f"),
        "r2_out": ("R² out of sample", ".3%"),
        "decile_spread": ("Decile spread", return_format(unit)),
    }
    note = "Rows in italics are never quoted. Ranges hold 90% of the sign flips."
    forecast = Table.of("cuts", "What each cut forecast", out, forward, note, labels=2, muted=muted)
    if not findings.is_elastic_net:
        return Section("Every cut", [_timeline(cuts, holdout), forecast])
    return Section("Every cut", [_timeline(cuts, holdout), coefficients_by_cut(findings), forecast, _fits(cuts, muted)])


def _fits(cuts: pl.DataFrame, muted: list[int]) -> Table:
    inside = cuts.with_columns(
        null=band(cuts, "live", ".0f"),
        null_rate=band(cuts, "keep_rate", ".0%"),
        null_halves=band(cuts, "stable", ".0f"),
    )
    fitted = {
        "train_end": ("Trained to", "%Y-%m"),
        "n_train": ("Rows", ","),
        "penalty": ("λ", "g"),
        "noise_level": ("Noise level", ".3f"),
        "live": ("Live", "d"),
        "null": ("No skill", ""),
        "stable": ("Stable", "d"),
        "null_halves": ("No skill", ""),
        "keep_rate": ("Keep-rate", ".0%"),
        "null_rate": ("No skill", ""),
        "r2_in": ("R² in sample", ".3%"),
        "k_over_n": ("k/n", ".1e"),
        "condition": ("Condition", ",.0f"),
        "kkt": ("KKT", ".0e"),
    }
    note = (
        "The noise level is σ√(2 log p / n): with λ under it, columns without skill are often live. "
        "The keep-rate is the share of live columns that are live at the next cut."
    )
    return Table.of("fits", "How each cut was fitted (in sample)", inside, fitted, note, labels=1, muted=muted)


def _timeline(cuts: pl.DataFrame, holdout: Span | None) -> Chart:
    def draw(axes: "Axes") -> None:
        year = cuts["test_year"].to_numpy()
        place = np.arange(cuts.height)
        start = cuts["train_start"].to_numpy()
        axes.barh(place, year - start, 0.75, left=start, color=PALE)
        length = np.array([int(last[5:7]) / 12 for last in cuts["test_last"]])
        for role in dict.fromkeys(cuts["role"]):
            has_role = (cuts["role"] == role).to_numpy()
            axes.barh(place[has_role], length[has_role], 0.75, left=year[has_role], color=ROLES[role], label=role)
        if holdout:
            axes.axvspan(
                1970 + holdout[0] / 12,
                1970 + (holdout[1] + 1) / 12,
                color=ORANGE,
                alpha=0.35,
                linewidth=0,
                label="holdout",
            )
        axes.set(yticks=[], ylim=(cuts.height - 0.4, -0.6))
        axes.spines["left"].set_visible(False)
        plotting.format_ticks(axes.xaxis, ".0f")

    sealed = f" The holdout starts in {month_label(holdout[0])}." if holdout else ""
    return Chart(
        "cuts", "The cuts", f"Each row trains on the pale years and forecasts the next.{sealed}", draw, left=0.2
    )
