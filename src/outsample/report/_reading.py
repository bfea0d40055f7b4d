"""The page of a stored reading of the holdout, from its figures alone."""

from collections.abc import Mapping
from typing import Any

from outsample._core.dates import span_label
from outsample._core.errors import listing
from outsample._core.version import METHOD
from outsample.record import Reading
from outsample.report._backtest import FIGURES
from outsample.report.page.blocks import Section, Table, number
from outsample.report.page.page import Page
from outsample.report.sections.scores import score_rows
from outsample.report.sections.verdict import spent_alert


def stored_reading_page(reading: Reading, holdout: Mapping[str, Any], spent: str | None, unit: str = "month") -> Page:
    dates = span_label(*reading.months)
    labels = score_rows(unit) if "alpha_t" in holdout else FIGURES
    rows = [
        [label, number(holdout[key], spec)] for label, (key, spec) in labels.items() if holdout.get(key) is not None
    ]
    alerts = spent_alert(reading.months, spent)
    if reading.method != METHOD:
        alerts.append(
            f"These figures were stored by an earlier method, in outsample {reading.build}. The changelog says how "
            "today's differs. Any code of yours in them is as it was then."
        )
    findings = [f"It was read on {reading.created[:10]}. Nothing here has been computed again."]
    headline = f"The holdout, {dates}, as it was read for {reading.tag}."
    if "below_development" in holdout:
        against = "below" if holdout["below_development"] else "consistent with"
        headline = f"The {'spent ' if spent else ''}holdout, {dates}, is {against} development."
        doubts = f" ({listing(holdout['doubts'], 7)})" if holdout["doubts"] else ""
        findings.append(f"Taken alone, its verdict was: {holdout['verdict']}{doubts}.")
    table = Table("holdout_scores", f"Holdout, {dates}", ["Figure", "Value"], rows)
    sections = [Section(f"The holdout, {dates}", [table], apart=True, brief=True)]
    return Page(
        "The holdout, as it was read", headline, findings, alerts, sections=sections, stamp={"tag": reading.tag}
    )
