"""Cross-products of [1, factors, characteristics, target], and the fits that follow from them."""

from dataclasses import dataclass

import numpy as np

from outsample._core.arrays import Flags, Floats, kernel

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
def _add_shifted(
    gram: Floats, signed: Floats, more_gram: Floats, more_signed: Floats, shift: Floats
) -> None:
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
        explained: Floats = (2 * coefficients @ self.targets[0] - fitted) / (
            self.variance or np.nan
        )
        return explained


def partial_out(
    gram: Floats, signed: Floats, controls: int, spread: Floats, barred: Flags | None = None
) -> Problem:
    """Frisch-Waugh-Lovell on summed cross-products, whose first `controls` columns are removed.

    `spread` is each characteristic's sum of squares before, against which "none left" is judged.
    """
    rows = max(gram[0, 0], 1.0)
    slopes = (
        np.linalg.pinv(gram[:controls, :controls], 1e-13, hermitian=True)
        @ gram[:controls, controls:]
    )
    left = gram[controls:, controls:] - gram[controls:, :controls] @ slopes
    squares = np.diag(left)[:-1]
    usable = squares > _NO_VARIANCE * spread
    scale = np.sqrt(
        np.where(usable if barred is None else usable & ~barred, squares, np.inf) / rows
    )
    targets = signed[:, controls:-1] - signed[:, :controls] @ slopes[:, :-1]
    scaled = left[:-1, :-1] * np.outer(1 / scale, 1 / (rows * scale))
    return Problem(
        round(gram[0, 0]), scaled, targets / (rows * scale), scale, max(left[-1, -1], 0.0) / rows
    )


def robust_centre(values: Floats) -> float:
    """A typical value that the column really takes, so that a constant one centres to zero."""
    sample = np.sort(values[:: max(1, len(values) // 31)])
    return float(sample[len(sample) // 2])
