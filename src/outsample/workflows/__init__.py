"""The study, and one function for each command: settings in, result out."""

from outsample.workflows import experiment
from outsample.workflows._backtest import BacktestResult, backtest
from outsample.workflows._bench import BenchResult, bench, placebo
from outsample.workflows._check import CheckResult, check
from outsample.workflows._compare import compare
from outsample.workflows._demo import demo
from outsample.workflows._evaluate import EvaluationResult, draw_splits, evaluate
from outsample.workflows._explain import ExplainResult, explain
from outsample.workflows._forecast import ForecastResult, forecast
from outsample.workflows._init import init
from outsample.workflows._learn import learn
from outsample.workflows._ledger import ledger
from outsample.workflows._result import Result
from outsample.workflows._reveal import reveal
from outsample.workflows._revenue import RevenueResult, revenue
from outsample.workflows._run import RunResult, run
from outsample.workflows._score import ScoreResult, score
from outsample.workflows._signal import SignalResult, signal
from outsample.workflows._study import Study
from outsample.workflows._tear_sheet import TearSheetResult, tear_sheet
from outsample.workflows._verify import verify

__all__ = [
    "BacktestResult",
    "BenchResult",
    "CheckResult",
    "EvaluationResult",
    "ExplainResult",
    "ForecastResult",
    "Result",
    "RevenueResult",
    "RunResult",
    "ScoreResult",
    "SignalResult",
    "Study",
    "TearSheetResult",
    "backtest",
    "bench",
    "check",
    "compare",
    "demo",
    "draw_splits",
    "evaluate",
    "experiment",
    "explain",
    "forecast",
    "init",
    "learn",
    "ledger",
    "placebo",
    "reveal",
    "revenue",
    "run",
    "score",
    "signal",
    "tear_sheet",
    "verify",
]
