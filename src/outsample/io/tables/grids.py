"""Numbers, labels and flags that come as a table of dates × assets, where long rows are expected."""

import datetime as dt
from collections.abc import Mapping, Sequence
from typing import Literal

import polars as pl

from outsample.io.tables.frames import FrameTable
from outsample.io.tables.table import Field, Table, read_all


def is_grid(table: Table) -> bool:
    """Whether the first column holds dates, each of them once, with a column for each of several assets after it."""
    first = table.columns[0]
    if table.series_column or len(table.columns) < 3 or not table.holds_dates(first):
        return False
    dates = table.sample[first].drop_nulls()
    return len(dates) > 1 and dates.is_unique().all()


def grid_cells(table: Table, date: str, assets: Sequence[str], kind: Literal["name", "number"]) -> pl.DataFrame:
    """`date`, `asset` and `value`, for every cell of the columns `assets`. An empty one is null."""
    # The prefix keeps an asset that is called "date" apart from the dates.
    fields = {"date": Field(date, "date")} | {f"={asset}": Field(asset, kind) for asset in assets}
    cells = read_all([(table, fields)]).unpivot(index="date", variable_name="asset")
    return cells.with_columns(pl.col("asset").str.strip_prefix("="))


def stacked_labels(table: Table, name: str) -> Table:
    """A grid of labels as a long table of `date`, `asset` and the column `name`."""
    date, *assets = table.columns
    rows = grid_cells(table, date, assets, "name").drop_nulls(["date", "value"]).rename({"value": name})
    return FrameTable(table.label, rows.lazy(), table.source)


def spells_of_flags(table: Table, month_closes: Mapping[dt.date, dt.date]) -> Table:
    """From a grid or a series of flags to the `asset`, `start` and `end` of each unbroken run of true ones.

    A flag holds from its date until the day before the table's next date, and the last ones hold for good.
    `month_closes` gives the last trading day for each month's last day, since that is what such a date stands for.
    """
    if table.series_column:
        date, asset, flag = table.columns
        fields = {"date": Field(date, "date"), "asset": Field(asset, "name"), "value": Field(flag, "number")}
        cells = read_all([(table, fields)])
    else:
        date, *assets = table.columns
        cells = grid_cells(table, date, assets, "number").drop_nulls("date")
    cells = cells.with_columns(pl.col("asset").cast(pl.String), pl.col("value").cast(pl.Float64).fill_nan(None))
    if not cells["value"].drop_nulls().is_in([0.0, 1.0]).all():
        raise table.fail("its cells are not all true or false. Give 1 for a member and 0 otherwise, or give spells.")
    cells = cells.with_columns(pl.col("date").replace(month_closes))
    dates = cells.select(pl.col("date").unique().sort()).with_row_index("place")
    dates = dates.with_columns(end=pl.col("date").shift(-1).dt.offset_by("-1d"))
    members = cells.filter(value=1).unique(["date", "asset"]).join(dates, "date").sort("asset", "date")
    # Along an unbroken run, an asset's rows and the table's dates advance together.
    run = pl.col("place").cast(pl.Int64) - pl.int_range(pl.len())
    spells = members.group_by("asset", run, maintain_order=True).agg(pl.col("end").last(), start=pl.col("date").first())
    return FrameTable(table.label, spells.select("asset", "start", "end").lazy(), table.source)
