from . import experiment
from ._backtest import backtest
from ._bench import bench, placebo
from ._check import check
from ._compare import compare
from ._demo import demo
from ._evaluate import draw_splits, evaluate
from ._explain import explain
from ._forecast import forecast
from ._init import init
from ._learn import learn
from ._ledger import ledger
from ._result import Result
from ._reveal import reveal
from ._revenue import revenue
from ._run import run
from ._score import score
from ._signal import signal
from ._study import Study
from ._tear_sheet import tear_sheet
from ._verify import verify

__all__ = [
    "Result",
    "Study",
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
