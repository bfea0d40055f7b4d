"""The one universe of runs and backtests: what could be held at each close, and what it earned."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, ratio
from outsample._core.digest import digest
from outsample.io import SourceNotes
from outsample.market._breaks import BreakRule
from outsample.market._factors import FactorReturns
from outsample.market._flaws import find_flaws
from outsample.market._formations import Formations
from outsample.market._grid import lay_out_returns
from outsample.market._history import History
from outsample.market._market_data import MarketData
from outsample.market._membership import Membership, read_membership
from outsample.market._screens import (
    MEMBER,
    Funnel,
    require_rows,
    screens_at_close,
    select_cells,
    warn_of_skipped_floor,
)
from outsample.market._settings import Universe
from outsample.market.bars.bar_returns import BarReturns


@dataclass(frozen=True)
class TradableUniverse:
    market: MarketData
    settings: Universe
    history: History
    feature_history: History
    """The market's histories, without the periods that broke."""
    rows: Formations
    funnel: Funnel
    screened: Flags
    """By cell: a close, the share code, the price floor, breaks and size. Membership and factors are not in it."""
    breaks: pl.DataFrame
    membership: Membership | None
    members: pl.DataFrame | None
    """By `year`, the `members` and the `share` of them with a price."""
    flaws: dict[str, str]
    """What the data alone give cause to doubt, by the doubt's name."""
    readings: list[SourceNotes]
    digests: dict[str, str]

    @cached_property
    def factors(self) -> FactorReturns:
        """Those of the file, or else the universe's own return."""
        return self.market.factors or self._own_return(self.rows)

    def factors_on(self, history: History) -> FactorReturns:
        """The same, for the periods of another of the market's histories."""
        market = self.market
        if history.schedule.every == market.schedule.every:
            return self.factors
        if market.factor_series:
            return market.factor_series.on(history.schedule)
        history, barred = BreakRule.of(self.settings, market.bars).apply(history)
        screens = screens_at_close(history, self.settings, _member_cells(self.membership, history), barred)
        inside, _ = select_cells(history, screens, factors=None, live=False)
        return self._own_return(Formations.of(history, inside))

    def member_by_bar(self) -> Flags | None:
        """Bars × assets: who was a member on each day."""
        if self.membership is None:
            return None
        bars = self.market.bars
        member = np.zeros((len(bars.days), len(bars.assets)), bool)
        for asset, start, stop in self.membership.bars(bars.days):
            member[start:stop, asset] = True
        return member

    def bar_returns(self, dense: bool) -> BarReturns:
        """With `dense` every asset spans all bars, and otherwise only its own life."""
        bars = self.market.bars
        return lay_out_returns(bars, BreakRule.of(self.settings, bars), self.membership, dense, self.readings[0].name)

    def _own_return(self, rows: Formations) -> FactorReturns:
        """Each period's mean return of the rows that were formed at the close before."""
        history = rows.history
        earned = rows.by_row(history.next_period(history.fields["ret"]))
        known = ~np.isnan(earned)
        period = rows.period[known] + 1
        periods = len(history.schedule)
        mean = ratio(np.bincount(period, earned[known], periods), np.bincount(period, minlength=periods))
        risk_free = np.where(np.isnan(mean), np.nan, 0.0)
        frequency = self.market.bars.frequency
        return FactorReturns(["Universe"], 0, mean[:, None], risk_free, from_universe=True, frequency=frequency)


def select_universe(market: MarketData, settings: Universe, folder: Path) -> TradableUniverse:
    readings = deepcopy(market.readings)
    notes = readings[0]
    digests = dict(market.digests)

    rule = BreakRule.of(settings, market.bars)
    rule.check_and_warn(market.feature_history, market.monthly, notes)
    history, barred = rule.apply(market.history)
    monthly = history if market.monthly is market.history else rule.apply(market.monthly)[0]
    features = history if market.feature_history is market.history else rule.apply(market.feature_history)[0]

    membership = coverage = member = monthly_member = None
    if settings.membership is not None:
        membership, coverage, membership_notes = read_membership(settings, monthly, folder)
        readings.append(membership_notes)
        member = membership.cells(history)
        monthly_member = member if monthly is history else membership.cells(monthly)
        digests["membership"] = digest({"member": member[history.period < history.last_period]})

    warn_of_skipped_floor(history, settings, notes)
    screens = screens_at_close(history, settings, member, barred)
    inside, funnel = select_cells(history, screens, market.factors, market.live)
    require_rows(funnel, history.schedule.unit, notes)
    screened = history.has_close
    for step, passes in screens.items():
        if step != MEMBER:
            screened &= passes
    return TradableUniverse(
        market=market,
        settings=settings,
        history=history,
        feature_history=features,
        rows=Formations.of(history, inside),
        funnel=funnel,
        screened=screened,
        breaks=rule.listed(market.feature_history),
        membership=membership,
        members=coverage,
        flaws=find_flaws(monthly, monthly_member, coverage, settings, market.close_only, notes),
        readings=readings,
        digests=digests,
    )


def _member_cells(membership: Membership | None, history: History) -> Flags | None:
    return None if membership is None else membership.cells(history)
