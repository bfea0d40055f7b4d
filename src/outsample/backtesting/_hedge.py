"""The skill test of a strategy: its returns before costs, less what its changing loadings earned."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outsample import stats
from outsample._core.arrays import Floats, Ints, or_zero, ratio, run_edges, span_of_rows
from outsample._core.dates import month_of
from outsample.backtesting._overlays import Run, Runner
from outsample.backtesting._venue import Venue
from outsample.features import winsorize
from outsample.market import Tape
from outsample.models import Model
from outsample.risk import frozen_loadings

_CLIPPED_SHARE = 0.01


@dataclass(frozen=True)
class AssetLoadings:
    """On the study's factors, or without any on the average name's return."""

    values: Floats
    """Rows × factors, with a last row of zeros."""
    row: Ints
    """Months × assets: the row that was known when the month began."""

    @classmethod
    def of(cls, tape: Tape, settings: Model) -> "AssetLoadings":
        monthly = tape.monthly_returns
        month, asset = np.nonzero(~np.isnan(monthly))
        edges, excess = month.searchsorted(np.arange(len(monthly) + 1)), monthly[month, asset]
        if tape.factors:
            months = tape.first_month + np.arange(len(monthly))
            factors = or_zero(tape.factors.at(months))
            excess -= tape.factors.risk_free_at(months)[month]
        excess = winsorize(excess, edges, _CLIPPED_SHARE)
        if not tape.factors:
            factors = or_zero(ratio(np.bincount(month, excess, len(monthly)), np.diff(edges)))[:, None]
        values = or_zero(frozen_loadings(edges, asset, excess, factors, settings))
        row = np.full(monthly.shape, -1, np.int32)
        row[month, asset] = np.arange(len(month))
        return cls(np.vstack([values, np.zeros(values.shape[1])]), row)


class Hedge:
    """Over some dates of a venue. Its periods are months if there are factors, and otherwise the dates themselves."""

    def __init__(self, venue: Venue, dates: slice, loadings: AssetLoadings) -> None:
        tape, self._venue, self._dates, self._loadings = venue.tape, venue, dates, loadings
        month = month_of(tape.days[dates])
        self._starts = run_edges(month)[:-1] if tape.factors else np.arange(len(month))
        self.months: Ints = month[self._starts]
        self.per_year = 12 if tape.factors else tape.periods_a_year
        self._rate = tape.factors.risk_free_at(self.months) if tape.factors else np.zeros(len(self.months))
        universe = (self._compounded(venue.market) - self._rate)[:, None]
        self._hedged = tape.factors.at(self.months) if tape.factors else universe
        # Being long the universe is no skill, whatever the factors make of it.
        self.factors = np.hstack([universe, self._hedged]) if tape.factors else universe
        self.other_factors = tape.factors.others_at(self.months) if tape.factors else universe[:, :0]

    @cached_property
    def _first_dates(self) -> Ints:
        return np.arange(len(self._venue.tape.days))[self._dates][self._starts]

    def returns(self, runner: Runner) -> tuple[Floats, Floats]:
        """The hedged excess return of each period before costs, and periods × factors of hedge returns."""
        run, orders = runner.ordinary, runner.orders
        hedges = self._exposures(runner, run) * self._hedged
        lengths = np.diff(self._starts, append=len(run.exposure[self._dates]))
        invested = np.add.reduceat(run.exposure[self._dates], self._starts) / lengths
        net_position = orders.weight.sum() / len(orders.periods)
        return self.gross(run) - net_position * invested * self._rate - hedges.sum(axis=1), hedges

    def gross(self, run: Run) -> Floats:
        return self._compounded(run.gross)

    def test(self, runner: Runner) -> stats.Alpha:
        hedged, hedges = self.returns(runner)
        return stats.skill_test(hedged, self.factors, hedges)

    def sharpe(self, test: stats.Alpha) -> float:
        """The alpha over the deviation of what the controls leave, for a year; zero if there is no test."""
        if np.isnan(test.t):
            return 0.0
        left = test.adjusted - np.nanmean(test.adjusted)
        return float(test.value / np.sqrt(np.nansum(left**2) / test.degrees / self.per_year))

    def _exposures(self, runner: Runner, run: Run) -> Floats:
        """Periods × factors, from the last order that was known before each period began."""
        venue, orders, daily = self._venue, runner.orders, self._venue.tape.history.daily
        # A daily order of a month's last close is filled on the next month's first day, and holds for nearly all of it.
        known_on = venue.signal_days[orders.periods] if daily else venue.fills(orders)
        order = known_on.searchsorted(self._first_dates) - 1
        month = self.months - venue.tape.first_month
        distinct = run_edges(order, month)
        order, month = order[distinct[:-1]], month[distinct[:-1]]
        sizes = np.where(order >= 0, np.diff(orders.edges)[order], 0)
        place = span_of_rows(edges := np.append(0, sizes.cumsum()))
        entry = np.arange(edges[-1]) + (orders.edges[order] - edges[:-1])[place]
        loadings = self._loadings.values[self._loadings.row[month[place], orders.asset[entry]]]
        sums = np.column_stack([np.bincount(place, orders.weight[entry] * each, len(order)) for each in loadings.T])
        scale = run.exposure[np.maximum(self._first_dates - (not daily), 0)]
        return sums.repeat(np.diff(distinct), axis=0) * scale[:, None]

    def _compounded(self, returns: Floats) -> Floats:
        return np.multiply.reduceat(1 + returns[self._dates], self._starts) - 1
