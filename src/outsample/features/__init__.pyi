from ._audit import Audit
from ._borrow import yearly_fees
from ._build import PanelBuild, build_panel
from ._builtins import BUILTINS, market_betas
from ._completeness import costliest
from ._panel import Panel, winsorize
from .formulas.parser import FUNCTIONS, parse, tidied
from .sources.dating import ANNUAL_LAG, QUARTERLY_LAG
from .sources.identifiers import link_kinds, reliable_links
from .sources.read import open_source
from .sources.records import raw_columns

__all__ = [
    "ANNUAL_LAG",
    "BUILTINS",
    "FUNCTIONS",
    "QUARTERLY_LAG",
    "Audit",
    "Panel",
    "PanelBuild",
    "build_panel",
    "costliest",
    "link_kinds",
    "market_betas",
    "open_source",
    "parse",
    "raw_columns",
    "reliable_links",
    "tidied",
    "winsorize",
    "yearly_fees",
]
