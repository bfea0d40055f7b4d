from ._folds import HOLDOUT, Fold, plan_folds
from ._settings import Cuts, ScheduleSettings
from .splitters.dates import Calendar, column_of, comparable, dates_in
from .splitters.splits import Split, assemble_paths, combinatorial_splits, training_dates
from .splitters.splitters import (
    CombinatorialPurged,
    DateSplitter,
    LeaveOneDateOut,
    PurgedKFold,
    TrainValidationTest,
    WalkForward,
)

__all__ = [
    "HOLDOUT",
    "Calendar",
    "CombinatorialPurged",
    "Cuts",
    "DateSplitter",
    "Fold",
    "LeaveOneDateOut",
    "PurgedKFold",
    "ScheduleSettings",
    "Split",
    "TrainValidationTest",
    "WalkForward",
    "assemble_paths",
    "column_of",
    "combinatorial_splits",
    "comparable",
    "dates_in",
    "plan_folds",
    "training_dates",
]
