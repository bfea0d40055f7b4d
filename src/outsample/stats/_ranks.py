"""Ranks, quantile groups and correlation in a cross-section. Row order never matters."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, kernel, ratio, run_edges, spans, summing_kernel

_AT_A_TIME = 1 << 16
_ALL_BUT_THE_SIGN, _INFINITY = 2**63 - 1, 0x7FF << 52


def centred_ranks(values: Floats, edges: Ints | None = None) -> Floats:
    """(rank − ½)/n − ½ between each pair of `edges` of the last axis. Ties share a rank, and NaN stays NaN."""
    rows = np.atleast_2d(values)
    edges = np.array([0, rows.shape[1]]) if edges is None else edges
    ranks = np.empty(rows.shape, np.float32)
    # A few groups at a time, so that each step finds them in the processor's cache.
    for some in spans(np.append(run_edges(edges[:-1] * len(rows) // _AT_A_TIME)[:-1], len(edges) - 1)):
        inner = edges[some.start : some.stop + 1]
        part = slice(inner[0], inner[-1])
        ranks[:, part] = _ranked(np.array(rows[:, part], float, order="C"), inner - inner[0])
    return ranks.reshape(values.shape)


def _ranked(values: Floats, edges: Ints) -> Floats:
    """Sorting numbers is three times as fast as finding their order, so each carries its place in its last bits."""
    mask = (1 << int(np.diff(edges).max(initial=0)).bit_length()) - 1
    keys, ranks = np.empty(values.shape, np.int64), np.empty(values.shape, np.float32)
    _pack(values.view(np.int64), edges, mask, keys)
    for group in spans(edges):
        keys[:, group].sort()
    for row, at in np.argwhere(_rank(values, keys, edges, mask, ranks, np.empty((len(values), len(edges) - 1), bool))):
        # Values that differ only in those bits.
        own = np.s_[row : row + 1, edges[at] : edges[at + 1]]
        _rank(
            values[own], values[own].argsort(), edges[at : at + 2] - edges[at], mask, ranks[own], np.empty((1, 1), bool)
        )
    return ranks


@kernel
def _pack(bits: Ints, edges: Ints, mask: int, keys: Ints) -> None:
    """Integers in the order of the floats whose `bits` they have, with NaN last."""
    for row in range(len(bits)):
        for group in range(len(edges) - 1):
            own, packed = bits[row, edges[group] : edges[group + 1]], keys[row, edges[group] : edges[group + 1]]
            for at in range(len(own)):
                size = own[at] & _ALL_BUT_THE_SIGN
                packed[at] = (-size if own[at] < 0 and size <= _INFINITY else size) & ~mask | at


@kernel
def _rank(values: Floats, keys: Ints, edges: Ints, mask: int, ranks: Floats, disordered: Flags) -> Flags:
    for row in range(len(values)):
        for group in range(len(edges) - 1):
            first, last = edges[group], edges[group + 1]
            own, order, ranked = values[row, first:last], keys[row, first:last], ranks[row, first:last]
            count, start, wrong = len(order), 0, False
            while count and not own[order[count - 1] & mask] < np.inf:
                count -= 1
                ranked[order[count] & mask] = np.nan
            for at in range(count):
                here = np.uint64(order[at] & mask)
                value, following = own[here], own[np.uint64(order[at + 1] & mask)] if at + 1 < count else np.inf
                wrong |= following < value
                if following != value:
                    ranked[here] = (start + at + 1 - count) / (2 * count)
                    for tied in range(start, at):
                        ranked[order[tied] & mask] = ranked[here]
                    start = at + 1
            disordered[row, group] = wrong
    return disordered


@dataclass(frozen=True)
class RankScores:
    """Signals × cross-sections, over the rows that have both a signal and a return."""

    rank_ic: Floats
    """Spearman's correlation."""
    means: Floats
    """× quantiles, lowest first: the mean return. Tied rows stay together, so a quantile may be empty."""
    counts: Floats


def rank_scores(
    signals: Floats, returns: Floats, edges: Ints | None = None, groups: int = 10, ranks: Floats | None = None
) -> RankScores:
    """`signals` is one value for each row, or signals × rows. Each cross-section lies between two `edges`.

    `ranks` are the signals' `centred_ranks`, if the caller has them.
    """
    edges, signals = np.array([0, len(returns)]) if edges is None else edges, np.atleast_2d(signals)
    lacking, unscored = np.isnan(signals), np.isnan(returns)
    if unscored.any():
        signals, ranks = np.where(unscored, np.nan, signals), None
    ranks = centred_ranks(signals, edges) if ranks is None else np.atleast_2d(ranks)
    outcomes = centred_ranks(np.where(lacking, np.nan, returns) if lacking.any() else returns[None], edges)
    shape = (len(signals), len(edges) - 1)
    rank_ic, (sums, counts) = np.empty(shape), np.zeros((2, *shape, groups))
    _score_ranks(ranks, outcomes, np.array(returns, float), edges, rank_ic, sums, counts)
    return RankScores(rank_ic, ratio(sums, counts), counts)


@kernel
def quantile_of(rank: float, count: int, groups: int) -> Any:
    """From 0, for a centred rank among `count` rows, as pandas' qcut cuts them: a row on a bound goes below it."""
    twice_its_place = np.rint(np.float64(rank) * (2 * count)) + (count - 1)
    return np.int32(max(twice_its_place * groups - 0.5, 0.0) * (1 / max(2 * count - 2, 1)))


@summing_kernel
def _score_ranks(
    ranks: Floats, outcomes: Floats, returns: Floats, edges: Ints, rank_ic: Floats, sums: Floats, counts: Floats
) -> None:
    for signal in range(len(ranks)):
        for date in range(len(edges) - 1):
            first, last = edges[date], edges[date + 1]
            x, y = ranks[signal, first:last], outcomes[min(signal, len(outcomes) - 1), first:last]
            earned, total, rows = returns[first:last], sums[signal, date], counts[signal, date]
            count, xx, xy, yy = 0, 0.0, 0.0, 0.0
            for at in range(len(x)):
                known = x[at] == x[at]
                a, b = np.float64(x[at]) if known else 0.0, np.float64(y[at]) if known else 0.0
                count, xx, xy, yy = count + known, xx + a * a, xy + a * b, yy + b * b
            rank_ic[signal, date] = xy / np.sqrt(xx * yy) if count >= 3 else np.nan
            for at in range(len(x)):
                if x[at] == x[at]:
                    quantile = np.uint64(quantile_of(x[at], count, len(total)))
                    total[quantile] += earned[at]
                    rows[quantile] += 1


def quantile_means(scores: Floats, values: Floats, groups: int = 10, weights: Floats | None = None) -> Floats:
    """The weighted mean of `values` in each of `groups` equal slices by score, lowest first.

    Rows with tied scores are shared in proportion among the slices that they straddle. A row
    with no value holds its place in the order and is left out of the mean.
    """
    order, weights = scores.argsort(), np.ones(len(scores)) if weights is None else weights
    ties = run_edges(scores[order])
    known = ~np.isnan(values[order])
    bounds = np.linspace(0, len(scores), groups + 1)

    def per_group(amounts: Floats) -> Floats:
        return np.diff(np.interp(bounds, ties, np.append(0.0, amounts.cumsum())[ties]))

    means: Floats = ratio(per_group(np.where(known, (values * weights)[order], 0.0)), per_group(weights[order] * known))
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
