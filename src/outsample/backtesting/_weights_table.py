"""A strategy that is given as a table of weights."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints
from outsample._core.dates import month_end, month_of
from outsample._core.errors import listing
from outsample.io import Source, factorize, joined_values, long_values, open_tables, positions
from outsample.market import Tape


def read_weights(location: Any, tape: Tape, folder: Path) -> tuple[Ints, Floats]:
    """The dates of the tape on which weights were decided, and those dates × assets."""
    (table, *_) = tables = open_tables(location, Source(), folder)
    rows = joined_values([long_values(each, "weight") for each in tables], table).filter(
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
