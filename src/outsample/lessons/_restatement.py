"""Restated accounts know what happened next."""

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from outsample import stats
from outsample.lessons._lesson import Lesson, Measured, compare_with_theory, histograms
from outsample.report import Chart


class Restatement(Lesson):
    """First-reported earnings here predict nothing. Later they are restated, a little, in the direction of the news
    that moved the price. A database that overwrites them shows an IC of λ/√(1 + λ²), where λ is the restatement's
    size.
    """

    title: ClassVar = "Restated accounts know what happened next."
    size: float = Field(default=0.1, ge=0, le=0.3)
    """The restatement's deviation, over that of earnings."""

    def simulate(self, random: np.random.Generator) -> tuple[list[Measured], list[Chart]]:
        earnings, returns = random.normal(size=(2, self.repeats, 2000))
        versions = {"as first reported": earnings, "restated": earnings + self.size * returns}
        ic = {name: list(map(stats.correlation, values, returns)) for name, values in versions.items()}
        theory = {"as first reported": 0.0, "restated": self.size / math.hypot(1, self.size)}
        results = compare_with_theory("IC", ic, theory)
        return results, [histograms("IC of earnings", "IC", ic)]
