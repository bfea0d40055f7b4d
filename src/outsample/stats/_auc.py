"""The area under the ROC curve, and paired comparisons of two scores (DeLong's method)."""

import math
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from outsample._core.arrays import Flags, Floats, Ints
from outsample._core.errors import InputError


@dataclass(frozen=True)
class AucComparison:
    difference: float
    """The first AUC less the second."""
    z: float
    p_value: float
    """Two-sided."""


@dataclass(frozen=True)
class Auc:
    value: float
    variance: float
    """DeLong's, for independent rows."""
    clustered_variance: float
    """For rows that are independent only between groups; NaN without groups."""
    _positive: Flags = field(repr=False)
    _placements: Floats = field(repr=False)
    _groups: Ints | None = field(repr=False)

    def versus(self, other: "Auc") -> AucComparison:
        """A paired test against another score for the same rows, clustered if they have groups."""
        difference = self.value - other.value
        plain, clustered = _variances(self._positive, self._placements - other._placements - difference, self._groups)
        variance = plain if self._groups is None else clustered
        z = difference / math.sqrt(variance) if variance > 0 else math.nan
        return AucComparison(difference, z, 2 * NormalDist().cdf(-abs(z)))


def auc(labels: ArrayLike, scores: ArrayLike, groups: ArrayLike | None = None) -> Auc:
    """The chance that a positive row outscores a negative one, with ties at half (Mann-Whitney).

    `labels` are 0 and 1, or booleans. Rows with a missing label are left out.
    """
    positive, (values,), clusters = _checked(labels, [scores], groups)
    return _auc(positive, values, clusters)


def compare_auc(labels: ArrayLike, a: ArrayLike, b: ArrayLike, groups: ArrayLike | None = None) -> AucComparison:
    """Whether score `a` has another AUC than score `b` on the same rows. `z` is for a − b."""
    positive, both, clusters = _checked(labels, [a, b], groups)
    return _auc(positive, both[0], clusters).versus(_auc(positive, both[1], clusters))


def _auc(positive: Flags, scores: Floats, groups: Ints | None) -> Auc:
    tie = _tie_numbers(scores)
    slot = 2 * tie + positive
    downs, ups = np.bincount(slot, minlength=2 * int(tie.max()) + 2).reshape(-1, 2).T
    # The share of the other class that a row of each tie is rightly ordered against.
    beaten, beating = (downs.cumsum() - downs / 2) / downs.sum(), 1 - (ups.cumsum() - ups / 2) / ups.sum()
    placements, value = np.column_stack([beating, beaten]).ravel()[slot], float(beaten @ ups / ups.sum())
    return Auc(value, *_variances(positive, placements - value, groups), positive, placements, groups)


def _tie_numbers(values: np.ndarray) -> Ints:
    """Numbers from 0 in the order of the values. Small integers need no sort."""
    if values.dtype.kind == "i" and values.itemsize >= 4 and int(values.max()) - int(values.min()) < len(values):
        return (values - values.min()).astype(np.int32, copy=False)
    return np.unique(values, return_inverse=True)[1]


def _variances(positive: Flags, centred: Floats, groups: Ints | None) -> tuple[float, float]:
    ups = int(np.count_nonzero(positive))
    downs = len(positive) - ups
    if min(ups, downs) < 2:
        return math.nan, math.nan
    side = positive.view(np.uint8)
    squares = np.bincount(side, centred**2)
    plain = float(squares[0] / (downs * (downs - 1)) + squares[1] / (ups * (ups - 1)))
    if groups is None or (count := np.count_nonzero(np.bincount(groups))) < 2:
        return plain, math.nan
    sums = np.bincount(2 * groups + side, centred, 2 * int(groups.max()) + 2).reshape(-1, 2) @ [1 / downs, 1 / ups]
    return plain, float(sums @ sums * count / (count - 1))


def _checked(
    labels: ArrayLike, scores: list[ArrayLike], groups: ArrayLike | None
) -> tuple[Flags, list[Floats], Ints | None]:
    try:
        classes, values = (
            np.asarray(labels, float),
            [
                each if isinstance(each, np.ndarray) and each.dtype.kind == "i" else np.asarray(each, float)
                for each in scores
            ],
        )
    except (TypeError, ValueError):
        raise InputError("Labels must be 0 and 1 or booleans, and scores must be numbers.") from None
    keys = None if groups is None else np.asarray(groups)
    if classes.ndim != 1 or any(each is not None and each.shape != classes.shape for each in (*values, keys)):
        raise InputError("Labels, scores and groups differ in length. Give one of each for every row.")
    if not (known := ~np.isnan(classes)).all():
        classes, values, keys = classes[known], [each[known] for each in values], None if keys is None else keys[known]
    positive = classes == 1
    if not (positive | (classes == 0)).all():
        raise InputError("Labels must be 0 and 1, or booleans.")
    if positive.all() or not positive.any():
        raise InputError("The labels are all of one class, so the AUC is undefined. Give rows of both.")
    if any(np.isnan(each).any() for each in values):
        raise InputError("A score is missing. Remove those rows.")
    return positive, values, None if keys is None else _tie_numbers(keys)
