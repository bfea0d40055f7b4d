"""Tables of one value for each date and name: a strategy's weights, or returns that another tool made."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints
from outsample._core.dates import as_date
from outsample.io._names import factorize
from outsample.io._settings import Source
from outsample.io._units import check_units, marked_as_missing, missing_marks
from outsample.io.tables.containers import open_tables
from outsample.io.tables.keys import collapse, date_column
from outsample.io.tables.spellings import ASSET
from outsample.io.tables.table import Field, Table, read_all
from outsample.io.vendors.french import is_french, read_french


def read_return_table(location: Any, units: str) -> tuple[Ints, list[str], Floats]:
    """The days, the names, and days × names in decimals, of returns that another tool made."""
    (table, *_) = tables = open_tables(location, Source(), Path())
    if all(map(is_french, tables)):
        # The risk-free rate is no strategy, and would have the best Sharpe ratio of all.
        wide, units = [read_french(each).drop("RF", strict=False) for each in tables], "decimal"
        parts = [each.unpivot(index="date", variable_name="asset").cast({"asset": pl.Categorical}) for each in wide]
    else:
        parts = [long_values(each, "ret", "return", "returns") for each in tables]
    rows = joined_values(parts, table).filter(pl.col("value").is_finite())
    if rows["date"].n_unique() < 3:
        raise table.fail("it has fewer than three dates with a return. Give more.")
    (names, name), (days, day) = (
        factorize(rows["asset"]),
        np.unique(rows["date"].to_physical().to_numpy(), return_inverse=True),
    )
    returns = np.full((len(days), len(names)), np.nan)
    returns[day, name] = rows["value"].to_numpy() / (100 if units == "percent" else 1)
    check_units(returns.ravel(), "day" if np.median(np.diff(days)) <= 4 else "month", units, table.label, "--units {}")
    if len(marks := missing_marks(returns, units)):
        at, column = divmod(int(marks[0]), len(names))
        raise marked_as_missing(table.label, names[column], as_date(days[at]), returns[at, column])
    return days, names, returns


def long_values(table: Table, *value_names: str) -> pl.DataFrame:
    """`date`, `asset` and `value`, from a long table or one of dates × names."""
    date, value, asset = date_column(table), table.find(*value_names), table.find(*ASSET, "strategy", "name", "trial")
    if value and asset:
        rows = read_all(
            [(table, {"date": Field(date, "date"), "asset": Field(asset, "name"), "value": Field(value, "number")})]
        )
    else:
        fields = {
            f"={name}": Field(name, "number")
            for name in table.columns
            if name not in ("", date) and table.holds_numbers(name)
        }
        if not fields:
            raise table.fail(f"it has no column of numbers. Give dates × names, or date, asset and {value_names[0]}.")
        wide = read_all([(table, {"date": Field(date, "date")} | fields)])
        rows = wide.unpivot(index="date", variable_name="asset").fill_nan(None).drop_nulls("value")
        rows = rows.with_columns(pl.col("asset").str.slice(1).cast(pl.Categorical))
    return rows


def joined_values(parts: list[pl.DataFrame], first: Table) -> pl.DataFrame:
    rows = pl.concat(parts, how="diagonal_relaxed")
    return collapse(rows.drop_nulls(["date", "asset"]), ["date", "asset"], first.label)
