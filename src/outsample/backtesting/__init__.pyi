from ._backtest import Backtest, Performance, Variants, backtest_variants, performance
from ._cpcv import Plan, cross_validate
from ._effects import Effects, calibrated, verdict
from ._hedge import AssetLoadings, Hedge
from ._leak import measure_leak
from ._nulls import null_of
from ._settings import Cpcv, KellyPool, KillSwitch, Strategy
from ._signals import Signal, built_in, from_class, from_function, from_table
from ._venue import Venue
from ._weights_table import read_weights

__all__ = [
    "AssetLoadings",
    "Backtest",
    "Cpcv",
    "Effects",
    "Hedge",
    "KellyPool",
    "KillSwitch",
    "Performance",
    "Plan",
    "Signal",
    "Strategy",
    "Variants",
    "Venue",
    "backtest_variants",
    "built_in",
    "calibrated",
    "cross_validate",
    "from_class",
    "from_function",
    "from_table",
    "measure_leak",
    "null_of",
    "performance",
    "read_weights",
    "verdict",
]
