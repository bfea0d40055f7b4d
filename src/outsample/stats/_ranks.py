"""Ranks, quantile groups and correlation in a cross-section. Row order never matters."""

import math

import numpy as np

from outsample._core.arrays import Floats, Ints, kernel, ratio, run_edges, spans


def centred_ranks(values: Floats, edges: Ints | None = None) -> Floats:
    """(rank − ½)/n − ½ between each pair of `edges`. Ties share a rank, and NaN stays NaN."""
    edges = np.array([0, len(values)]) if edges is None else edges
    # NumPy's vectorised sort gives up on arrays that hold NaN.
    keys = np.where(np.isnan(values), np.inf, values)
    ranks = np.empty(len(values), np.float32)
    for group in spans(edges):
        _rank(keys[group], keys[group].argsort(), ranks[group])
    return ranks


@kernel
def _rank(keys: Floats, order: Ints, ranks: Floats) -> None:
    count = len(order)
    while count and keys[order[count - 1]] == np.inf:
        count -= 1
        ranks[order[count]] = np.nan
    start = 0
    while start < count:
        stop = start + 1
        while stop < count and keys[order[stop]] == keys[order[start]]:
            stop += 1
        for place in range(start, stop):
            ranks[order[place]] = (start + stop - count) / (2 * count)
        start = stop


def quantile_means(scores: Floats, values: Floats, groups: int = 10) -> Floats:
    """The mean of `values` in each of `groups` equal slices by score, lowest first.

    Rows with tied scores are shared in proportion among the slices that they straddle. A row
    with no value holds its place in the order and is left out of the mean.
    """
    order = scores.argsort()
    ties = run_edges(scores[order])
    known = ~np.isnan(values[order])
    bounds = np.linspace(0, len(scores), groups + 1)

    def per_group(amounts: Floats) -> Floats:
        return np.diff(np.interp(bounds, ties, np.append(0.0, amounts.cumsum())[ties]))

    means: Floats = ratio(per_group(np.where(known, values[order], 0.0)), per_group(1.0 * known))
    return means


def top_weights(scores: Floats, count: float) -> Floats:
    """Equal weights, summing to one, on the `count` highest scores. Ties share the last places."""
    bar = np.partition(scores, -math.ceil(count))[-math.ceil(count)]
    above, tied = scores > bar, scores == bar
    return (above + tied * (count - above.sum()) / tied.sum()) / count


def correlation(a: Floats, b: Floats) -> float:
    """Pearson's correlation over the pairs that are complete; NaN if either side is constant."""
    both = ~(np.isnan(a) | np.isnan(b))
    a, b = a[both].astype(float), b[both].astype(float)
    if len(a) < 3 or a.min() == a.max() or b.min() == b.max():
        return math.nan
    a -= a.mean()
    b -= b.mean()
    return float(a @ b / math.sqrt((a @ a) * (b @ b)))
