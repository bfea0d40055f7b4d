"""Does this signal survive out of sample, and how do I know I have not fooled myself?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from outsample._core.errors import ConvergenceWarning, InputError
from outsample._core.version import VERSION as __version__
from outsample._core.workers import cluster

if TYPE_CHECKING:
    from outsample import stats, synthetic
    from outsample.model import ResidualElasticNet, elastic_net_path
    from outsample.portfolio import simulate_portfolio
    from outsample.validate import (
        CombinatorialPurged,
        LeaveOneDateOut,
        PurgedKFold,
        TrainValidationTest,
        WalkForward,
        assert_no_lookahead,
        find_lookahead,
        measure_reach,
    )
    from outsample.workflows import (
        Study,
        backtest,
        bench,
        check,
        compare,
        demo,
        draw_splits,
        evaluate,
        experiment,
        explain,
        forecast,
        init,
        learn,
        ledger,
        placebo,
        reveal,
        revenue,
        run,
        score,
        signal,
        tear_sheet,
        verify,
    )

__all__ = [
    "CombinatorialPurged",
    "ConvergenceWarning",
    "InputError",
    "LeaveOneDateOut",
    "PurgedKFold",
    "ResidualElasticNet",
    "Study",
    "TrainValidationTest",
    "WalkForward",
    "__version__",
    "assert_no_lookahead",
    "backtest",
    "bench",
    "check",
    "cluster",
    "compare",
    "demo",
    "draw_splits",
    "elastic_net_path",
    "evaluate",
    "experiment",
    "explain",
    "find_lookahead",
    "forecast",
    "init",
    "learn",
    "ledger",
    "measure_reach",
    "placebo",
    "reveal",
    "revenue",
    "run",
    "score",
    "signal",
    "simulate_portfolio",
    "stats",
    "synthetic",
    "tear_sheet",
    "verify",
]

_HOMES = {
    **dict.fromkeys(("ResidualElasticNet", "elastic_net_path"), "model"),
    **dict.fromkeys(("WalkForward", "PurgedKFold", "CombinatorialPurged", "LeaveOneDateOut"), "validate"),
    **dict.fromkeys(("TrainValidationTest", "find_lookahead", "assert_no_lookahead", "measure_reach"), "validate"),
    "simulate_portfolio": "portfolio",
}


def __getattr__(name: str) -> Any:
    # Names load on first use, so that `import outsample` and `--help` are instant.
    if name in ("stats", "synthetic"):
        return import_module(f"outsample.{name}")
    if name in __all__:
        return getattr(import_module(f"outsample.{_HOMES.get(name, 'workflows')}"), name)
    raise AttributeError(f"module 'outsample' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
