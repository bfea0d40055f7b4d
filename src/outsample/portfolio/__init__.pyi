from ._costs import BASIS_POINT, SOURCES, CostModel, TradeCosts
from ._engine import Engine, Performance
from ._limits import within_stated_limits
from ._overlays import Overlays, TradedBook
from ._settings import Book, Costs, KellyPool, KillSwitch
from ._simulate import Simulation, simulate_portfolio
from ._weights import Constructor, Weights
from .constructors.deciles import DecileBook
from .constructors.kelly import RULES, KellyBook, Sizes, TrackRecord, hurdle
from .constructors.plain import PlainBook
from .constructors.registry import CONSTRUCTORS, book_rules, without_market_value
from .constructors.rules import BookRules, as_shares

__all__ = [
    "BASIS_POINT",
    "CONSTRUCTORS",
    "RULES",
    "SOURCES",
    "Book",
    "BookRules",
    "Constructor",
    "CostModel",
    "Costs",
    "DecileBook",
    "Engine",
    "KellyBook",
    "KellyPool",
    "KillSwitch",
    "Overlays",
    "Performance",
    "PlainBook",
    "Simulation",
    "Sizes",
    "TrackRecord",
    "TradeCosts",
    "TradedBook",
    "Weights",
    "as_shares",
    "book_rules",
    "hurdle",
    "simulate_portfolio",
    "within_stated_limits",
    "without_market_value",
]
