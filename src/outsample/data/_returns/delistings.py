"""Compounding each delisting return into its month, exactly once."""

from pathlib import Path

import numpy as np
import polars as pl

from outsample._core.arrays import Ints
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
    cells = cells.with_columns(pl.lit(np.nan).alias(key) for key in absent)
    # A name may be delisted in the month after its last row.
    held, asked = _key(cells), _key(rows)
    if (new := rows.filter(held.take(np.searchsorted(held, asked), mode="clip") != asked)).height:
        cells = pl.concat([cells, new.select("asset", "month", closes=False)], how="diagonal_relaxed")
        cells = cells[np.argsort(_key(cells), kind="stable")]
        held = _key(cells)
    at, stated = np.searchsorted(held, asked), rows["stated"].to_numpy()
    payoff, state = (cells[key].to_numpy(writable=True) for key in ("delisting_ret", "delisting"))
    if len(clash := np.flatnonzero(np.abs(stated - payoff[at]) > 1e-5)):
        pair = {
            "asset": [rows["name"][int(clash[0])]] * 2,
            "delisting return": [payoff[at[clash[0]]], stated[clash[0]]],
        }
        raise conflict(f"{reading.name} and {name}", pl.DataFrame(pair))
    settled = np.isin(rows["asset"], cells["asset"].to_numpy()[state == SETTLED])
    wanted = state[at] == UNSETTLED if layout.holds_delistings else ~settled
    payoff[at[wanted]], state[at[wanted]] = stated[wanted], rows["stated_state"].to_numpy()[wanted]
    return cells.with_columns(delisting_ret=payoff, delisting=state)


def _key(rows: pl.DataFrame) -> Ints:
    """Ascends with asset and then month. The calendar has fewer than 5,000 months."""
    return rows["asset"].to_numpy().astype(np.int64) * 5000 + rows["month"].to_numpy()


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
        cells = cells.with_columns(ret=pl.coalesce((1 + ret) * (1 + payoff) - 1, ret, payoff), payoff=payoff)
    closes = pl.col("closes") & pl.col("delisting").ne_missing(SETTLED)
    return cells.with_columns(closes=closes).drop("delisting", "delisting_ret", strict=False)
