"""Index membership, and how many of the members have prices."""

from pathlib import Path

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Ints
from outsample._core.dates import month_label, year_of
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
    locate,
    open_tables,
    read_spells,
    source_name,
)
from outsample.market._history import History
from outsample.market._settings import Universe


def is_membership(table: Table) -> bool:
    return all(table.find(*names) for names in (ASSET, START, END))


def read_membership(settings: Universe, history: History, folder: Path) -> tuple[Flags, pl.DataFrame, SourceNotes]:
    """Which cells are members; and by `year`, the `members` and the `share` with a price."""
    every, asset, notes = _read(settings, history, folder)
    return *_by_month(every, asset, history, settings, notes), notes


def _read(settings: Universe, history: History, folder: Path) -> tuple[pl.DataFrame, Ints, SourceNotes]:
    """The spells, and the place of each one's asset in the history."""
    tables = open_tables(settings.membership, settings, folder)
    notes = SourceNotes("membership", source_name(tables), "spells")
    spells = read_spells([(table, _fields(table)) for table in tables])
    return spells, locate(spells["asset"], history.assets, notes.name), notes


def _by_month(
    every: pl.DataFrame, asset: Ints, history: History, settings: Universe, notes: SourceNotes
) -> tuple[Flags, pl.DataFrame]:
    start, stop = history.first_month, history.last_month
    first, last = (np.maximum(every["first"].to_numpy(), start), np.minimum(every["last"].to_numpy(), stop - 1))
    member = np.zeros(len(history.asset), bool)
    member[history.spells(asset, first, every["last"].to_numpy())[0]] = True
    if not member.any():
        raise InputError(
            f"{notes.name} has no date in common with the returns. Its spells start from "
            f"{every['start'].min()!s}; the returns before the holdout run from {month_label(start)} "
            f"to {month_label(stop)}. Give files that overlap."
        )
    names, row = factorize(every["asset"])
    listed = np.zeros((len(names), stop - start), bool)
    for spell in np.flatnonzero(first <= last):
        listed[row[spell], first[spell] - start : last[spell] - start + 1] = True
    priced = history.month[member & (history.fields["closes"] == 1) & (history.month < stop)]
    by_month = {
        "year": year_of(np.arange(start, stop)),
        "members": listed.sum(axis=0),
        "priced": np.bincount(priced - start, minlength=stop - start),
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
    return member, coverage


def member_spells(
    settings: Universe, history: History, days: Ints, folder: Path
) -> tuple[Flags, Flags, pl.DataFrame, list[str]]:
    """Dates × assets: who was a member on each day; and the cells, coverage and warnings of `read_membership`."""
    spells, assets, notes = _read(settings, history, folder)
    monthly, coverage = _by_month(spells, assets, history, settings, notes)
    starts = np.searchsorted(days, spells["start"].to_physical().to_numpy())
    stops = np.searchsorted(days, spells["end"].to_physical().to_numpy(), "right")
    member = np.zeros((len(days), len(history.assets)), bool)
    for asset, start, stop in zip(assets, starts, stops, strict=True):
        member[start:stop, asset] |= asset >= 0
    return member, monthly, coverage, notes.warnings


def _fields(table: Table) -> Fields:
    dates = date_fields(start=table.require("start", *START), end=table.require("end", *END))
    return {"asset": Field(table.require("asset", *ASSET), "name"), **dates}
