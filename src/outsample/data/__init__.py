"""From the files a researcher has to a point-in-time panel."""

from outsample.data._audit import Audit, Reading
from outsample.data._borrow import yearly_fees
from outsample.data._build import Built, build_panel
from outsample.data._builtins import BUILTINS, market_betas
from outsample.data._completeness import costliest
from outsample.data._digest import digest
from outsample.data._expressions import FUNCTIONS, parse, tidied
from outsample.data._factors import FactorReturns, read_factors
from outsample.data._files import files_in
from outsample.data._firms import read_firms
from outsample.data._formations import Formations
from outsample.data._history import SIZES, History
from outsample.data._holdings import read_holdings
from outsample.data._names import loose_name, positions
from outsample.data._panel import Panel, winsorize
from outsample.data._prices import Prices, read_prices
from outsample.data._recognise import Recognised, recognise
from outsample.data._series import read_return_table, read_weights
from outsample.data._settings import Characteristics, Factors, Location, Returns, Source, Universe
from outsample.data._shelf import Column
from outsample.data._tape import Tape, read_tape
from outsample.data._units import LooksLikePercent

__all__ = [
    "BUILTINS",
    "FUNCTIONS",
    "SIZES",
    "Audit",
    "Built",
    "Characteristics",
    "Column",
    "FactorReturns",
    "Factors",
    "Formations",
    "History",
    "Location",
    "LooksLikePercent",
    "Panel",
    "Prices",
    "Reading",
    "Recognised",
    "Returns",
    "Source",
    "Tape",
    "Universe",
    "build_panel",
    "costliest",
    "digest",
    "files_in",
    "loose_name",
    "market_betas",
    "parse",
    "positions",
    "read_factors",
    "read_firms",
    "read_holdings",
    "read_prices",
    "read_return_table",
    "read_tape",
    "read_weights",
    "recognise",
    "tidied",
    "winsorize",
    "yearly_fees",
]
