"""The page of a newly written study file."""

from collections.abc import Sequence
from pathlib import Path

from outsample.report.page.blocks import Section, Table
from outsample.report.page.page import Page

_MOST_FILES = 30


def init_page(study_file: Path, files: Sequence[Sequence[str]], cautions: Sequence[str]) -> Page:
    """`files` has the path, role and layout of each. `cautions` say what the user must still do."""
    table = Table("files", "Recognised", ["File", "Role", "Layout"], files[:_MOST_FILES], labels=3)
    return Page(
        "A new study",
        f"Wrote {study_file}.",
        findings=[f"Next: outsample check {study_file}, then outsample run {study_file}."],
        cautions=cautions,
        sections=[Section("Files", [table], brief=True)],
    )
