"""What a book earns once the loadings of its orders are hedged. Every skill test of a book starts here."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, kernel, run_edges
from outsample.market import Fills, Formations
from outsample.portfolio import Performance


class AssetLoadings(NamedTuple):
    """What is hedged of each name at each formation. A name with no row, or no outcome, is not hedged."""

    rows: Formations
    values: Floats
    """Rows × factors. NaN counts as zero."""
    has_outcome: Flags
    sector: Ints | None = None
    """Each row's, if sectors are hedged too."""


class Benchmark(NamedTuple):
    """The whole universe, by test period. Being long it is no skill, so a long-only book is measured against it."""

    residual: Floats
    loadings: Floats


@dataclass(frozen=True)
class HedgedReturns:
    """One book, by test period."""

    unhedged: Floats
    """Before costs."""
    unhedged_net: Floats
    financing: Floats
    """The risk-free rate on its net position."""
    hedged: Floats
    """Before costs, and less financing and the hedge."""
    hedged_net: Floats
    hedge_returns: Floats
    """Periods × factors: its loading, as known beforehand, times the factor's return."""
    traded: Floats


@dataclass(frozen=True)
class Hedge:
    """Test periods are runs of bars: the schedule's periods, or single bars."""

    fills: Fills
    closing_bars: Ints
    """The last bar of each test period."""
    loadings: AssetLoadings
    factors: Floats
    """Test periods × factors."""
    risk_free: Floats
    sector_returns: Floats | None = None
    """Test periods × sectors."""
    benchmark: Benchmark | None = None

    def returns(self, performance: Performance) -> HedgedReturns:
        exposures = self._mean_exposures(performance)
        width = self.factors.shape[1]
        loadings = exposures[:, :width]
        net_position = exposures[:, width]
        financing = net_position * self.risk_free
        hedge = financing + np.einsum("pk,pk->p", loadings, self.factors)
        if self.sector_returns is not None:
            hedge += np.einsum("ps,ps->p", exposures[:, width + 1 :], self.sector_returns)
        if self.benchmark is not None:
            hedge += net_position * self.benchmark.residual
            loadings = loadings - net_position[:, None] * self.benchmark.loadings
        gross = self.compounded(performance.gross)
        net = self.compounded(performance.net)
        # The hedge is as late as the book, and on the capital that its costs have left.
        kept = (1 - self._summed(performance.delay_share)) * (1 + self.compounded(-performance.cost))
        return HedgedReturns(
            unhedged=gross,
            unhedged_net=net,
            financing=financing,
            hedged=gross - hedge,
            hedged_net=net - kept * hedge,
            hedge_returns=loadings * self.factors,
            traded=self._summed(performance.traded),
        )

    def compounded(self, returns: Floats) -> Floats:
        """From bars to test periods."""
        if len(self.closing_bars) == len(returns) and self._lengths.all():
            return returns
        growth = np.multiply.reduceat(1 + returns[: self.closing_bars[-1] + 1], self._starts)
        return np.where(self._lengths > 0, growth - 1, 0.0)

    def _summed(self, values: Floats) -> Floats:
        sums = np.add.reduceat(values[: self.closing_bars[-1] + 1], self._starts)
        sums[self._lengths == 0] = 0.0
        return sums

    @cached_property
    def _lengths(self) -> Ints:
        return np.diff(self.closing_bars, prepend=-1)

    @cached_property
    def _starts(self) -> Ints:
        return np.minimum(self.closing_bars - self._lengths + 1, self.closing_bars[-1])

    def _mean_exposures(self, performance: Performance) -> Floats:
        """Test periods × (factors, the net position, sectors): the mean over its bars of the order in force."""
        weights = performance.weights
        period_of_bar = self.fills.period_of_bar
        order = performance.fill_bars.searchsorted(np.arange(len(period_of_bar)), "right") - 1
        # An order keeps the loadings that it was formed with, until it has been held for over a period.
        signal_bars = np.append(performance.fill_bars, 0)[order] - 1
        known_at = np.maximum(self.fills.closing_bars.searchsorted(signal_bars, "right") - 1, period_of_bar - 2)
        edges = run_edges(order, known_at)
        rows, loadings, has_outcome, sector = self.loadings
        sectors = 0 if self.sector_returns is None else self.sector_returns.shape[1]
        sums = np.zeros((len(edges) - 1, loadings.shape[1] + 1 + sectors))
        _sum_exposures(
            order[edges[:-1]],
            known_at[edges[:-1]],
            weights.edges.astype(np.int64),
            weights.asset.astype(np.int32, copy=False),
            weights.weight,
            rows.history.edges,
            rows.history.first.astype(np.int64),
            rows.row_of_cell,
            loadings,
            has_outcome,
            np.empty(0, np.int64) if sector is None else sector,
            sums,
        )
        by_bar = sums.repeat(np.diff(edges), axis=0)
        fill_bars = performance.fill_bars[performance.fill_bars < len(by_bar)]
        old_share = self.fills.old_book_share[fill_bars, None]
        by_bar[fill_bars] = (1 - old_share) * by_bar[fill_bars] + old_share * by_bar[fill_bars - 1]
        return self._summed(by_bar * performance.active[:, None]) / np.maximum(self._lengths, 1)[:, None]


@kernel
def _sum_exposures(
    orders: Ints,
    periods: Ints,
    edges: Ints,
    assets: Ints,
    weights: Floats,
    cell_edges: Ints,
    first_period: Ints,
    row_of_cell: Ints,
    loadings: Floats,
    has_outcome: Flags,
    sector: Ints,
    sums: Floats,
) -> None:
    """For each of some `orders`, its weights times the loadings of one of `periods`."""
    width = loadings.shape[1]
    for at in range(len(orders)):
        if orders[at] < 0:
            continue
        for entry in range(edges[orders[at]], edges[orders[at] + 1]):
            asset = assets[entry]
            cell = cell_edges[asset] + periods[at] - first_period[asset]
            if not cell_edges[asset] <= cell < cell_edges[asset + 1]:
                continue
            row = row_of_cell[cell]
            if row == len(loadings) or not has_outcome[row]:
                continue
            sums[at, width] += weights[entry]
            if len(sector):
                sums[at, width + 1 + sector[row]] += weights[entry]
            if not np.isnan(loadings[row, 0]):
                for factor in range(width):
                    sums[at, factor] += weights[entry] * loadings[row, factor]
