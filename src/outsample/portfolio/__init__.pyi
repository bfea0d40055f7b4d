from ._costs import BASIS_POINT, SOURCES, TradeCosts, half_spreads, trade_costs
from ._engine import Earnings, Grid, Targets, earn
from ._settings import Book, Costs, KellyFraction, Weighting
from ._simulate import simulate_portfolio, targets_of
from ._sizing import RULES, Sizes, hurdle, size_kelly_book, within_limits
from ._weights import Weights, held_forecasts

__all__ = [
    "BASIS_POINT",
    "RULES",
    "SOURCES",
    "Book",
    "Costs",
    "Earnings",
    "Grid",
    "KellyFraction",
    "Sizes",
    "Targets",
    "TradeCosts",
    "Weighting",
    "Weights",
    "earn",
    "half_spreads",
    "held_forecasts",
    "hurdle",
    "simulate_portfolio",
    "size_kelly_book",
    "targets_of",
    "trade_costs",
    "within_limits",
]
