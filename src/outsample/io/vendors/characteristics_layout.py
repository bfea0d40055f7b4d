"""What a reader of characteristics must say about its table.

A reader is a function from a `Table` and its settings to a `CharacteristicsLayout`, or to None if the table is not
its vendor's. Dating, vintages and the standard characteristics are the same for all vendors.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from outsample.io._settings import Characteristics
from outsample.io.tables.spellings import ASSET, FIRM
from outsample.io.tables.table import Field, Fields, Table

ANNUAL_LAG = 6
"""The months from the end of a fiscal year until its accounts may be used."""
QUARTERLY_LAG = 4
"""The months from the end of a fiscal quarter until its accounts may be used."""


@dataclass(frozen=True)
class CharacteristicsLayout:
    """What the columns of one vendor's table mean, and when its rows may be used."""

    name: str
    id: str | None
    """The column of identifiers; None if the study names the one asset."""
    known: str | None
    """The column that says when a row became known."""
    period: str | None = None
    """The column that says when a row's period ended."""
    timing: Literal["filed", "formation"] | None = None
    """None to tell from the dates."""
    months_late: int = 0
    """How many months after its formation a row is dated."""
    lag: int | pl.Expr | None = None
    """The months from a period's end to its first use; None to tell from the spacing of the periods."""
    hidden: frozenset[str] = frozenset()
    """Columns that are not characteristics unless the study asks for them."""
    future: frozenset[str] = frozenset()
    """Columns that were not known at formation, and are never characteristics."""
    inputs: Fields = field(default_factory=dict)
    """More columns, for `screen`, `lag` and `items`."""
    screen: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    """Keeps the rows that the vendor means to be used."""
    items: Mapping[str, pl.Expr] = field(default_factory=dict)
    """Accounting items, under the names that the standard characteristics use."""
    flows: Literal["year", "quarter"] | None = None
    """What income and cash flow cover; None to tell from the spacing of the periods."""
    year_to_date: tuple[str, ...] = ()
    """The items that accumulate over the fiscal year."""
    dollars: float = 1.0
    """Dollars in one unit of the items."""
    standard_by_default: bool = False
    """Whether a study that chooses no columns gets the standard characteristics, and not the raw columns."""
    facts: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def id_column(table: Table, settings: Characteristics, *preferred: str) -> str | None:
    """The column that says which asset or firm a row is about; None if the study names the one asset."""
    if settings.asset is not None:
        return None
    if table.series_column and not table.role("asset", *ASSET, *FIRM):
        raise table.fail('its index names no assets. Index it by date and asset, or name its one asset: asset = "...".')
    if settings.identifiers is not None:
        return table.require("asset", *preferred, *FIRM, *ASSET)
    return table.require("asset", *preferred, *ASSET, *FIRM)


def present(table: Table, *names: str) -> frozenset[str]:
    """The columns that the table has among `names`."""
    return frozenset(filter(None, map(table.find, names)))


def number_fields(table: Table, spellings: Mapping[str, tuple[str, ...]]) -> dict[str, Field]:
    """Under each key, the first of its spellings that the table has."""
    columns = {key: table.find(*names) for key, names in spellings.items()}
    return {key: Field(column, "number") for key, column in columns.items() if column}
