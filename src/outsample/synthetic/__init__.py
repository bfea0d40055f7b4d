"""Markets with known truth."""

from outsample.synthetic._market import FACTORS, Market, simulate_market
from outsample.synthetic._wrds import firms_table, french_text, wrds_tables

__all__ = ["FACTORS", "Market", "firms_table", "french_text", "simulate_market", "wrds_tables"]
