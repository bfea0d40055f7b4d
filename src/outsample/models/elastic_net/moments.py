"""Cross-products of [1, factors, characteristics, target], and the fits that follow from them."""

from dataclasses import dataclass

import numpy as np

from outsample._core.arrays import Flags, Floats, kernel, subtract

PERCENT = 100.0
"""The elastic net fits percent a month, because its penalty has its meaning in those units."""

# Below this share of its variance, what partialling leaves of a column is rounding error.
_NO_VARIANCE = 1e-11


@dataclass(frozen=True)
class Moments:
    """Sums over the rows of each bucket, with `centre` subtracted so that no digits are lost."""

    centre: Floats
    gram: Floats
    """Buckets × columns × columns."""
    signed: Floats
    """Buckets × repeats × columns: products with the target under each repeat's signs."""

    def copy(self) -> "Moments":
        return Moments(self.centre, self.gram.copy(), self.signed.copy())

    def add(self, other: "Moments") -> None:
        """Add later rows in place, moving their sums to this centre."""
        _add_shifted(self.gram, self.signed, other.gram, other.signed, other.centre - self.centre)


@kernel
def _add_shifted(gram: Floats, signed: Floats, more_gram: Floats, more_signed: Floats, shift: Floats) -> None:
    width = len(shift)
    for bucket in range(len(gram)):
        sums = more_gram[bucket, 0]
        for i in range(width):
            total, more, moved = gram[bucket, i], more_gram[bucket, i], sums[i] + sums[0] * shift[i]
            for j in range(width):
                total[j] += more[j] + shift[i] * sums[j] + moved * shift[j]
        for repeat in range(signed.shape[1]):
            total, more = signed[bucket, repeat], more_signed[bucket, repeat]
            for j in range(width):
                total[j] += more[j] + more[0] * shift[j]


@dataclass(frozen=True)
class Problem:
    """Characteristics with the controls partialled out, scaled to unit second moment."""

    rows: int
    gram: Floats
    targets: Floats
    """Repeats × characteristics: each one's mean product with the partialled target."""
    scale: Floats
    """Infinite for a column with no variance left, which can then never be live."""
    variance: float
    """Of the partialled target."""

    def r_squared(self, coefficients: Floats) -> Floats:
        fitted = np.einsum("...i,...i", coefficients @ self.gram, coefficients)
        explained: Floats = (2 * coefficients @ self.targets[0] - fitted) / (self.variance or np.nan)
        return explained


def partial_out(gram: Floats, signed: Floats, controls: int, spread: Floats, barred: Flags | None = None) -> Problem:
    """Frisch-Waugh-Lovell on summed cross-products, whose first `controls` columns are removed.

    `spread` is each characteristic's sum of squares before, against which "none left" is judged.
    """
    left = np.vstack([gram, signed])
    width = len(spread)
    scale, scaled = np.empty(width), np.empty((len(left) - controls, width))
    floor = _NO_VARIANCE * spread if barred is None else np.where(barred, np.inf, _NO_VARIANCE * spread)
    _partial_out(left, np.diag(gram)[:controls] * _NO_VARIANCE, floor, scale, scaled)
    variance = max(left[len(gram) - 1, -1], 0.0) / max(gram[0, 0], 1.0)
    return Problem(round(gram[0, 0]), scaled[:width], scaled[width + 1 :], scale, variance)


@kernel
def _partial_out(left: Floats, control_floor: Floats, floor: Floats, scale: Floats, scaled: Floats) -> None:
    """Eliminate each control from the rows below it, passing over one that repeats the others."""
    controls, width, rows = len(control_floor), len(floor), max(left[0, 0], 1.0)
    for control in range(controls):
        if left[control, control] > control_floor[control]:
            for below in range(control + 1, len(left)):
                subtract(left[below], left[below, control] / left[control, control], left[control])
    for j in range(width):
        squares = left[controls + j, controls + j]
        scale[j] = 1 / np.sqrt(squares / rows) if squares > floor[j] else 0.0
    for i in range(len(scaled)):
        row, own = left[controls + i, controls:], (scale[i] if i < width else 1.0) / rows
        for j in range(width):
            scaled[i, j] = row[j] * own * scale[j]
    for j in range(width):
        scale[j] = 1 / scale[j]


def robust_centre(values: Floats) -> float:
    """A typical value that the column really takes, so that a constant one centres to zero."""
    sample = np.sort(values[:: max(1, len(values) // 31)])
    return float(sample[len(sample) // 2])
