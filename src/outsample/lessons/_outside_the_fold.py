"""A selector fitted on all rows has seen the test."""

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from outsample.lessons._lesson import Lesson, Measured, histograms, least_squares
from outsample.report import Chart
from outsample.schedule import PurgedKFold


class OutsideTheFold(Lesson):
    """Among many columns of noise, some fit the whole sample by chance, test rows included. Picking those first and
    cross-validating afterwards finds skill. Picking inside each fold finds none.

    A scaler fitted on all rows leaks in the same way, but only its mean and spread. Here its leak is too small to see.
    """

    title: ClassVar = "A selector fitted on all rows has seen the test."
    columns: int = Field(default=500, ge=10, le=5000)
    """Columns of noise, of which ten are picked."""
    repeats: int = Field(default=200, ge=10, le=5000)
    """How many times the world is simulated."""

    def simulate(self, random: np.random.Generator) -> tuple[list[Measured], list[Chart]]:
        splits = list(PurgedKFold(5, horizon=0).split(groups=np.arange(200)))
        scores: dict[str, list[float]] = {"all inside": [], "selector outside": [], "scaler outside": []}
        for _ in range(self.repeats):
            x = random.normal(size=(200, self.columns))
            y = random.normal(size=200)
            for name, ics in scores.items():
                by_fold = []
                for train, test in splits:
                    picking = slice(None) if name == "selector outside" else train
                    scaling = slice(None) if name == "scaler outside" else train
                    chosen = x[:, np.abs(y[picking] @ x[picking]).argpartition(-10)[-10:]]
                    chosen = (chosen - chosen[scaling].mean(axis=0)) / chosen[scaling].std(axis=0)
                    forecast = chosen[test] @ least_squares(chosen[train], y[train])
                    by_fold.append(y[test] @ forecast / math.sqrt(len(test) * (forecast @ forecast)))
                ics.append(float(np.mean(by_fold)))
        results = [
            Measured.mean(f"IC, {name}", ics, 0.0 if name == "all inside" else None) for name, ics in scores.items()
        ]
        return results, [histograms("Cross-validated IC of noise", "IC", scores)]
