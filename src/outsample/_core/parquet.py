"""Writing Parquet in one way."""

from pathlib import Path

import polars as pl


def write_parquet(table: pl.DataFrame, path: Path) -> None:
    try:
        table.write_parquet(path, compression="snappy")
    except pl.exceptions.ComputeError as error:  # How polars reports a full disk.
        raise OSError(0, str(error).rpartition(": ")[2], str(path)) from None
