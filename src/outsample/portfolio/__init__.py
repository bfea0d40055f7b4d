"""From forecasts to positions, and what they earn."""

from outsample.portfolio._books import BookScores
from outsample.portfolio._revenue import Firm, RevenueField, field_table, firms_as_of, revenue_fields
from outsample.portfolio._settings import Book, Revenue
from outsample.portfolio._simulate import Simulation, simulate_portfolio
from outsample.portfolio._sizing import RULES, hurdle
from outsample.portfolio._trading import Decisions, Trading, Window, assess, decide

__all__ = [
    "RULES",
    "Book",
    "BookScores",
    "Decisions",
    "Firm",
    "Revenue",
    "RevenueField",
    "Simulation",
    "Trading",
    "Window",
    "assess",
    "decide",
    "field_table",
    "firms_as_of",
    "hurdle",
    "revenue_fields",
    "simulate_portfolio",
]
