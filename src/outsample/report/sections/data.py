"""How the files were read, and what became of their rows."""

from typing import TYPE_CHECKING

import polars as pl

from outsample._core.errors import counted
from outsample.features import Audit
from outsample.report.page.blocks import Chart, Section, Table, number
from outsample.report.page.plotting import BLUE, GREY, PALE, format_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 15


def data_sections(audit: Audit, unit: str, in_full: bool = False) -> list[Section]:
    """With `in_full`, tables stand in for charts and nothing is shortened, as `check` needs."""
    files: list[str | list[str]] = []
    for reading in audit.readings:
        files += [f"{reading.name}: {reading.role}, {reading.layout}", reading.facts]
    rows: list[Table | Chart] = (
        [_funnel_table(audit), _coverage_table(audit, unit)] if in_full else [_funnel(audit), _coverage(audit, unit)]
    )
    gaps = audit.missing.filter(pl.col("missing") + pl.col("filled") > 0)
    if gaps.height:
        rows.append(_missing(gaps, gaps.height if in_full else _MOST_ROWS))
    if in_full and audit.breaks.height:
        rows.append(_breaks(audit.breaks))
    if in_full:
        return [Section("The files", files, brief=True), Section("The rows", rows, brief=True)]
    return [Section("The rows", rows), Section("The files", files)]


def _funnel(audit: Audit) -> Chart:
    steps = audit.funnel["step"].to_list()
    rows = audit.funnel["rows"].to_list()

    def draw(axes: "Axes") -> None:
        places = range(len(steps) - 1)
        axes.barh(places, rows[1:], height=0.3, color=[PALE] * (len(places) - 1) + [BLUE])
        for place, step, count in zip(places, steps[1:], rows[1:], strict=True):
            axes.text(0, place - 0.24, step, fontsize=8.5)
            axes.text(rows[1], place - 0.24, f"{count:,}", ha="right", fontsize=8.5, color=GREY)
        axes.set(ylim=(len(places) - 0.6, -0.7), xlim=(0, rows[1]))
        axes.set_axis_off()
        axes.set_position((0.01, 0.02, 0.97, 0.96))

    note = f"From {counted(rows[0], 'row')} read before the holdout to the stacked n."
    return Chart("funnel", "The row funnel", note, draw, max(2.9, 0.38 * len(steps)))


def _funnel_table(audit: Audit) -> Table:
    return Table(
        "funnel",
        "The row funnel",
        ["Step", "Rows"],
        [[step, number(rows, ",")] for step, rows in audit.funnel.iter_rows()],
    )


def _coverage(audit: Audit, unit: str) -> Chart:
    table = audit.coverage

    def draw(axes: "Axes") -> None:
        axes.bar(table["year"], table["names"], color=PALE, label="in the universe")
        axes.bar(table["year"], table["complete"], width=0.45, color=BLUE, label="complete")
        if "members" in table.columns:
            axes.plot(table["year"], table["members"], color=GREY, label="members")
        format_ticks(axes.xaxis, ".0f")
        format_ticks(axes.yaxis, ",.0f")

    note = f"Names in an average {unit}, formations of {table['year'][0]} to {table['year'][-1]}."
    return Chart("coverage", "Coverage by year", note, draw)


def _coverage_table(audit: Audit, unit: str) -> Table:
    columns = {"year": ("Year", "d"), "names": ("Names", ",.0f"), "complete": ("Complete", ",.0f")}
    if "members" in audit.coverage.columns:
        columns |= {"members": ("Members", ",.0f"), "share": ("With prices", ".0%")}
    return Table.of("coverage", f"Coverage by year, in an average {unit}", audit.coverage, columns)


def _missing(gaps: pl.DataFrame, most: int) -> Table:
    columns = {"column": ("Column", ""), "missing": ("Rows missing", ","), "only": ("Lost to it alone", ",")}
    if gaps["filled"].sum():
        columns["filled"] = ("Filled", ",")
    worst = gaps.sort("missing", "filled", descending=True, maintain_order=True).head(most)
    note = f"The {most} costliest of {gaps.height} columns with gaps." if gaps.height > most else ""
    return Table.of("missing", "What missing values cost", worst, columns, note)


def _breaks(breaks: pl.DataFrame) -> Table:
    by_asset: dict[str, list[str]] = {}
    for asset, date, rise, kept in breaks.iter_rows():
        remark = ", kept" if kept else ""
        by_asset.setdefault(asset, []).append(f"{date} (×{number(rise, ',.0f')}{remark})")
    rows = [[asset, ", ".join(dates)] for asset, dates in by_asset.items()]
    title = 'Breaks. To overrule one: keep_breaks = [{ asset = "ABC", date = 2009-03-10 }] under [universe]'
    return Table("breaks", title, ["Asset", "Dates and rises"], rows, labels=2)
