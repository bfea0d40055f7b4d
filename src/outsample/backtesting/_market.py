"""Where and when a strategy trades: its dates, fills, costs and universe."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints
from outsample._core.dates import TRADING_DAYS_A_MONTH, month_of
from outsample._core.errors import InputError
from outsample.backtesting._settings import Strategy
from outsample.market import Tape
from outsample.portfolio import BASIS_POINT, SOURCES, Costs, Earnings, Grid, Targets, earn, half_spreads

_RISK_MONTHS = 12


@dataclass(frozen=True)
class Venue:
    tape: Tape
    signal_days: Ints
    lag: int
    """Periods from a signal to its fill."""
    cost: Floats
    """Months × assets, as known at each month's close; a last row serves before any has closed."""
    borrow: Floats | None
    """The same, for one period."""
    warnings: list[str]

    @classmethod
    def of(
        cls, tape: Tape, strategy: Strategy, costs: Costs, yearly_fees: Floats | None, signal_days: Ints | None = None
    ) -> "Venue":
        if tape.history.daily and strategy.same_close:
            raise InputError(
                "same_close is for monthly data: nobody can trade at the close that gave the signal. Remove it."
            )
        if not tape.history.daily and strategy.rebalance != "monthly":
            raise InputError(
                f"The returns are monthly, so they cannot be rebalanced {strategy.rebalance}. Set rebalance = "
                '"monthly".'
            )
        lag = int(not strategy.same_close)
        if signal_days is None:
            period = {"monthly": month_of(tape.days), "weekly": (tape.days + 3) // 7, "daily": tape.days}[
                strategy.rebalance
            ]
            signal_days = np.flatnonzero(np.diff(period))
        cost, warnings = _monthly_costs(tape, costs)
        borrow = (
            None
            if yearly_fees is None
            else np.vstack([np.nan_to_num(yearly_fees), cost[-1:] * 0]) / tape.periods_a_year
        )
        return cls(tape, signal_days[signal_days + lag < len(tape.days)], lag, cost, borrow, warnings)

    def without_membership(self) -> "Venue":
        return replace(self, tape=replace(self.tape, member=None))

    def with_returns(self, returns: Floats) -> "Venue":
        return replace(self, tape=replace(self.tape, returns=returns))

    def periods(self, days: float) -> Any:
        """Trading days as periods of the data."""
        return days if self.tape.history.daily or math.isinf(days) else math.ceil(days / TRADING_DAYS_A_MONTH)

    def days(self, periods: float) -> Any:
        return periods * (1 if self.tape.history.daily else TRADING_DAYS_A_MONTH)

    @property
    def holding(self) -> int:
        """The most periods from a signal to the last return that it bears on."""
        return int(np.diff(self.signal_days).max(initial=1)) + self.lag

    def can_trade(self, days: Ints) -> Flags:
        quoted = self.tape.returns[days] > -1
        return quoted if self.tape.member is None else quoted & self.tape.member[days]

    @cached_property
    def eligible(self) -> Flags:
        """Signal days × assets."""
        return self.can_trade(self.signal_days) & self.tape.screened[self.signal_days]

    @cached_property
    def _fillable(self) -> Flags:
        return self.can_trade(self.signal_days + self.lag)

    def earn(self, orders: Targets, exposure: Floats | None = None) -> Earnings:
        """`orders` are dated by their place in `signal_days`. One that cannot be filled stays in cash."""
        sizes = np.diff(orders.edges)
        weight = orders.weight * self._fillable[np.repeat(orders.periods, sizes), orders.asset]
        if exposure is not None:
            weight *= np.repeat(exposure, sizes)
        return earn(
            Targets(self.fills(orders), orders.edges, orders.asset, weight),
            *self._grids,
            len(self.tape.days),
            *self._extras,
        )

    def fills(self, orders: Targets) -> Ints:
        return self.signal_days[orders.periods] + self.lag

    @cached_property
    def _grids(self) -> tuple[Grid, Grid, Grid]:
        assets = len(self.tape.history.assets)
        return (
            Grid.of(self.tape.returns, assets),
            Grid.of(self.cost, assets),
            Grid.of(0.0 if self.borrow is None else self.borrow, assets),
        )

    @cached_property
    def _extras(self) -> tuple[Ints, Floats | None]:
        # A period's rates are those known before it: at the close of the period before.
        known = np.append(-1, self.tape.last_close[:-1]) if self.lag else self.tape.last_close
        return known % len(self.cost), self.tape.overnight

    @cached_property
    def market(self) -> Floats:
        """The return of the whole universe, bought at equal weights once a month, before costs."""
        month = month_of(self.tape.days[self.signal_days])
        periods = np.flatnonzero(np.diff(month, prepend=month[0] - 1))
        row, asset = np.nonzero(self.eligible[periods])
        counts = np.bincount(row, minlength=len(periods))
        return self.earn(Targets(periods, np.append(0, counts.cumsum()), asset, 1 / counts[row])).gross


def _monthly_costs(tape: Tape, settings: Costs) -> tuple[Floats, list[str]]:
    fields = tape.history.fields
    nothing = np.full(len(tape.history.asset), np.nan)
    quoted, dollar_volume, price = (fields.get(name, nothing) for name in ("half_spread", "dollar_volume", "price"))
    spread, source = half_spreads(quoted, dollar_volume, price, settings)
    # With no model there is no leftover, so delay follows the deviation of the last year's returns.
    squares = tape.by_month(fields["ret"] ** 2)
    sums, months = (np.cumsum(each, axis=0) for each in (np.nan_to_num(squares), ~np.isnan(squares)))
    for each in (sums, months):
        each[_RISK_MONTHS:] -= each[:-_RISK_MONTHS].copy()
    delay = settings.delay * np.sqrt(np.maximum(sums, 0) / np.maximum(months, 1) / TRADING_DAYS_A_MONTH)
    unknown = (settings.guess_bps if settings.half_spread_bps is None else settings.half_spread_bps) * BASIS_POINT
    cost = np.nan_to_num(tape.by_month(spread), nan=unknown) + delay
    kinds = {SOURCES[kind] for kind in np.unique(source[fields["closes"] == 1])}
    warnings = ["Half-spreads are assumed from dollar volume, not quoted."] * ("assumed from dollar volume" in kinds)
    warnings += [
        f"Where there is no quote or dollar volume, the half-spread of {settings.guess_bps:g} bp is a guess. State "
        "half_spread_bps under [costs]."
    ] * ("guessed" in kinds)
    return np.vstack([cost, np.full(cost.shape[1], unknown)]), warnings
