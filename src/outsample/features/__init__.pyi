from ._audit import Audit
from ._borrow import yearly_fees
from ._build import PanelBuild, build_panel
from ._builtins import BUILTINS, market_betas
from ._completeness import costliest
from ._panel import Panel, winsorize
from .formulas.parser import FUNCTIONS, parse, tidied
from .sources.records import raw_columns

__all__ = [
    "BUILTINS",
    "FUNCTIONS",
    "Audit",
    "Panel",
    "PanelBuild",
    "build_panel",
    "costliest",
    "market_betas",
    "parse",
    "raw_columns",
    "tidied",
    "winsorize",
    "yearly_fees",
]
