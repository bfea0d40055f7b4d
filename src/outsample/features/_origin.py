"""Which file and which of its dates each value of the panel came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints
from outsample.io import Column
from outsample.market import Formations

NO_DATE = np.iinfo(np.int32).min


@dataclass(frozen=True)
class Origin:
    files: list[str]
    stamps: Mapping[str, Column] = field(default_factory=dict)
    """For each row, whichever the source has of the days `known` and `period`, and the place of its `file`."""
    inputs: Mapping[str, tuple[Floats, "Origin"]] = field(default_factory=dict)
    """What a derived column was made from, with values by cell."""
    row_of_cell: Ints | None = None
    """Where each cell lies in `stamps`, if those are not by row of the panel."""

    def at(self, formations: Formations, rows: Ints) -> dict[str, pl.Series]:
        """`file`, `known` and `period_end` for some rows. With no date of its own, a value is known at formation."""
        places = rows if self.row_of_cell is None else self.row_of_cell[formations.cell[rows]]
        defaults = {
            "known": formations.history.schedule.end(formations.period[rows]),
            "period": np.full(len(rows), NO_DATE),
            "file": np.zeros(len(rows), int),
        }

        def stamp(key: str) -> pl.Series:
            values = self.stamps[key][places] if key in self.stamps else defaults[key]
            return pl.Series(values, dtype=pl.Int32).replace(NO_DATE, None)

        return {
            "known": stamp("known").cast(pl.Date),
            "period_end": stamp("period").cast(pl.Date),
            "file": pl.Series(self.files).gather(stamp("file")),
        }
