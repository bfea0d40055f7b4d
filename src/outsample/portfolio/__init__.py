"""From forecasts to positions, and what they earn."""

from outsample.portfolio._backtest.backtest import Backtest, Performance, Variants, backtest_variants, performance
from outsample.portfolio._backtest.cpcv import Plan, cross_validate
from outsample.portfolio._backtest.effects import Effects, calibrated, verdict
from outsample.portfolio._backtest.hedge import AssetLoadings, Hedge
from outsample.portfolio._backtest.leak import measure_leak
from outsample.portfolio._backtest.nulls import null_of
from outsample.portfolio._backtest.settings import Cpcv, KellyPool, KillSwitch, Strategy
from outsample.portfolio._backtest.signals import Signal, built_in, from_class, from_function, from_table
from outsample.portfolio._backtest.venue import Venue
from outsample.portfolio._books import BookScores
from outsample.portfolio._revenue import Firm, RevenueField, field_table, firms_as_of, revenue_fields
from outsample.portfolio._settings import Book, Revenue
from outsample.portfolio._simulate import Simulation, simulate_portfolio
from outsample.portfolio._sizing import RULES, hurdle
from outsample.portfolio._trading import Decisions, Trading, Window, assess, decide

__all__ = [
    "RULES",
    "AssetLoadings",
    "Backtest",
    "Book",
    "BookScores",
    "Cpcv",
    "Decisions",
    "Effects",
    "Firm",
    "Hedge",
    "KellyPool",
    "KillSwitch",
    "Performance",
    "Plan",
    "Revenue",
    "RevenueField",
    "Signal",
    "Simulation",
    "Strategy",
    "Trading",
    "Variants",
    "Venue",
    "Window",
    "assess",
    "backtest_variants",
    "built_in",
    "calibrated",
    "cross_validate",
    "decide",
    "field_table",
    "firms_as_of",
    "from_class",
    "from_function",
    "from_table",
    "hurdle",
    "measure_leak",
    "null_of",
    "performance",
    "revenue_fields",
    "simulate_portfolio",
    "verdict",
]
