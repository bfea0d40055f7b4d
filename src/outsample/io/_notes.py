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
    """What to call a source in messages: `2019.csv and 4 more files`."""
    if len(tables) == 1:
        return tables[0].name
    return f"{tables[0].name} and {counted(len(tables) - 1, 'more file')}"
