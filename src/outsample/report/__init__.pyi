from ._backtest import BacktestFacts, Revealed, backtest_page
from ._bench import bench_page, placebo_page
from ._check import check_page
from ._comparison import comparison_page
from ._experiment import experiment_markdown, experiment_page, new_memo_page, noted_memo_page, pinned_memo_page
from ._explanation import explanation_page, overview_page
from ._forecast import forecast_page
from ._init import init_page
from ._ledger import event_in_words, ledger_page, markets_page, transfers_in_words
from ._lessons import lessons_page
from ._methods import backtest_methods, run_methods
from ._one_signal import signal_page
from ._reading import stored_reading_page
from ._revenue import revenue_page
from ._run import RunFacts, run_page
from ._series import CONFIDENCE, score_page
from ._tear_sheet import tear_sheet_page
from ._validation import evaluation_page, splits_figure
from ._verification import verification_page
from .export.files import Content, as_json, check_table_name, plain, publish, publish_file, refuse_to_replace
from .export.paper import paper_files
from .page.blocks import Chart, Section, Table, number
from .page.page import Page
from .page.plotting import LINES
from .sections.signals import SignalFacts
from .sections.slices import judged_parts
from .sections.truth import demo_strategy_section, truth_section

__all__ = [
    "CONFIDENCE",
    "LINES",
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
    "check_page",
    "check_table_name",
    "comparison_page",
    "demo_strategy_section",
    "evaluation_page",
    "event_in_words",
    "experiment_markdown",
    "experiment_page",
    "explanation_page",
    "forecast_page",
    "init_page",
    "judged_parts",
    "ledger_page",
    "lessons_page",
    "markets_page",
    "new_memo_page",
    "noted_memo_page",
    "number",
    "overview_page",
    "paper_files",
    "pinned_memo_page",
    "placebo_page",
    "plain",
    "publish",
    "publish_file",
    "refuse_to_replace",
    "revenue_page",
    "run_methods",
    "run_page",
    "score_page",
    "signal_page",
    "splits_figure",
    "stored_reading_page",
    "tear_sheet_page",
    "transfers_in_words",
    "truth_section",
    "verification_page",
]
