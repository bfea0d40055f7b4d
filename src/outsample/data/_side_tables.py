"""The small tables beside a panel: borrow fees, present holdings, and firms for the revenue field."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from outsample._core.arrays import Floats
from outsample._core.errors import InputError
from outsample.data._audit import Reading
from outsample.data._files import Field, open_tables, read_all
from outsample.data._keys import collapse, date_column
from outsample.data._names import positions
from outsample.data._settings import Characteristics, Source
from outsample.data._signals.plain import KNOWN, PERIOD
from outsample.data._signals.read import Context, read_source
from outsample.data._spellings import ASSET
from outsample.data._spells import date_fields

_FIRM_COLUMNS = (
    *("consensus", "guidance", "revenue", "restated", "segment_break", "new_listing", "garch_ratio"),
    *("margin", "fixed_cost", "tax", "multiple_low", "multiple_high", "market_value"),
)


def read_borrow(location: Any, context: Context) -> tuple[dict[str, Floats], Reading]:
    """`hard_to_borrow` and the yearly `borrow_fee` for each row of the panel, dated as any table is."""
    table = open_tables(location, Source(), context.folder)[0]
    flag = table.find("hard_to_borrow", "htb")
    in_bps = table.find("fee_bps", "borrow_fee_bps", "borrow_bps")
    fee = in_bps or table.find("fee", "borrow_fee", "borrow")
    if flag is None and fee is None:
        raise table.fail("no column says what is hard to borrow. Add hard_to_borrow (1 or 0), and a yearly fee.")
    names = [name for name in (flag, fee) if name]
    columns, reading = read_source(Characteristics(path=location, use=names), context)
    if list(columns) != names:
        raise table.fail("hard_to_borrow must be 1 or 0, and the fee a number. Correct those columns.")
    fees = columns[fee] / (1e4 if in_bps else 1) if fee else np.full(len(context.rows.cell), np.nan)
    if (fees < 0).any():
        raise table.fail("a borrow fee is negative. Give the yearly cost of a short, as 0.03 for 3%.")
    if (fees > 0).any() and np.median(fees[fees > 0]) > 1.5:
        raise table.fail("the typical fee is over 150% a year, so these look like percent. Give decimals, or fee_bps.")
    hard = columns[flag] > 0 if flag else fees > 0
    return {"hard_to_borrow": hard.astype(np.float32), "borrow_fee": fees}, Reading(
        "borrow", reading.name, reading.layout, reading.facts, reading.warnings
    )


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
