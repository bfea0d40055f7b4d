"""Pages, tables and figures, and the sentences that say what was found."""

from outsample.report._data import data_sections
from outsample.report._files import Content, as_json, plain, publish, table_name
from outsample.report._page import Chart, Page, Section, Table, number
from outsample.report._record import comparison_page, ledger_page, truth_section
from outsample.report._revenue import revenue_page
from outsample.report._run import RunFacts, run_page

__all__ = [
    "Chart",
    "Content",
    "Page",
    "RunFacts",
    "Section",
    "Table",
    "as_json",
    "comparison_page",
    "data_sections",
    "ledger_page",
    "number",
    "plain",
    "publish",
    "revenue_page",
    "run_page",
    "table_name",
    "truth_section",
]
