"""`tear_sheet`, for any signal and prices. It counts as no trial and writes nothing unasked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Floats, Ints
from outsample._core.errors import InputError
from outsample._core.labels import as_long, as_wide, dates_first, is_long
from outsample.evaluation import build_tear_sheet
from outsample.report import tear_sheet_page
from outsample.workflows._result import Result, summary_of

_MOST_QUANTILES = 100


@dataclass(frozen=True, repr=False)
class TearSheetResult(Result):
    """What `tear_sheet` returns. It has all that a `Result` has.

    Attributes
    ----------
    dates : DataFrame
        For each `date` and `period`: `rank_ic`, `book`, `market`, and `quantile_1` up, each less the market.
    periods : DataFrame
        For each holding `period`, the summary of those, with errors that allow for overlap.
    quantiles : DataFrame
        For each `quantile`: its `rows`, its `lowest`, `mean` and `highest` value, and its `turnover`.
    groups : DataFrame
        For each `group`, the `rank_ic` and `spread` inside it over the first period. Empty without groups.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from outsample import tear_sheet
    >>> steps = np.random.default_rng(0).normal(0, 0.01, (60, 20))
    >>> prices = pd.DataFrame(np.exp(steps.cumsum(axis=0)), pd.bdate_range("2020-01-01", periods=60))
    >>> tear_sheet(prices.pct_change(), prices, periods=[1, 5]).periods["period"].to_list()
    [1, 5]
    """

    dates: pl.DataFrame = field(kw_only=True)
    periods: pl.DataFrame = field(kw_only=True)
    quantiles: pl.DataFrame = field(kw_only=True)
    groups: pl.DataFrame = field(kw_only=True)


def tear_sheet(
    signal: Any, prices: Any, periods: Sequence[int] = (1, 5, 10), quantiles: int = 5, groups: Any = None
) -> TearSheetResult:
    """The rank IC, quantile returns and turnover of a signal on raw returns, with dates at any spacing.

    There is no hedge, no cost and no holdout. Nothing is written, and no trial is counted.

    Parameters
    ----------
    signal : pandas frame of dates × assets, or Series by date and asset
        It is entered at the first price on or after its date, so date it when it could be traded. A value
        that is NaN, or has no such price, is left out.
    prices : pandas frame of dates × assets, or Series by date and asset
        Adjusted prices, paired with the signal by label. A price that is not above zero is missing.
    periods : sequence of int, default (1, 5, 10)
        The holding periods, counted in the dates of `prices`.
    quantiles : int, default 5
        The number of quantiles, from 2 to 100.
    groups : dict or Series, optional
        A label for each asset, such as its sector. A Series by date and asset, or a frame of dates × assets,
        gives the label on each date of the signal. An asset without one is in the group "(none)".

    Returns
    -------
    TearSheetResult
        With the tables `periods`, `quantiles`, `groups` and `dates`. `save` writes the page.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from outsample import tear_sheet
    >>> steps = np.random.default_rng(0).normal(0, 0.01, (100, 20))
    >>> prices = pd.DataFrame(np.exp(steps.cumsum(axis=0)), pd.bdate_range("2020-01-01", periods=100))
    >>> foresight = prices.shift(-1) / prices
    >>> round(tear_sheet(foresight, prices, periods=[1]).summary["periods"][0]["rank_ic"], 3)
    1.0
    """
    signal = _dates_by_assets(signal, "signal")
    prices = _dates_by_assets(prices, "prices")
    if not len(periods) or not all(isinstance(period, int | np.integer) and period > 0 for period in periods):
        raise InputError(f"The periods are {periods}. Give whole numbers of dates, from 1 up.")
    if not 2 <= quantiles <= _MOST_QUANTILES:
        raise InputError(f"There cannot be {quantiles} quantiles. Give 2 to {_MOST_QUANTILES}.")
    try:
        entry = prices.index.searchsorted(signal.index)
        values = _as_floats(signal)
        levels = _as_floats(prices.reindex(columns=signal.columns))
    except (TypeError, ValueError) as error:
        raise InputError(f"The signal and prices must hold numbers, under dates of one kind ({error}).") from None
    levels = np.where(levels > 0, levels, np.nan)

    # A signal from before the prices begin was never tradable at their first.
    within_prices = (signal.index >= prices.index.min()) & (entry < len(levels))
    tradable = np.isfinite(values) & np.isfinite(levels).take(entry, 0, mode="clip") & within_prices[:, None]
    counts = np.count_nonzero(tradable, axis=1)
    used = np.flatnonzero(counts)
    values = values[tradable]
    asset = np.broadcast_to(np.arange(tradable.shape[1], dtype=np.int32), tradable.shape)[tradable]
    entry = entry[used]
    tradable = tradable[used]
    overlap = {int(period): _overlap(entry, period) for period in periods}

    def forward_returns(dates: slice) -> list[Floats]:
        entry_prices = levels[entry[dates]]
        returns = []
        for period in overlap:
            exits = entry[dates] + period
            growth = levels.take(exits, 0, mode="clip") / entry_prices
            growth[exits >= len(levels)] = np.nan
            returns.append(growth[tradable[dates]] - 1)
        return returns

    if all(np.isnan(forward_returns(slice(date, date + 1))[0]).all() for date in range(len(used))):
        raise InputError(
            "No value of the signal has a price at its date and a period later. Give both the same assets and dates."
        )
    sheet = build_tear_sheet(
        date=_plain_dates(signal.index)[used],
        edges=np.append(0, counts[used].cumsum()),
        asset=asset,
        signal=values,
        forward=forward_returns,
        overlap=overlap,
        quantiles=quantiles,
        groups=None if groups is None else _group_codes(groups, signal.iloc[used], tradable),
    )
    page = tear_sheet_page(sheet)
    tables = {"periods": sheet.periods, "quantiles": sheet.quantiles, "groups": sheet.groups}
    records = {name: table.to_dicts() for name, table in tables.items()}
    summary = summary_of(page, tag=None, trials=0, autocorrelation=sheet.autocorrelation, **records)
    return TearSheetResult(
        summary, page, dates=sheet.dates, periods=sheet.periods, quantiles=sheet.quantiles, groups=sheet.groups
    )


def _dates_by_assets(table: Any, name: str) -> Any:
    import pandas as pd

    if isinstance(table, pd.DataFrame) and table.index.nlevels == 2 and table.shape[1] == 1:
        table = table.iloc[:, 0]
    table = as_wide(table, f"the {name}")
    if not isinstance(table, pd.DataFrame) or not (table.index.is_unique and table.columns.is_unique):
        raise InputError(
            f"Give the {name} as a pandas frame of dates × assets, or a Series by date and asset, with each date and "
            "asset once."
        )
    return table.sort_index()


def _as_floats(frame: Any) -> Floats:
    return np.ascontiguousarray(frame.to_numpy(float, na_value=np.nan))


def _overlap(entry: Ints, period: int) -> int:
    """The most later entries that fall inside one holding period."""
    entries_within = entry.searchsorted(entry + period) - np.arange(len(entry))
    return int(entries_within.max(initial=1)) - 1


def _plain_dates(index: Any) -> np.ndarray:
    """Numbers, or dates without a time zone."""
    import pandas as pd

    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp(how="end")
    if not pd.api.types.is_numeric_dtype(index):
        index = pd.to_datetime(index).tz_localize(None).as_unit("us")
    return index.to_numpy()


def _group_codes(groups: Any, signal: Any, tradable: Flags) -> tuple[list[str], Ints]:
    """The groups' names, and the position among them of each tradable cell of the signal."""
    import pandas as pd

    groups = as_long(groups)
    if isinstance(groups, pd.DataFrame):
        groups = groups.iloc[:, 0]
    groups = pd.Series(groups)
    if not groups.index.is_unique:
        raise InputError(f"groups has the label {groups.index[groups.index.duplicated()][0]} twice. Give each once.")
    date, asset = np.nonzero(tradable)
    if is_long(groups):
        cells = pd.MultiIndex.from_arrays([signal.index[date], signal.columns[asset]])
        labels = dates_first(groups).reindex(cells)
        label_of_cell = np.arange(len(cells))
    else:
        labels = groups.reindex(signal.columns)
        label_of_cell = asset
    if labels.isna().all():
        raise InputError("The labels of groups match no asset of the signal. Name the assets alike in both.")
    codes, names = pd.factorize(labels.astype(object).fillna("(none)").astype(str), sort=True)
    return list(names), codes[label_of_cell]
