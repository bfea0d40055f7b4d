"""The sections of the study file that say when decisions are made, and which years are tested."""

import datetime as dt
import re
from typing import Annotated, Any

from pydantic import Field, field_validator

from outsample._core.dates import FIRST_YEAR, LAST_YEAR, parse_month
from outsample._core.settings import Section

_LONGEST_PERIOD_DAYS = 126
Year = Annotated[int, Field(ge=FIRST_YEAR, lt=LAST_YEAR)]


class ScheduleSettings(Section):
    """When forecasts are made and books are formed."""

    every: Any = "month"
    """`day`, `week`, `month`, `quarter`, or a number of trading days. The returns must be at least as frequent."""
    calendar: str | None = None
    """An exchange's code, such as `XNYS`. Left out, a trading day is one on which most live names have a good quote."""

    @property
    def rebalance(self) -> str | None:
        """The same, as a strategy's `rebalance` spells it."""
        return {"month": "monthly", "week": "weekly", "day": "daily"}.get(self.every)

    @field_validator("every")
    @classmethod
    def _name_or_days(cls, every: Any) -> Any:
        if every in ("day", "week", "month", "quarter"):
            return every
        if type(every) is not int or not 1 <= every <= _LONGEST_PERIOD_DAYS:
            raise ValueError(
                f'{every!r} is no schedule. Give "day", "week", "month", "quarter", or 1 to {_LONGEST_PERIOD_DAYS} '
                "trading days."
            )
        return "day" if every == 1 else every


class Cuts(Section):
    """Which years train, which are quoted, and which are sealed."""

    first_test: Year | None = None
    """The first year to quote. Earlier cuts are warm-up."""
    warm_up: int = Field(default=2, ge=0)
    """How many cuts are warm-up when `first_test` is left out."""
    min_train_months: int = Field(default=36, ge=12)
    """Months of training rows that the first cut needs."""
    window: int | None = Field(default=None, ge=36, multiple_of=12)
    """Months in a rolling training window, in whole years. Left out, the window expands."""
    gap_years: list[Year] = []
    """Years that are run, shown and trained on later, but are in no quoted figure."""
    holdout: bool | tuple[str, str] = True
    """First and last month in which sealed outcomes are earned, or `false` for none."""
    holdout_months: int = Field(default=18, ge=1, le=1200)
    """Without dates, the holdout is this many of the last months that can be scored."""

    @field_validator("holdout", mode="before")
    @classmethod
    def _two_months(cls, given: Any) -> Any:
        if isinstance(given, bool):
            return given
        months = (
            [str(each)[:7] for each in given if isinstance(each, str | dt.date)]
            if isinstance(given, list | tuple)
            else []
        )
        valid = all(re.fullmatch(r"(18|19|20|21)\d\d-(0[1-9]|1[0-2])", month) for month in months)
        if len(months) != 2 or not valid or months[0] > months[1]:
            raise ValueError(f'{given!r} is not two months in order. Write ["2024-01", "2025-06"], or false.')
        return tuple(months)

    @property
    def sealed(self) -> int | tuple[int, int] | None:
        """The holdout's first and last month, or its length, or None."""
        if isinstance(self.holdout, bool):
            return self.holdout_months if self.holdout else None
        return parse_month(self.holdout[0]), parse_month(self.holdout[1])
