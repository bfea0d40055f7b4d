"""What a user holds now."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from outsample.io._names import positions
from outsample.io._settings import Location, Source
from outsample.io.tables.containers import open_tables
from outsample.io.tables.spellings import ASSET
from outsample.io.tables.table import Field, read_all

_MOST_LEVERAGE = 20


def read_holdings(location: Location, assets: Sequence[str], capital: float) -> pl.DataFrame:
    """`asset`, spelled as in `assets` where it is one of them, and `holding`, a share of capital."""
    tables = open_tables(location, Source(), Path())
    first = tables[0]
    in_dollars = first.find("value", "market_value", "dollars")
    weight = first.find("weight", "holding")
    if weight is None and in_dollars is None:
        weight = first.series_column
    amount = weight or in_dollars
    if amount is None:
        raise first.fail("no column says how much is held. Add 'weight' (0.02 for 2%) or 'value' (in dollars).")

    fields = {"asset": Field(first.require("asset", *ASSET), "name"), "holding": Field(amount, "number")}
    rows = read_all((table, fields) for table in tables).drop_nulls("asset")
    rows = rows.cast({"asset": pl.String, "holding": pl.Float64})
    unknown = rows.filter(~pl.col("holding").is_finite().fill_null(False))
    if unknown.height:
        raise first.fail(f"the holding of {unknown['asset'][0]} is missing. Give a number, or remove the row.")
    if weight and rows["holding"].abs().sum() > _MOST_LEVERAGE:
        raise first.fail(
            f"the weights add up to more than {_MOST_LEVERAGE} times capital, so they look like percent. Give decimals."
        )

    names = rows["asset"].to_list()
    places = positions(names, assets)[:-1]
    respelled = [assets[place] if place >= 0 else name for name, place in zip(names, places, strict=True)]
    # Several rows of one name are lots.
    lots = rows.with_columns(asset=pl.Series(respelled, dtype=pl.String))
    return lots.group_by("asset", maintain_order=True).agg(pl.col("holding").sum() / (1 if weight else capital))
