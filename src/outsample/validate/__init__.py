"""Splitting by date, and finding out what a function of past data really reads."""

from outsample.validate._probes import Lookahead, find_lookahead, measure_reach
from outsample.validate._splits import Split, assemble_paths, combinatorial_splits, training_dates

__all__ = [
    "Lookahead",
    "Split",
    "assemble_paths",
    "combinatorial_splits",
    "find_lookahead",
    "measure_reach",
    "training_dates",
]
