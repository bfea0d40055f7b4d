"""Predicting a price is easy, and worth nothing."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from outsample import stats
from outsample.lessons._lesson import Lesson, Measured, histograms
from outsample.report import Chart


class RandomWalk(Lesson):
    """Yesterday's price explains nearly all of today's, in a market where nothing can be predicted. Only the change
    can be traded, and yesterday's change explains none of it beyond the 1/n that any column gets.
    """

    title: ClassVar = "Predicting a price is easy, and worth nothing."
    days: int = Field(default=1000, ge=50, le=20_000)
    """The length of the walk."""

    def simulate(self, random: np.random.Generator) -> tuple[list[Measured], list[Chart]]:
        changes = random.normal(size=(self.repeats, self.days))
        level = [stats.correlation(walk[:-1], walk[1:]) ** 2 for walk in changes.cumsum(axis=1)]
        change = [stats.correlation(steps[:-1], steps[1:]) ** 2 for steps in changes]
        results = [
            Measured.mean("R² of the level", level),
            Measured.mean("R² of the change", change, 1 / (self.days - 2)),
        ]
        return results, [histograms("R² on the day before", "R²", {"level": level, "change": change})]
