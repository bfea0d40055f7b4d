"""Compounding each delisting return into its month, exactly once."""

from pathlib import Path

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, or_zero
from outsample._core.calendar import Span, month_of
from outsample._core.errors import counted
from outsample.data._audit import Reading, source_name
from outsample.data._files import open_tables, read_all
from outsample.data._history import History
from outsample.data._keys import collapse, conflict
from outsample.data._names import locate
from outsample.data._returns.crsp import convert_delistings, delisting_fields
from outsample.data._returns.layout import SETTLED, UNSETTLED, Layout
from outsample.data._settings import Returns, Source


def read_delistings(assets: list[str], months: Span, settings: Returns, folder: Path, reading: Reading) -> pl.DataFrame:
    """Those of `assets` inside `months`: `asset` (its place), `month`, `stated` return, `state`, and the `file`."""
    tables = open_tables(settings.delistings, Source(date_order=settings.date_order, decimal=settings.decimal), folder)
    name = source_name(tables)
    rows = convert_delistings(read_all((table, delisting_fields(table)) for table in tables))
    rows = rows.with_columns(month=month_of(rows["day"].to_physical().to_numpy()))
    rows = collapse(rows.filter(pl.col("month").is_between(*months)), ["asset", "month"], name)
    rows = rows.select(
        "month",
        asset=pl.Series(locate(rows["asset"], assets, name) if rows.height else [], dtype=pl.Int32),
        stated=pl.col("delisting_ret") / (100 if settings.units == "percent" else 1),
        state="delisting",
        file=pl.lit(name),
    ).filter(pl.col("asset") >= 0)
    reading.facts.append(f"{name} has {counted(rows.height, 'delisting')} of these assets in these months.")
    return rows


def add_delistings(history: History, rows: pl.DataFrame, layout: Layout, label: str) -> None:
    """Those that the history does not hold already."""
    asset, stated = rows["asset"].to_numpy(), rows["stated"].to_numpy()
    at = history.cell(asset, rows["month"].to_numpy())
    payoff, state = (
        history.fields.setdefault(key, np.full(history.edges[-1], np.nan)) for key in ("delisting_ret", "delisting")
    )
    if len(clash := np.flatnonzero(np.abs(stated - payoff[at]) > 1e-5)):
        pair = {
            "asset": [history.assets[asset[clash[0]]]] * 2,
            "delisting return": [payoff[at[clash[0]]], stated[clash[0]]],
        }
        raise conflict(f"{label} and {rows['file'][0]}", pl.DataFrame(pair))
    wanted = state[at] == UNSETTLED if layout.holds_delistings else ~np.isin(asset, history.asset[state == SETTLED])
    payoff[at[wanted]], state[at[wanted]] = stated[wanted], rows["state"].to_numpy()[wanted]
    history.fields["closes"][at] = or_zero(history.fields["closes"][at])


def settle(fields: dict[str, Floats], reading: Reading) -> None:
    """Fold delisting returns into `ret`. An asset that has paid out has no close to buy at."""
    if (state := fields.pop("delisting", None)) is None:
        return
    settled = np.flatnonzero(state == SETTLED)
    reading.facts.append(
        f"{counted(len(settled), 'delisting')} with a return, and {np.count_nonzero(state == UNSETTLED):,} without "
        "one, for which none is invented."
    )
    fields["closes"][settled] = 0
    if "delisting_ret" in fields:
        fields["payoff"] = fields.pop("delisting_ret")
        at = np.flatnonzero(~np.isnan(fields["payoff"]))
        ret, payoff = fields["ret"][at], fields["payoff"][at]
        fields["ret"][at] = np.where(np.isnan(ret), payoff, (1 + ret) * (1 + payoff) - 1)
