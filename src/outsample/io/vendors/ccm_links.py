"""The links between CRSP and Compustat, and which of them are reliable."""

import polars as pl

from outsample.io.tables.table import Field, Fields, Table

# Researched links to a firm's primary security.
_RELIABLE = {"linktype": ["LC", "LU"], "linkprim": ["P", "C"]}


def link_kinds(table: Table) -> Fields:
    """The columns of the table that say what kind of link a row is."""
    return {key: Field(table.named(key), "name") for key in _RELIABLE if table.has(key)}


def reliable_links(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows whose link is reliable, by whichever of `link_kinds` they have."""
    for key, kinds in _RELIABLE.items():
        if key in rows.columns:
            rows = rows.filter(pl.col(key).cast(pl.String).str.to_uppercase().is_in(kinds))
    return rows
