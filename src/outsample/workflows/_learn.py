"""`outsample learn`: seeded simulations of the ways in which skill appears from nothing."""

from dataclasses import asdict
from typing import Any

from outsample._core.digest import digest
from outsample._core.errors import InputError, suggest
from outsample._core.settings import validated
from outsample.report import Page, Section, Table
from outsample.workflows._result import Result, result_folder, summary_of, write
from outsample.workflows._study import PathLike


def learn(lesson: str | None = None, out: PathLike | None = None, **settings: Any) -> Result:
    """Run one lesson, with any of its `settings` changed. With none named, list them."""
    from outsample.lessons import LESSONS

    if lesson is None:
        table = Table(
            "lessons", "Lessons", ["Name", "Shows"], [[name, each.title] for name, each in LESSONS.items()], labels=2
        )
        page = Page(
            "Lessons", "Run one with `outsample learn NAME`.", sections=[Section("Lessons", [table], brief=True)]
        )
        return Result(summary_of(page, None, 0, lessons=list(LESSONS)), page)
    if lesson not in LESSONS:
        raise InputError(f"There is no lesson '{lesson}'. {suggest(lesson, LESSONS)}")
    chosen = validated(LESSONS[lesson], settings)
    page, results = chosen.page(lesson)
    tag = digest({"lesson": lesson, "settings": chosen})[:12]
    summary = summary_of(page, tag, 0, lesson=lesson, settings=chosen.model_dump(), results=list(map(asdict, results)))
    folder = result_folder(out, tag, "learn")
    write(folder, page, summary, {}, ())
    return Result(summary, page, folder)
