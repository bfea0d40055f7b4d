"""Returns and factors together, cut off where the holdout starts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from outsample._core.dates import Span, month_label, span_label
from outsample._core.digest import digest, one_nan
from outsample._core.errors import InputError, counted
from outsample.io import Factors, LooksLikePercent, Returns, SourceNotes
from outsample.market._factors import FactorReturns, read_factors
from outsample.market._history import History
from outsample.market.bars.read import read_returns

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

    history: History
    factors: FactorReturns | None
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

    @cached_property
    def digests(self) -> dict[str, str]:
        history = self.history
        layout = {"assets": history.assets, "first": history.first, "edges": history.edges}
        fields = {key: history.fields[key] for key in _AS_READ if key in history.fields}
        digests = {"returns": digest(layout | fields)}
        if factors := self.factors:
            values = {"values": one_nan(factors.values), "rf": one_nan(factors.risk_free)}
            digests["factors"] = digest({"names": factors.names, **values})
        return digests

    @cached_property
    def checks_digest(self) -> str:
        """Of what only the checks on a result read. It is no part of a trial."""
        others = {name: one_nan(values) for name, values in (self.factors.others if self.factors else {}).items()}
        return digest({"delisted": self.history.delisted} | {f"factor {name}": each for name, each in others.items()})


def read_market_data(
    returns: Returns,
    factors: Factors | None,
    holdout: int | Span | None,
    folder: Path,
    any_cut: bool = False,
    live: bool = False,
) -> MarketData:
    """`holdout` is its months, or how many of the last months that can be scored it takes.

    With `any_cut` the history may end elsewhere, if that saves parsing: enough to know the market.
    """
    try:
        series, factor_reading = read_factors(factors, folder) if factors else (None, None)
    except LooksLikePercent as error:
        error.section = "factors"
        raise
    months: dict[str, Span] = {}

    def last_month(first: int, last: int) -> int:
        if series and (series.first > last or series.last <= first):
            raise InputError(
                f"The factors ({span_label(series.first, series.last)}) have no month in common with the "
                f"returns ({span_label(first, last)}). Give files that overlap."
            )
        end = min(last, series.last) if series else last
        months.update(file=(first, last), covered=(first, end))
        if holdout is None:
            return last if live else end
        months["holdout"] = (end - holdout + 1, end) if isinstance(holdout, int) else holdout
        if months["holdout"][0] <= first + 1:
            raise InputError(
                f"Too little history: the returns cover {span_label(first, end)}, and the holdout takes "
                f"everything from {month_label(months['holdout'][0])}. Give more, or set holdout = false under [cuts]."
            )
        return min(end, months["holdout"][0] - 1)

    read = read_returns(returns, folder, last_month, any_cut)
    history, readings = read.history, [read.notes]
    if series and factor_reading:
        first, last = months["file"]
        # Months past the holdout are none of this run's business, unless the factors cut it short.
        if "holdout" in months and series.last > months["holdout"][1]:
            last = history.last_month
        earned = np.arange(first + 1, last + 1)
        lost = earned[np.isnan(series.risk_free_at(earned)) & ((earned <= history.last_month) | (earned > series.last))]
        if len(lost):
            factor_reading.warn(
                f"it lacks {counted(len(lost), 'month')} that the returns cover ({span_label(lost[0], lost[-1])}), so "
                "they are lost."
            )
        series = series.between(first, history.last_month)
        readings.append(factor_reading)
    return MarketData(
        history=history,
        factors=series,
        holdout=months.get("holdout"),
        covered=months["covered"],
        rows_read=read.rows,
        readings=readings,
        keep=read.keep,
        live=live,
        close_only=read.close_only,
    )
