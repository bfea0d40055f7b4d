"""Pages, tables and figures, and the sentences that say what was found."""

from outsample.report._backtest import BacktestFacts, backtest_page
from outsample.report._data import data_sections
from outsample.report._experiment import experiment_markdown, experiment_page, score_page
from outsample.report._files import Content, as_json, plain, publish, table_name
from outsample.report._ink import LINES
from outsample.report._page import Chart, Page, Section, Table, number
from outsample.report._record import comparison_page, ledger_page, truth_section
from outsample.report._revenue import revenue_page
from outsample.report._run import RunFacts, run_page
from outsample.report._validation import evaluation_page, splits_chart

__all__ = [
    "LINES",
    "BacktestFacts",
    "Chart",
    "Content",
    "Page",
    "RunFacts",
    "Section",
    "Table",
    "as_json",
    "backtest_page",
    "comparison_page",
    "data_sections",
    "evaluation_page",
    "experiment_markdown",
    "experiment_page",
    "ledger_page",
    "number",
    "plain",
    "publish",
    "revenue_page",
    "run_page",
    "score_page",
    "splits_chart",
    "table_name",
    "truth_section",
]
