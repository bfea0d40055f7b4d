"""The page of a trial that was rebuilt from its files."""

from outsample._core.errors import counted
from outsample.report.page.page import Page


def verification_page(tag: str, *, tables: int, largest_difference: float, stored_by: str) -> Page:
    finding = (
        f"All {counted(tables, 'table')} agree with those stored by outsample {stored_by}; the largest difference is "
        f"{largest_difference:.1g}."
    )
    return Page("Verification", f"{tag} is reproduced from its files.", [finding])
