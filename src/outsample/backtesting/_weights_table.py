"""A strategy that is given as a table of weights."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints
from outsample._core.dates import month_end, month_of, month_start
from outsample._core.errors import counted, listing
from outsample.io import Source, factorize, joined_values, long_values, open_tables, positions
from outsample.market import Bars


class WeightsTable(NamedTuple):
    signal_bars: Ints
    """The bars on which weights were decided."""
    weights: Floats
    """Those bars × assets."""
    warnings: list[str]


def read_weights(location: Any, bars: Bars, folder: Path, later_assets: Callable[[], Sequence[str]]) -> WeightsTable:
    """`later_assets` gives the names of the whole file of returns. One that lists in the holdout gets no weight."""
    tables = open_tables(location, Source(), folder)
    table = tables[0]
    rows = joined_values([long_values(part, "weight") for part in tables], table)
    warnings = [
        "A table of weights cannot be searched for look-ahead, and its reach is unknown. Both are taken on trust."
    ]
    # Monthly bars take the weights of any day in their month.
    first_day = month_start(month_of(bars.days[0])) if bars.frequency == "month" else bars.days[0]
    too_early = int((rows["date"].to_physical() < first_day).sum())
    if too_early:
        warnings.append(f"The weights have {counted(too_early, 'row')} dated before the returns, which nothing trades.")
    last_day = max(bars.days[-1], month_end(bars.calendar.last_month))
    rows = rows.filter(pl.col("date").to_physical().is_between(first_day, last_day))
    if rows.is_empty():
        raise table.fail("it has no weight dated inside the returns, before the holdout. Give files that overlap.")
    bad = rows.filter(~pl.col("value").is_finite().fill_null(False))
    if bad.height:
        raise table.fail(f"the weight of {bad['asset'][0]} on {bad['date'][0]} is not a finite number. Correct it.")

    names, name_of_row = factorize(rows["asset"])
    asset = positions(names, bars.assets)[name_of_row]
    weight = rows["value"].to_numpy()
    unlisted = [names[place] for place in np.unique(name_of_row[(asset < 0) & (weight != 0)])]
    if unlisted:
        places = positions(unlisted, later_assets())[:-1]
        unknown = [name for name, place in zip(unlisted, places, strict=True) if place < 0]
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
    return WeightsTable(decided, weights, warnings)
