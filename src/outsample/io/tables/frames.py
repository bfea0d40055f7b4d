"""Tables whose columns already have types: Parquet files, and polars or pandas frames."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from outsample.io._settings import Source
from outsample.io.tables.table import SAMPLE_ROWS, Batch, Fields, Table

_BATCH_CELLS = 1 << 23
# pandas stores an index that has no name under this one.
_UNNAMED_INDEX = "__index_level_0__"


class FrameTable(Table):
    """A polars frame, of which only the columns and rows that are asked for are loaded."""

    columnar = True

    def __init__(self, label: str, frame: pl.LazyFrame, source: Source, series_column: str | None = None) -> None:
        self.label = label
        self.series_column = series_column
        self._frame = frame
        try:
            stored_names = frame.collect_schema().names()
            self._height: int = frame.select(pl.len()).collect().item()
        except (pl.exceptions.PolarsError, OSError) as error:
            raise self._damaged(error) from None
        self._stored_as = {"" if name == _UNNAMED_INDEX else name.strip(): name for name in stored_names}
        # The index comes first, as it does in a text file.
        super().__init__(label, sorted(self._stored_as, key=lambda name: name != ""), source)

    def _head(self) -> pl.DataFrame:
        return self._slice(self.columns, 0, SAMPLE_ROWS)

    def _batches(self, fields: Fields) -> Iterator[Batch]:
        columns = list(dict.fromkeys(field.column for field in fields.values()))
        size = max(SAMPLE_ROWS, _BATCH_CELLS // len(columns))
        for start in range(0, max(self._height, 1), size):
            yield Batch(load=partial(self._slice, columns, start, size), place=partial(_place, start))

    def _slice(self, columns: list[str], start: int, size: int) -> pl.DataFrame:
        wanted = pl.selectors.by_name([self._stored_as[name] for name in columns])
        try:
            rows = self._frame.select(wanted).slice(start, size).collect()
        except (pl.exceptions.PolarsError, OSError) as error:
            raise self._damaged(error) from None
        return pl.DataFrame({name: rows[self._stored_as[name]] for name in columns})

    def _damaged(self, error: Exception) -> Exception:
        return self.fail(f"it cannot be read ({str(error).splitlines()[0]}). Export it again.")


def _place(start: int, row: int) -> str:
    return f"row {start + row + 1}"
