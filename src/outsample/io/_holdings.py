"""What a user holds now."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from outsample.io._names import positions
from outsample.io._settings import Source
from outsample.io.tables.containers import open_tables
from outsample.io.tables.spellings import ASSET
from outsample.io.tables.table import Field, read_all


def read_holdings(location: Any, assets: Sequence[str], capital: float) -> pl.DataFrame:
    """`asset`, spelled as in `assets` where it is one of them, and `holding`, a share of capital."""
    (table, *_) = tables = open_tables(location, Source(), Path())
    weight = table.find("weight", "holding")
    amount = weight or table.find("value", "market_value", "dollars")
    if amount is None:
        raise table.fail("no column says how much is held. Add 'weight' (0.02 for 2%) or 'value' (in dollars).")
    fields = {"asset": Field(table.require("asset", *ASSET), "name"), "holding": Field(amount, "number")}
    rows = (
        read_all((each, fields) for each in tables)
        .drop_nulls("asset")
        .cast({"asset": pl.String, "holding": pl.Float64})
    )
    if (bad := rows.filter(~pl.col("holding").is_finite().fill_null(False))).height:
        raise table.fail(f"the holding of {bad['asset'][0]} is missing. Give a number, or remove the row.")
    if weight and rows["holding"].abs().sum() > 20:
        raise table.fail("the weights add up to more than 20 times capital, so they look like percent. Give decimals.")
    spelled = [
        assets[at] if at >= 0 else name
        for name, at in zip(rows["asset"], positions(rows["asset"].to_list(), assets), strict=False)
    ]
    # Several rows of one name are lots.
    lots = rows.with_columns(asset=pl.Series(spelled, dtype=pl.String))
    return lots.group_by("asset", maintain_order=True).agg(pl.col("holding").sum() / (1 if weight else capital))
