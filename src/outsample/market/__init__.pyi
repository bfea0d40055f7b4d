from ._factors import DEFAULT_FACTORS, FactorReturns, read_factors
from ._flaws import find_flaws
from ._formations import Formations
from ._history import SIZES, History
from ._market_data import MarketData, read_market_data
from ._membership import is_membership, read_membership
from ._settings import Universe
from ._tape import Tape, read_tape
from ._universe import apply_breaks, select
from .bars.read import recognise

__all__ = [
    "DEFAULT_FACTORS",
    "SIZES",
    "FactorReturns",
    "Formations",
    "History",
    "MarketData",
    "Tape",
    "Universe",
    "apply_breaks",
    "find_flaws",
    "is_membership",
    "read_factors",
    "read_market_data",
    "read_membership",
    "read_tape",
    "recognise",
    "select",
]
