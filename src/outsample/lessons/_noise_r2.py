"""Useless columns explain a fifth of the returns, in sample."""

from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from outsample.lessons._lesson import Lesson, Measured, histograms, least_squares
from outsample.report import Chart


class NoiseR2(Lesson):
    """Each column of pure noise buys 1/n of in-sample R². Out of sample it costs a little more than that.

    With k columns and n rows, noise gives k/n in sample and −k/(n − k − 1) out of it.
    """

    title: ClassVar = "Useless columns explain a fifth of the returns, in sample."
    rows: int = Field(default=250, ge=10, le=5000)
    """Training rows."""
    columns: int = Field(default=50, ge=1, le=500)
    """Columns of noise; at least four fewer than the rows."""

    def simulate(self, random: np.random.Generator) -> tuple[list[Measured], list[Chart]]:
        inside = []
        outside = []
        n = self.rows
        k = self.columns
        for _ in range(self.repeats):
            x = random.normal(size=(n, k))
            y = random.normal(size=n)
            fitted = least_squares(x, y)
            inside.append(1 - ((y - x @ fitted) ** 2).sum() / (y @ y))
            outside.append(-fitted @ fitted)  # What endless new rows would give.
        results = [
            Measured.mean("R² in sample", inside, k / n),
            Measured.mean("R² out of sample", outside, -k / (n - k - 1)),
        ]
        return results, [histograms("R² of noise", "R²", {"in sample": inside, "out of sample": outside})]

    @model_validator(mode="after")
    def _more_rows_than_columns(self) -> Self:
        if self.columns > self.rows - 4:
            raise ValueError(
                "columns must be at least four fewer than rows. The lesson too-many-columns goes beyond that."
            )
        return self
