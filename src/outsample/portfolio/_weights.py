"""From forecasts to the weights of the plain book and the decile book, under the study's rules."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from outsample import stats
from outsample._core.arrays import Floats, Ints, demeaned, or_zero, ratio, spans
from outsample.portfolio._settings import Weighting


@dataclass(frozen=True)
class Weights:
    """One book for each of `groups`, which are months unless the book is formed inside sectors or sizes."""

    score: Floats
    """The forecast that each name is held on."""
    stake: Floats
    """1, or the market value."""
    groups: Ints
    long_only: bool

    @cached_property
    def plain(self) -> Floats:
        """The demeaned score, 100% long and 100% short, or its long side; nothing if all scores are equal."""
        tilt = self.stake * or_zero(demeaned(self.score, self.groups, self.stake))
        return self._shares(np.maximum(tilt, 0)) if self.long_only else 2 * self._shares(tilt)

    def benchmark(self, residual: Floats) -> Floats:
        """For each group, what a long-only book earns by being long at all, which is no skill; else zero."""
        if not self.long_only:
            return np.zeros(self.groups.max() + 1)
        return np.bincount(self.groups, self._shares(self.stake) * or_zero(residual)).astype(float)

    def profit(self, residual: Floats) -> Floats:
        """Each row's part of the plain book's return. A name with no outcome earns zero."""
        return self.plain * (or_zero(residual) - self.benchmark(residual)[self.groups])

    def earned(self, returns: Floats) -> Floats:
        """For each group, the plain book's return on `returns`, or its exposure if they are loadings."""
        return np.bincount(self.groups, self.profit(returns)).astype(float)

    def deciles(self, edges: Ints) -> Floats:
        """The top tenth less the bottom tenth between each pair of `edges`, or the top alone."""

        def tenth(scores: Floats) -> Floats:
            chosen = [stats.top_weights(scores[month], (month.stop - month.start) / 10) for month in spans(edges)]
            return self._shares(self.stake * np.concatenate(chosen))

        return tenth(self.score) if self.long_only else tenth(self.score) - tenth(-self.score)

    def turnover(self, edges: Ints, asset: Ints) -> Floats:
        """For each formation, the share of the plain book that differs from the month before's."""
        held, shares = np.zeros(int(asset.max()) + 1), [np.nan]
        for before, now in pairwise(spans(edges)):
            held[asset[before]] = self.plain[before]
            kept = held[asset[now]]
            shares.append(np.abs(self.plain[now] - kept).sum() + np.abs(self.plain[before]).sum() - np.abs(kept).sum())
            held[asset[before]] = 0.0
        return np.array(shares) / (2 if self.long_only else 4)

    def _shares(self, amounts: Floats) -> Floats:
        return amounts * or_zero(ratio(1, np.bincount(self.groups, np.abs(amounts))))[self.groups]


def held_forecasts(forecast: Floats, month: Ints, asset: Ints, edges: Ints, rules: Weighting) -> Floats:
    """A name keeps the forecast it was traded on for `hold_months`, and then until its rank leaves the `buffer`."""
    if rules.hold_months == 1 and not rules.buffer:
        return forecast
    ranks, held = stats.centred_ranks(forecast, edges), forecast.copy()
    traded_on, last_seen = np.zeros(asset.max() + 1, np.int64), np.full(asset.max() + 1, month[0] - 2)
    for rows in spans(edges):
        names, now = asset[rows], month[rows.start]
        old = traded_on[names]
        near = np.abs(ranks[rows] - ranks[old]) < rules.buffer
        keeps = (last_seen[names] == now - 1) & ((now - month[old] < rules.hold_months) | near)
        traded_on[names], last_seen[names] = np.where(keeps, old, np.arange(rows.start, rows.stop)), now
        held[rows] = forecast[traded_on[names]]
    return held
