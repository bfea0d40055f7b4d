"""Missing values: filling them on request, and counting what deleting them costs."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Floats, Ints, spans
from outsample._core.errors import listing


def fill_with_medians(values: Floats, edges: Ints) -> Floats:
    missing = np.isnan(values)
    if not missing.any():
        return values
    filled = values if values.flags.writeable else values.copy()
    for month in spans(edges):
        gaps = missing[month]
        if gaps.any() and not gaps.all():
            filled[month][gaps] = np.median(values[month][~gaps])
    return filled


def count_missing(columns: Mapping[str, Floats], rows: int) -> tuple[Flags, pl.DataFrame]:
    """Which rows are complete; and how many each `column` is `missing` in, and the `only` gap in."""
    gaps = np.zeros(rows, np.int16)
    missing = {}
    for name, values in columns.items():
        absent = np.isnan(values)
        missing[name] = int(np.count_nonzero(absent))
        if missing[name]:
            gaps += absent
    nearly = np.flatnonzero(gaps == 1)
    only = [int(np.isnan(values[nearly]).sum()) if missing[name] else 0 for name, values in columns.items()]
    table = {"column": list(missing), "missing": list(missing.values()), "only": only}
    return gaps == 0, pl.DataFrame(table, {"column": pl.String, "missing": pl.Int64, "only": pl.Int64})


def costliest(missing: pl.DataFrame, rows: int) -> str:
    """A sentence that names the columns whose gaps delete the most rows, and the remedies."""
    worst = missing.filter(pl.col("missing") > 0).sort("missing", descending=True, maintain_order=True)
    shares = (f"'{name}' ({count / rows:.0%})" for name, count in worst.select("column", "missing").iter_rows())
    return (
        f"The columns most often missing are {listing(shares)}. Leave them out, or set "
        'missing = "median" under [universe].'
    )
