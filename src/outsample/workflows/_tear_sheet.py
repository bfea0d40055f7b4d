"""`tear_sheet`, for any signal and prices. It counts as no trial and writes nothing unasked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from outsample._core.errors import InputError
from outsample.evaluation import build_tear_sheet
from outsample.report import tear_sheet_page
from outsample.workflows._result import Result, summary_of

_MOST_QUANTILES = 100


@dataclass(frozen=True, repr=False)
class TearSheetResult(Result):
    dates: pl.DataFrame = field(kw_only=True)
    """For each `date` and `period`: `rank_ic`, `book`, `market`, and `quantile_1` up, each less the market."""
    periods: pl.DataFrame = field(kw_only=True)
    quantiles: pl.DataFrame = field(kw_only=True)
    groups: pl.DataFrame = field(kw_only=True)


def tear_sheet(
    signal: Any, prices: Any, periods: Sequence[int] = (1, 5, 10), quantiles: int = 5, groups: Any = None
) -> TearSheetResult:
    """Rank IC, quantile returns and turnover of a signal on raw returns, with dates at any spacing.

    `prices` is a pandas frame of dates × assets, and `signal` such a frame or a series by date and asset. A signal is
    entered at the first price on or after its date, so date it when it could be traded. `periods` count the prices'
    dates. `groups` maps each asset to a label.
    """
    import pandas as pd

    signal = (
        _wide(signal)
        if isinstance(signal, pd.Series) and signal.index.nlevels == 2 and signal.dtype.kind in "fiub"
        else signal
    )
    for name, frame in (("signal", signal), ("prices", prices)):
        if not isinstance(frame, pd.DataFrame) or not (frame.index.is_unique and frame.columns.is_unique):
            raise InputError(f"Give the {name} as a pandas frame of dates × assets, with each date and asset once.")
    if not len(periods) or not all(isinstance(each, int | np.integer) and each > 0 for each in periods):
        raise InputError(f"The periods are {periods}. Give whole numbers of dates, from 1 up.")
    if not 2 <= quantiles <= _MOST_QUANTILES:
        raise InputError(f"There cannot be {quantiles} quantiles. Give 2 to {_MOST_QUANTILES}.")
    signal, prices = signal.sort_index(), prices.sort_index()
    try:
        entry = prices.index.searchsorted(signal.index)
        values, levels = (
            np.ascontiguousarray(each.to_numpy(float, na_value=np.nan))
            for each in (signal, prices.reindex(columns=signal.columns))
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"The signal and prices must hold numbers, under dates of one kind ({error}).") from None
    levels = np.where(levels > 0, levels, np.nan)
    # A signal from before the prices begin was never tradable at their first.
    inside = (signal.index >= prices.index.min()) & (entry < len(levels))
    tradable = np.isfinite(values) & np.isfinite(levels).take(entry, 0, mode="clip") & inside[:, None]
    used = np.flatnonzero(counts := np.count_nonzero(tradable, axis=1))
    values, asset = (
        values[tradable],
        np.broadcast_to(np.arange(tradable.shape[1], dtype=np.int32), tradable.shape)[tradable],
    )
    entry, tradable = entry[used], tradable[used]
    overlap = {
        int(each): int((entry.searchsorted(entry + each) - np.arange(len(entry))).max(initial=1)) - 1
        for each in periods
    }

    def forward(dates: slice) -> list[np.ndarray]:
        first, returns = levels[entry[dates]], []
        for later in (entry[dates] + each for each in overlap):
            growth = levels.take(later, 0, mode="clip") / first
            growth[later >= len(levels)] = np.nan
            returns.append(growth[tradable[dates]] - 1)
        return returns

    if all(np.isnan(forward(slice(at, at + 1))[0]).all() for at in range(len(used))):
        raise InputError(
            "No value of the signal has a price at its date and a period later. Give both the same assets and dates."
        )
    labelled = None
    if groups is not None:
        codes, labels = pd.factorize(pd.Series(groups).reindex(signal.columns).fillna("(none)").astype(str), sort=True)
        labelled = list(labels), codes[asset]
    dates = signal.index.to_timestamp(how="end") if isinstance(signal.index, pd.PeriodIndex) else signal.index
    if not pd.api.types.is_numeric_dtype(dates):
        dates = pd.to_datetime(dates).tz_localize(None).as_unit("us")
    sheet = build_tear_sheet(
        dates.to_numpy()[used],
        np.append(0, counts[used].cumsum()),
        asset,
        values,
        forward,
        overlap,
        quantiles,
        labelled,
    )
    page, tables = tear_sheet_page(sheet), {key: getattr(sheet, key) for key in ("periods", "quantiles", "groups")}
    summary = summary_of(
        page, None, 0, autocorrelation=sheet.autocorrelation, **{key: each.to_dicts() for key, each in tables.items()}
    )
    return TearSheetResult(summary, page, dates=sheet.dates, **tables)


def _wide(signal: Any) -> Any:
    """As `unstack`, in a quarter of its time. None if a date and asset repeat, or one is missing."""
    import pandas as pd

    (dates, assets), (date, asset) = signal.index.levels, signal.index.codes
    cell, seen = date.astype(np.int64) * len(assets) + asset, np.zeros(len(dates) * len(assets), bool)
    seen[cell] = True
    if np.count_nonzero(seen) < len(cell) or min(date.min(initial=0), asset.min(initial=0)) < 0:
        return None
    values = np.full(len(seen), np.nan)
    values[cell] = signal.to_numpy(float, na_value=np.nan)
    return pd.DataFrame(values.reshape(len(dates), -1), dates, assets, copy=False)
