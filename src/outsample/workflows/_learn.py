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
    results: list["Measured"] = field(kw_only=True)


def learn(lesson: str | None = None, out: PathLike | None = None, **settings: Any) -> LessonResult:
    """Run one lesson, with any of its `settings` changed. With none named, list them."""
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
