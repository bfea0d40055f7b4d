"""What the best of many tries gives when none has any skill."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np


@dataclass(frozen=True)
class Luck:
    """For independent tries whose t is standard normal."""

    trials: int
    some_significant: float
    """The chance that some |t| passes 1.96."""
    expected_best_t: float


def luck(trials: int) -> Luck:
    if trials < 2:
        return Luck(trials, 0.05 * trials, 0.0)
    # The mean of a maximum, from its distribution function Φ(t)^N.
    grid = np.linspace(-8, 10, 1801)
    below = np.array([NormalDist().cdf(t) for t in grid]) ** trials
    return Luck(trials, 1 - 0.95**trials, float(np.diff(below) @ (grid[1:] + grid[:-1]) / 2))
