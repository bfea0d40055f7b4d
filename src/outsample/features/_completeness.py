"""Counting what deleting incomplete rows costs."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Ints
from outsample._core.errors import listing
from outsample.features._columns import Columns


def count_missing(sources: Sequence[Columns], edges: Ints, filled: bool) -> tuple[Flags, pl.DataFrame]:
    """Which rows are complete; and for each `column`, how many are `missing`, lack `only` it, and were `filled`."""
    gaps = np.sum([source.gaps for source in sources], axis=0, dtype=np.int16)
    only = []
    for source in sources:
        lack_one_column = (gaps == 1) & (source.gaps == 1)
        only.append(np.bincount(source.last_gap[lack_one_column], minlength=len(source.values)))
    known = np.vstack([source.known for source in sources])
    rows = np.diff(edges)
    absent = (rows - known).sum(axis=1)
    # A median fills every gap, except at a formation where no row has a value.
    missing = (known == 0) @ rows if filled else absent
    names = [name for source in sources for name in source.values]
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
