"""What every lesson has: settings, a simulation, and its numbers beside the theory."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from outsample._core.arrays import Floats, Ints
from outsample._core.settings import Section as Settings
from outsample._core.threads import serial_blas
from outsample.models import elastic_net_path
from outsample.report import LINES, Chart, Page, Section, Table, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Measured:
    """A simulated figure beside its theory."""

    name: str
    simulated: float
    error: float
    """The Monte Carlo standard error."""
    theory: float | None

    @classmethod
    def mean(cls, name: str, repeats: Any, theory: float | None = None) -> "Measured":
        """The mean over the simulated worlds, leaving out NaN."""
        values = np.asarray(repeats, float)
        values = values[~np.isnan(values)]
        if len(values) < 2:
            return cls(name, math.nan, math.nan, theory)
        return cls(name, float(values.mean()), float(values.std(ddof=1) / math.sqrt(len(values))), theory)


class Lesson(Settings):
    """A subclass's docstring is its text, and its fields are the settings to play with."""

    title: ClassVar[str]
    seed: int = Field(default=0, ge=0)
    """Another seed gives other draws."""
    repeats: int = Field(default=400, ge=10, le=20_000)
    """How many times the world is simulated."""

    def simulate(self, random: np.random.Generator) -> tuple[list[Measured], list[Chart]]:
        raise NotImplementedError

    def page(self, name: str) -> tuple[Page, list[Measured]]:
        with serial_blas():
            results, charts = self.simulate(np.random.default_rng(self.seed))
        paragraphs = [" ".join(paragraph.split()) for paragraph in (self.__doc__ or "").split("\n\n")]
        section = Section("The result", [_results_table(results), *charts, self._settings_table(name)], brief=True)
        return Page("Lesson", self.title, paragraphs, sections=[section]), results

    def _settings_table(self, name: str) -> Table:
        fields = type(self).model_fields
        rows = [[key, str(getattr(self, key)), field.description or ""] for key, field in fields.items()]
        title = f"To play: outsample learn {name} --set KEY=VALUE"
        return Table("settings", title, ["Key", "Now", "Meaning"], rows, labels=3)


def _results_table(results: list[Measured]) -> Table:
    rows = [
        [result.name, number(result.simulated, ".4g"), number(result.error, ".1g"), number(result.theory, ".4g")]
        for result in results
    ]
    note = "± is the Monte Carlo standard error. A dash means that there is no formula."
    return Table("results", "Simulated beside theory", ["Figure", "Simulated", "±", "Theory"], rows, note)


def compare_with_theory(figure: str, series: Mapping[str, Any], theory: Mapping[str, float | None]) -> list[Measured]:
    """The mean of one figure in each of several cases."""
    return [Measured.mean(f"{figure}, {case}", values, theory[case]) for case, values in series.items()]


def least_squares(x: Floats, y: Floats) -> Floats:
    return elastic_net_path(x, y, [0.0]).coefficients[0]


def shuffled_folds(random: np.random.Generator, rows: Ints) -> list[tuple[Ints, Ints]]:
    fold = random.permutation(rows) % 5
    return [(rows[fold != number], rows[fold == number]) for number in range(5)]


def histograms(title: str, along: str, series: Mapping[str, Any]) -> Chart:
    def draw(axes: "Axes") -> None:
        finite = {label: np.asarray(values, float)[np.isfinite(values)] for label, values in series.items()}
        edges = np.histogram_bin_edges(np.concatenate(list(finite.values())), 40).tolist()
        for (label, values), colour in zip(finite.items(), LINES, strict=False):
            axes.hist(values, edges, color=colour, alpha=0.6, label=label)
        axes.set(yticks=[], xlabel=along)
        axes.spines["left"].set_visible(False)

    return Chart("_".join(title.lower().split()), title, "Over the simulated worlds.", draw, left=0.25)


def curves(title: str, along: str, x: Any, series: Mapping[str, Any], theory: Mapping[str, Any] = {}) -> Chart:
    def draw(axes: "Axes") -> None:
        for (label, values), colour in zip(series.items(), LINES, strict=False):
            axes.plot(x, values, color=colour, label=label)
            if label in theory:
                axes.plot(x, theory[label], color="black", linestyle=":", linewidth=1)
        axes.set_xlabel(along)

    return Chart(
        "_".join(title.lower().split()),
        title,
        "Dotted lines are the theory." if theory else "In one simulated world.",
        draw,
    )
