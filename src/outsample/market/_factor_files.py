"""Reading files of factor returns."""

from pathlib import Path

import numpy as np
import polars as pl

from outsample._core.dates import ADVERBS, frequency_of, month_label
from outsample._core.errors import InputError, listing, suggest
from outsample.io import (
    DATE,
    Factors,
    Field,
    SourceNotes,
    Table,
    check_units,
    collapse,
    date_column,
    header_key,
    is_french,
    missing_marks,
    open_tables,
    read_all,
    read_french,
    source_name,
    vintage,
)
from outsample.market._factors import RISK_FREE, FactorSeries, FactorTable

DEFAULT_FACTORS = ("Mkt-RF", "SMB", "HML", "RMW")
_CALENDAR = {"", "year", "dateff", *map(header_key, DATE)}
_HIGHEST_MONTHLY_RATE = 0.1
_ROWS_IN_A_MONTH = {"day": 21, "week": 52 / 12, "month": 1}
_RISK_FREE_SPELLINGS = ("rf", "risk_free", "riskfree_rate")


def read_factors(settings: Factors, folder: Path) -> tuple[FactorSeries, SourceNotes]:
    files = open_tables(settings.path, settings, folder)
    notes = SourceNotes("factors", source_name(files), "Ken French" if all(map(is_french, files)) else "dates × series")
    tables = [_read_table(file, settings, notes) for file in files]
    offered = list(dict.fromkeys(name for table in tables for name in table.series))
    names = _choose([name for name in offered if name != RISK_FREE], settings.names, notes)
    series = FactorSeries(notes.name, names, tables)
    if not len(series.months):
        raise InputError(f"{notes.name}: no month has all of {listing(names)}. Check the file.")
    if RISK_FREE not in offered:
        notes.warn("it has no RF column, so the risk-free rate is taken as zero.")
    notes.facts.append(f"Hedges {listing(names, 20)}, from {month_label(series.first_month)}.")
    return series, notes


def _read_table(table: Table, settings: Factors, notes: SourceNotes) -> FactorTable:
    french = is_french(table)
    rows = read_french(table) if french else _plain(table, settings)
    if rows.is_empty():
        raise table.fail("it has no rows. Export it again.")
    rate = table.role("rf", *_RISK_FREE_SPELLINGS)
    rows = rows.rename({} if rate is None else {rate: RISK_FREE}).sort("date")
    spacing = np.diff(np.unique(rows["date"].to_physical().to_numpy()))
    frequency = frequency_of(float(np.median(spacing))) if len(spacing) else "month"
    if frequency is None:
        raise table.fail("its rows are neither daily, weekly nor monthly. Give factor returns that are.")
    if not french:
        risky = rows.drop("date", RISK_FREE, strict=False).to_numpy().ravel()
        check_units(risky, frequency, settings.units, table.label)
        usual = 0.0 if rate is None else rows[RISK_FREE].quantile(0.9) or 0.0
        if usual * _ROWS_IN_A_MONTH[frequency] > _HIGHEST_MONTHLY_RATE:
            raise table.fail(
                f"'{rate}' is read as {usual:.1%} a {frequency}, so it is a yearly rate or in other "
                "units than the factors. Give each period's own return."
            )
    source = f" (CRSP vintage {vintage(table)})" if vintage(table) else ""
    units = "percent" if french else settings.units
    pace = "monthly" if frequency == "month" else f"{ADVERBS[frequency]}, compounded to each period"
    notes.facts.append(f"{table.name} is {pace}, in {units}{source}.")
    if frequency == "month":
        rows = rows.with_columns(pl.col("date").dt.month_end())
    rows = collapse(rows, ["date"], table.label)
    series = {column.name: column.to_numpy().astype(float) for column in rows.drop("date")}
    return FactorTable(frequency, rows["date"].to_physical().to_numpy(), series)


def _plain(table: Table, settings: Factors) -> pl.DataFrame:
    date = date_column(table, "dateff")
    names = [
        name
        for name in table.columns
        if name != date and header_key(name) not in _CALENDAR and table.holds_numbers(name)
    ]
    fields = {"date": Field(date, "date")} | {name: Field(name, "number") for name in names}
    scale = 100 if settings.units == "percent" else 1
    rows = read_all([(table, fields)]).drop_nulls("date")
    values = pl.exclude("date").cast(pl.Float64)
    rows = rows.with_columns(pl.when(values.is_finite()).then(values / scale).name.keep())
    return rows.with_columns(
        rows[name].scatter(missing_marks(rows[name].to_numpy(), settings.units), None) for name in names
    )


def _choose(offered: list[str], asked: list[str] | None, notes: SourceNotes) -> list[str]:
    by_key = {header_key(name): name for name in offered}
    if asked is None and "mktrf" in by_key:
        asked = [name for name in DEFAULT_FACTORS if header_key(name) in by_key]
        if lacking := [name for name in DEFAULT_FACTORS if name not in asked]:
            notes.warn(f"it lacks {listing(lacking)}, so only {listing(asked)} is hedged.")
    if asked is None and not 0 < len(offered) <= 20:
        raise InputError(
            f"{notes.name}: it has {len(offered)} series, and 1 to 20 can be hedged. List the factors under 'names'."
        )
    for name in asked or ():
        if header_key(name) not in by_key:
            raise InputError(f"{notes.name}: there is no factor '{name}'. {suggest(name, offered)}")
    return list(dict.fromkeys(by_key[header_key(name)] for name in asked or offered))
