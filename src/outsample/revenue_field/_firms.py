"""The table of firms behind the revenue field."""

from pathlib import Path
from typing import Any

import polars as pl

from outsample._core.errors import InputError
from outsample.io import ASSET, KNOWN, PERIOD, Field, Source, collapse, date_column, date_fields, open_tables, read_all

_FIRM_COLUMNS = (
    *("consensus", "guidance", "revenue", "restated", "segment_break", "new_listing", "garch_ratio"),
    *("margin", "fixed_cost", "tax", "multiple_low", "multiple_high", "market_value"),
)


def read_firms(location: Any, spelling: Source, folder: Path) -> pl.DataFrame:
    """`asset`, `date` (when the row became known), and whichever of the field's inputs the table has."""
    (table, *_) = tables = open_tables(location, spelling, folder)
    if not table.find("consensus", "guidance"):
        raise table.fail("no column gives a centre for revenue. Add 'consensus' or 'guidance'.")
    fields = date_fields(date=date_column(table, *KNOWN), period_end=table.find(*PERIOD))
    fields["asset"] = Field(table.require("asset", *ASSET, "firm", "name"), "name")
    fields |= {name: Field(table.named(name), "number") for name in _FIRM_COLUMNS if table.has(name)}
    rows = read_all((each, fields) for each in tables).drop_nulls("asset").cast({"asset": pl.String}).fill_nan(None)
    if (undated := rows.filter(pl.col("date").is_null())).height:
        raise InputError(
            f"{table.label}: a row of {undated['asset'][0]} has no date, so nobody can say when it was known. Add one."
        )
    for name in ("consensus", "guidance"):
        if name in rows.columns:
            collapse(rows.select("asset", "date", name).drop_nulls(), ["asset", "date"], table.label)
    return rows
