"""What the best of several return series reaches by luck, found by flipping the sign of whole months."""

import math
from functools import lru_cache

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, or_zero, ratio, run_edges, spans
from outsample._core.dates import year_of
from outsample.stats._inference import p_value

FLIPS = 2000
# The flips cannot see far into the tail, so similarity is measured at this level, whichever a test then uses.
_LEVEL = 0.025
_CELLS_PER_BATCH = 1 << 21


@lru_cache(maxsize=512)
def _signs_of_year(year: int) -> Floats:
    return np.random.default_rng([4, year]).choice(np.array([-1, 1], np.float32), (12, FLIPS))


def month_signs(months: Ints) -> Floats:
    """Flips × months. A month has the same signs in every call, so adding a series never lowers a maximum."""
    return np.array([_signs_of_year(int(year_of(month)))[month % 12] for month in months]).reshape(-1, FLIPS).T


def standardised(series: Floats) -> Floats:
    """Each column of months × series, demeaned and of unit length, with zero for a missing month."""
    known = ~np.isnan(series)
    centred = or_zero(series).astype(np.float32)
    centred -= known * (centred.sum(axis=0) / np.maximum(known.sum(axis=0), 1)).astype(np.float32)
    centred *= or_zero(ratio(1, np.sqrt(np.einsum("tn,tn->n", centred, centred))))
    return centred


def as_t(flipped_sum: Floats, periods: float) -> Floats:
    """The t of the mean of a series of unit length, from its sum."""
    return flipped_sum * np.sqrt((periods - 1) / np.maximum(periods - flipped_sum**2, 1e-9))


def largest_t(series: Floats, months: Ints) -> Floats:
    """2 × flips: the largest t among the columns of months × series, in each flip and in its mirror image."""
    signs = month_signs(months)
    unit = standardised(series)
    largest = np.full((2, FLIPS), -np.inf)
    step = _CELLS_PER_BATCH // FLIPS
    for first in range(0, unit.shape[1], step):
        sums = signs @ unit[:, first : first + step]
        np.maximum(largest, [sums.max(axis=1), -sums.min(axis=1)], out=largest)
    return as_t(largest, _median_length(series))


def _median_length(series: Floats) -> int:
    return max(int(np.median((~np.isnan(series)).sum(axis=0))), 2)


def tries_behind(maxima: Floats, periods: int, sides: int = 1) -> float:
    """How many independent tries have a best t as high as these `maxima`, which are sizes if `sides` is 2."""
    single = p_value(float(np.quantile(maxima, 1 - _LEVEL)), periods - 1, sides=sides)
    return max(1.0, math.log1p(-_LEVEL) / math.log1p(-min(max(single, 1e-300), 0.5)))


def effective_tries(series: Floats, months: Ints, sides: int = 1) -> float:
    """How many independent tries the columns of months × series are worth: from 1, for copies, to their number.

    Each month gets a random sign, the same for every series, and the largest t of each flip is
    taken. With `sides` = 2 it is the largest in size. NaN is a missing month.
    """
    if series.shape[1] < 2:
        return float(series.shape[1])
    maxima = largest_t(series, months)
    tries = tries_behind(maxima if sides == 1 else maxima.max(axis=0), _median_length(series), sides)
    return min(tries, float(series.shape[1]))


class Reselection:
    """Repeats, in each flip, a choice among many series that was made by their t.

    A series that ranked k-th by |t| is stood in for, in each flip, by the one that ranks k-th there.
    """

    def __init__(self, series: Floats, t: Floats, months: Ints, fixed: int = 0) -> None:
        """`series` is months × series, and `t` their t. The last `fixed` were no part of the choice."""
        self._months = months
        self._signs = month_signs(months)
        self._unit = standardised(series)
        self._sums = self._signs @ self._unit
        candidates = series.shape[1] - fixed
        ranks = np.argsort(-np.abs(or_zero(t[:candidates])), kind="stable").argsort()
        same_rank = np.argsort(-np.abs(self._sums[:, :candidates]), axis=1)[:, ranks]
        self._stand_ins = np.hstack([same_rank, np.tile(np.arange(candidates, candidates + fixed), (FLIPS, 1))])

    def _blend(self, group: list[int], flips: slice) -> Floats:
        """Flips × months: the stand-ins of some series, flipped, and added up with hindsight as a formula can be."""
        chosen = self._stand_ins[flips, group]
        weights = np.take_along_axis(self._sums[flips], chosen, axis=1)
        blend = np.einsum("fg,fgt->ft", weights, self._unit.T[chosen]) * self._signs[flips]
        return blend * or_zero(ratio(1, np.linalg.norm(blend, axis=1, keepdims=True)))

    def _batches(self, width: int) -> list[slice]:
        step = max(1, _CELLS_PER_BATCH // (width * len(self._months)))
        return [slice(first, first + step) for first in range(0, FLIPS, step)]

    def t_of_blend(self, group: list[int]) -> Floats:
        """In each flip, the t of one column that is made of the series in `group`."""
        sums = [self._blend(group, flips).sum(axis=1) for flips in self._batches(len(group))]
        return as_t(np.concatenate(sums), len(self._months))

    def t_of_model(self, groups: list[list[int]], scored: Flags) -> Floats:
        """In each flip, the t over the `scored` months of a model that weighs each group's blend by its mean so far."""
        years = list(spans(run_edges(year_of(self._months))))
        sums = []
        for flips in self._batches(sum(map(len, groups))):
            columns = np.stack([self._blend(group, flips) for group in groups], axis=1)
            earned = np.empty_like(columns[:, 0])
            so_far = np.zeros_like(columns[:, :, 0])
            for year in years:
                weights = so_far * or_zero(ratio(1, np.linalg.norm(so_far, axis=1, keepdims=True)))
                earned[:, year] = np.einsum("fg,fgt->ft", weights, columns[:, :, year])
                so_far += columns[:, :, year].sum(axis=2)
            earned = earned[:, scored]
            sums.append(or_zero(ratio(earned.sum(axis=1), np.linalg.norm(earned, axis=1))))
        return as_t(np.concatenate(sums), max(int(scored.sum()), 2))
