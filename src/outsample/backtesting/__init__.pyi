from ._backtest import Backtest, CrossValidation, backtest_variants
from ._construction import Construction
from ._cpcv import Plan, cross_validate
from ._effects import Effects, calibrated, verdict
from ._leak import measure_leak
from ._market import BacktestMarket
from ._scores import StrategyScores, score_strategy
from ._settings import BUILT_IN, Cpcv, Strategy
from ._signals import Signal, from_class, from_scores, from_table, function_scores, past_returns
from ._skill import StrategyTest, asset_loadings
from ._variants import Variants
from ._weights_table import read_weights

__all__ = [
    "BUILT_IN",
    "Backtest",
    "BacktestMarket",
    "Construction",
    "Cpcv",
    "CrossValidation",
    "Effects",
    "Plan",
    "Signal",
    "Strategy",
    "StrategyScores",
    "StrategyTest",
    "Variants",
    "asset_loadings",
    "backtest_variants",
    "calibrated",
    "cross_validate",
    "from_class",
    "from_scores",
    "from_table",
    "function_scores",
    "measure_leak",
    "past_returns",
    "read_weights",
    "score_strategy",
    "verdict",
]
