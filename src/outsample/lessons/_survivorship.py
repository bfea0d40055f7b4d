"""A file of survivors has a return that nobody earned."""

from statistics import NormalDist
from typing import ClassVar

import numpy as np
from pydantic import Field

from outsample.lessons._lesson import Lesson, Measured, compare_with_theory, histograms
from outsample.report import Chart


class Survivorship(Lesson):
    """Every name here has an expected return of zero, and is delisted after any year in which it loses too much. A
    file of today's names holds only those that never did, so its history looks fine.

    The survivors' mean is that of a normal cut off at the limit: σφ(c/σ)/Φ(c/σ).
    """

    title: ClassVar = "A file of survivors has a return that nobody earned."
    risk: float = Field(default=0.3, ge=0.05, le=0.5)
    """The deviation of a yearly return."""
    limit: float = Field(default=0.4, ge=0.3, le=1)
    """The yearly loss that delists a name."""

    def simulate(self, random: np.random.Generator) -> tuple[list[Measured], list[Chart]]:
        returns = random.normal(0, self.risk, (self.repeats, 500, 10))
        lasted = (returns > -self.limit).all(axis=2)
        normal = NormalDist()
        cut = self.limit / self.risk
        means = {"every name": returns.mean(axis=(1, 2)), "survivors": returns.mean(axis=2).mean(axis=1, where=lasted)}
        theory = {"every name": 0.0, "survivors": self.risk * normal.pdf(cut) / normal.cdf(cut)}
        results = compare_with_theory("Mean yearly return", means, theory)
        return results, [histograms("Mean yearly return", "return", means)]
