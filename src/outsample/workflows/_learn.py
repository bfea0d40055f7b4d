"""`outsample learn`: seeded simulations of the ways in which skill appears from nothing."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from outsample._core.digest import digest
from outsample._core.errors import InputError, suggest
from outsample._core.settings import validated
from outsample.report import lessons_page
from outsample.workflows._folder import ResultFolder, result_folder
from outsample.workflows._result import Result, delivered, summary_of
from outsample.workflows._study import PathLike

if TYPE_CHECKING:
    from outsample.lessons._lesson import Measured


@dataclass(frozen=True, repr=False)
class LessonResult(Result):
    """The result of `learn`.

    It also has everything that `Result` has.

    Attributes
    ----------
    results : list of Measured
        Each has a `name`, its `simulated` value, the Monte Carlo `error`, and the `theory` if there is a formula.

    Examples
    --------
    >>> import outsample
    >>> result = outsample.learn("noise-r2", repeats=10)
    >>> result.results[0].error > 0
    True
    """

    results: list["Measured"] = field(kw_only=True)


def learn(lesson: str | None = None, out: PathLike | None = None, **settings: Any) -> LessonResult:
    """Simulate one of the ways in which skill appears from nothing, and set it beside the theory.

    Parameters
    ----------
    lesson : str, optional
        Its name. Left out, the lessons are listed.
    out : path, optional
        The folder for the report and tables. Without it, `runs/TAG/learn` is written only when the result's
        `folder` is read.
    **settings
        Any of the lesson's settings, such as `seed` and `repeats`. Its report lists them.

    Returns
    -------
    LessonResult
        The simulated figures.

    Examples
    --------
    >>> import outsample
    >>> result = outsample.learn("noise-r2", repeats=10)
    >>> result.summary["settings"]["repeats"]
    10
    """
    from outsample.lessons import LESSONS

    if lesson is None:
        page = lessons_page({name: kind.title for name, kind in LESSONS.items()})
        return LessonResult(summary_of(page, None, 0, lessons=list(LESSONS)), page, results=[])
    if lesson not in LESSONS:
        raise InputError(f"There is no lesson '{lesson}'. {suggest(lesson, LESSONS)}")
    chosen = validated(LESSONS[lesson], settings)
    page, results = chosen.page(lesson)
    tag = digest({"lesson": lesson, "settings": chosen.model_dump()})[:12]
    summary = summary_of(page, tag, 0, lesson=lesson, settings=chosen.model_dump(), results=list(map(asdict, results)))
    folder = ResultFolder.of(result_folder(out, tag, "learn"), page, summary)
    return delivered(LessonResult(summary, page, folder, results=results), None, out)
