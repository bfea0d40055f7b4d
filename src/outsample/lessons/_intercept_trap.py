"""Subtracting each asset's intercept makes skill from nothing."""

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from outsample import stats
from outsample.lessons._lesson import Lesson, Measured, compare_with_theory, histograms
from outsample.report import Chart


class InterceptTrap(Lesson):
    """Returns here are noise, and the signal is minus each name's past mean return. If the residual that is scored
    also has that past mean subtracted, the signal is part of its own target, and the IC is 1/√(months + 1). Nobody
    can trade an intercept, so outsample scores the hedged return alone, where the IC is zero.
    """

    title: ClassVar = "Subtracting each asset's intercept makes skill from nothing."
    months: int = Field(default=60, ge=12, le=600)
    """Months in the training window."""

    def simulate(self, random: np.random.Generator) -> tuple[list[Measured], list[Chart]]:
        intercept = random.normal(size=(self.repeats, 800)) / math.sqrt(self.months)
        outcome = random.normal(size=intercept.shape)
        targets = {"tradable residual": outcome, "less the intercept": outcome - intercept}
        ic = {name: list(map(stats.correlation, -intercept, target)) for name, target in targets.items()}
        theory = {"tradable residual": 0.0, "less the intercept": 1 / math.sqrt(self.months + 1)}
        results = compare_with_theory("IC", ic, theory)
        return results, [histograms("IC with no signal", "IC", ic)]
