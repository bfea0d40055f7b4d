"""Writing results, so that they appear whole and users' text stays text."""

import json
import math
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from outsample._core.errors import InputError
from outsample._core.folders import staged
from outsample._core.parquet import write_parquet

Content = str | bytes | pl.DataFrame | Path
"""Text, bytes, a table, or a file to copy."""

_FORMULA = r"^([=+\-@\t\r])"


def plain(value: Any) -> Any:
    """The value as JSON has it: NaN is null and a date is text."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def as_json(summary: Mapping[str, Any]) -> str:
    return json.dumps(summary, indent=2) + "\n"


def publish(folder: Path, files: Mapping[str, Content], inputs: Collection[Path] = ()) -> None:
    """Write all of `files` or none. None may take the place of one of the `inputs`."""
    for name in files:
        if (folder / name).resolve() in inputs:
            raise InputError(f"{folder / name} is one of the study's own files. Write the results elsewhere.")
    with staged(folder) as draft:
        for name, content in files.items():
            (path := draft / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                path.write_text(content, "utf-8")
            elif isinstance(content, bytes):
                path.write_bytes(content)
            elif isinstance(content, Path):
                shutil.copyfile(content, path)
            elif path.suffix.lower() == ".parquet":
                write_parquet(content, path)
            else:
                _write_csv(content, path)


def table_name(path: Path) -> str:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"{path}: a table is written as .csv or .parquet. End the name with one of them.")
    return path.name


def _write_csv(table: pl.DataFrame, path: Path) -> None:
    table = table.with_columns(_as_text(pl.selectors.string()))
    table.columns = pl.select(_as_text(pl.lit(pl.Series(table.columns)))).to_series().to_list()
    table.write_csv(path)


def _as_text(cells: pl.Expr) -> pl.Expr:
    """A spreadsheet would run a cell that begins like a formula. An apostrophe keeps it text."""
    is_number = cells.cast(pl.Float64, strict=False).is_finite()
    return pl.when(is_number).then(cells).otherwise(cells.str.replace(_FORMULA, "'$1"))
