"""Colours, and the few marks that several figures use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from outsample.report._page import number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK, GREY, RULE, PALE = "#1c2430", "#5b6675", "#b9c0ca", "#dde2e8"
BLUE, ORANGE, GREEN = "#1f5fa8", "#c8620a", "#1d7a5f"
LINES = (BLUE, ORANGE, GREEN, "#8a4fa3", "#b3313f", "#7a6a1d")
ROLES = {"warm-up": "#9aa4b1", "development": BLUE, "gap": "#d9b36c", "holdout": ORANGE}


def short(name: str, most: int = 21) -> str:
    name = " ".join(name.split())
    return name if len(name) <= most else name[: most - 1] + "…"


def label_rows(axes: "Axes", names: Sequence[str], most: int = 21) -> None:
    """One row for each name, from the top down."""
    axes.set_yticks(range(len(names)), [short(name, most) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def format_ticks(axis: Any, spec: str, most: int = 5) -> None:
    from matplotlib.ticker import MaxNLocator

    axis.set_major_locator(MaxNLocator(most, integer=spec.endswith(".0f"), steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda value, _: number(value, spec))


def log_x(axes: "Axes", ticks: Sequence[float]) -> None:
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()


def zero_line(axes: "Axes") -> None:
    axes.axhline(0, color=GREY, linewidth=0.7)
