"""A signal cannot earn the return that made it."""

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from outsample.lessons._lesson import Lesson, Measured, compare_with_theory, histograms
from outsample.portfolio import simulate_portfolio
from outsample.report import Chart


class SameClose(Lesson):
    """The signal is the sign of today's return, in a market of pure noise. A backtest that lines it up with today's
    return earns the mean absolute return, σ√(2/π), every day. Traded after it is known, it earns nothing.
    """

    title: ClassVar = "A signal cannot earn the return that made it."
    risk: float = Field(default=0.01, gt=0, le=0.1)
    """The deviation of a daily return."""

    def simulate(self, random: np.random.Generator) -> tuple[list[Measured], list[Chart]]:
        means: dict[str, list[float]] = {"same day": [], "after the close": []}
        for _ in range(self.repeats):
            returns = random.normal(0, self.risk, (252, 1))
            for name, weights in (("same day", np.roll(np.sign(returns), -1)), ("after the close", np.sign(returns))):
                means[name].append(simulate_portfolio(weights, returns).returns[1:].mean())
        theory = {"same day": self.risk * math.sqrt(2 / math.pi), "after the close": 0.0}
        results = compare_with_theory("Mean daily return", means, theory)
        return results, [histograms("Mean daily return", "return", means)]
