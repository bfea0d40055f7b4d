"""Every date × every asset, at the file's own frequency, for backtests."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, kernel
from outsample._core.dates import last_trading_day, month_of
from outsample._core.digest import digest
from outsample._core.errors import InputError
from outsample.io import Returns, SourceNotes, open_tables
from outsample.market._factors import FactorReturns
from outsample.market._flaws import find_flaws
from outsample.market._history import History
from outsample.market._market_data import MarketData
from outsample.market._membership import member_spells
from outsample.market._settings import Universe
from outsample.market._universe import among_largest, apply_breaks, screens_at_close
from outsample.market.bars.read import recognise
from outsample.market.bars.scan import scan
from outsample.market.bars.tally import Rows

MOST_CELLS = 10**9


@dataclass(frozen=True)
class Tape:
    history: History
    factors: FactorReturns | None
    days: Ints
    returns: Floats
    """From close to close. NaN on a day without a good quote, and zero on an asset's first.

    Each asset's dates lie together in memory, which is how a held position reads them.
    """
    overnight: Floats | None
    """From the last close to the open, if the file has opens."""
    screened: Flags
    """Share code, price floor and breaks, as they stood at the last month's close."""
    member: Flags | None
    flaws: dict[str, str]
    """What the data alone give cause to doubt, by the doubt's name."""
    warnings: list[str]

    @property
    def periods_a_year(self) -> int:
        return 252 if self.history.daily else 12

    @cached_property
    def last_close(self) -> Ints:
        """For each date, the latest month that has closed, counted from `first_month`; −1 before any."""
        return _last_close(self.days)

    @property
    def first_month(self) -> int:
        return int(month_of(self.days[0]))

    def by_month(self, values: Floats) -> Floats:
        """A field of the history as months × assets."""
        return _by_month(self.history, self.first_month, values)

    @cached_property
    def monthly_returns(self) -> Floats:
        """Months × assets."""
        return self.by_month(self.history.fields["ret"])

    def digests(self) -> dict[str, str]:
        parts = {"days": self.days, "returns": self.returns.T}
        return {"daily returns": digest(parts)} | (
            {} if self.member is None else {"membership": digest({"member": self.member})}
        )


def read_tape(prices: MarketData, returns: Returns, universe: Universe, folder: Path) -> Tape:
    notes = SourceNotes("returns", prices.readings[0].name, "", warnings=list(prices.readings[0].warnings))
    history, barred, breaks = apply_breaks(prices.history, universe, notes)
    first = history.first_month
    days = (
        history.days[month_of(history.days) >= first]
        if history.daily
        else last_trading_day(np.arange(first, history.last_month + 1))
    )
    if len(days) * len(history.assets) > MOST_CELLS:
        raise InputError(
            f"{notes.name}: {len(days):,} dates × {len(history.assets):,} assets is over the limit of {MOST_CELLS:,} "
            "for a backtest. Give fewer of either."
        )
    if history.daily:
        ret, overnight = _daily(history, days, returns, folder)
    else:
        quoted = np.where(history.fields["closes"] == 1, 0.0, np.nan)
        ret, overnight = (
            _by_month(history, first, np.where(np.isnan(history.fields["ret"]), quoted, history.fields["ret"])),
            None,
        )
    screens = [history.fields["closes"] == 1, ~barred, *screens_at_close(history, universe, notes).values()]
    member = monthly = coverage = None
    thin: list[str] = []
    if universe.membership is not None:
        member, monthly, coverage, thin = member_spells(universe, history, days, folder)
    flaws = find_flaws(history, monthly, coverage, universe, prices.close_only, notes)
    warnings = notes.warnings + [each for other in prices.readings[1:] for each in other.warnings] + thin
    if universe.largest:
        screens.append(among_largest(history, universe.largest, screens if monthly is None else [*screens, monthly]))
    passes = np.logical_and.reduce(screens)
    month = month_of(days)
    closed = _last_close(days)
    screened = np.vstack([_by_month(history, first, 1.0 * passes) == 1, np.zeros(len(history.assets), bool)])[closed]
    # A break is known only from its own day. The rest of that month has no returns.
    for name, date in breaks.filter(~breaks["kept"]).select("asset", breaks["date"].to_physical()).iter_rows():
        spoiled = (month == month_of(date)) & ((days >= date) | (not history.daily))
        ret[spoiled, history.assets.index(name)] = np.nan
    return Tape(
        history,
        prices.factors,
        days,
        np.asfortranarray(ret),
        overnight,
        screened,
        member,
        flaws,
        warnings,
    )


def _last_close(days: Ints) -> Ints:
    month = month_of(days)
    return month - month[0] - np.append(month[1:] == month[:-1], False)


def _by_month(history: History, first: int, values: Floats) -> Floats:
    table = np.full((history.last_month - first + 1, len(history.assets)), np.nan)
    table[history.month - first, history.asset] = values
    return table


def _daily(history: History, days: Ints, settings: Returns, folder: Path) -> tuple[Floats, Floats | None]:
    """A second pass over the files, now that it is known where each row belongs."""
    shape, column_of = (len(days), len(history.assets)), {name: at for at, name in enumerate(history.assets)}
    ret = np.empty(shape, order="F")
    overnight = np.empty(shape if "overnight" in history.fields else (0, 0), np.float32)
    # A row on a holiday joins the next trading day, and one in the holdout has no place.
    place = np.searchsorted(days, np.arange(days[0] - 400, days[-1] + 2)).astype(np.int32)

    def start() -> None:
        ret.fill(np.nan)
        overnight.fill(0.0)

    def take(rows: Rows, names: dict[int, str], growth: Floats) -> None:
        columns = np.full(int(rows.asset.max()) + 1, -1, np.int32)
        columns[list(names)] = [column_of.get(name, -1) for name in names.values()]
        _scatter(place.take(rows.day - (days[0] - 400), mode="clip"), columns[rows.asset], growth, ret, overnight)

    sources = [recognise(table) for table in open_tables(settings.path, settings, folder)]
    scan(sources, "decimal" if sources[0][1].in_decimals else settings.units, "the returns", (start, take))
    month = month_of(days)
    for cell, payoff in zip(history.paid, history.payoffs, strict=True):
        inside, own = np.flatnonzero(month == history.month[cell]), ret[:, history.asset[cell]]
        quoted = inside[~np.isnan(own[inside])]
        if len(inside):  # Paid the day after the last quote, but still in its own month.
            day = min(quoted[-1] + 1, inside[-1]) if len(quoted) else inside[0]
            own[day] = (1 + np.nan_to_num(own[day])) * (1 + payoff) - 1
    return ret, overnight if overnight.size else None


@kernel
def _scatter(date: Ints, asset: Ints, growth: Floats, ret: Floats, overnight: Floats) -> None:
    """`growth` is to the close and to the open, and NaN for a row with no good quote."""
    for row in range(len(date)):
        if date[row] < len(ret) and asset[row] >= 0 and not np.isnan(growth[0, row]):
            before = ret[date[row], asset[row]]
            before = 1.0 if np.isnan(before) else 1 + before
            ret[date[row], asset[row]] = before * growth[0, row] - 1
            if overnight.size:
                overnight[date[row], asset[row]] = before * growth[1, row] - 1
