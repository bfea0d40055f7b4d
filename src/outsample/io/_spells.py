"""Tables of date ranges: index membership, and maps from one identifier to another."""

import datetime as dt
from collections.abc import Sequence

import polars as pl

from outsample._core.dates import FIRST_YEAR, LAST_YEAR
from outsample.io.tables.table import Field, Fields, Table, read_all


def read_spells(parts: Sequence[tuple[Table, Fields]], start_of_time: bool = False) -> pl.DataFrame:
    """The rows of tables with `asset` and maybe `start` and `end`. An empty date leaves that side open."""
    rows = read_all(parts).drop_nulls("asset")
    bounds = {"start": dt.date(FIRST_YEAR, 1, 1), "end": dt.date(LAST_YEAR, 1, 1)}
    if start_of_time:
        rows = rows.drop("start", strict=False)
    rows = rows.with_columns(
        pl.col(key).fill_null(bound) if key in rows.columns else pl.lit(bound).alias(key)
        for key, bound in bounds.items()
    )
    if (backwards := rows.filter(pl.col("end") < pl.col("start"))).height:
        asset, start, end = backwards.select("asset", "start", "end").row(0)
        raise parts[0][0].fail(f"{asset} ends on {end}, before it starts on {start}. Correct the row.")
    return rows


def date_fields(**columns: str | None) -> dict[str, Field]:
    return {key: Field(column, "date") for key, column in columns.items() if column is not None}
