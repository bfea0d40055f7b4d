"""What every command gives back."""

import html
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from outsample.report import Content, Page, as_json, plain, publish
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


def result_folder(out: PathLike | None, tag: str, command: str, beside: Path = Path()) -> Path:
    return beside / "runs" / tag / command if out is None else Path(out)


def write(
    folder: Path, page: Page, summary: Mapping[str, Any], more: Mapping[str, Content], inputs: Collection[Path]
) -> None:
    publish(folder, {"report.html": page.html(), "summary.json": as_json(summary), **more}, inputs)
