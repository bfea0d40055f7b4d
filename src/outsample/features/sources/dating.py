"""When a value is usable: the lag, the filing date and staleness, for every source.

Rows have an `id`, the day they became `known` and, for accounts, the day their `period` ended.
Dating adds the first and last formation at which each may be used: `usable` and `expires`.
"""

import numpy as np
import polars as pl

from outsample._core.arrays import Ints
from outsample._core.dates import month_of
from outsample.schedule import Schedule

_MONTHS_TO_EXPIRE_AFTER_PERIOD = 18
_MONTHS_TO_EXPIRE_AFTER_KNOWN = 12
_SAMPLED_IDS = 200
# Weekends stretch and shrink the usual gap between formations by up to these factors.
_SHORTEST_GAP = 0.65
_LONGEST_GAP = 1.2


def days(dates: pl.Series) -> Ints:
    return dates.to_physical().to_numpy()


def date_by_month(rows: pl.DataFrame, months: Ints, schedule: Schedule) -> pl.DataFrame:
    """Each row stands for a calendar month, and counts from that month's end until the next one's."""
    rows = rows.with_columns(
        usable=schedule.first_close_with(months), expires=schedule.first_close_with(months + 1) - 1
    )
    # Two months may become known at one close, and then only the later counts.
    return rows.filter(pl.col("usable") <= pl.col("expires")) if schedule.closes_early else rows


def date_by_period(rows: pl.DataFrame, schedule: Schedule) -> pl.DataFrame:
    """Each row counts at the close of the period that holds its date, and at no other."""
    period = schedule.first_close_from(days(rows["known"]))
    return rows.with_columns(usable=period, expires=period)


def date_by_filing(
    rows: pl.DataFrame, schedule: Schedule, lag_months: int | Ints, stale_months: int | None
) -> pl.DataFrame:
    """Each row counts from the first close after it was known, but for accounts not before the lag has passed."""
    if "period" not in rows.columns:
        usable = schedule.first_close_after(days(rows["known"]))
        life = schedule.periods_in(stale_months or _MONTHS_TO_EXPIRE_AFTER_KNOWN)
        return rows.with_columns(usable=usable, expires=usable + life - 1)
    period_end = days(rows["period"])
    after_filing = schedule.first_close_after(days(rows["known"].fill_null(rows["period"])))
    after_lag = schedule.first_close_with(month_of(period_end) + lag_months)
    life = schedule.periods_in(stale_months or _MONTHS_TO_EXPIRE_AFTER_PERIOD)
    return rows.with_columns(
        usable=np.where(rows["known"].is_null(), after_lag, np.maximum(after_filing, after_lag)),
        expires=schedule.first_close_after(period_end) + life - 1,
    )


def one_date_a_month_by_asset(rows: pl.DataFrame) -> bool:
    dates = rows.select("id", "known").unique()
    return dates.select("id", pl.col("known").dt.truncate("1mo")).n_unique() == dates.height


def one_date_a_month(known: pl.Series) -> bool:
    distinct = days(known.unique())
    return len(np.unique(month_of(distinct))) == len(distinct)


def days_between(rows: pl.DataFrame, dates: str) -> float:
    """The usual number of days from one of an id's dates to its next; NaN if it has only one."""
    sample = rows.filter(pl.col("id").is_in(rows["id"].unique().cast(pl.String).sort().head(_SAMPLED_IDS).implode()))
    distinct = sample.select("id", dates).unique().sort(dates)
    gaps = distinct.select(pl.col(dates).to_physical().diff().over("id"))[dates].drop_nulls()
    return float(np.median(gaps.to_numpy())) if len(gaps) else np.nan


def months_between(rows: pl.DataFrame, dates: str) -> float:
    return float(np.round(days_between(rows, dates) / 30.44))


def one_date_a_period(rows: pl.DataFrame, schedule: Schedule) -> bool:
    """Whether each id's rows come at the schedule's own pace."""
    gap_in_periods = days_between(rows, "known") * schedule.periods_per_year / 365.25
    return _SHORTEST_GAP < gap_in_periods < _LONGEST_GAP
