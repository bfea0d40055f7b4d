"""The Sharpe ratio."""

import math

import numpy as np
from numpy.typing import ArrayLike


def sharpe(returns: ArrayLike, periods_per_year: float) -> float:
    """Mean over sample standard deviation of excess returns, times √`periods_per_year`.

    Missing returns are left out. NaN when fewer than two remain or they do not vary.
    """
    values = np.asarray(returns, float)
    values = values[~np.isnan(values)]
    if len(values) < 2 or (deviation := values.std(ddof=1)) <= 1e-12 * np.abs(values).max():
        return math.nan
    return float(values.mean() / deviation * math.sqrt(periods_per_year))
