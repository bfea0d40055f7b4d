"""What every command gives back."""

import copy
import html
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Self, TypeVar, overload

from outsample._core.errors import counted
from outsample.evaluation import Evidence, Verdict
from outsample.report import Page, paper_files, plain, publish, publish_file
from outsample.workflows._folder import ResultFolder
from outsample.workflows._pandas import CallerIndex
from outsample.workflows._study import PathLike, Study
from outsample.workflows._tables import HandsOutTables

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUMMARY_FORMAT = 1
VerdictName = Literal["skill", "in doubt", "no skill"]
_Value = TypeVar("_Value")
_Result = TypeVar("_Result", bound="Result")


class FromSummary(Generic[_Value]):
    """A typed attribute that reads the summary's key of the same name, `within` one of its parts if that is named."""

    def __init__(self, within: str | None = None) -> None:
        self._within = within

    def __set_name__(self, owner: type, name: str) -> None:
        self._key = name

    @overload
    def __get__(self, result: None, owner: type) -> Self: ...
    @overload
    def __get__(self, result: "Result", owner: type) -> _Value: ...
    def __get__(self, result: "Result | None", owner: type) -> "Self | _Value":
        if result is None:
            return self
        part = result.summary if self._within is None else result.summary[self._within]
        return part[self._key]


@dataclass(frozen=True, repr=False)
class Result(HandsOutTables):
    """What a command gives back. A notebook shows its report, and `print` shows what the command line would.

    Its tables are polars frames, or pandas frames after ``set_config(output="pandas")``.

    Attributes
    ----------
    summary : dict
        What `summary.json` holds, and `--json` prints. A figure that is undefined is None.
    page : Page
        The content of the report.
    tag : str or None
        The hash that names the trial.
    trials : int
        How many trials were counted.
    warnings : list of str
        What to distrust about the result.
    notices : sequence of str
        Advice that is no part of the result, because it depends on more than the trial.
    folder : pathlib.Path or None
        Where the files are. Without a study file or `out`, they are written when this is first read.

    Examples
    --------
    >>> import outsample
    >>> result = outsample.learn()
    >>> result.page.title, result.warnings
    ('Lessons', [])
    """

    summary: dict[str, Any]
    page: Page
    _folder: ResultFolder | None = None
    notices: Sequence[str] = ()
    _caller_index: CallerIndex = field(default_factory=CallerIndex, kw_only=True)

    _KEY_FIGURES: ClassVar[tuple[str, ...]] = ()
    """The attributes that the repr shows."""

    tag = FromSummary[str | None]()
    trials = FromSummary[int]()

    @property
    def warnings(self) -> list[str]:
        """What to distrust about the result."""
        return self.page.warnings

    @property
    def folder(self) -> Path | None:
        """Where the files are. Without a study file or `out`, they are written when this is first read."""
        return self._folder.write() if self._folder else None

    def figures(self) -> dict[str, "Figure"]:
        """Draw the report's figures.

        Returns
        -------
        dict of str to matplotlib.figure.Figure
            By name, as in ``figures()["ic"].savefig("ic.pdf")``.
        """
        return self.page.figures()

    def export(self, folder: PathLike | None = None) -> Path:
        """Write each table as CSV and LaTeX, each figure as PDF and SVG, and the methods paragraph.

        Parameters
        ----------
        folder : path, optional
            By default `paper` in the result's folder.

        Returns
        -------
        pathlib.Path
            The folder that was written.
        """
        target = (self.folder or Path()) / "paper" if folder is None else Path(folder)
        publish(target, paper_files(self.page))
        return target

    def save(self, path: PathLike) -> None:
        """Write the report as one self-contained HTML file.

        Parameters
        ----------
        path : path
            The file. One that outsample did not write is never replaced.
        """
        publish_file(Path(path), self.page.html())

    def lines(self) -> list[str]:
        """Return the lines that a terminal shows."""
        return list(self.page.lines())

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def __repr__(self) -> str:
        figures = {name: getattr(self, name) for name in self._KEY_FIGURES}
        if self.tag:
            figures["tag"] = self.tag
        shown = (
            f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value!r}"
            for name, value in figures.items()
        )
        lines = [f"{type(self).__name__}({', '.join(shown)})", self.page.headline]
        if self.warnings:
            lines.append(f"Read its {counted(len(self.warnings), 'warning')} in .warnings.")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        page = html.escape(self.page.html())
        return f'<iframe srcdoc="{page}" sandbox style="width:100%;height:40rem;border:0"></iframe>'


def changed(result: _Result, **changes: Any) -> _Result:
    """A copy with other fields. `dataclasses.replace` would fill it with the tables as they are handed out."""
    twin = copy.copy(result)
    vars(twin).update(changes, _as_pandas={})
    return twin


def delivered(result: _Result, study: Study | None, out: PathLike | None) -> _Result:
    """A command's last step: index the tables like the study's returns, and write the files if they have a place."""
    if study is not None:
        result = changed(result, _caller_index=CallerIndex(study.returns.path, study.returns.columns))
    if result._folder and (out is not None or (study is not None and study.file is not None)):
        result._folder.write()
    return result


def summary_of(page: Page, tag: str | None, trials: int, **more: Any) -> dict[str, Any]:
    summary: dict[str, Any] = plain(
        {"version": SUMMARY_FORMAT, "tag": tag, "trials": trials, "warnings": page.warnings, **more}
    )
    return summary


def verdict_summary(verdict: Verdict, evidence: Evidence) -> dict[str, Any]:
    """The keys that every summary with a verdict has."""
    return asdict(verdict) | {"checks": [asdict(check) for check in (*evidence.checks, evidence.second_half)]}
