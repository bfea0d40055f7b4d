from ._backtest import BacktestFacts, Revealed, backtest_page
from ._bench import bench_page, placebo_page
from ._comparison import comparison_page
from ._data import data_sections
from ._experiment import experiment_markdown, experiment_page
from ._explanation import explanation_page, overview_page
from ._files import Content, as_json, check_table_name, plain, publish, publish_file, refuse_to_replace
from ._ledger import ledger_page, markets_page
from ._methods import backtest_methods, run_methods, signal_methods
from ._one_signal import signal_page
from ._page import Chart, Page, Section, Table, number
from ._paper import paper_files
from ._plotting import LINES
from ._reading import stored_reading_page
from ._revenue import revenue_page
from ._run import RunFacts, run_page, spent_alert
from ._series import CONFIDENCE, score_page
from ._signals import SignalFacts
from ._slices import judged_parts
from ._tear_sheet import RAW, tear_sheet_blocks, tear_sheet_page
from ._truth import truth_section
from ._validation import evaluation_page, splits_chart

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
