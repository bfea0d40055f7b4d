"""Markets with known truth."""

# The imports that `__all__` leaves out serve outsample's other packages, and are not public.
# mypy: implicit-reexport
# ruff: noqa: F401

from outsample.synthetic._bars import simulate_bars
from outsample.synthetic._hostile import FLAWS, flaw_named, hostile_market
from outsample.synthetic._market import FACTORS, Betas, Market, simulate_market
from outsample.synthetic._placebo import Placebos
from outsample.synthetic._wrds import firms_table, french_text, wrds_tables

__all__ = ["FACTORS", "FLAWS", "Market", "hostile_market", "simulate_bars", "simulate_market"]
