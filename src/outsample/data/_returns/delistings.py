"""Compounding each delisting return into its month, exactly once."""

from pathlib import Path

import polars as pl

from outsample._core.calendar import month_of
from outsample._core.errors import counted
from outsample.data._audit import Reading, source_name
from outsample.data._files import open_tables, read_all
from outsample.data._keys import collapse, conflict
from outsample.data._names import locate
from outsample.data._returns.crsp import convert_delistings, delisting_fields
from outsample.data._returns.layout import SETTLED, UNSETTLED, Layout
from outsample.data._settings import Returns, Source


def add_delisting_file(
    cells: pl.DataFrame,
    assets: list[str],
    last_month: int,
    layout: Layout,
    settings: Returns,
    folder: Path,
    reading: Reading,
) -> pl.DataFrame:
    """`cells` with the delistings that they do not hold already."""
    spelling = Source(date_order=settings.date_order, decimal=settings.decimal)
    tables = open_tables(settings.delistings, spelling, folder)
    name = source_name(tables)
    rows = convert_delistings(read_all((table, delisting_fields(table)) for table in tables))
    rows = rows.with_columns(month=month_of(rows["day"].to_physical().to_numpy()))
    rows = rows.filter(pl.col("month").is_between(cells["month"].min(), last_month))
    if rows.is_empty():
        reading.facts.append(f"{name} has no delisting in these months.")
        return cells
    rows = collapse(rows, ["asset", "month"], name)
    scale = 100 if settings.units == "percent" else 1
    rows = rows.select(
        "month",
        asset=locate(rows["asset"], assets, name),
        name="asset",
        stated=pl.col("delisting_ret") / scale,
        stated_state="delisting",
    ).filter(pl.col("asset") >= 0)
    reading.facts.append(f"{name} has {counted(rows.height, 'delisting')} of these assets.")
    absent = [key for key in ("delisting_ret", "delisting") if key not in cells.columns]
    cells = cells.with_columns(pl.lit(None, pl.Float64).alias(key) for key in absent)
    cells = cells.with_columns(pl.col("delisting_ret", "delisting").fill_nan(None))
    both = cells.join(rows, ["asset", "month"], "full", coalesce=True).sort("asset", "month")
    clashing = both.filter((pl.col("stated") - pl.col("delisting_ret")).abs() > 1e-5)
    if clashing.height:
        first = clashing.row(0, named=True)
        pair = {"asset": [first["name"]] * 2, "delisting return": [first["delisting_ret"], first["stated"]]}
        raise conflict(f"{reading.name} and {name}", pl.DataFrame(pair))
    settled = pl.col("delisting").eq_missing(SETTLED).any().over("asset")
    wanted = pl.col("delisting").eq_missing(UNSETTLED) if layout.holds_delistings else ~settled
    return both.with_columns(
        delisting_ret=pl.coalesce("delisting_ret", pl.when(wanted).then("stated")),
        delisting=pl.min_horizontal("delisting", pl.when(wanted).then("stated_state")),
        closes=pl.col("closes").fill_null(False),
    ).drop("name", "stated", "stated_state")


def settle(cells: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """Fold delisting returns into `ret`. An asset that has paid out has no close to buy at."""
    if "delisting" not in cells.columns:
        return cells
    state = cells["delisting"]
    reading.facts.append(
        f"{counted(int((state == SETTLED).sum()), 'delisting')} with a return, and "
        f"{int((state == UNSETTLED).sum()):,} without one, for which none is invented."
    )
    if "delisting_ret" in cells.columns:
        ret, payoff = pl.col("ret").fill_nan(None), pl.col("delisting_ret").fill_nan(None)
        cells = cells.with_columns(ret=pl.coalesce((1 + ret) * (1 + payoff) - 1, ret, payoff))
    closes = pl.col("closes") & pl.col("delisting").ne_missing(SETTLED)
    return cells.with_columns(closes=closes).drop("delisting", "delisting_ret", strict=False)
