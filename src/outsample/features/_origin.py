"""Which file and which of its dates each value of the panel came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints
from outsample.io import Column
from outsample.market import Formations

NOTHING = np.iinfo(np.int32).min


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
        stamps = {
            "known": formations.history.schedule.end(formations.period[rows]),
            "period": np.full(len(rows), NOTHING),
        }
        stamps |= {"file": np.zeros(len(rows), int)} | {key: values[places] for key, values in self.stamps.items()}
        file, known, period = (
            pl.Series(stamps[key], dtype=pl.Int32).replace(NOTHING, None) for key in ("file", "known", "period")
        )
        return {
            "known": known.cast(pl.Date),
            "period_end": period.cast(pl.Date),
            "file": pl.Series(self.files).gather(file),
        }
