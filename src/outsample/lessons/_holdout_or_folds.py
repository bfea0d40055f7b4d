"""One holdout is a noisy judge."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from outsample.lessons._lesson import Lesson, Measured, histograms, least_squares
from outsample.report import Chart
from outsample.schedule import PurgedKFold


class HoldoutOrFolds(Lesson):
    """Both ways of estimating a model's error are about right on average. A single holdout scores only a part of the
    rows, so its verdict varies more than that of k folds, which score all of them.

    With unit noise the variance of the estimate is close to 2 over the number of rows scored.
    """

    title: ClassVar = "One holdout is a noisy judge."
    rows: int = Field(default=500, ge=200, le=5000)
    """Rows in all."""
    folds: int = Field(default=5, ge=2, le=20)
    """The holdout is the last of these."""

    def simulate(self, random: np.random.Generator) -> tuple[list[Measured], list[Chart]]:
        splits = list(PurgedKFold(self.folds, horizon=0).split(groups=np.arange(self.rows)))
        errors = np.empty((self.repeats, self.folds))
        for world in errors:
            x = random.normal(size=(self.rows, 1))
            y = 0.3 * x[:, 0] + random.normal(size=self.rows)
            world[:] = [np.mean((y[test] - x[test] @ least_squares(x[train], y[train])) ** 2) for train, test in splits]
        estimates = {"one holdout": errors[:, -1], "k folds": errors.mean(axis=1)}
        scored = {"one holdout": len(splits[-1][1]), "k folds": self.rows}
        results = [
            Measured.mean(f"Variance, {name}", (values - values.mean()) ** 2, 2 / scored[name])
            for name, values in estimates.items()
        ]
        return results, [histograms("Estimated error", "mean squared error", estimates)]
