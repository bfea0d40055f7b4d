"""The best of thirty worthless signals looks significant."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from outsample.lessons._lesson import Lesson, Measured, histograms
from outsample.record import luck
from outsample.report import Chart


class BestOfThirty(Lesson):
    """Each signal here is noise, and has a one-in-twenty chance of passing |t| = 1.96. The researcher who tries thirty
    and remembers one will usually have something to show. This is why the ledger counts trials.
    """

    title: ClassVar = "The best of thirty worthless signals looks significant."
    tries: int = Field(default=30, ge=2, le=2000)
    """Signals tried in each world."""
    repeats: int = Field(default=4000, ge=10, le=20_000)
    """How many times the world is simulated."""

    def simulate(self, random: np.random.Generator) -> tuple[list[Measured], list[Chart]]:
        t = random.normal(size=(self.repeats, self.tries))
        expected = luck(self.tries)
        results = [
            Measured.mean(
                "Chance that some |t| passes 1.96", (np.abs(t) > 1.96).any(axis=1), expected.some_significant
            ),
            Measured.mean("The best t", t.max(axis=1), expected.expected_best_t),
        ]
        return results, [histograms("The t of noise", "t", {"one try": t[:, 0], "the best try": t.max(axis=1)})]
