"""What was assumed in reading one source."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from outsample._core.errors import counted
from outsample.io.tables.table import Table


@dataclass(frozen=True)
class SourceNotes:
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
