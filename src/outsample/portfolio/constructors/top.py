"""The book of the few best names."""

from dataclasses import dataclass

import numpy as np

from outsample import stats
from outsample._core.arrays import spans
from outsample.models import Forecasts
from outsample.portfolio._weights import Weights
from outsample.portfolio.constructors.rules import BookRules


@dataclass(frozen=True)
class TopBook:
    """The highest `holdings` forecasts, and unless long only the lowest sold short. Ties share the last places."""

    rules: BookRules

    def weights(self, forecasts: Forecasts) -> Weights:
        sides = (1,) if self.rules.long_only else (1, -1)
        stakes = None if self.rules.market_values is None else self.rules.stakes(forecasts)
        weight = np.zeros(len(forecasts))
        for rows in spans(forecasts.edges):
            count = min(self.rules.holdings, (rows.stop - rows.start) // len(sides))
            if count == 0:
                continue
            for side in sides:
                shares = stats.top_weights(side * forecasts.value[rows], count)
                if stakes is not None:
                    shares = shares * stakes[rows] / ((shares @ stakes[rows]) or 1.0)
                weight[rows] += side * shares
        return Weights.of(forecasts, weight)
