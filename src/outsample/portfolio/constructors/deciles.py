"""The decile book."""

from dataclasses import dataclass

import numpy as np

from outsample import stats
from outsample._core.arrays import spans
from outsample.models import Forecasts
from outsample.portfolio._weights import Weights
from outsample.portfolio.constructors.rules import BookRules


@dataclass(frozen=True)
class DecileBook:
    """The top tenth less the bottom tenth, or the top alone. Tied forecasts share the last places."""

    rules: BookRules

    def weights(self, forecasts: Forecasts) -> Weights:
        sides = (1,) if self.rules.long_only else (1, -1)
        stakes = self.rules.stakes(forecasts)
        weight = np.zeros(len(forecasts))
        for rows in spans(forecasts.edges):
            tenth = (rows.stop - rows.start) / 10
            for side in sides:
                amounts = stakes[rows] * stats.top_weights(side * forecasts.value[rows], tenth)
                weight[rows] += side * amounts / (amounts.sum() or 1.0)
        return Weights.of(forecasts, weight)
