"""Which years each fold trains on and forecasts, and what may be said about it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from outsample._core.arrays import Ints
from outsample._core.dates import december, month_end, span_label, year_of
from outsample._core.errors import InputError, counted
from outsample.schedule._schedule import HOLDOUT_YEAR, Schedule
from outsample.schedule._settings import Cuts

Role = Literal["warm-up", "development", "gap", "holdout"]


@dataclass(frozen=True)
class Fold:
    """One fit, and the year that it forecasts. Reports and the study file call it a cut.

    Years are those in which outcomes are earned.
    """

    train_years: tuple[int, ...]
    test_year: int
    role: Role
    train_end: int
    """The last period in which a training outcome can have been earned."""


def plan_folds(
    schedule: Schedule, scored: Ints, settings: Cuts, holdout_from: int | None = None, advice: str = ""
) -> list[Fold]:
    """A fold for each year, and one frozen model for everything from the month `holdout_from` on.

    `scored` are the periods in which some complete row has a residual. `advice` ends the error if
    there is too little history.
    """
    months = np.unique(schedule.month(scored))
    if holdout_from is not None:
        months = months[months < holdout_from]
    months_each = max(1, round(schedule.months_per_period))
    years = np.unique(year_of(months)).tolist()
    folds: list[Fold] = []
    for year in years:
        earliest = year - settings.window // 12 if settings.window else years[0]
        train_years = tuple(earlier for earlier in years if earliest <= earlier < year)
        if train_years and months_each * (year_of(months) < year).sum() >= settings.min_train_months:
            train_end = int(schedule.last_ended_by(month_end(december(year - 1))))
            folds.append(Fold(train_years, year, _role(year, len(folds), settings), train_end))
    if not any(fold.role == "development" for fold in folds):
        raise _nothing_to_quote(folds, months, months_each, settings, advice)
    if holdout_from is not None:
        train_years = tuple(years[-settings.window // 12 :] if settings.window else years)
        train_end = int(schedule.last_ended_by(month_end(holdout_from - 1)))
        folds.append(Fold(train_years, HOLDOUT_YEAR, "holdout", train_end))
    return folds


def _role(year: int, earlier_folds: int, settings: Cuts) -> Role:
    too_early = earlier_folds < settings.warm_up if settings.first_test is None else year < settings.first_test
    if too_early:
        return "warm-up"
    return "gap" if year in settings.gap_years else "development"


def _nothing_to_quote(folds: list[Fold], months: Ints, months_each: int, settings: Cuts, advice: str) -> InputError:
    span = f" ({span_label(months[0], months[-1])})" if len(months) else ""
    have = f"{counted(months_each * len(months), 'month')} of complete rows before the holdout{span}"
    if folds and (settings.first_test or folds[-1].role == "gap"):
        return InputError(f"No year is left to quote: there are {have}. Lower first_test, or name fewer gap_years.")
    return InputError(
        f"Too little history: there are {have}. The first cut needs {settings.min_train_months} "
        f"up to a year's end, and {counted(settings.warm_up, 'more year')} are warm-up. Give more "
        f"history, or lower warm_up or holdout_months under [cuts]. {advice}".rstrip()
    )
