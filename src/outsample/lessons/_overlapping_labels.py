"""Shuffled folds let a model look up the answer."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from outsample._core.arrays import Ints
from outsample.lessons._lesson import Lesson, Measured, histograms, shuffled_folds
from outsample.report import Chart
from outsample.schedule import WalkForward


class OverlappingLabels(Lesson):
    """Each label is the sum of the next 20 days of noise, so neighbouring labels are nearly the same. The model here
    simply repeats the label of the nearest training date. With shuffled folds that date is next door, and it looks
    brilliant. Walking forward with a purge, it knows nothing.

    The score is the mean product of label and forecast, over the label's variance: 1 − 1.04/horizon with five
    shuffled folds.
    """

    title: ClassVar = "Shuffled folds let a model look up the answer."
    horizon: int = Field(default=20, ge=5, le=60)
    """Days in a label."""

    def simulate(self, random: np.random.Generator) -> tuple[list[Measured], list[Chart]]:
        days = np.arange(1000)
        forward = list(WalkForward(5, horizon=self.horizon).split(groups=days))
        scores: dict[str, list[float]] = {"shuffled": [], "walk-forward": []}
        for _ in range(self.repeats):
            y = np.convolve(random.normal(size=len(days) + self.horizon - 1), np.ones(self.horizon), "valid")
            shuffled = shuffled_folds(random, days)
            for name, splits in (("shuffled", shuffled), ("walk-forward", forward)):
                products = [(y[test] * y[_nearest(train, test)]).mean() for train, test in splits]
                scores[name].append(np.mean(products) / self.horizon)
        # With five folds the nearest training date is 1 / (1 − 1/5²) days away, on average.
        results = [
            Measured.mean("Shuffled folds", scores["shuffled"], 1 - 1 / 0.96 / self.horizon),
            Measured.mean("Walk-forward with a purge", scores["walk-forward"], 0.0),
        ]
        return results, [histograms("Apparent skill", "score", scores)]


def _nearest(train: Ints, test: Ints) -> Ints:
    after = np.searchsorted(train, test).clip(1, len(train) - 1)
    return np.where(test - train[after - 1] <= np.abs(train[after] - test), train[after - 1], train[after])
