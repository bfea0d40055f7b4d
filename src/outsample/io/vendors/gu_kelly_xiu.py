"""The characteristics of Gu, Kelly and Xiu, whose rows are dated in the month that they predict."""

from outsample.io._settings import Characteristics
from outsample.io.tables.keys import date_column
from outsample.io.tables.table import Table
from outsample.io.vendors.characteristics_layout import CharacteristicsLayout, id_column, present


def read_gu_kelly_xiu(table: Table, settings: Characteristics) -> CharacteristicsLayout | None:
    if settings.layout == "plain" or (settings.layout is None and not _looks_like_theirs(table)):
        return None
    return CharacteristicsLayout(
        name="Gu-Kelly-Xiu",
        id=id_column(table, settings),
        known=date_column(table),
        timing="formation",
        months_late=1,
        future=present(table, "ret", "sic2", "prc", "shrout"),
        facts=("Its characteristics are already lagged, so a row belongs to the month before its date.",),
    )


def _looks_like_theirs(table: Table) -> bool:
    # Moving another file's rows a month earlier would make a leak, so the signs must be strong.
    return table.has("permno", "date", "mvel1") or {"permno", "DATE", "sic2"} <= set(table.columns)
