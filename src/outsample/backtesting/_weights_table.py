"""A strategy that is given as a table of weights."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints
from outsample._core.dates import month_end, month_of
from outsample._core.errors import listing
from outsample.io import Source, factorize, joined_values, long_values, open_tables, positions
from outsample.market import Bars


def read_weights(
    location: Any, bars: Bars, folder: Path, later_assets: Callable[[], Sequence[str]]
) -> tuple[Ints, Floats]:
    """The bars on which weights were decided, and those bars × assets.

    `later_assets` gives the names of the whole file of returns. One that lists only in the holdout gets no weight.
    """
    tables = open_tables(location, Source(), folder)
    table = tables[0]
    rows = joined_values([long_values(part, "weight") for part in tables], table)
    last_day = max(bars.days[-1], month_end(bars.calendar.last_month))
    rows = rows.filter(pl.col("date").to_physical().is_between(bars.days[0], last_day))
    if rows.is_empty():
        raise table.fail("it has no weight dated inside the returns, before the holdout. Give files that overlap.")
    bad = rows.filter(~pl.col("value").is_finite().fill_null(False))
    if bad.height:
        raise table.fail(f"the weight of {bad['asset'][0]} on {bad['date'][0]} is not a finite number. Correct it.")

    names, name_of_row = factorize(rows["asset"])
    asset = positions(names, bars.assets)[name_of_row]
    weight = rows["value"].to_numpy()
    unlisted = [names[at] for at in np.unique(name_of_row[(asset < 0) & (weight != 0)])]
    if unlisted:
        places = positions(unlisted, later_assets())
        unknown = [name for name, place in zip(unlisted, places, strict=False) if place < 0]
        if unknown:
            raise table.fail(
                f"it names assets that the returns lack: {listing(unknown)}. Remove them, or add their returns."
            )

    # Weights from a weekend are the last close's; in monthly data, those of the month's.
    dates = rows["date"].to_physical().to_numpy()
    days = month_end(month_of(dates)) if bars.frequency == "month" else dates
    decided, order = np.unique(np.searchsorted(bars.days, days, "right") - 1, return_inverse=True)
    latest = np.full(len(decided), dates.min())
    np.maximum.at(latest, order, dates)
    stands = (dates == latest[order]) & (asset >= 0)
    weights = np.zeros((len(decided), len(bars.assets)))
    weights[order[stands], asset[stands]] = weight[stands]
    return decided, weights
