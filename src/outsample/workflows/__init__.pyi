from . import experiment
from ._backtest import BacktestResult, backtest
from ._bench import BenchResult, bench, placebo
from ._check import CheckResult, check
from ._compare import CompareResult, compare
from ._demo import demo
from ._evaluate import EvaluationResult, draw_splits, evaluate
from ._explain import ExplainResult, explain
from ._forecast import ForecastResult, forecast
from ._init import InitResult, init
from ._learn import LessonResult, learn
from ._ledger import LedgerResult, ledger
from ._result import Result
from ._reveal import reveal
from ._revenue import RevenueResult, revenue
from ._run import RunResult, run
from ._score import ScoreResult, score
from ._signal import SignalResult, signal
from ._study import Study
from ._tear_sheet import TearSheetResult, tear_sheet
from ._verify import VerifyResult, verify
from .experiment import ExperimentResult, MemoResult

__all__ = [
    "BacktestResult",
    "BenchResult",
    "CheckResult",
    "CompareResult",
    "EvaluationResult",
    "ExperimentResult",
    "ExplainResult",
    "ForecastResult",
    "InitResult",
    "LedgerResult",
    "LessonResult",
    "MemoResult",
    "Result",
    "RevenueResult",
    "RunResult",
    "ScoreResult",
    "SignalResult",
    "Study",
    "TearSheetResult",
    "VerifyResult",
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
