"""Cross-products of [1, factors, characteristics, target], and the fits that follow from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from outsample._core.arrays import Flags, Floats, kernel, subtract

PERCENT = 100.0
"""The elastic net fits percent a month, because its penalty has its meaning in those units."""

# Below this share of its variance, what partialling leaves of a column is rounding error.
_NO_VARIANCE = 1e-11


# The first and last columns of the cross-products. The constant's products are plain sums, and its square is a count.
CONSTANT = 0
TARGET = -1
_ROWS_FOR_A_CENTRE = 31


@dataclass(frozen=True)
class Moments:
    """Sums over the rows of each bucket, with `centre` subtracted so that no digits are lost."""

    centre: Floats
    """By column."""
    gram: Floats
    """Buckets × columns × columns."""
    signed: Floats
    """Buckets × repeats × columns: products with the target under each repeat's signs."""

    @property
    def bucket_rows(self) -> Floats:
        """How many rows each bucket has."""
        return self.gram[:, CONSTANT, CONSTANT]

    def copy(self) -> "Moments":
        return Moments(self.centre, self.gram.copy(), self.signed.copy())

    def add(self, other: "Moments") -> None:
        """Add later rows in place, moving their sums to this centre."""
        _add_shifted(self.gram, self.signed, other.gram, other.signed, other.centre - self.centre)


@kernel
def _add_shifted(gram: Floats, signed: Floats, more_gram: Floats, more_signed: Floats, shift: Floats) -> None:
    """Adds the products of columns x + `shift` to `gram` and `signed`, given those of x. The target has no shift."""
    width = len(shift)
    for bucket in range(len(gram)):
        sums = more_gram[bucket, CONSTANT]
        rows = sums[CONSTANT]
        for i in range(width):
            total = gram[bucket, i]
            more = more_gram[bucket, i]
            shifted_sum = sums[i] + rows * shift[i]
            for j in range(width):
                total[j] += more[j] + shift[i] * sums[j] + shifted_sum * shift[j]
        for repeat in range(signed.shape[1]):
            total = signed[bucket, repeat]
            more = more_signed[bucket, repeat]
            for j in range(width):
                total[j] += more[j] + more[CONSTANT] * shift[j]


@dataclass(frozen=True)
class Problem:
    """Characteristics with the controls partialled out, scaled to unit second moment."""

    rows: int
    gram: Floats
    """Characteristics × characteristics: their correlations."""
    targets: Floats
    """Repeats × characteristics: each one's mean product with the partialled target."""
    scale: Floats
    """Infinite for a column with no variance left, which can then never be live."""
    variance: float
    """Of the partialled target."""

    @property
    def usable(self) -> Flags:
        """The characteristics that a fit may use."""
        return np.isfinite(self.scale)

    def r_squared(self, coefficients: Floats) -> Floats:
        """In sample and on the data, for each row of `coefficients`. NaN if the target is constant."""
        fitted_variance = np.einsum("...i,...i", coefficients @ self.gram, coefficients)
        explained = 2 * coefficients @ self.targets[0] - fitted_variance
        return explained / (self.variance or np.nan)


def partial_out(gram: Floats, signed: Floats, controls: int, squares: Floats, barred: Flags | None = None) -> Problem:
    """Frisch-Waugh-Lovell on summed cross-products, whose first `controls` columns are removed.

    `gram` is columns × columns, and `signed` is repeats × columns. `squares` is each characteristic's sum of
    squares before, against which "no variance left" is judged. A `barred` one is treated as having none.
    """
    width = len(squares)
    rows = gram[CONSTANT, CONSTANT]
    control_floor = _NO_VARIANCE * np.diag(gram)[:controls]
    floor = _NO_VARIANCE * squares
    if barred is not None:
        floor[barred] = np.inf
    products = np.vstack([gram, signed])
    scale = np.empty(width)
    scaled = np.empty((len(products) - controls, width))  # The characteristics, the target, and then each repeat.
    _partial_out(products, control_floor, floor, scale, scaled)
    target_squares = products[len(gram) - 1, TARGET]
    return Problem(
        rows=round(rows),
        gram=scaled[:width],
        targets=scaled[width + 1 :],
        scale=scale,
        variance=max(target_squares, 0.0) / max(rows, 1.0),
    )


@kernel
def _partial_out(products: Floats, control_floor: Floats, floor: Floats, scale: Floats, scaled: Floats) -> None:
    """Eliminate each control from the rows below it, passing over one that repeats the others. Then scale the rest."""
    controls = len(control_floor)
    width = len(floor)
    rows = max(products[CONSTANT, CONSTANT], 1.0)
    for control in range(controls):
        pivot = products[control, control]
        if pivot > control_floor[control]:
            for below in range(control + 1, len(products)):
                subtract(products[below], products[below, control] / pivot, products[control])
    # Until the last loop, `scale` holds its reciprocal.
    for j in range(width):
        squares = products[controls + j, controls + j]
        scale[j] = 1 / np.sqrt(squares / rows) if squares > floor[j] else 0.0
    for i in range(len(scaled)):
        row = products[controls + i, controls:]
        row_factor = (scale[i] if i < width else 1.0) / rows
        for j in range(width):
            scaled[i, j] = row[j] * row_factor * scale[j]
    for j in range(width):
        scale[j] = 1 / scale[j]


def scatter_of(gram: Floats) -> Floats:
    """The cross-products about the means, from summed cross-products (columns × columns)."""
    sums = gram[CONSTANT]
    return gram - np.outer(sums, sums) / sums[CONSTANT]


def thinned(values: NDArray[Any]) -> NDArray[Any]:
    """A few evenly spaced values, which are enough to find a centre."""
    return values[:: max(1, len(values) // _ROWS_FOR_A_CENTRE)]


def robust_centre(values: Floats) -> float:
    """A typical value that the column really takes, so that a constant one centres to zero."""
    sample = np.sort(thinned(values))
    return float(sample[len(sample) // 2])
