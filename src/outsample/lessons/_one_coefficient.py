"""The training error is lowest where the test error is not."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from outsample.lessons._lesson import Lesson, Measured, curves, least_squares
from outsample.report import Chart


class OneCoefficient(Lesson):
    """Least squares picks the coefficient at the bottom of the training curve. That bottom has been moved by the
    noise of those very rows, so it is lower than the truth deserves, and new rows pay for the difference.

    With unit noise, the training error is (n − 1)/n on average, and the test error 1 + 1/(n − 2).
    """

    title: ClassVar = "The training error is lowest where the test error is not."
    rows: int = Field(default=30, ge=10, le=5000)
    """Training rows."""
    truth: float = Field(default=0.3)
    """The true coefficient."""

    def simulate(self, random: np.random.Generator) -> tuple[list[Measured], list[Chart]]:
        x, noise = random.normal(size=(2, self.repeats, self.rows))
        y = self.truth * x + noise
        fitted = np.array([least_squares(row[:, None], target)[0] for row, target in zip(x, y, strict=True)])
        grid = self.truth + np.linspace(-0.8, 0.8, 81)
        errors = {"training": ((y[0] - grid[:, None] * x[0]) ** 2).mean(axis=1), "test": 1 + (grid - self.truth) ** 2}
        results = [
            Measured.mean("Training error", ((y - fitted[:, None] * x) ** 2).mean(axis=1), (self.rows - 1) / self.rows),
            Measured.mean("Test error", 1 + (fitted - self.truth) ** 2, 1 + 1 / (self.rows - 2)),
        ]
        return results, [curves("Mean squared error", "coefficient", grid, errors)]
