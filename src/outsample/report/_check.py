"""The page that says how the files were understood."""

from collections.abc import Sequence

from outsample._core.dates import Span, span_label
from outsample._core.errors import counted, listing
from outsample.features import Audit
from outsample.report.page.page import Page
from outsample.report.sections.data import data_sections


def check_page(
    audit: Audit,
    *,
    rows: int,
    formed: Span,
    columns: Sequence[str],
    constant_columns: Sequence[str],
    holdout: Span | None,
    has_factors: bool,
    unit: str = "month",
    warnings: Sequence[str] = (),
) -> Page:
    """`rows` counts the complete rows, and `formed` gives the months of the first and the last."""
    headline = f"{counted(rows, 'row')} with {counted(len(columns), 'characteristic')}, formed {span_label(*formed)}."
    findings = [f"Characteristics: {listing(columns, 15)}."]
    if holdout:
        findings.append(f"The holdout, {span_label(*holdout)}, was cut off while loading.")
    cautions = [*audit.warnings, *warnings]
    cautions += [f"The column '{name}' is constant, so the model drops it." for name in constant_columns]
    if not has_factors:
        cautions.append(
            "There is no [factors] section, so outcomes are raw returns, and the universe's own return "
            "is the one factor."
        )
    return Page("Data check", headline, findings, cautions=cautions, sections=data_sections(audit, unit, in_full=True))
