from ._audit import Audit
from ._borrow import yearly_borrow_fees
from ._build import PanelBuild, build_panel
from ._builtins import BUILTINS, market_betas
from ._completeness import costliest
from ._origin import Origin
from ._panel import ROWS_AT_A_TIME, Panel, winsorize
from ._traded import as_traded
from ._windows import Windows
from .formulas.parser import FUNCTIONS, parse, tidied
from .sources.records import raw_columns

__all__ = [
    "BUILTINS",
    "FUNCTIONS",
    "ROWS_AT_A_TIME",
    "Audit",
    "Origin",
    "Panel",
    "PanelBuild",
    "Windows",
    "as_traded",
    "build_panel",
    "costliest",
    "market_betas",
    "parse",
    "raw_columns",
    "tidied",
    "winsorize",
    "yearly_borrow_fees",
]
