"""Pages, tables and figures, and the sentences that say what was found."""

from outsample.report._backtest import BacktestFacts, Revealed, backtest_page
from outsample.report._bench import bench_page, placebo_page
from outsample.report._comparison import comparison_page
from outsample.report._data import data_sections
from outsample.report._experiment import experiment_markdown, experiment_page
from outsample.report._explanation import explanation_page, overview_page
from outsample.report._files import Content, as_json, check_table_name, plain, publish, publish_file, refuse_to_replace
from outsample.report._ink import LINES
from outsample.report._ledger import ledger_page, markets_page
from outsample.report._methods import backtest_methods, run_methods, signal_methods
from outsample.report._one_signal import signal_page
from outsample.report._page import Chart, Page, Section, Table, number
from outsample.report._paper import paper_files
from outsample.report._reading import stored_reading_page
from outsample.report._revenue import revenue_page
from outsample.report._run import RunFacts, run_page, spent_alert
from outsample.report._series import CONFIDENCE, score_page
from outsample.report._signals import SignalFacts
from outsample.report._slices import judged_parts
from outsample.report._tear_sheet import RAW, tear_sheet_blocks, tear_sheet_page
from outsample.report._truth import truth_section
from outsample.report._validation import evaluation_page, splits_chart

__all__ = [
    "CONFIDENCE",
    "LINES",
    "RAW",
    "BacktestFacts",
    "Chart",
    "Content",
    "Page",
    "Revealed",
    "RunFacts",
    "Section",
    "SignalFacts",
    "Table",
    "as_json",
    "backtest_methods",
    "backtest_page",
    "bench_page",
    "check_table_name",
    "comparison_page",
    "data_sections",
    "evaluation_page",
    "experiment_markdown",
    "experiment_page",
    "explanation_page",
    "judged_parts",
    "ledger_page",
    "markets_page",
    "number",
    "overview_page",
    "paper_files",
    "placebo_page",
    "plain",
    "publish",
    "publish_file",
    "refuse_to_replace",
    "revenue_page",
    "run_methods",
    "run_page",
    "score_page",
    "signal_methods",
    "signal_page",
    "spent_alert",
    "splits_chart",
    "stored_reading_page",
    "tear_sheet_blocks",
    "tear_sheet_page",
    "truth_section",
]
