"""Tables of one value for each date and name: a strategy's weights, or returns that another tool made."""

from pathlib import Path

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints
from outsample._core.dates import Frequency, as_date
from outsample.io._names import factorize
from outsample.io._settings import Location, Source
from outsample.io._units import check_units, marked_as_missing, missing_marks
from outsample.io.tables.containers import open_tables
from outsample.io.tables.grids import grid_cells
from outsample.io.tables.keys import collapse, date_column
from outsample.io.tables.spellings import ASSET
from outsample.io.tables.table import Field, Table, read_all
from outsample.io.vendors.french import is_french, read_french

# With weekends and holidays, daily dates are usually at most so many days apart.
_DAILY_GAP = 4


def read_return_table(location: Location, units: str) -> tuple[Ints, list[str], Floats]:
    """The days, the names, and days × names in decimals, of returns that another tool made."""
    tables = open_tables(location, Source(), Path())
    first = tables[0]
    if all(map(is_french, tables)):
        units = "decimal"
        parts = [_french_values(table) for table in tables]
    else:
        parts = [long_values(table, "ret", "return", "returns") for table in tables]
    rows = joined_values(parts, first).filter(pl.col("value").is_finite())
    if rows["date"].n_unique() < 3:
        raise first.fail("it has fewer than three dates with a return. Give more.")

    names, name_of_row = factorize(rows["asset"])
    days, day_of_row = np.unique(rows["date"].to_physical().to_numpy(), return_inverse=True)
    returns = np.full((len(days), len(names)), np.nan)
    returns[day_of_row, name_of_row] = rows["value"].to_numpy() / (100 if units == "percent" else 1)

    frequency: Frequency = "day" if np.median(np.diff(days)) <= _DAILY_GAP else "month"
    check_units(returns.ravel(), frequency, units, first.label, "--units {}")
    marks = missing_marks(returns, units)
    if len(marks):
        day, name = divmod(int(marks[0]), len(names))
        raise marked_as_missing(first.label, names[name], as_date(days[day]), returns[day, name])
    return days, names, returns


def long_values(table: Table, *value_names: str) -> pl.DataFrame:
    """`date`, `asset` and `value`, from a long table or one of dates × names."""
    date = Field(date_column(table), "date")
    value = table.series_column or table.find(*value_names)
    asset = table.find(*ASSET, "strategy", "name", "trial")
    if value and asset and asset != value:
        rows = read_all([(table, {"date": date, "asset": Field(asset, "name"), "value": Field(value, "number")})])
        # A series may be a stacked frame, whose empty cells mean the same as they did there.
        return _without_missing(rows) if table.series_column else rows

    names = [name for name in table.columns if name not in ("", date.column) and table.holds_numbers(name)]
    if not names:
        raise table.fail(f"it has no column of numbers. Give dates × names, or date, asset and {value_names[0]}.")
    return _without_missing(grid_cells(table, date.column, names, "number")).cast({"asset": pl.Categorical})


def joined_values(parts: list[pl.DataFrame], first: Table) -> pl.DataFrame:
    """The `long_values` of several tables, with one row for each date and name. An error names the `first` table."""
    rows = pl.concat(parts, how="diagonal_relaxed")
    return collapse(rows.drop_nulls(["date", "asset"]), ["date", "asset"], first.label)


def _french_values(table: Table) -> pl.DataFrame:
    # The risk-free rate is no strategy, and would have the best Sharpe ratio of all.
    wide = read_french(table).drop("RF", strict=False)
    return wide.unpivot(index="date", variable_name="asset").cast({"asset": pl.Categorical})


def _without_missing(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.fill_nan(None).drop_nulls("value")
