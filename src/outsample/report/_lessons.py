"""The page that lists the lessons."""

from collections.abc import Mapping

from outsample.report.page.blocks import Section, Table
from outsample.report.page.page import Page


def lessons_page(titles: Mapping[str, str]) -> Page:
    table = Table("lessons", "Lessons", ["Name", "Shows"], list(titles.items()), labels=2)
    return Page("Lessons", "Run one with `outsample learn NAME`.", sections=[Section("Lessons", [table], brief=True)])
