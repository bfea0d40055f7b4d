"""Ranks, quantile groups and correlation in a cross-section. Row order never matters."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from outsample._core.arrays import Flags, Floats, Ints, kernel, ratio, run_edges, spans, summing_kernel
from outsample._core.labels import align, aligned_arrays, as_wide, is_long

_VALUES_PER_BATCH = 1 << 16
_ALL_BUT_THE_SIGN = 2**63 - 1
_INFINITY = 0x7FF << 52


def centred_ranks(values: ArrayLike, edges: Ints | None = None) -> Floats:
    """Ranks scaled to lie between −½ and ½: (rank − ½) / n − ½. Ties share their mean rank.

    Parameters
    ----------
    values : array-like of shape (n,) or (rows, n)
        Ranked along the last axis, so a frame of dates × assets is ranked within each date. So is a
        Series by date and asset. NaN stays NaN, and is not counted in n.
    edges : ndarray of int, optional
        Where each cross-section starts on the last axis, followed by n. By default there is only one.

    Returns
    -------
    ndarray of float32
        The ranks, in the shape and order of `values`.

    Examples
    --------
    >>> from outsample import stats
    >>> stats.centred_ranks([30, 10, 20, 20]).tolist()
    [0.375, -0.375, 0.0, 0.0]
    """
    if edges is None and is_long(values):
        return _ranks_within_dates(values)
    values = np.asarray(values)
    rows = np.atleast_2d(values)
    if edges is None:
        edges = np.array([0, rows.shape[1]])
    ranks = np.empty(rows.shape, np.float32)
    # A few cross-sections at a time, so that each step finds them in the processor's cache.
    batch_of_section = edges[:-1] * len(rows) // _VALUES_PER_BATCH
    for batch in spans(np.append(run_edges(batch_of_section)[:-1], len(edges) - 1)):
        inner = edges[batch.start : batch.stop + 1]
        part = slice(inner[0], inner[-1])
        ranks[:, part] = _rank_batch(np.array(rows[:, part], float, order="C"), inner - inner[0])
    return ranks.reshape(values.shape)


def _ranks_within_dates(series: Any) -> Floats:
    import pandas as pd

    table = as_wide(series, "values")
    table = pd.DataFrame(centred_ranks(table.to_numpy()), table.index, table.columns)
    _, ranks = align({"values": series, "ranks": table.stack()})
    return ranks.to_numpy()


def _rank_batch(values: Floats, edges: Ints) -> Floats:
    """Sorting is three times as fast as `argsort`, so each value carries its position in its last bits."""
    mask = (1 << int(np.diff(edges).max(initial=0)).bit_length()) - 1
    keys = np.empty(values.shape, np.int64)
    ranks = np.empty(values.shape, np.float32)
    disordered = np.empty((len(values), len(edges) - 1), bool)
    _pack(values.view(np.int64), edges, mask, keys)
    for section in spans(edges):
        keys[:, section].sort()
    _rank(values, keys, edges, mask, ranks, disordered)
    # Values that differ only in those last bits need the exact order.
    for row, group in np.argwhere(disordered):
        cells = np.s_[row : row + 1, edges[group] : edges[group + 1]]
        bounds = edges[group : group + 2] - edges[group]
        _rank(values[cells], values[cells].argsort(), bounds, mask, ranks[cells], np.empty((1, 1), bool))
    return ranks


@kernel
def _pack(bits: Ints, edges: Ints, mask: int, keys: Ints) -> None:
    """Integers in the order of the floats whose `bits` they have, with NaN last."""
    for row in range(len(bits)):
        for group in range(len(edges) - 1):
            section = bits[row, edges[group] : edges[group + 1]]
            packed = keys[row, edges[group] : edges[group + 1]]
            for at in range(len(section)):
                size = section[at] & _ALL_BUT_THE_SIGN
                packed[at] = (-size if section[at] < 0 and size <= _INFINITY else size) & ~mask | at


@kernel
def _rank(values: Floats, keys: Ints, edges: Ints, mask: int, ranks: Floats, disordered: Flags) -> None:
    """Fill `ranks` from the sorted `keys`, and flag each cross-section whose keys misorder its values."""
    for row in range(len(values)):
        for group in range(len(edges) - 1):
            first = edges[group]
            last = edges[group + 1]
            section = values[row, first:last]
            order = keys[row, first:last]
            ranked = ranks[row, first:last]
            count = len(order)
            start = 0
            wrong = False
            while count and not section[order[count - 1] & mask] < np.inf:
                count -= 1
                ranked[order[count] & mask] = np.nan
            for at in range(count):
                here = np.uint64(order[at] & mask)
                value = section[here]
                following = section[np.uint64(order[at + 1] & mask)] if at + 1 < count else np.inf
                wrong |= following < value
                if following != value:
                    ranked[here] = (start + at + 1 - count) / (2 * count)
                    for tied in range(start, at):
                        ranked[order[tied] & mask] = ranked[here]
                    start = at + 1
            disordered[row, group] = wrong


@dataclass(frozen=True)
class RankScores:
    """Signals × cross-sections, over the rows that have both a signal and a return."""

    rank_ic: Floats
    """Spearman's correlation."""
    means: Floats
    """The mean return of each quantile, lowest first, on a third axis. Ties stay together, so one may be empty."""
    counts: Floats
    """The number of rows behind each of those means."""


def rank_scores(
    signals: Floats, returns: Floats, edges: Ints | None = None, groups: int = 10, ranks: Floats | None = None
) -> RankScores:
    """`signals` is one value for each row, or signals × rows. Each cross-section lies between two `edges`.

    `ranks` are the signals' `centred_ranks`, if the caller has them.
    """
    if edges is None:
        edges = np.array([0, len(returns)])
    signals = np.atleast_2d(signals)
    no_signal = np.isnan(signals)
    no_return = np.isnan(returns)
    if no_return.any():
        signals = np.where(no_return, np.nan, signals)
        ranks = None
    ranks = centred_ranks(signals, edges) if ranks is None else np.atleast_2d(ranks)
    # If no signal has a gap, they all share one ranking of the returns.
    outcomes = centred_ranks(np.where(no_signal, np.nan, returns) if no_signal.any() else returns[None], edges)
    shape = (len(signals), len(edges) - 1)
    rank_ic = np.empty(shape)
    sums, counts = np.zeros((2, *shape, groups))
    _score_ranks(ranks, outcomes, np.array(returns, float), edges, rank_ic, sums, counts)
    return RankScores(rank_ic, ratio(sums, counts), counts)


@kernel
def quantile_of(rank: float, count: int, groups: int) -> Any:
    """The quantile, from 0, of a centred rank among `count` rows. As in `qcut`, a row on a bound goes below it."""
    twice_its_place = np.rint(np.float64(rank) * (2 * count)) + (count - 1)
    return np.int32(max(twice_its_place * groups - 0.5, 0.0) * (1 / max(2 * count - 2, 1)))


@summing_kernel
def _score_ranks(
    ranks: Floats, outcomes: Floats, returns: Floats, edges: Ints, rank_ic: Floats, sums: Floats, counts: Floats
) -> None:
    for signal in range(len(ranks)):
        for date in range(len(edges) - 1):
            first = edges[date]
            last = edges[date + 1]
            x = ranks[signal, first:last]
            y = outcomes[min(signal, len(outcomes) - 1), first:last]
            earned = returns[first:last]
            total = sums[signal, date]
            rows = counts[signal, date]
            count = 0
            xx = 0.0
            xy = 0.0
            yy = 0.0
            for at in range(len(x)):
                known = x[at] == x[at]
                a = np.float64(x[at]) if known else 0.0
                b = np.float64(y[at]) if known else 0.0
                count = count + known
                xx = xx + a * a
                xy = xy + a * b
                yy = yy + b * b
            rank_ic[signal, date] = xy / np.sqrt(xx * yy) if count >= 3 else np.nan
            for at in range(len(x)):
                if x[at] == x[at]:
                    quantile = np.uint64(quantile_of(x[at], count, len(total)))
                    total[quantile] += earned[at]
                    rows[quantile] += 1


def quantile_means(scores: ArrayLike, values: ArrayLike, groups: int = 10, weights: ArrayLike | None = None) -> Floats:
    """The mean of `values` in each of several equal slices of the rows, sorted by score.

    Rows with tied scores are shared in proportion among the slices that they straddle. All rows are
    pooled, and pandas inputs are paired by label.

    Parameters
    ----------
    scores : array-like of shape (rows,), or a frame of dates × assets
        What the rows are sorted by. A row whose score is NaN is left out.
    values : array-like of shape (rows,), or a frame of dates × assets
        What is averaged. A row whose value is NaN keeps its place in the order, and is left out of the mean.
    groups : int, default 10
        The number of slices.
    weights : array-like of shape (rows,), or a frame of dates × assets, optional
        Each row's weight in its mean. By default they are equal.

    Returns
    -------
    ndarray of shape (groups,)
        The means, from the lowest scores to the highest.

    Examples
    --------
    >>> from outsample import stats
    >>> stats.quantile_means([4, 1, 3, 2], [40, 10, 30, 20], groups=2).tolist()
    [15.0, 35.0]
    """
    scores, values, weights = aligned_arrays({"scores": scores, "values": values, "weights": weights})
    if weights is None:
        weights = np.ones(len(scores))
    order = scores.argsort()[: np.count_nonzero(scores == scores)]  # NaN sorts last.
    ties = run_edges(scores[order])
    known = ~np.isnan(values[order])
    bounds = np.linspace(0, len(order), groups + 1)

    def sum_by_group(amounts: Floats) -> Floats:
        running = np.append(0.0, amounts.cumsum())
        return np.diff(np.interp(bounds, ties, running[ties]))

    totals = sum_by_group(np.where(known, (values * weights)[order], 0.0))
    return ratio(totals, sum_by_group(weights[order] * known))


def top_weights(scores: Floats, count: float) -> Floats:
    """Equal weights, summing to one, on the `count` highest scores. Ties share the last places."""
    cutoff = np.partition(scores, -math.ceil(count))[-math.ceil(count)]
    above = scores > cutoff
    tied = scores == cutoff
    share_if_tied = (count - np.count_nonzero(above)) / np.count_nonzero(tied)
    return (above + tied * share_if_tied) / count


def correlation(a: ArrayLike, b: ArrayLike) -> float:
    """Pearson's correlation over the pairs in which neither value is NaN.

    Parameters
    ----------
    a, b : array-like of shape (rows,), or frames of dates × assets
        The two variables. Pandas inputs are paired by label.

    Returns
    -------
    float
        NaN if either variable is constant, or if there are fewer than three pairs.

    Examples
    --------
    >>> from outsample import stats
    >>> stats.correlation([1, 2, 3, 4], [1, 3, 2, float("nan")])
    0.5
    """
    a, b = aligned_arrays({"a": a, "b": b})
    both = ~(np.isnan(a) | np.isnan(b))
    a = a[both].astype(float)
    b = b[both].astype(float)
    if len(a) < 3 or a.min() == a.max() or b.min() == b.max():
        return math.nan
    a -= a.mean()
    b -= b.mean()
    return float(a @ b / math.sqrt((a @ a) * (b @ b)))
