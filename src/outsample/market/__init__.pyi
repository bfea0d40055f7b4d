from ._factor_files import DEFAULT_FACTORS, read_factors
from ._factors import FactorReturns
from ._fills import Fills, can_fill_later
from ._formations import Formations
from ._history import SIZES, History
from ._market_data import MarketData, read_market_data
from ._membership import is_membership, spell_periods
from ._settings import Universe
from ._source import ReturnsSource
from ._universe import TradableUniverse, select_universe
from .bars.bar_returns import BarReturns
from .bars.bars import Bars

__all__ = [
    "DEFAULT_FACTORS",
    "SIZES",
    "BarReturns",
    "Bars",
    "FactorReturns",
    "Fills",
    "Formations",
    "History",
    "MarketData",
    "ReturnsSource",
    "TradableUniverse",
    "Universe",
    "can_fill_later",
    "is_membership",
    "read_factors",
    "read_market_data",
    "select_universe",
    "spell_periods",
]
