"""Finding a table's date column, and collapsing rows that repeat a key."""

import polars as pl

from outsample._core.errors import InputError
from outsample.io.tables.spellings import DATE
from outsample.io.tables.table import Table


def date_column(table: Table, *spellings: str) -> str:
    """The column of dates: by its name, else the first column if it holds dates."""
    first = table.columns[0]
    is_index = first == "" and "date" not in table.source.columns
    if is_index and table.holds_dates(first):
        return first
    if table.role("date", *spellings, *DATE) is None and table.holds_dates(first):
        return first
    return table.require("date", *spellings, *DATE)


def collapse(rows: pl.DataFrame, keys: list[str], label: str) -> pl.DataFrame:
    """One row for each key. Identical rows collapse; conflicting ones are refused."""
    if rows.select(keys).hash_rows().n_unique() == rows.height:
        return rows
    rows = rows.unique(maintain_order=True)
    clashing = rows.filter(pl.struct(keys).is_duplicated()).sort(keys, maintain_order=True)
    if clashing.height:
        raise conflict(label, clashing.head(2))
    return rows


def conflict(label: str, pair: pl.DataFrame) -> InputError:
    """An error that shows two rows with one key and different values."""
    shown = [
        ", ".join(f"{name} {value}" for name, value in row.items() if value is not None)
        for row in pair.fill_nan(None).iter_rows(named=True)
    ]
    return InputError(f"{label}: two rows conflict: ({shown[0]}) and ({shown[1]}). Remove the wrong one.")
