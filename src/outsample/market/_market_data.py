"""Returns and factors together, cut off where the holdout starts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from outsample._core.dates import Span, month_label, span_label
from outsample._core.digest import digest, one_nan
from outsample._core.errors import InputError, counted
from outsample.io import Factors, LooksLikePercent, SourceNotes
from outsample.market._factor_files import read_factors
from outsample.market._factors import FactorReturns, FactorSeries
from outsample.market._history import History
from outsample.market._periods import build_histories
from outsample.market._source import ReturnsSource
from outsample.market._week_dates import require_dates_at_close
from outsample.market.bars.bars import Bars
from outsample.schedule import Schedule

_AS_READ = (
    "ret",
    "closes",
    "price",
    "market_cap",
    "dollar_volume",
    "share_code",
    "half_spread",
    "overnight",
    "day_squares",
)


@dataclass(frozen=True)
class MarketData:
    """Returns and factors, cut off before the holdout."""

    bars: Bars
    history: History
    """On the study's schedule."""
    monthly: History
    """On calendar months. It is `history` itself if the schedule is monthly."""
    feature_history: History
    """On periods that add up to months, and whose closes include those of `history`. Usually it is `history` itself."""
    factor_series: FactorSeries | None
    """The whole of the factor files, from which each schedule takes its own periods."""
    factors: FactorReturns | None
    """On the study's schedule."""
    holdout: Span | None
    covered: Span
    """The months that the files could score, holdout included."""
    rows_read: int
    readings: list[SourceNotes]
    keep: Callable[[], None]
    """Caches what was parsed. To be called once it is certain that no month in it is sealed."""
    live: bool
    """Whether the history runs to the file's end, for a forecast from its latest close."""
    close_only: bool
    """Whether the returns come from a close that may not be adjusted for splits."""

    @property
    def schedule(self) -> Schedule:
        return self.history.schedule

    @property
    def last_month(self) -> int:
        """The last complete calendar month that was read."""
        return self.bars.calendar.last_month

    @cached_property
    def digests(self) -> dict[str, str]:
        """The tags in users' ledgers are made from these, so those of a monthly study must never change."""
        monthly = self.monthly
        first_month = self.bars.calendar.first_month
        layout = {"assets": monthly.assets, "first": monthly.first + first_month, "edges": monthly.edges}
        digests = {"returns": digest(layout | _as_read(monthly))}
        if self.factor_series:
            digests["factors"] = _factors_digest(self.factor_series.in_months(first_month, self.last_month))
        if self.schedule.every != "month":
            parts = {"bars": self.bars.digest, "closes": self.schedule.closes} | _as_read(self.history)
            digests["bars"] = digest(parts | {"factors": self.factors and _factors_digest(self.factors)})
        return digests

    @cached_property
    def checks_digest(self) -> str:
        """Of what only the checks on a result read. It is no part of a trial."""
        others = self.factors.others if self.factors else {}
        series = {f"factor {name}": one_nan(values) for name, values in others.items()}
        return digest({"delisted": self.monthly.delisted, "bars": self.bars.digest} | series)

    def with_bars(self, bars: Bars) -> "MarketData":
        """With its histories made from other bars on the same dates. Nothing of it is cached."""
        histories = build_histories(bars, self.schedule.every)
        return replace(self, bars=bars, keep=lambda: None, **vars(histories))


def _as_read(history: History) -> dict[str, np.ndarray]:
    return {key: history.fields[key] for key in _AS_READ if key in history.fields}


def _factors_digest(factors: FactorReturns) -> str:
    return digest({"names": factors.names, "values": one_nan(factors.values), "rf": one_nan(factors.risk_free)})


def read_market_data(
    source: ReturnsSource,
    factors: Factors | None,
    holdout: int | Span | None,
    *,
    any_cut: bool = False,
    live: bool = False,
) -> MarketData:
    """`holdout` is its months, or how many of the last months that can be scored it takes.

    With `any_cut` the history may end elsewhere, if that saves parsing: enough to know the market.
    With `live` and no holdout it has every complete period, also those that the factors lack.
    """
    try:
        series, factor_notes = read_factors(factors, source.folder) if factors else (None, None)
    except LooksLikePercent as error:
        error.section = "factors"
        raise
    first, last_in_file = source.covered
    covered = _covered(source.covered, series)
    sealed = _sealed_months(holdout, covered)
    last_month: int | None = covered[1]
    if sealed:
        last_month = min(covered[1], sealed[0] - 1)
    elif live:
        last_month = last_in_file if source.schedule.every in ("month", "quarter") else None
    read = source.read(last_month, any_cut)

    readings = [read.notes]
    on_schedule = None
    if series and factor_notes:
        schedule = read.histories.history.schedule
        series.require_pace(schedule, read.bars.frequency)
        on_schedule = series.on(schedule)
        if read.bars.frequency == "week" and series.frequency != "month":
            weekly = read.histories if schedule.every == "week" else build_histories(read.bars, "week")
            require_dates_at_close(weekly.history, series, read.notes.name)
        last_read = read.bars.calendar.last_month
        # Months past the holdout are none of this run's business, unless the factors cut it short.
        last = last_read if sealed and series.last_month > sealed[1] else last_in_file
        _warn_of_lost_months(series, (first + 1, last), last_read, factor_notes)
        readings.append(factor_notes)
    return MarketData(
        bars=read.bars,
        history=read.histories.history,
        monthly=read.histories.monthly,
        feature_history=read.histories.feature_history,
        factor_series=series,
        factors=on_schedule,
        holdout=sealed,
        covered=covered,
        rows_read=read.rows,
        readings=readings,
        keep=read.keep,
        live=live,
        close_only=read.bars.conventions.close_only,
    )


def _covered(returns: Span, series: FactorSeries | None) -> Span:
    first, last = returns
    if series is None:
        return returns
    if series.first_month > last or series.last_month <= first:
        raise InputError(
            f"The factors ({span_label(series.first_month, series.last_month)}) have no month in common with the "
            f"returns ({span_label(first, last)}). Give files that overlap."
        )
    return first, min(last, series.last_month)


def _sealed_months(holdout: int | Span | None, covered: Span) -> Span | None:
    if holdout is None:
        return None
    first, last = covered
    sealed = (last - holdout + 1, last) if isinstance(holdout, int) else holdout
    if sealed[0] <= first + 1:
        raise InputError(
            f"Too little history: the returns cover {span_label(first, last)}, and the holdout takes "
            f"everything from {month_label(sealed[0])}. Give more, or set holdout = false under [cuts]."
        )
    return sealed


def _warn_of_lost_months(series: FactorSeries, earned: Span, last_read: int, notes: SourceNotes) -> None:
    if earned[0] > earned[1]:
        return
    months = np.arange(earned[0], earned[1] + 1)
    lacking = np.isnan(series.in_months(*earned).risk_free)
    lost = months[lacking & ((months <= last_read) | (months > series.last_month))]
    if len(lost):
        notes.warn(
            f"it lacks {counted(len(lost), 'month')} that the returns cover ({span_label(lost[0], lost[-1])}), so "
            "they are lost."
        )
