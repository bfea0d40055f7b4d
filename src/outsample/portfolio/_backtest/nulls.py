"""Random strategies with a real one's turnover and sizing, and the test of skill against them."""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, kernel, run_edges
from outsample._core.calendar import month_of
from outsample.portfolio._backtest.overlays import Run, Runner
from outsample.portfolio._backtest.venue import Venue
from outsample.stats import level_of_one_trial


def null_of(runner: Runner, number: int) -> Runner:
    """The same weights on the same dates, with each spell of holding given to a random name."""
    orders, eligible = runner.orders, runner.venue.eligible
    chance = np.random.default_rng([runner.strategy.seed, 2, number]).random(len(orders.asset))
    asset, filled = np.zeros(len(chance), np.uint32), np.zeros(len(chance), bool)
    _relabel(
        orders.periods, orders.edges, orders.asset, eligible, chance, np.full((4, eligible.shape[1]), -2), asset, filled
    )
    edges = np.append(0, filled.cumsum())[orders.edges]
    return replace(runner, orders=orders._replace(edges=edges, asset=asset[filled], weight=orders.weight[filled]))


@kernel
def _relabel(
    periods: Ints, edges: Ints, real: Ints, eligible: Flags, chance: Floats, work: Ints, asset: Ints, filled: Flags
) -> None:
    stand_in, last_held, taken_at, free = work[0], work[1], work[2], work[3]
    for at in range(len(periods)):
        allowed, count = eligible[periods[at]], 0
        for entry in range(edges[at], edges[at + 1]):
            if last_held[real[entry]] == at - 1 and allowed[stand_in[real[entry]]]:
                asset[entry], filled[entry] = stand_in[real[entry]], True
                taken_at[asset[entry]] = last_held[real[entry]] = at
        for candidate in range(len(allowed)):
            if allowed[candidate] and taken_at[candidate] != at:
                free[count] = candidate
                count += 1
        for entry in range(edges[at], edges[at + 1]):
            if not filled[entry] and count:
                drawn = int(chance[entry] * count)
                asset[entry], filled[entry] = free[drawn], True
                stand_in[real[entry]], last_held[real[entry]] = free[drawn], at
                count -= 1
                free[drawn] = free[count]


class Hedge:
    """Takes the universe's own return out of a run, and with factors those too, month by month."""

    def __init__(self, venue: Venue, dates: slice) -> None:
        tape, self._dates = venue.tape, dates
        month = month_of(tape.days[dates])
        self._starts = run_edges(month)[:-1] if tape.factors else np.arange(len(month))
        self._per_year = 12 if tape.factors else tape.periods_a_year
        columns = [np.ones(len(self._starts)), self._compounded(venue.market)]
        self._known = np.ones(len(self._starts), bool)
        if tape.factors:
            factors, rate = tape.factors.at(month[self._starts]), tape.factors.risk_free_at(month[self._starts])
            columns[1:], self._known = [columns[1] - rate, *factors.T], ~np.isnan(rate)
        self._rate = rate if tape.factors else np.zeros(len(self._starts))
        self._design = np.column_stack(columns)[self._known]
        self._inverse = np.linalg.pinv(self._design)
        self.degrees = len(self._design) - self._design.shape[1]

    @property
    def standard_error(self) -> float:
        """Of a yearly Sharpe ratio over these dates, with no skill."""
        return math.sqrt(self._per_year / max(self.degrees, 1))

    def sharpe(self, run: Run, net_position: float) -> float:
        """Before costs. `net_position` is longs less shorts at full exposure, which cash would earn on."""
        invested = np.add.reduceat(run.exposure[self._dates], self._starts) / np.diff(
            self._starts, append=len(run.exposure[self._dates])
        )
        excess = (self._compounded(run.gross) - net_position * invested * self._rate)[self._known]
        slopes = self._inverse @ excess
        left = excess - self._design @ slopes
        if self.degrees < 3 or left @ left <= 1e-20:
            return 0.0
        return float(slopes[0] / math.sqrt(left @ left / self.degrees) * math.sqrt(self._per_year))

    def _compounded(self, returns: Floats) -> Floats:
        return np.multiply.reduceat(1 + returns[self._dates], self._starts) - 1


def z_against(value: float, nulls: Floats, standard_error: float) -> float:
    """On a normal curve fitted to the nulls. It is never narrower than chance: nulls share the market's timing."""
    return float((value - nulls.mean()) / max(nulls.std(ddof=1), standard_error))


def z_needed(level: float, trials: int) -> float:
    return -NormalDist().inv_cdf(level_of_one_trial(level, trials))
