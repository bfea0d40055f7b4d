"""Colours, and the few marks that several figures use."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from outsample import stats
from outsample.report.page.blocks import Chart, number

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes

INK = "#1c2430"
GREY = "#5b6675"
RULE = "#b9c0ca"
PALE = "#dde2e8"
BLUE = "#1f5fa8"
ORANGE = "#c8620a"
GREEN = "#1d7a5f"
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
    axis.set_major_formatter(lambda value, _: number(value, _fine_enough(spec, axis.get_majorticklocs())))


def _fine_enough(spec: str, ticks: np.ndarray) -> str:
    """A format for percentages gets as many more decimals as the ticks need to be told apart."""
    if not spec.endswith("%") or len(ticks) < 2:
        return spec
    needed = int(np.ceil(-np.log10(100 * abs(ticks[1] - ticks[0])) - 1e-9))
    return f".{max(int(spec[-2]), needed)}%"


def log_x(axes: "Axes", ticks: Sequence[float]) -> None:
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()


def years(dates: "pl.Series") -> np.ndarray:
    return 1970 + dates.dt.epoch("d").to_numpy() / 365.25


def period_edges(ends: np.ndarray) -> np.ndarray:
    """In years: the start of the first period, and then the end of each, from their last days."""
    edges = 1970 + (ends.astype("datetime64[D]").astype(float) + 1) / 365.25
    length = edges[1] - edges[0] if len(edges) > 1 else 1 / 12
    return np.append(edges[0] - length, edges)


def zero_line(axes: "Axes") -> None:
    axes.axhline(0, color=GREY, linewidth=0.7)


def equity_charts(
    books: Mapping[str, np.ndarray], days: np.ndarray, prefix: str, note: str, title: str = "Equity"
) -> list[Chart]:
    """Compounded returns and their drawdowns, for returns that end on `days`."""
    years = period_edges(days)

    def chart(name: str, title: str, curve: Callable[[np.ndarray], np.ndarray]) -> Chart:
        def draw(axes: "Axes") -> None:
            for (label, returns), colour in zip(books.items(), LINES, strict=False):
                axes.plot(
                    years,
                    np.append(0, curve(returns)),
                    color=colour,
                    linewidth=1.3 if len(years) < 1500 else 0.8,
                    label=label,
                    zorder=9 - LINES.index(colour),
                )
            zero_line(axes)
            format_ticks(axes.xaxis, ".0f")
            format_ticks(axes.yaxis, ",.0%")

        return Chart(prefix + name, title, note, draw, left=0.68)

    return [
        chart("equity", title, lambda returns: np.cumprod(1 + returns) - 1),
        chart("drawdown", "Drawdown", lambda returns: -stats.drawdowns(returns)),
    ]
