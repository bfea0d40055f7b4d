"""The pages that count verdicts on markets whose truth is known."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import polars as pl

from outsample._core.errors import counted
from outsample.report.page import plotting
from outsample.report.page.blocks import Chart, Section, Table, number
from outsample.report.page.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COUNTS = {
    "market": ("Market", ""),
    "doubts": ("Doubts raised", ""),
    "skill": ("Skill", "d"),
    "in_doubt": ("In doubt", "d"),
    "no_skill": ("No skill", "d"),
    "signal": ("Some signal", "d"),
    "coefficient": ("Some coefficient", "d"),
}
_NOTE = (
    "The last two count markets in which one signal alone had the verdict of skill, or a coefficient was beyond luck. "
    "A coefficient's mark says that it is no chance, and not that the data are sound."
)


def bench_page(rates: pl.DataFrame, descriptions: Mapping[str, str], shape: Mapping[str, Any]) -> Page:
    truth = f"with a true IC of {shape['ic']:g}" if shape["ic"] else "that have none"
    factors = "simulated factors" if shape["factors"] is None else "the factors that you named"
    finding = (
        f"Each has about {counted(shape['names'], 'name')} over {counted(shape['years'], 'year')}, with {factors} and "
        f"betas that are {shape['betas']}. Each is judged as a first trial."
    )
    table = Table.of(
        "verdicts", f"Verdicts on {rates['markets'][0]:,} markets of each kind", rates, _COUNTS, _NOTE, labels=2
    )
    sections = [
        Section("The verdicts", [table], brief=True),
        Section("The markets", [[f"{name}: {text}." for name, text in descriptions.items()]]),
    ]
    headline = (
        f"Skill was claimed in {rates['skill'].sum():,} of {counted(int(rates['markets'].sum()), 'market')} {truth}."
    )
    return Page("Test bench", headline, [finding], sections=sections)


def placebo_page(rates: pl.DataFrame, placebos: pl.DataFrame, level: float, unit: str = "month") -> Page:
    row = rates.row(0, named=True)
    t = placebos["t"].drop_nulls()

    def draw(axes: "Axes") -> None:
        axes.hist(t, 15, color=plotting.RULE, label="placebos")
        axes.axvline(placebos["bar"].to_numpy()[0], color=plotting.BLUE, label="the bar")
        axes.set(xlabel="t of the skill test")
        plotting.format_ticks(axes.xaxis, ".1f")
        plotting.format_ticks(axes.yaxis, ".0f")

    passed = row["skill"] + row["in_doubt"]
    findings = [
        f"Each is the study on its own returns, with every {unit}'s residuals given a random sign, so none has skill. "
        f"An honest test is passed by about {level * row['markets']:.1f} of them. Their t ran from {number(t.min())} "
        f"to {number(t.max())}."
    ]
    blocks: list[Table | Chart] = [
        Table.of("verdicts", "Verdicts", rates, _COUNTS, _NOTE, labels=2),
        Chart("t", "The t of each placebo", "Each is judged as if the ledger were empty.", draw),
    ]
    headline = f"{passed:,} of {counted(row['markets'], 'placebo')} passed the skill test."
    return Page("Placebos", headline, findings, sections=[Section("The verdicts", blocks, brief=True)])
