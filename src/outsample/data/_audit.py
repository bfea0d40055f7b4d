"""What was assumed and what was dropped on the way from files to the panel."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from outsample._core.errors import counted
from outsample.data._files import Table


@dataclass(frozen=True)
class Reading:
    """How one source was understood, in sentences."""

    role: str
    name: str
    layout: str
    facts: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def warn(self, problem: str) -> None:
        self.warnings.append(f"{self.name}: {problem}")


def source_name(tables: Sequence[Table]) -> str:
    more = f" and {counted(len(tables) - 1, 'more file')}" if len(tables) > 1 else ""
    return tables[0].name + more


@dataclass(frozen=True)
class Audit:
    """Everything that `check` says about a panel."""

    readings: list[Reading]
    funnel: pl.DataFrame
    """`step` and the `rows` left after it."""
    missing: pl.DataFrame
    """For each `column`, the rows where it is `missing`, is the `only` gap, and was `filled`."""
    coverage: pl.DataFrame
    """For each `year`, average `names` and `complete` rows a month, `members` and their `share`."""
    breaks: pl.DataFrame
    """`asset`, `date`, the `rise` as a multiple, and whether the user `kept` it."""
    flaws: dict[str, str]
    """What the data alone give cause to doubt, by the doubt's name. These sentences open every report."""
    warnings: list[str]
