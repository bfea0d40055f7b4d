"""Index membership, and how many of the members have prices."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Ints
from outsample._core.dates import as_date
from outsample._core.errors import InputError, counted, listing
from outsample.io import (
    ASSET,
    END,
    START,
    Field,
    Fields,
    SourceNotes,
    Table,
    date_fields,
    factorize,
    is_grid,
    locate,
    open_tables,
    read_spells,
    source_name,
    spells_of_flags,
)
from outsample.market._history import History
from outsample.market._settings import Universe
from outsample.schedule import Schedule


def is_membership(table: Table) -> bool:
    return all(table.find(*names) for names in (ASSET, START, END))


def spell_periods(spells: pl.DataFrame, schedule: Schedule) -> tuple[Ints, Ints]:
    """The first and last periods at whose close each spell, from `start` to `end`, holds."""
    start, end = (spells[key].to_physical().to_numpy() for key in ("start", "end"))
    return schedule.first_close_from(start), schedule.first_close_after(end) - 1


@dataclass(frozen=True)
class Membership:
    spells: pl.DataFrame
    asset: Ints
    """The place of each spell's asset among those of the returns, or −1."""

    def cells(self, history: History) -> Flags:
        """Which are members at their close."""
        member = np.zeros(history.edges[-1], bool)
        member[history.spells(self.asset, *spell_periods(self.spells, history.schedule))[0]] = True
        return member

    def bars(self, days: Ints) -> list[tuple[int, int, int]]:
        """For each spell of a known asset: the asset, its first bar, and the bar after its last."""
        starts = days.searchsorted(self.spells["start"].to_physical().to_numpy())
        stops = days.searchsorted(self.spells["end"].to_physical().to_numpy(), "right")
        known = self.asset >= 0
        return list(zip(self.asset[known].tolist(), starts[known].tolist(), stops[known].tolist(), strict=True))


def read_membership(settings: Universe, monthly: History, folder: Path) -> tuple[Membership, pl.DataFrame, SourceNotes]:
    """The spells; and by `year`, the `members` and the `share` of them with a price."""
    tables = [_as_spells(table, monthly.schedule) for table in open_tables(settings.membership, settings, folder)]
    notes = SourceNotes("membership", source_name(tables), "spells")
    spells = read_spells([(table, _fields(table)) for table in tables])
    membership = Membership(spells, locate(spells["asset"], monthly.assets, notes.name))
    return membership, _coverage(membership, monthly, settings, notes), notes


def _coverage(membership: Membership, monthly: History, settings: Universe, notes: SourceNotes) -> pl.DataFrame:
    schedule = monthly.schedule
    start = monthly.first_period
    stop = monthly.last_period
    member = membership.cells(monthly)
    if not member.any():
        raise InputError(
            f"{notes.name} has no date in common with the returns. Its spells start from "
            f"{membership.spells['start'].min()!s}; the returns before the holdout run from {schedule.label(start)} "
            f"to {schedule.label(stop)}. Give files that overlap."
        )
    first, last = spell_periods(membership.spells, schedule)
    first = np.maximum(first, start)
    last = np.minimum(last, stop - 1)
    names, row = factorize(membership.spells["asset"])
    listed = np.zeros((len(names), stop - start), bool)
    for spell in np.flatnonzero(first <= last):
        listed[row[spell], first[spell] - start : last[spell] - start + 1] = True
    by_month = {
        "year": schedule.year(np.arange(start, stop)).astype(np.int64),
        "members": listed.sum(axis=0),
        "priced": monthly.count_by_period(member & monthly.has_close)[:-1],
    }
    coverage = (
        pl.DataFrame(by_month)
        .filter(pl.col("members") > 0)
        .group_by("year", maintain_order=True)
        .agg(pl.col("members").mean(), share=pl.col("priced").sum() / pl.col("members").sum())
    )
    notes.facts.append(f"{counted(int((first <= last).sum()), 'spell')}; an empty end means still a member.")
    if (thin := coverage.filter(pl.col("share") < settings.min_coverage)).height:
        worst = thin.sort("share").row(0, named=True)
        years = listing(thin["year"]) if thin.height <= 3 else f"{thin.height} of {coverage.height} years"
        notes.warn(
            f"in {years}, under {settings.min_coverage:.0%} of the members have prices "
            f"({worst['share']:.0%} in {worst['year']}). A membership table cannot bring back the "
            "names that died, so some bias from survival remains."
        )
    return coverage


def _as_spells(table: Table, months: Schedule) -> Table:
    is_series_of_flags = (
        table.series_column is not None and len(table.columns) == 3 and table.holds_numbers(table.series_column)
    )
    if is_series_of_flags or (table.role("end", *END) is None and is_grid(table)):
        closes = {as_date(end): as_date(close) for end, close in zip(months.ends, months.closes, strict=True)}
        return spells_of_flags(table, closes)
    return table


def _fields(table: Table) -> Fields:
    dates = date_fields(start=table.require("start", *START), end=table.require("end", *END))
    return {"asset": Field(table.require("asset", *ASSET), "name"), **dates}
