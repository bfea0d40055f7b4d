"""pandas frames and series as tables. Importing this file imports pandas, so it waits until one is given."""

from typing import Any

import pandas as pd
import polars as pl

from outsample._core.errors import InputError
from outsample.io._settings import Characteristics, Returns, Source
from outsample.io.tables import cells
from outsample.io.tables.frames import FrameTable
from outsample.io.tables.keys import collapse
from outsample.io.tables.spellings import ASSET, DATE, FIRM, KNOWN, PERIOD, RETURN_OR_CLOSE
from outsample.io.tables.table import SAMPLE_ROWS, Table, header_key

_SERIES_LABEL = "a pandas series"
_UNNAMED_SERIES = "series"


def open_pandas(given: "pd.DataFrame | pd.Series[Any]", source: Source) -> Table:
    if isinstance(given, pd.DataFrame):
        return FrameTable("a pandas frame", to_polars(given).lazy(), source)
    keys = _series_keys(given.index, source)
    name = _series_name(given, source, taken=keys)
    rows = pl.DataFrame({**keys, name: _to_column(given)})
    if isinstance(source, Returns):
        return FrameTable(_SERIES_LABEL, _as_returns(rows, source).lazy(), source)
    return FrameTable(_SERIES_LABEL, rows.lazy(), source, series_column=name)


def to_polars(frame: pd.DataFrame) -> pl.DataFrame:
    """A pandas frame with its index as columns, unless that only numbers the rows."""
    levels = _levels(frame.index)
    date_level = _date_level(levels) if len(levels) > 1 else 0
    columns = {}
    for number, level in enumerate(levels):
        if level.name or not pd.api.types.is_integer_dtype(level):
            usual_name = "date" if number == date_level else "asset"
            columns[str(level.name or usual_name)] = _to_column(level)
    for name, values in frame.items():
        columns[str(name)] = _to_column(values)
    return pl.DataFrame(columns)


def _to_column(values: Any) -> pl.Series:
    series: Any = pd.Series(values, copy=False)
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp(how="end")
    elif series.dtype == object:
        series = series.astype("string")
    elif isinstance(series.dtype, pd.DatetimeTZDtype):
        series = series.dt.tz_localize(None)
    return pl.Series(pl.from_pandas(series, nan_to_null=False))


def _levels(index: "pd.Index[Any]") -> "list[pd.Index[Any]]":
    return [index.get_level_values(number) for number in range(index.nlevels)]


def _date_level(levels: "list[pd.Index[Any]]") -> int:
    """The level that is most surely dates; the first if none is."""
    evidence = [_evidence_of_dates(level) for level in levels]
    return evidence.index(max(evidence))


def _evidence_of_dates(level: "pd.Index[Any]") -> int:
    """3 for a type of date, 2 for a date's name, 1 for values that all read as dates, and otherwise 0."""
    head = level[:SAMPLE_ROWS]
    if head.inferred_type in ("datetime64", "datetime", "date", "period"):
        return 3
    if _is_one_of(level.name, *DATE, *KNOWN, *PERIOD):
        return 2
    if _is_one_of(level.name, *ASSET, *FIRM):
        return 0
    try:
        dates = cells.to_dates(_to_column(head.dropna()), lambda spellings: bool(cells.order_shown(spellings)))
    except cells.BadCell:
        return 0
    return 0 if dates.has_nulls() else 1


def _series_keys(index: "pd.Index[Any]", source: Source) -> dict[str, pl.Series]:
    """The index of a series as columns, under names that the readers know. The dates come first."""
    if index.nlevels > 2:
        raise InputError(
            f"{_SERIES_LABEL}: its index has {index.nlevels} levels. Index it by date and asset, or give a frame."
        )
    if index.name is None and index.equals(pd.RangeIndex(len(index))):
        raise InputError(f"{_SERIES_LABEL}: its index only numbers the rows. Index it by date, by asset or by both.")
    levels = _levels(index)
    named_by_user = list(source.columns.values())
    if isinstance(source, Characteristics):
        named_by_user += filter(None, [source.known, source.period_end])
    keys = {}
    if len(levels) == 2 or _evidence_of_dates(index):
        dates = levels.pop(_date_level(levels))
        # A name such as `period_end` says how the rows are to be dated, so it must stay.
        keeps_name = _is_one_of(dates.name, *DATE, *KNOWN, *PERIOD, *named_by_user)
        keys[str(dates.name) if keeps_name else "date"] = _to_column(dates)
    if levels:
        (assets,) = levels
        # A firm's identifier keeps its name only where a map of identifiers may refer to it.
        firm_names = FIRM if isinstance(source, Characteristics) else ()
        keeps_name = _is_one_of(assets.name, *ASSET, *firm_names, *named_by_user)
        keys[str(assets.name) if keeps_name else "asset"] = _to_column(assets)
    return keys


def _series_name(series: "pd.Series[Any]", source: Source, taken: dict[str, pl.Series]) -> str:
    name = "" if series.name is None else str(series.name).strip()
    if name and name not in taken:
        return name
    return "signal" if isinstance(source, Characteristics) else _UNNAMED_SERIES


def _as_returns(rows: pl.DataFrame, source: Returns) -> pl.DataFrame:
    """A long table if the series' name says what it holds. Otherwise dates × assets, whose values tell."""
    *keys, name = rows.columns
    says_what_it_holds = _is_one_of(name, *RETURN_OR_CLOSE, *source.columns.values())
    if len(keys) == 1:
        return rows.with_columns(asset=pl.lit(_UNNAMED_SERIES)) if says_what_it_holds else rows
    if says_what_it_holds:
        return rows
    date, asset = keys
    rows = rows.fill_nan(None).drop_nulls(name)
    if rows[date].has_nulls() or rows[asset].has_nulls():
        raise InputError(f"{_SERIES_LABEL}: a value has no date or no asset. Complete its index, or remove it.")
    rows = collapse(rows.with_columns(cells.to_names(rows[asset]).cast(pl.String)), keys, _SERIES_LABEL)
    return rows.sort(date).pivot(asset, index=date, values=name)


def _is_one_of(name: object, *spellings: str) -> bool:
    return name is not None and header_key(str(name)) in map(header_key, spellings)
