"""Markets with known truth."""

from outsample.synthetic._hostile import FLAWS, flaw_named, hostile_market
from outsample.synthetic._market import FACTORS, Betas, Market, simulate_market
from outsample.synthetic._placebo import Placebos as Placebos
from outsample.synthetic._wrds import firms_table, french_text, wrds_tables

__all__ = [
    "FACTORS",
    "FLAWS",
    "Betas",
    "Market",
    "firms_table",
    "flaw_named",
    "french_text",
    "hostile_market",
    "simulate_market",
    "wrds_tables",
]
