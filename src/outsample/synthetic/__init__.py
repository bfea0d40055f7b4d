"""Markets with known truth."""

from outsample.synthetic._market import FACTORS, Market, simulate_market
from outsample.synthetic._wrds import french_text, wrds_tables

__all__ = ["FACTORS", "Market", "french_text", "simulate_market", "wrds_tables"]
