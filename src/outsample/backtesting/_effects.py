"""The effects in an experiment's grid of cells, and the verdict that its bars give."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from outsample._core.arrays import Floats

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Effects:
    """For a grid of 2 × 2 cells A, B, C, D, the interaction is (A − B) − (C − D).

    In larger grids each effect is the contrast between levels that is largest in size, or, if a
    direction was stated, furthest in that direction.
    """

    interaction: float
    main: list[float]
    """For each axis, the mean at an earlier level less that at a later one."""
    direction: int = 0
    """1 or −1 if only effects of that sign count."""

    def size(self, effect: float) -> float:
        return self.direction * effect if self.direction else abs(effect)

    @classmethod
    def of(cls, cells: Floats, direction: int = 0) -> "Effects":
        def mean_over_others(*axes: int) -> Floats:
            return np.nan_to_num(cells).mean(axis=tuple(set(range(cells.ndim)) - set(axes)))

        def largest(contrasts: list[float]) -> float:
            return float(max(contrasts, key=cls(0.0, [], direction).size, default=0.0))

        doubles = []
        for pair in combinations(range(cells.ndim), 2):
            means = mean_over_others(*pair)
            for (a, b), (c, d) in product(*(combinations(range(levels), 2) for levels in means.shape)):
                doubles.append((means[a, c] - means[a, d]) - (means[b, c] - means[b, d]))
        main = [largest([a - b for a, b in combinations(mean_over_others(axis), 2)]) for axis in range(cells.ndim)]
        return cls(largest(doubles), main, direction)


def verdict(effects: Mapping[str, Effects], bars: Mapping[str, float]) -> str:
    """Is "interaction" if any statistic's reaches its bar, else "main_effect" if one does, else "neither"."""

    def reaches(name: str, effect: float) -> bool:
        return effects[name].size(effect) >= bars[name] - _ROUNDING

    if any(reaches(name, effects[name].interaction) for name in effects):
        return "interaction"
    if any(reaches(name, main) for name in effects for main in effects[name].main):
        return "main_effect"
    return "neither"


def calibrated(bars: Mapping[str, float], sizes: Mapping[str, Floats], rate: float) -> dict[str, float]:
    """Raise all bars, each to the same rank among its placebos' `sizes`, until at most `rate` of them reach one."""
    ordered = {name: np.sort(values) for name, values in sizes.items()}
    raised = dict(bars)
    for rank in range(len(next(iter(sizes.values())))):
        if np.any([sizes[name] >= bar - _ROUNDING for name, bar in raised.items()], axis=0).mean() <= rate:
            break
        raised = {name: max(bar, float(ordered[name][rank]) + 1e-6) for name, bar in bars.items()}
    return raised
