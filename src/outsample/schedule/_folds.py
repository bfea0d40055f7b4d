"""Which years each cut trains on and forecasts, and what may be said about it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from outsample._core.arrays import run_edges
from outsample._core.dates import december, month_label, year_of
from outsample._core.errors import InputError, counted
from outsample.features import Panel
from outsample.risk import Residuals
from outsample.schedule._settings import Cuts

Role = Literal["warm-up", "development", "gap", "holdout"]


HOLDOUT = 9999
"""The holdout's months count as one year with this number, whatever their dates."""


@dataclass(frozen=True)
class Fold:
    """Years are those in which outcomes are earned."""

    train_years: tuple[int, ...]
    test_year: int
    role: Role
    train_end: int
    """The last month in which a training outcome can have been earned."""


def plan_folds(
    panel: Panel, residuals: Residuals, settings: Cuts, holdout_from: int | None = None, advice: str = ""
) -> list[Fold]:
    """A cut for each year, and one frozen model for any months from `holdout_from` on.

    `advice` ends the error if there is too little history.
    """
    formed = panel.month[panel.complete & ~np.isnan(residuals.residual)]
    scored = formed[run_edges(formed)[:-1]] + 1
    months = scored if holdout_from is None else scored[scored < holdout_from]
    years = sorted(set(year_of(months).tolist()))
    cuts: list[Fold] = []
    for year in years:
        earliest = year - settings.window // 12 if settings.window else years[0]
        train = tuple(earlier for earlier in years if earliest <= earlier < year)
        if not train or (year_of(months) < year).sum() < settings.min_train_months:
            continue
        early = len(cuts) < settings.warm_up if settings.first_test is None else year < settings.first_test
        role: Role = "warm-up" if early else "gap" if year in settings.gap_years else "development"
        cuts.append(Fold(train, year, role, december(year - 1)))
    if any(cut.role == "development" for cut in cuts):
        if holdout_from is None:
            return cuts
        if not (panel.complete & (panel.month + 1 >= holdout_from)).any():
            raise InputError(
                f"No row is complete from {month_label(holdout_from - 1)} on. Extend the characteristics to the end of "
                "the returns."
            )
        train = tuple(years[-settings.window // 12 :] if settings.window else years)
        return [*cuts, Fold(train, HOLDOUT, "holdout", holdout_from - 1)]
    span = f" ({month_label(months[0])} to {month_label(months[-1])})" if len(months) else ""
    have = f"{counted(len(months), 'month')} of complete rows before the holdout{span}"
    if cuts and (settings.first_test or cuts[-1].role == "gap"):
        raise InputError(f"No year is left to quote: there are {have}. Lower first_test, or name fewer gap_years.")
    raise InputError(
        f"Too little history: there are {have}. The first cut needs {settings.min_train_months} "
        f"up to a year's end, and {counted(settings.warm_up, 'more year')} are warm-up. Give more "
        f"history, or lower warm_up or holdout_months under [cuts]. {advice}".rstrip()
    )
