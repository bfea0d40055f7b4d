"""With as many columns as rows, noise fits perfectly."""

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from outsample.lessons._lesson import Lesson, Measured, histograms
from outsample.models import elastic_net_path
from outsample.report import Chart


class TooManyColumns(Lesson):
    """Once k reaches n, least squares can pass through every point. The smallest such fit has an out-of-sample R² of
    −n/(k − n − 1) on noise. A penalty at the noise level, √(2 log k / n), gives up the perfect fit and loses almost
    nothing.
    """

    title: ClassVar = "With as many columns as rows, noise fits perfectly."
    rows: int = Field(default=60, ge=10, le=500)
    """Training rows."""
    extra: int = Field(default=30, ge=6, le=2000)
    """How many more columns than rows."""

    def simulate(self, random: np.random.Generator) -> tuple[list[Measured], list[Chart]]:
        n = self.rows
        k = self.rows + self.extra
        inside = []
        outside: dict[str, list[float]] = {"exact fit": [], "elastic net": []}
        for _ in range(self.repeats):
            x = random.normal(size=(n, k))
            y = random.normal(size=n)
            exact = np.linalg.lstsq(x, y)[0]
            penalised = elastic_net_path(x, y, [math.sqrt(2 * math.log(k) / n)]).coefficients[0]
            inside.append(round(1 - ((y - x @ exact) ** 2).sum() / (y @ y), 12))
            outside["exact fit"].append(-float(exact @ exact))
            outside["elastic net"].append(-float(penalised @ penalised))
        results = [
            Measured.mean("R² in sample, exact fit", inside, 1.0),
            Measured.mean("R² out of sample, exact fit", outside["exact fit"], -n / (k - n - 1)),
            Measured.mean("R² out of sample, elastic net", outside["elastic net"]),
        ]
        return results, [histograms("R² out of sample", "R²", outside)]
