"""Trailing windows over each asset's cells. No value depends on a later cell or on another asset, even by rounding."""

import numpy as np

from outsample._core.arrays import Floats, Ints, kernel, summing_kernel
from outsample.market import History

_SUM, _PRODUCT, _MAXIMUM = range(3)


class Windows:
    """A window holds a cell and those before it. It is cut short at an asset's first cell, and NaN in it gives NaN."""

    def __init__(self, history: History) -> None:
        self._edges = history.edges
        self._age = history.age

    def sum(self, values: Floats, length: int) -> Floats:
        return self._combined(values, length, _SUM)

    def product(self, values: Floats, length: int) -> Floats:
        return self._combined(values, length, _PRODUCT)

    def max(self, values: Floats, length: int) -> Floats:
        return self._combined(values, length, _MAXIMUM)

    def min(self, values: Floats, length: int) -> Floats:
        return -self.max(-values, length)

    def deviation(self, values: Floats, length: int) -> Floats:
        """The sample deviation of whole windows."""
        deviations = np.full(len(values), np.nan)
        _deviations(np.ascontiguousarray(values, float), self._edges, length, deviations)
        return deviations

    def lag(self, values: Floats, periods: int) -> Floats:
        return self.after(np.roll(values, periods), periods) if periods else values

    def after(self, values: Floats, periods: int) -> Floats:
        """Missing until the asset has so many earlier cells."""
        return np.where(self._age >= periods, values, np.nan)

    def _combined(self, values: Floats, length: int, operation: int) -> Floats:
        if length == 1:
            return values
        combined = np.empty(len(values))
        _combine_windows(np.require(values, float, ["C", "W"]), self._edges, length, operation, combined)
        return combined


@kernel
def _combine(left: float, right: float, operation: int) -> float:
    if operation == _SUM:
        return left + right
    if operation == _PRODUCT:
        return left * right
    return left if left > right or left != left else right


@kernel
def _combine_windows(values: Floats, edges: Ints, length: int, operation: int, combined: Floats) -> None:
    """Van Herk's method: a window is the end of one block and the start of the next, whatever its length."""
    for asset in range(len(edges) - 1):
        for start in range(edges[asset], edges[asset + 1], length):
            stop = min(start + length, edges[asset + 1])
            running = values[start]
            combined[start] = running
            for cell in range(start + 1, stop):
                running = _combine(running, values[cell], operation)
                combined[cell] = running
            if start == edges[asset]:
                continue
            running = values[start - 1]
            for first in range(start - 1, start - length, -1):
                last = first + length - 1
                if last < stop:
                    combined[last] = _combine(running, combined[last], operation)
                running = _combine(running, values[first - 1], operation)


@summing_kernel
def _deviations(values: Floats, edges: Ints, length: int, deviations: Floats) -> None:
    for asset in range(len(edges) - 1):
        for cell in range(edges[asset] + length - 1, edges[asset + 1]):
            # Measured from the latest value, so that a level that never moved has a deviation of exactly zero.
            window = values[cell - length + 1 : cell + 1]
            total = 0.0
            squares = 0.0
            for at in range(length):
                step = window[at] - values[cell]
                total += step
                squares += step * step
            variance = (squares - total * total / length) / (length - 1)
            deviations[cell] = 0.0 if variance < 0 else np.sqrt(variance)
