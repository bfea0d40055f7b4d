"""Two runs side by side."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import polars as pl

from outsample._core.errors import counted, listing
from outsample.report.page import plotting
from outsample.report.page.blocks import Chart, Section, Table, number
from outsample.report.page.page import Page
from outsample.report.sections.periods import per, return_format
from outsample.report.sections.scores import score_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def comparison_page(summary: Mapping[str, Any], periods: pl.DataFrame, unit: str = "month") -> Page:
    """`periods` has the `date` of each that both runs scored, and their returns as `book` and `book_right`."""
    first, second = summary["tags"]
    paired = summary["paired"]
    dates = f"{paired['first']} to {paired['last']}"
    lead = f"{second} is {'ahead of' if (paired['alpha'] or 0) > 0 else 'behind'} {first} by more than chance."
    findings = [
        f"They differ in {listing(summary['differences'], 20) or 'nothing'}.",
        f"On the {counted(paired['periods'], f'development {unit}')} that both have ({dates}), the second's plain "
        f"book earned {number(paired['alpha'], '+' + return_format(unit))} {per(unit)} against the "
        "first's beyond the factors (t = "
        f"{number(paired['alpha_t'])}), and its IC differed by {number(paired['ic'], '+.3f')} (t = "
        f"{number(paired['ic_t'])}). After {counted(summary['trials'], 'trial')}, a difference needs a t of "
        f"{number(paired['bar'])} in size.",
    ]
    if any(summary["descriptions"]):
        models = (text.partition("\n")[0] or "the elastic net" for text in summary["descriptions"])
        findings.insert(
            0, "; ".join(f"{tag} is {model}" for tag, model in zip((first, second), models, strict=True)) + "."
        )
    runs = summary["development"]
    rows = [[label, *(run[key] for run in runs)] for label, key in (("From", "first"), ("To", "last"))]
    # Each run's own scores are for its own period, which the paired test may not have used.
    units = summary["units"]
    if units[0] != units[1]:
        rows.append(["A period is", *map(per, units)])
    labels = score_rows(units[0] if units[0] == units[1] else "period")
    shown = {label: place for label, place in labels.items() if any(run.get(place[0]) is not None for run in runs)}
    rows += [[label, *(number(run.get(key), spec) for run in runs)] for label, (key, spec) in shown.items()]

    def draw(axes: "Axes") -> None:
        for key, tag, colour in (("book", first, plotting.BLUE), ("book_right", second, plotting.ORANGE)):
            axes.plot(plotting.years(periods["date"]), periods[key].cum_sum(), color=colour, label=tag)
        plotting.zero_line(axes)
        plotting.format_ticks(axes.xaxis, ".0f")
        plotting.format_ticks(axes.yaxis, ".0%")

    blocks: list[Table | Chart] = [
        Table("scores", "Development scores", ["Before costs", first, second], rows),
        Chart("books", "The two plain books", f"Summed hedged returns before costs; development, {dates}.", draw),
    ]
    headline = lead if paired["differs"] else f"{first} and {second} do not differ by more than chance."
    return Page("Two runs compared", headline, findings, sections=[Section("Side by side", blocks, brief=True)])
