"""The plain book, on which a model's skill is tested."""

from dataclasses import dataclass

import numpy as np

from outsample._core.arrays import Floats, Ints, demeaned, or_zero
from outsample.models import Forecasts
from outsample.portfolio._weights import Weights
from outsample.portfolio.constructors.rules import BookRules, as_shares


@dataclass(frozen=True)
class PlainBook:
    """The demeaned forecast, 100% long and 100% short, or its long side; nothing if all forecasts are equal."""

    rules: BookRules

    def weights(self, forecasts: Forecasts) -> Weights:
        return Weights.of(forecasts, self.by_row(forecasts, forecasts.formation))

    def by_row(self, forecasts: Forecasts, groups: Ints) -> Floats:
        """One book for each of `groups`: the formations, or the sectors inside each."""
        if self.rules.market_values is None:
            tilt = demeaned(forecasts.value, groups)
        else:
            stakes = self.rules.stakes(forecasts)
            tilt = stakes * or_zero(demeaned(forecasts.value, groups, stakes))
        if self.rules.long_only:
            return as_shares(np.maximum(tilt, 0), groups)
        return 2 * as_shares(tilt, groups)
