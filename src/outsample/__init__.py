"""Does this signal survive out of sample, and how do I know I have not fooled myself?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from outsample._core.errors import ConvergenceWarning, InputError
from outsample._core.version import VERSION as __version__

if TYPE_CHECKING:
    from outsample import stats, synthetic
    from outsample.model import ResidualElasticNet, elastic_net_path
    from outsample.portfolio import simulate_portfolio
    from outsample.validate import find_lookahead, measure_reach
    from outsample.workflows import (
        Study,
        backtest,
        check,
        compare,
        demo,
        experiment,
        forecast,
        init,
        ledger,
        reveal,
        revenue,
        run,
        score,
        verify,
    )

__all__ = [
    "ConvergenceWarning",
    "InputError",
    "ResidualElasticNet",
    "Study",
    "__version__",
    "backtest",
    "check",
    "compare",
    "demo",
    "elastic_net_path",
    "experiment",
    "find_lookahead",
    "forecast",
    "init",
    "ledger",
    "measure_reach",
    "reveal",
    "revenue",
    "run",
    "score",
    "simulate_portfolio",
    "stats",
    "synthetic",
    "verify",
]

_HOMES = {
    "ResidualElasticNet": "model",
    "elastic_net_path": "model",
    "simulate_portfolio": "portfolio",
    "find_lookahead": "validate",
    "measure_reach": "validate",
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
