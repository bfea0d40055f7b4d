"""Ken French's files: a preamble, then stacked tables in percent. The first table is read."""

import re

import polars as pl

from outsample.io.tables.table import Field, Table, read_all

_MISSING_CODES = [-99.99, -999.0]


def is_french(table: Table) -> bool:
    if table.columns[0] or table.columnar:
        return False
    first = table.sample[""].drop_nulls().head(1).to_list()
    keyed = bool(first) and re.fullmatch(r"\s*(\d{6}|\d{8})(\.0)?\s*", first[0]) is not None
    return keyed and (table.has("Mkt-RF") or "CRSP database" in table.preamble)


def vintage(table: Table) -> str | None:
    """The month of the CRSP database that the file was made from. History changes with it."""
    match = re.search(r"(\d{6}) CRSP", table.preamble)
    return match[1] if match else None


def read_french(table: Table) -> pl.DataFrame:
    """`date` and each series, in decimals."""
    columns = [name for name in table.columns if not name or table.holds_numbers(name)]
    cells = read_all([(table, {name or "date": Field(name, "name") for name in columns})])
    cells = cells.cast(pl.String).filter(pl.any_horizontal(pl.all().is_not_null()))
    keyed = cells["date"].str.contains(rf"^\d{{{len(cells['date'][0])}}}$").fill_null(False)
    first_table = cells.filter(keyed.cum_min())
    fields = {name: Field(name, "date" if name == "date" else "number") for name in cells.columns}
    series = pl.exclude("date")
    return table.parse(first_table, fields).with_columns(
        pl.when(~series.is_in(_MISSING_CODES)).then(series / 100).name.keep()
    )
