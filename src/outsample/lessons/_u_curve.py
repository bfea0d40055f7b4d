"""More true factors help, until they do not."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from outsample.lessons._lesson import Lesson, Measured, curves
from outsample.report import Chart


class UCurve(Lesson):
    """All 120 factors here are real, with coefficients 0.30/√j. Each one added removes some bias and adds some
    estimation error, so the test error is a U, and its bottom moves right as rows are added.

    With the first k factors, it is (1 + the squares of the omitted coefficients) × (1 + k/(n − k − 1)).
    """

    title: ClassVar = "More true factors help, until they do not."
    rows: int = Field(default=200, ge=130, le=1000)
    """Training rows of the smallest sample; the others have 2 and 5 times as many."""
    repeats: int = Field(default=100, ge=10, le=2000)
    """How many times the world is simulated."""

    def simulate(self, random: np.random.Generator) -> tuple[list[Measured], list[Chart]]:
        counts = np.arange(1, 121)
        truth = 0.3 / np.sqrt(counts)
        results = []
        simulated = {}
        theory = {}
        omitted = (truth**2).sum() - (truth**2).cumsum()
        for n in (self.rows, 2 * self.rows, 5 * self.rows):
            errors = []
            for _ in range(self.repeats):
                x = random.normal(size=(n, 120))
                y = x @ truth + random.normal(size=n)
                # One factorisation gives the fits on the first 1, 2, … 120 columns.
                inverse = np.linalg.inv(np.linalg.cholesky(x.T @ x))
                fits = (inverse * (inverse @ (x.T @ y))[:, None]).cumsum(axis=0)
                errors.append(1 + ((fits - truth) ** 2).sum(axis=1))
            expected = (1 + omitted) * (1 + counts / (n - counts - 1))
            theory[f"n = {n}"] = expected
            simulated[f"n = {n}"] = np.mean(errors, axis=0)
            best = int(expected.argmin())
            results.append(
                Measured.mean(
                    f"Test error at the best k ({best + 1}), n = {n}", np.array(errors)[:, best], expected[best]
                )
            )
        return results, [curves("Test error", "factors used", counts, simulated, theory)]
