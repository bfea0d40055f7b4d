"""The small tables beside a panel: borrow fees, present holdings, and firms for the revenue field."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints, stable_order
from outsample._core.calendar import month_end, month_of
from outsample._core.errors import InputError, listing
from outsample.data._audit import Reading
from outsample.data._digest import digest
from outsample.data._files import Field, Table, open_tables, read_all
from outsample.data._french import is_french, read_french
from outsample.data._keys import collapse, date_column
from outsample.data._names import factorize, positions
from outsample.data._settings import Characteristics, Source
from outsample.data._signals.plain import KNOWN, PERIOD
from outsample.data._signals.read import Context, read_source
from outsample.data._spellings import ASSET
from outsample.data._spells import date_fields
from outsample.data._tape import Tape
from outsample.data._units import check_units
from outsample.data._universe import Formations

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


def yearly_fees(location: Any, tape: Tape, folder: Path) -> tuple[Floats, list[str]]:
    """Months × assets: the borrow fee as it was known at each close; and any warnings."""
    history = tape.history
    rows = Formations(history, stable_order(history.month))
    borrow, reading = read_borrow(
        location, Context(rows, None, folder, digest({"assets": history.assets, "month": history.month}))
    )
    fees = np.zeros(len(rows.cell))
    fees[rows.cell] = np.where(borrow["hard_to_borrow"] == 1, borrow["borrow_fee"], 0.0)
    unpriced = ["Some names are hard to borrow but have no fee, so shorting them is taken to be free."] * bool(
        np.isnan(fees).any()
    )
    return tape.by_month(fees), reading.warnings + unpriced


def read_weights(location: Any, tape: Tape, folder: Path) -> tuple[Ints, Floats]:
    """The dates of the tape on which weights were decided, and those dates × assets."""
    (table, *_) = tables = open_tables(location, Source(), folder)
    rows = _joined([_long(each, "weight") for each in tables], table).filter(
        pl.col("date").to_physical().is_between(tape.days[0], month_end(tape.history.last_month))
    )
    if rows.is_empty():
        raise table.fail("it has no weight dated inside the returns, before the holdout. Give files that overlap.")
    if (bad := rows.filter(~pl.col("value").is_finite().fill_null(False))).height:
        raise table.fail(f"the weight of {bad['asset'][0]} on {bad['date'][0]} is not a finite number. Correct it.")
    names, row = factorize(rows["asset"])
    asset = positions(names, tape.history.assets)
    if strangers := [name for name, at in zip(names, asset, strict=False) if at < 0]:
        raise table.fail(
            f"it names assets that the returns lack: {listing(strangers)}. Remove them, or add their returns."
        )
    # Weights from a weekend are the last close's; in monthly data, those of the month's.
    dates = rows["date"].to_physical().to_numpy()
    place = np.searchsorted(tape.days, dates if tape.history.daily else month_end(month_of(dates)), "right") - 1
    decided, at = np.unique(place, return_inverse=True)
    latest = np.zeros(len(decided), dates.dtype) + dates.min()
    np.maximum.at(latest, at, dates)
    weights, stands = np.zeros((len(decided), len(tape.history.assets))), dates == latest[at]
    weights[at[stands], asset[row][stands]] = rows["value"].to_numpy()[stands]
    return decided, weights


def read_return_table(location: Any, units: str) -> tuple[Ints, list[str], Floats]:
    """The days, the names, and days × names in decimals, of returns that another tool made."""
    (table, *_) = tables = open_tables(location, Source(), Path())
    if all(map(is_french, tables)):
        # The risk-free rate is no strategy, and would have the best Sharpe ratio of all.
        wide, units = [read_french(each).drop("RF", strict=False) for each in tables], "decimal"
        parts = [each.unpivot(index="date", variable_name="asset").cast({"asset": pl.Categorical}) for each in wide]
    else:
        parts = [_long(each, "ret", "return", "returns") for each in tables]
    rows = _joined(parts, table).filter(pl.col("value").is_finite())
    if rows["date"].n_unique() < 3:
        raise table.fail("it has fewer than three dates with a return. Give more.")
    (names, name), (days, day) = (
        factorize(rows["asset"]),
        np.unique(rows["date"].to_physical().to_numpy(), return_inverse=True),
    )
    returns = np.full((len(days), len(names)), np.nan)
    returns[day, name] = rows["value"].to_numpy() / (100 if units == "percent" else 1)
    try:
        check_units(returns.ravel(), bool(np.median(np.diff(days)) <= 4), units, table.label)
    except InputError as error:
        raise InputError(re.sub(r'Set units = "(\w+)"', r"Set --units \1", str(error))) from None
    return days, names, returns


def _long(table: Table, *value_names: str) -> pl.DataFrame:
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


def _joined(parts: list[pl.DataFrame], first: Table) -> pl.DataFrame:
    rows = pl.concat(parts, how="diagonal_relaxed")
    return collapse(rows.drop_nulls(["date", "asset"]), ["date", "asset"], first.label)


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
