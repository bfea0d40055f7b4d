"""Tables whose columns already have types: Parquet files, and polars or pandas frames."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl

from outsample.io._settings import Source
from outsample.io.tables.table import SAMPLE_ROWS, Batch, Fields, Table

_BATCH_CELLS = 1 << 23


class FrameTable(Table):
    columnar = True

    def __init__(self, label: str, frame: pl.LazyFrame, source: Source) -> None:
        self.label = label
        try:
            stored = frame.collect_schema().names()
            self._rows: int = frame.select(pl.len()).collect().item()
        except (pl.exceptions.PolarsError, OSError) as error:
            raise self._damaged(error) from None
        # pandas stores an index that has no name under this one.
        names = ["" if name == "__index_level_0__" else name.strip() for name in stored]
        self._stored = dict(zip(names, stored, strict=True))
        self._frame = frame
        super().__init__(label, sorted(self._stored, key=bool), source)

    def _head(self) -> pl.DataFrame:
        return self._slice(self.columns, 0, SAMPLE_ROWS)

    def _batches(self, fields: Fields) -> Iterator[Batch]:
        columns = list(dict(fields.values()))
        size = max(SAMPLE_ROWS, _BATCH_CELLS // len(columns))
        for start in range(0, max(self._rows, 1), size):
            yield Batch(partial(self._slice, columns, start, size), partial(_place, start))

    def _slice(self, columns: list[str], start: int, size: int) -> pl.DataFrame:
        wanted = pl.selectors.by_name([self._stored[name] for name in columns])
        try:
            rows = self._frame.select(wanted).slice(start, size).collect()
        except (pl.exceptions.PolarsError, OSError) as error:
            raise self._damaged(error) from None
        return pl.DataFrame({name: rows[self._stored[name]] for name in columns})

    def _damaged(self, error: Exception) -> Exception:
        return self.fail(f"it cannot be read ({str(error).splitlines()[0]}). Export it again.")


def _place(start: int, row: int) -> str:
    return f"row {start + row + 1}"


def from_pandas(frame: Any) -> pl.DataFrame:
    """A pandas frame with its index as columns, unless that only numbers the rows."""
    import pandas as pd

    index = frame.index
    levels = {
        str(name or ("date" if at == 0 else "asset")): index.get_level_values(at)
        for at, name in enumerate(index.names)
        if name or not pd.api.types.is_integer_dtype(index.get_level_values(at))
    }
    columns = {}
    for name, values in [*levels.items(), *((str(name), column) for name, column in frame.items())]:
        series: Any = pd.Series(values, copy=False)
        if isinstance(series.dtype, pd.PeriodDtype):
            series = series.dt.to_timestamp(how="end")
        elif series.dtype == object:
            series = series.astype("string")
        elif isinstance(series.dtype, pd.DatetimeTZDtype):
            series = series.dt.tz_localize(None)
        columns[name] = pl.from_pandas(series, nan_to_null=False)
    return pl.DataFrame(columns)
