"""The look that all figures share, and their way into a page."""

import io
import re
import warnings
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from outsample.report.page.blocks import Chart
from outsample.report.page.plotting import GREY, INK, RULE

# Narrow enough that the same drawing is legible on a phone, and two fit across a printed page.
_WIDTH = 4.5
_STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "text.color": INK,
    "text.parse_math": False,  # A column called $x_1$ stays text.
    "text.usetex": False,
    "axes.edgecolor": RULE,
    "axes.labelcolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "xtick.color": RULE,
    "ytick.color": RULE,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.6,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # Journals refuse the default, Type 3.
}


def draw(chart: Chart) -> Figure:
    with matplotlib.rc_context(_STYLE):
        figure = Figure((_WIDTH, chart.height))
        # Margins are fixed in inches, and matplotlib takes them as shares of the figure.
        left = chart.left / _WIDTH
        bottom = 0.48 / chart.height
        top = 0.3 / chart.height
        axes = figure.add_axes((left, bottom, 0.95 - left, 1 - bottom - top))
        chart.draw(axes)
        if axes.get_legend_handles_labels()[0]:
            figure.legend(
                loc="upper left",
                bbox_to_anchor=(0.01, 1.0),
                ncols=4,
                borderaxespad=0.1,
                handlelength=1.2,
                columnspacing=1.1,
                handletextpad=0.5,
            )
    return figure


def saved(chart: Chart, kind: str) -> bytes:
    """As "svg" or "pdf", with no date or version in it, so that the same figure is the same file."""
    content = io.BytesIO()
    unstamped = ("Creator", "Date", "Format", "Type") if kind == "svg" else ("CreationDate",)
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": chart.name}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The reader's fonts draw an SVG's text.
        draw(chart).savefig(content, format=kind, metadata=dict.fromkeys(unstamped))
    return content.getvalue()


def inline(chart: Chart) -> Markup:
    text = saved(chart, "svg").decode()
    # matplotlib has escaped all text, so these patterns can match only its own markup.
    drawing = text[text.index("<svg") :]
    drawing = re.sub(r'<g id="[^"]*"', "<g", drawing)
    drawing = re.sub(r"^<svg[^>]*?(viewBox=\"[^\"]*\")[^>]*>", r"<svg \1>", drawing)
    return Markup(re.sub(r'(<text style="[^"]*?)font-family: [^;"]*;? ?', r"\1", drawing))
