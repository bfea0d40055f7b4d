"""The area under the ROC curve, and paired comparisons of two scores (DeLong's method)."""

import math
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from outsample._core.arrays import Flags, Floats, Ints
from outsample._core.errors import InputError
from outsample._core.labels import align_cells


@dataclass(frozen=True)
class AucComparison:
    """A paired test of two AUCs, as `compare_auc` returns it.

    Attributes
    ----------
    difference : float
        The first AUC less the second.
    z : float
        The difference over its standard error, or NaN if that error is zero.
    p_value : float
        The two-sided p-value.

    Examples
    --------
    >>> from outsample import stats
    >>> stats.compare_auc([0, 0, 1, 1], [1, 2, 3, 4], [1, 3, 2, 4]).difference
    0.25
    """

    difference: float
    z: float
    p_value: float


@dataclass(frozen=True)
class Auc:
    """An area under the ROC curve, as `auc` returns it.

    Attributes
    ----------
    value : float
        The area, from 0 to 1.
    variance : float
        DeLong's variance, for independent rows. It is NaN if a class has only one row.
    clustered_variance : float
        The variance for rows that are independent only between groups. It is NaN without groups.

    Examples
    --------
    >>> from outsample import stats
    >>> result = stats.auc([0, 0, 1, 1], [1, 3, 2, 4])
    >>> result.value, result.variance
    (0.75, 0.125)
    """

    value: float
    variance: float
    clustered_variance: float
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
    """The area under the ROC curve: the chance that a positive row outscores a negative one.

    Ties count half, as in the Mann-Whitney test. Pandas inputs are paired by label.

    Parameters
    ----------
    labels : array-like of shape (rows,), or a frame of dates × assets
        0 and 1, or booleans. Rows with NaN are left out.
    scores : array-like of shape (rows,), or a frame of dates × assets
        Higher for rows that are more likely to be 1. NaN beside a label is an error.
    groups : array-like of shape (rows,), optional
        Each row's cluster, such as its date, for a variance that lets the rows of a cluster move together.

    Returns
    -------
    Auc
        The area as `value`, with DeLong's variance.

    Examples
    --------
    >>> from outsample import stats
    >>> stats.auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).value
    0.75
    """
    positive, (values,), clusters = _checked(labels, {"scores": scores}, groups)
    return _auc(positive, values, clusters)


def compare_auc(labels: ArrayLike, a: ArrayLike, b: ArrayLike, groups: ArrayLike | None = None) -> AucComparison:
    """DeLong's paired test of whether two scores for the same rows have the same AUC.

    Pandas inputs are paired by label.

    Parameters
    ----------
    labels : array-like of shape (rows,), or a frame of dates × assets
        0 and 1, or booleans. Rows with NaN are left out.
    a, b : array-like of shape (rows,), or frames of dates × assets
        The two scores. NaN beside a label is an error.
    groups : array-like of shape (rows,), optional
        Each row's cluster, such as its date, for a variance that lets the rows of a cluster move together.

    Returns
    -------
    AucComparison
        The AUC of `a` less that of `b`, with its z and two-sided p-value.

    Examples
    --------
    >>> from outsample import stats
    >>> round(stats.compare_auc([0, 0, 1, 1], a=[1, 2, 3, 4], b=[1, 3, 2, 4]).p_value, 2)
    0.48
    """
    positive, (first, second), clusters = _checked(labels, {"a": a, "b": b}, groups)
    return _auc(positive, first, clusters).versus(_auc(positive, second, clusters))


def _auc(positive: Flags, scores: Floats, groups: Ints | None) -> Auc:
    tie = _tie_numbers(scores)
    slot = 2 * tie + positive
    negatives, positives = np.bincount(slot, minlength=2 * int(tie.max()) + 2).reshape(-1, 2).T
    # A row's placement is the share of the other class that it is rightly ordered against.
    negatives_below = (negatives.cumsum() - negatives / 2) / negatives.sum()
    positives_above = 1 - (positives.cumsum() - positives / 2) / positives.sum()
    placements = np.column_stack([positives_above, negatives_below]).ravel()[slot]
    value = float(negatives_below @ positives / positives.sum())
    variance, clustered_variance = _variances(positive, placements - value, groups)
    return Auc(value, variance, clustered_variance, _positive=positive, _placements=placements, _groups=groups)


def _tie_numbers(values: np.ndarray) -> Ints:
    """Numbers from 0 in the order of the values. Small integers need no sort."""
    if values.dtype.kind == "i" and values.itemsize >= 4 and int(values.max()) - int(values.min()) < len(values):
        return (values - values.min()).astype(np.int32, copy=False)
    return np.unique(values, return_inverse=True)[1]


def _variances(positive: Flags, centred: Floats, groups: Ints | None) -> tuple[float, float]:
    """The plain and the clustered variance, from placements less their mean."""
    positives = int(np.count_nonzero(positive))
    negatives = len(positive) - positives
    if min(positives, negatives) < 2:
        return math.nan, math.nan
    side = positive.view(np.uint8)
    squares = np.bincount(side, centred**2)
    plain = float(squares[0] / (negatives * (negatives - 1)) + squares[1] / (positives * (positives - 1)))
    count = 0 if groups is None else np.count_nonzero(np.bincount(groups))
    if groups is None or count < 2:
        return plain, math.nan
    sums = np.bincount(2 * groups + side, centred, 2 * int(groups.max()) + 2).reshape(-1, 2) @ [
        1 / negatives,
        1 / positives,
    ]
    return plain, float(sums @ sums * count / (count - 1))


def _checked(
    labels: ArrayLike, scores: dict[str, ArrayLike], groups: ArrayLike | None
) -> tuple[Flags, list[Floats], Ints | None]:
    """For the rows that have a label: which are positive, each score, and the number of each row's group."""
    labels, *columns, groups = align_cells({"labels": labels, **scores, "groups": groups}, shared=["groups"])
    try:
        classes = np.asarray(labels, float)
        values = [_as_scores(column) for column in columns]
    except (TypeError, ValueError):
        raise InputError("Labels must be 0 and 1 or booleans, and scores must be numbers.") from None
    keys = None if groups is None else np.asarray(groups)
    if classes.ndim != 1 or any(array is not None and array.shape != classes.shape for array in (*values, keys)):
        raise InputError("Labels, scores and groups differ in length. Give one of each for every row.")
    known = ~np.isnan(classes)
    if not known.all():
        classes = classes[known]
        values = [column[known] for column in values]
        keys = None if keys is None else keys[known]
    positive = classes == 1
    if not (positive | (classes == 0)).all():
        raise InputError("Labels must be 0 and 1, or booleans.")
    if positive.all() or not positive.any():
        raise InputError("The labels are all of one class, so the AUC is undefined. Give rows of both.")
    if any(np.isnan(column).any() for column in values):
        raise InputError("A score is missing. Remove those rows.")
    return positive, values, None if keys is None else _tie_numbers(keys)


def _as_scores(scores: ArrayLike) -> np.ndarray:
    """Integers stay so, since they may need no sort."""
    if isinstance(scores, np.ndarray) and scores.dtype.kind == "i":
        return scores
    return np.asarray(scores, float)
