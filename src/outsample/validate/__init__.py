"""Splitting by date, evaluating any model, and finding out what a function of past data really reads."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from outsample.validate._probes import Leak, Lookahead, assert_no_lookahead, find_lookahead, measure_reach
from outsample.validate._splits import Split, assemble_paths, combinatorial_splits, training_dates

if TYPE_CHECKING:
    from outsample.validate._evaluation import Evaluation, cross_evaluate
    from outsample.validate._splitters import (
        CombinatorialPurged,
        DateSplitter,
        LeaveOneDateOut,
        PurgedKFold,
        TrainValidationTest,
        WalkForward,
    )

__all__ = [
    "CombinatorialPurged",
    "DateSplitter",
    "Evaluation",
    "Leak",
    "LeaveOneDateOut",
    "Lookahead",
    "PurgedKFold",
    "Split",
    "TrainValidationTest",
    "WalkForward",
    "assemble_paths",
    "assert_no_lookahead",
    "combinatorial_splits",
    "cross_evaluate",
    "find_lookahead",
    "measure_reach",
    "training_dates",
]


def __getattr__(name: str) -> Any:
    # scikit-learn takes a second to import, and a backtest does not need it.
    if name not in __all__:
        raise AttributeError(name)
    module = "_evaluation" if name in ("Evaluation", "cross_evaluate") else "_splitters"
    return getattr(import_module(f"{__name__}.{module}"), name)
