"""Counting what deleting incomplete rows costs."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Ints
from outsample._core.errors import listing
from outsample.features._columns import Columns


def count_missing(sources: Sequence[Columns], edges: Ints, filled: bool) -> tuple[Flags, pl.DataFrame]:
    """Which rows are complete; and for each `column`, how many are `missing`, lack `only` it, and were `filled`."""
    gaps = np.sum([each.gaps for each in sources], axis=0, dtype=np.int16)
    only = [np.bincount(each.culprit[(gaps == 1) & (each.gaps == 1)], minlength=len(each.values)) for each in sources]
    known, rows = np.vstack([each.known for each in sources]), np.diff(edges)
    absent = (rows - known).sum(axis=1)
    missing = (known == 0) @ rows if filled else absent
    names = [name for each in sources for name in each.values]
    table = {"column": names, "missing": missing, "only": np.concatenate(only), "filled": absent - missing}
    return gaps == 0, pl.DataFrame(table)


def costliest(missing: pl.DataFrame, rows: int) -> str:
    """A sentence that names the columns whose gaps delete the most rows, and the remedies."""
    worst = missing.filter(pl.col("missing") > 0).sort("missing", descending=True, maintain_order=True)
    shares = (f"'{name}' ({count / rows:.0%})" for name, count in worst.select("column", "missing").iter_rows())
    return (
        f"The columns most often missing are {listing(shares)}. Leave them out, or set "
        'missing = "median" under [universe].'
    )
