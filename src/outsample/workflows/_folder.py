"""Where a result's files go, and writing them no sooner than they are wanted."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from outsample.report import Content, Page, as_json, publish
from outsample.workflows._study import PathLike

Files = Mapping[str, Content]


@dataclass
class ResultFolder:
    path: Path
    files: Callable[[], Files]
    """Makes the files by name. That draws the report's figures, so it waits until they are written."""
    inputs: Collection[Path] = ()
    """Files that must not be overwritten."""
    lasting_files: Callable[[], Files] = dict
    """Makes further files, which stay when a later result takes the folder."""
    _working_folder: Path = field(default_factory=Path.cwd, init=False)
    _written: bool = field(default=False, init=False)

    @classmethod
    def of(
        cls,
        path: Path,
        page: Page,
        summary: Mapping[str, Any],
        tables: Mapping[str, Content] = {},
        inputs: Collection[Path] = (),
    ) -> "ResultFolder":
        """For a report, its summary and some tables."""
        return cls(path, lambda: {**report_files(page.html(), summary), **tables}, inputs)

    def write(self) -> Path:
        """Write the files, unless that has been done. A later change of the working folder does not move them."""
        path = self.path if Path.cwd() == self._working_folder else self._working_folder / self.path
        if not self._written:
            lasting = self.lasting_files()
            publish(path, {**self.files(), **lasting}, self.inputs, kept=lasting)
            self._written = True
        return path


def report_files(report: str, summary: Mapping[str, Any]) -> dict[str, Content]:
    return {"report.html": report, "summary.json": as_json(summary)}


def result_folder(out: PathLike | None, tag: str, command: str, beside: Path = Path()) -> Path:
    return beside / "runs" / tag / command if out is None else Path(out)


def folder_name(*parts: str | None) -> str:
    """Legal on any system, whatever a user's column or asset is called."""
    return "-".join(quote(part, safe="=").replace(".", "%2E")[:80] for part in parts if part)
