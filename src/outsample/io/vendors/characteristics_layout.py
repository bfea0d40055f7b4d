"""What a reader of characteristics must say about its table.

A reader is a function from a `Table` and its settings to a `Shape`, or to None if the table is
not its kind. Dating, vintages and the standard characteristics are the same for all of them.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from outsample.io.tables.table import Field, Fields, Table


@dataclass(frozen=True)
class CharacteristicsLayout:
    name: str
    id: str | None
    """The column of identifiers; None if the study names the one asset."""
    known: str | None
    period: str | None = None
    timing: Literal["filed", "formation"] | None = None
    months_late: int = 0
    """How many months after its formation a row is dated."""
    lag: int | pl.Expr | None = None
    hidden: frozenset[str] = frozenset()
    """Columns that are not characteristics unless the study asks for them."""
    future: frozenset[str] = frozenset()
    """Columns that were not known at formation, and are never characteristics."""
    inputs: Fields = field(default_factory=dict)
    """More columns, for `screen`, `lag` and `items`."""
    screen: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    items: Mapping[str, pl.Expr] = field(default_factory=dict)
    """Accounting items, under the names that `accounting` knows."""
    flows: Literal["year", "quarter"] | None = None
    """What income and cash flow cover; None to tell from the spacing of the periods."""
    year_to_date: tuple[str, ...] = ()
    dollars: float = 1.0
    """Dollars in one unit of the items."""
    standard_by_default: bool = False
    facts: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def present(table: Table, *names: str) -> frozenset[str]:
    """The columns that the table has among `names`."""
    return frozenset(filter(None, map(table.find, names)))


def numbers(table: Table, spellings: Mapping[str, tuple[str, ...]]) -> dict[str, Field]:
    """Under each key, the first of its spellings that the table has."""
    found = {key: table.find(*names) for key, names in spellings.items()}
    return {key: Field(column, "number") for key, column in found.items() if column}
