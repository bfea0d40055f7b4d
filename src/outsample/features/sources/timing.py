"""Choosing how a table's rows are dated, and warning of dates that cannot be right."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from outsample._core.dates import last_trading_day, month_end, month_of
from outsample._core.errors import counted
from outsample.features.sources import dating
from outsample.io import (
    ANNUAL_LAG,
    KNOWN,
    QUARTERLY_LAG,
    Characteristics,
    CharacteristicsLayout,
    SourceNotes,
    header_key,
)
from outsample.schedule import Schedule

# Years of 52 weeks end up to a week before a month does, or a few days after.
_DAYS_EARLY = 7
_DAYS_LATE = 3
_MOST_ROWS = 0.9
_ACCOUNTING_WORDS = re.compile(
    r"asset|income|equity|sales|revenue|earning|book|profit|debt|liabilit|accrual|cash|margin|ebit|capex|leverage"
    r"|inventor|fiscal|^(ro[ae]|eps|at|ni|ib|lt|be|[cs]eq|revt|sale|cogs|bt?m|[go]p(at)?)$"
)


class DatedRows(NamedTuple):
    rows: pl.DataFrame
    by_month: bool = False
    """Whether each row stands for a calendar month."""
    quarterly: bool = False
    """Whether the flows of accounts are a quarter's."""


def date_rows(
    rows: pl.DataFrame,
    layout: CharacteristicsLayout,
    settings: Characteristics,
    schedule: Schedule,
    notes: SourceNotes,
    column_names: Sequence[str] = (),
) -> DatedRows:
    """Adds `usable` and `expires`. The `column_names` help to tell accounts that are dated at their period's end."""
    timing = layout.timing or settings.timing
    if layout.period is None and timing is None and _on_period_ends(rows, str(layout.known)):
        are_accounts = any(_ACCOUNTING_WORDS.search(header_key(name)) for name in column_names)
        remedy = "If they are accounts, name the column as 'period_end'."
        if are_accounts:
            remedy = "They are given the house lag."
            rows = rows.with_columns(period="known", known=pl.lit(None, pl.Date))
        notes.warn(
            "its rows are dated at the ends of quarters or years, as accounts dated at period end would be, and nobody "
            f"knows accounts on that day. {remedy} Set 'timing' if these really are the days they became known."
        )
    if "period" in rows.columns:
        return _date_accounts(rows, layout, settings, schedule, notes)

    monthly = dating.one_date_a_month(rows["known"])
    if not monthly and timing == "formation" and schedule.every == "month":
        monthly = dating.one_date_a_month_by_asset(rows)
    if timing != "filed" and monthly:
        notes.facts.append('timing = "formation": no lag, and a row counts for its own month only.')
        _warn_of_idle_months(settings, notes)
        if schedule.closes_early:
            notes.facts.append(
                "Where a month's last weekly bar comes before its last trading day, its row waits a month."
            )
        months = month_of(dating.days(rows["known"])) - layout.months_late
        return DatedRows(dating.date_by_month(rows, months, schedule), by_month=True)
    if timing == "formation" or (timing is None and _dated_by_formation(rows, str(layout.known), schedule)):
        notes.facts.append(f'timing = "formation": no lag, and a row counts for its own {schedule.unit} only.')
        _warn_of_idle_months(settings, notes)
        return DatedRows(dating.date_by_period(rows, schedule))
    notes.facts.append(f"timing = \"filed\": a row is usable from the day after '{layout.known}'.")
    return DatedRows(dating.date_by_filing(rows, schedule, 0, settings.stale_months))


def _warn_of_idle_months(settings: Characteristics, notes: SourceNotes) -> None:
    for key in ("lag_months", "stale_months"):
        if getattr(settings, key):
            notes.warn(f"{key} has no effect here: each row counts for its own date only. See 'timing'.")


def _date_accounts(
    rows: pl.DataFrame, layout: CharacteristicsLayout, settings: Characteristics, schedule: Schedule, notes: SourceNotes
) -> DatedRows:
    quarterly = dating.months_between(rows, "period") < 9
    lag = layout.lag if settings.lag_months is None else settings.lag_months
    if lag is None:
        lag = QUARTERLY_LAG if quarterly else ANNUAL_LAG
    _check_filing_dates(rows, notes)
    wait = f"{lag} months" if isinstance(lag, int) else "6 months (4 for a quarter)"
    filed = f"the later of the day after '{layout.known}' and " if rows["known"].count() else ""
    notes.facts.append(f'timing = "filed": a row is usable from {filed}{wait} after its period ends.')
    lags = lag if isinstance(lag, int) else rows.select(lag.cast(pl.Int32)).to_series().to_numpy()
    return DatedRows(
        dating.date_by_filing(rows, schedule, lags, settings.stale_months),
        quarterly=quarterly if layout.flows is None else layout.flows == "quarter",
    )


def _names_a_filing_date(column: str) -> bool:
    return header_key(column) in map(header_key, KNOWN)


def _dated_by_formation(rows: pl.DataFrame, column: str, schedule: Schedule) -> bool:
    """Whether a table has a row for each day or week of such a schedule, under dates that are no filing dates."""
    return schedule.every != "month" and not _names_a_filing_date(column) and dating.one_date_a_period(rows, schedule)


def _on_period_ends(rows: pl.DataFrame, column: str) -> bool:
    """Whether the rows are dated at the ends of quarters or years."""
    known = dating.days(rows["known"].unique())
    at_month_ends = bool(np.all(known >= last_trading_day(month_of(known))))
    if not at_month_ends and not _names_a_filing_date(column):
        known = dating.days(rows["known"]) - _DAYS_LATE
        at_month_ends = np.mean(month_end(month_of(known)) - known < _DAYS_LATE + _DAYS_EARLY) > _MOST_ROWS
    return at_month_ends and dating.months_between(rows, "known") >= 3


def _check_filing_dates(rows: pl.DataFrame, notes: SourceNotes) -> None:
    wait = (rows["known"] - rows["period"]).dt.total_days().drop_nulls()
    if early := int((wait < 0).sum()):
        first = rows.filter(pl.col("known") < pl.col("period")).row(0, named=True)
        notes.warn(
            f"{counted(early, 'row')} announced before the period ended, such as {first['id']} on "
            f"{first['known']} for {first['period']}. The later of the two rules dates them."
        )
    if (wait == 0).sum() > 0.5 * len(wait):
        notes.warn("its accounts are dated at period end, when nobody knew them. The house lag dates them.")
    if (wait > 0).any() and rows["known"].n_unique() == 1 and rows["period"].n_unique() > 4:
        notes.warn("every period is known on one day, so this is restated history, usable only from that day.")
