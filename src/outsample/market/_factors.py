"""Factor returns and the risk-free rate, by calendar month."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints
from outsample._core.dates import TRADING_DAYS_A_MONTH, month_label, month_of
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
from outsample.market.bars.months import covered_months

DEFAULT_FACTORS = ("Mkt-RF", "SMB", "HML", "RMW")
_MARKET = ("mktrf", "mkt", "market", "rmrf")
_CALENDAR = {"", "year", "dateff", *map(header_key, DATE)}
_HIGHEST_MONTHLY_RATE = 0.1
_RISK_FREE = ("rf", "risk_free", "riskfree_rate")


@dataclass(frozen=True)
class FactorReturns:
    """Decimal returns for every month from `first` on; NaN in a month that any series lacks."""

    names: list[str]
    first: int
    values: Floats
    """Months × factors."""
    risk_free: Floats
    others: dict[str, Floats] = field(default_factory=dict)
    """The series of the same files that are not hedged, for the same months."""

    @property
    def last(self) -> int:
        return self.first + len(self.values) - 1

    @property
    def market(self) -> int:
        """Which factor is the market: the one named so, else the first."""
        return next((at for at, name in enumerate(self.names) if header_key(name) in _MARKET), 0)

    def at(self, months: Ints) -> Floats:
        return self._take(self.values, months)

    def risk_free_at(self, months: Ints) -> Floats:
        return self._take(self.risk_free, months)

    def market_at(self, months: Ints) -> Floats:
        return self._take(self.values[:, self.market], months)

    def others_at(self, months: Ints) -> Floats:
        """Months × the `others` that have most of those months, with zero for the rest."""
        columns = (self._take(values, months) for values in self.others.values())
        usable = [np.nan_to_num(column) for column in columns if 2 * np.isnan(column).sum() < len(column)]
        return np.column_stack([np.empty((len(months), 0)), *usable])

    def between(self, first: int, last: int) -> "FactorReturns":
        months = np.arange(first, last + 1)
        others = {name: self._take(values, months) for name, values in self.others.items()}
        return replace(self, first=first, values=self.at(months), risk_free=self.risk_free_at(months), others=others)

    def _take(self, values: Floats, months: Ints) -> Floats:
        padded = np.concatenate([values, np.full((1, *values.shape[1:]), np.nan)])
        return padded[np.clip(months - self.first, -1, len(values))]


def read_factors(settings: Factors, folder: Path) -> tuple[FactorReturns, SourceNotes]:
    tables = open_tables(settings.path, settings, folder)
    french = all(map(is_french, tables))
    notes = SourceNotes("factors", source_name(tables), "Ken French" if french else "dates × series")
    series: dict[str, pl.DataFrame] = {}
    for table in tables:
        monthly = _monthly(table, settings, notes)
        for name in monthly.drop("month").columns:
            found = monthly.select("month", value=pl.selectors.by_name(name)).drop_nulls()
            both = pl.concat([series[name], found]) if name in series else found
            series[name] = both.unique("month", keep="first")
    risk_free = series.pop("RF", None)
    names = _choose(list(series), settings.names, notes)
    chosen = [series[name] for name in names] + ([] if risk_free is None else [risk_free])
    months = set.intersection(*(set(frame["month"]) for frame in chosen))
    if not months:
        raise InputError(f"{notes.name}: no month has all of {listing(names)}. Check the file.")
    grid = pl.DataFrame({"month": range(min(months), max(months) + 1)}, {"month": pl.Int32})

    def aligned(frame: pl.DataFrame) -> Floats:
        return grid.join(frame, "month", "left", maintain_order="left")["value"].to_numpy().astype(float)

    values = np.column_stack([aligned(frame) for frame in chosen])
    others = {name: aligned(frame) for name, frame in series.items() if name not in names}
    if risk_free is None:
        notes.warn("it has no RF column, so the risk-free rate is taken as zero.")
        values = np.column_stack([values, np.zeros(len(values))])
    values[np.isnan(values).any(axis=1)] = np.nan
    notes.facts.append(f"Hedges {listing(names, 20)}, from {month_label(min(months))}.")
    return FactorReturns(names, min(months), values[:, :-1], values[:, -1], others), notes


def _monthly(table: Table, settings: Factors, notes: SourceNotes) -> pl.DataFrame:
    """`month` and each series, with the risk-free rate called RF."""
    french = is_french(table)
    rows = read_french(table) if french else _plain(table, settings)
    if rows.is_empty():
        raise table.fail("it has no rows. Export it again.")
    rate = table.role("rf", *_RISK_FREE)
    rows = rows.rename({} if rate is None else {rate: "RF"}).sort("date")
    days = rows["date"].to_physical().to_numpy()
    spacing = np.diff(np.unique(days))
    daily = len(spacing) > 0 and np.median(spacing) <= 4
    if len(spacing) and not daily and not 25 <= np.median(spacing) <= 35:
        raise table.fail("its rows are neither daily nor monthly. Give monthly factor returns.")
    if not french:
        risky = rows.drop("date", "RF", strict=False).to_numpy().ravel()
        check_units(risky, bool(daily), settings.units, table.label)
        usual = 0.0 if rate is None else rows["RF"].quantile(0.9) or 0.0
        if usual * (TRADING_DAYS_A_MONTH if daily else 1) > _HIGHEST_MONTHLY_RATE:
            raise table.fail(
                f"'{rate}' is read as {usual:.1%} a {'day' if daily else 'month'}, so it is a yearly rate or in other "
                "units than the factors. Give each period's own return."
            )
    source = f" (CRSP vintage {vintage(table)})" if vintage(table) else ""
    units = "percent" if french else settings.units
    pace = "daily, compounded to months" if daily else "monthly"
    notes.facts.append(f"{table.name} is {pace}, in {units}{source}.")
    rows = rows.with_columns(month=month_of(days))
    if not daily:
        return collapse(rows.with_columns(pl.col("date").dt.month_end()), ["date"], table.label).drop("date")
    return _compound(collapse(rows, ["date"], table.label).drop("date"), days)


def _compound(rows: pl.DataFrame, days: Ints) -> pl.DataFrame:
    calendar = covered_months(np.unique(days), np.ones(len(np.unique(days)), int), daily=True)
    market = [name for name in rows.columns if header_key(name) == "mktrf" and "RF" in rows.columns]
    series = pl.exclude("month")
    # An excess return does not compound, but the market and the risk-free rate each do.
    return (
        rows.filter(pl.col("month").is_in(calendar.whole_months().tolist()))
        .with_columns(pl.col(name) + pl.col("RF") for name in market)
        .group_by("month")
        .agg(pl.when(series.null_count() == 0).then((series + 1).product() - 1).name.keep())
        .with_columns(pl.col(name) - pl.col("RF") for name in market)
    )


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
