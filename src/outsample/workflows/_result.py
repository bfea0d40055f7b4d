"""What every command gives back."""

import html
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from outsample.evaluation import Evidence, Verdict
from outsample.report import Content, Page, as_json, paper_files, plain, publish, publish_file
from outsample.workflows._study import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUMMARY_FORMAT = 1


@dataclass(frozen=True, repr=False)
class Result:
    summary: dict[str, Any]
    """What `summary.json` holds, and `--json` prints."""
    page: Page
    folder: Path | None = None
    """Where the files were written."""
    notices: Sequence[str] = ()
    """Advice that is no part of the result, because it depends on more than the trial."""

    @property
    def tag(self) -> str | None:
        tag: str | None = self.summary["tag"]
        return tag

    @property
    def warnings(self) -> list[str]:
        return self.page.warnings

    def figures(self) -> dict[str, "Figure"]:
        """The report's figures by name, for a paper: `figures()["ic"].savefig("ic.pdf")`."""
        return self.page.figures()

    def export(self, folder: PathLike | None = None) -> Path:
        """For a paper: each table as CSV and LaTeX, each figure as PDF and SVG, and the methods paragraph.

        They go to `paper` in the result's folder, unless another `folder` is named.
        """
        target = (self.folder or Path()) / "paper" if folder is None else Path(folder)
        publish(target, paper_files(self.page))
        return target

    def save(self, path: PathLike) -> None:
        """The report, as one self-contained HTML file."""
        publish_file(Path(path), self.page.html())

    def lines(self) -> list[str]:
        """The result for a terminal."""
        return list(self.page.lines())

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str:
        page = html.escape(self.page.html())
        return f'<iframe srcdoc="{page}" sandbox style="width:100%;height:40rem;border:0"></iframe>'


def summary_of(page: Page, tag: str | None, trials: int, **more: Any) -> dict[str, Any]:
    summary: dict[str, Any] = plain(
        {"version": SUMMARY_FORMAT, "tag": tag, "trials": trials, "warnings": page.warnings, **more}
    )
    return summary


def verdict_summary(verdict: Verdict, evidence: Evidence) -> dict[str, Any]:
    """The keys that every summary with a verdict has."""
    return asdict(verdict) | {"checks": [asdict(check) for check in (*evidence.checks, evidence.second_half)]}


def result_folder(out: PathLike | None, tag: str, command: str, beside: Path = Path()) -> Path:
    return beside / "runs" / tag / command if out is None else Path(out)


def folder_name(*parts: str | None) -> str:
    """Legal on any system, whatever a user's column or asset is called."""
    return "-".join(quote(part, safe="=").replace(".", "%2E")[:80] for part in parts if part)


def as_files(report: str, summary: Mapping[str, Any]) -> dict[str, Content]:
    return {"report.html": report, "summary.json": as_json(summary)}


def write(
    folder: Path,
    page: Page,
    summary: Mapping[str, Any],
    more: Mapping[str, Content],
    inputs: Collection[Path],
    kept: Collection[str] = (),
) -> None:
    publish(folder, as_files(page.html(), summary) | dict(more), inputs, kept)
