from ._calendars import BarCalendar, is_coarser
from ._folds import Fold, plan_folds
from ._schedule import HOLDOUT_YEAR, MONTHS_IN, Every, Schedule
from ._settings import Cuts, ScheduleSettings
from ._trading_days import find_calendar, trading_days_per_year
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
    "HOLDOUT_YEAR",
    "MONTHS_IN",
    "BarCalendar",
    "Calendar",
    "CombinatorialPurged",
    "Cuts",
    "DateSplitter",
    "Every",
    "Fold",
    "LeaveOneDateOut",
    "PurgedKFold",
    "Schedule",
    "ScheduleSettings",
    "Split",
    "TrainValidationTest",
    "WalkForward",
    "assemble_paths",
    "column_of",
    "combinatorial_splits",
    "comparable",
    "dates_in",
    "find_calendar",
    "is_coarser",
    "plan_folds",
    "trading_days_per_year",
    "training_dates",
]
