"""A user's feature function with its data, whatever kind of frame each of them is."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Floats, Ints
from outsample._core.errors import InputError
from outsample.schedule import Calendar, column_of, comparable, dates_in

_ASSET_NAMES = ("asset", "ticker", "symbol", "permno", "id", "gvkey", "stock", "name")
_ROUNDING = 1e-7


@dataclass(frozen=True)
class Features:
    """One output of the function."""

    when: Ints
    """For each row, the position of its date among the input's dates."""
    keys: Ints
    """For each row, a number that finds the same row in another output."""
    table: Any
    """The output as a pandas frame."""

    @cached_property
    def _numbers(self) -> Any:
        return self.table.select_dtypes(["number", "bool"])

    def changes(self, other: "Features", last: int) -> dict[Any, tuple[int, int]]:
        """The first and last date, up to `last`, at which each column differs beyond rounding."""
        import pandas as pd

        ours = np.flatnonzero(self.when <= last)
        theirs = pd.Index(other.keys).get_indexer(pd.Index(self.keys[ours]))
        # A row that only the other has, on a date that both have, was dropped here for what came later.
        extra = other.when[(other.when <= last) & np.isin(other.when, self.when) & ~np.isin(other.keys, self.keys)]
        names = self._numbers.columns.union(other._numbers.columns, sort=False)
        our_values = _padded(self._numbers.reindex(columns=names).to_numpy(float, na_value=np.nan), ours)
        their_values = _padded(other._numbers.reindex(columns=names).to_numpy(float, na_value=np.nan), theirs)
        differs = dict(zip(names, _differs(our_values, their_values).T, strict=True))
        for name in self.table.columns.difference(names).intersection(other.table.columns):
            our_text = self.table[name].astype(str).to_numpy(str)[ours]
            their_text = other.table[name].astype(str).to_numpy(str).take(theirs, mode="clip")
            differs[name] = (our_text != their_text) & (theirs >= 0)
        changes = {}
        for name, rows in differs.items():
            if len(extra) or rows.any():
                dates = np.append(self.when[ours][rows], extra)
                changes[name] = (int(dates.min()), int(dates.max()))
        return changes


def _padded(values: np.ndarray, rows: Ints) -> np.ndarray:
    """`values[rows]`, with NaN for a row of -1."""
    if len(rows) <= len(values) and np.array_equal(rows, np.arange(len(rows))):
        return values[: len(rows)]
    return np.vstack([values, np.full(values.shape[1], np.nan)])[rows]


def _differs(a: np.ndarray, b: np.ndarray) -> Flags:
    differs = (a != b) & ~(np.isnan(a) & np.isnan(b))
    for column in np.flatnonzero(differs.any(axis=0)):
        sizes = np.abs(a[np.isfinite(a[:, column]), column])
        typical = np.median(sizes) if len(sizes) else 0
        close = np.isclose(b[:, column], a[:, column], rtol=_ROUNDING, atol=_ROUNDING * typical, equal_nan=True)
        differs[:, column] = ~close
    return differs


class FeatureFunction:
    """Calls a user's function on all of its data, on a part of it, or on a disturbed copy."""

    def __init__(self, function: Callable[[Any], Any], data: Any) -> None:
        self._function = function
        self.name = getattr(function, "__name__", "The function")
        self._data = data.collect() if hasattr(data, "collect") else data
        dates = dates_in(self._data) if hasattr(self._data, "shape") else None
        if dates is None:
            raise InputError(
                "The data has no dates. Give a pandas or polars frame with dates in its index, or in a column called "
                "date."
            )
        calendar = Calendar.of(dates)
        if len(calendar.dates) < 10:
            raise InputError("The data has fewer than ten dates. Give more.")
        self.dates = calendar.dates
        self._when = calendar.of_row
        self._date_name = dates.name
        self._is_polars = hasattr(self._data, "null_count")
        self._lazy = hasattr(data, "collect")
        self._asset_name = _asset_name(self._data, dates.name) if len(self.dates) < len(self._when) else None
        self._assets = None if self._asset_name is None else _index(column_of(self._data, self._asset_name)).unique()
        self.cells = int(np.prod(self._data.shape))
        self.changes_input = False

    def baseline(self) -> Features:
        """The output on all of the data. This also sets `changes_input`, and refuses a function that is random."""
        rows = np.arange(len(self._when))
        given = self._rows(rows)
        expected = self._call(given, rows)
        self.changes_input = not given.equals(self._data)
        if expected.changes(self._call(self._rows(rows), rows), len(self.dates)):
            raise InputError(
                f"{self.name} is random: it gives different results for the same input, so it cannot be checked. Seed "
                "it."
            )
        return expected

    def up_to(self, last: int) -> Features | None:
        """The output on the dates up to `last`; None if the function fails on so little history, which is no leak."""
        rows = np.flatnonzero(self._when <= last)
        try:
            return self._call(self._rows(rows), rows)
        except Exception:
            if last > len(self.dates) // 2:
                raise
            return None

    def disturbed(self, start: int, stop: int, random: np.random.Generator) -> Features:
        """The output with other numbers on the dates from `start` to `stop`. Identifiers and integers stay."""
        is_series = len(self._data.shape) == 1
        data = self._data.to_frame() if is_series else self._data
        names = [
            name
            for name, kind in zip(data.columns, data.dtypes, strict=True)
            if "float" in str(kind).lower() and name not in (self._date_name, self._asset_name)
        ]
        values = np.array(data[names].to_numpy(), float)
        chosen = (self._when >= start) & (self._when < stop)
        values[chosen] *= 0.5 + random.random((int(chosen.sum()), len(names)), np.float32)
        data = _replace_polars(data, names, values) if self._is_polars else _replace_pandas(data, names, values)
        if is_series:
            data = data.iloc[:, 0].rename(self._data.name)
        return self._call(data, np.arange(len(self._when)))

    def _rows(self, rows: Ints) -> Any:
        return self._data[rows] if self._is_polars else self._data.iloc[rows].copy()

    def _call(self, data: Any, rows: Ints) -> Features:
        """Call the function on `data`, which holds these `rows` of the input, and date the rows of its output."""
        import pandas as pd

        labels = None if self._is_polars else data.index
        output = self._function(data.lazy() if self._lazy else data)
        if hasattr(output, "collect"):
            output = output.collect()
        if isinstance(output, np.ndarray):
            output = pd.DataFrame(output)
            labels = None
        elif hasattr(output, "null_count"):
            output = output.to_pandas()
            labels = None
        if not hasattr(output, "iloc"):
            raise InputError(f"{self.name} must return a frame, series or array.")
        table = output.to_frame() if output.ndim == 1 else output
        dates = dates_in(table)
        asset = None if self._asset_name is None else column_of(table, self._asset_name)
        if dates is not None and (asset is not None or not _index(dates).has_duplicates):
            when, keys = self._locate(dates, asset, last=int(self._when[rows].max()))
            table = table.drop(columns=[dates.name, self._asset_name], errors="ignore")
        elif labels is not None and labels.is_unique and table.index.isin(labels).all():
            keys = rows[labels.get_indexer(table.index)]
            when = self._when[keys]
        elif len(table) == len(rows):
            keys = rows
            when = self._when[rows]
        else:
            raise InputError(
                f"{self.name} must return rows with dates and assets, or one row for each row of its input."
            )
        if len(np.unique(keys)) < len(keys):
            raise InputError(f"{self.name} returns several rows for one date and asset. Return each once.")
        return Features(when, keys, table)

    def _locate(self, dates: Any, asset: Any, last: int) -> tuple[Ints, Ints]:
        """`when` and `keys` for an output that has its own dates. The function's input ended at the date `last`."""
        import pandas as pd

        stamps = comparable(dates).astype(self.dates.dtype)
        # A row stamped between two dates can know the date before it.
        when = np.searchsorted(self.dates, stamps, "right") - 1
        # One stamped after the input's end, such as an unfinished month, is not compared.
        when = np.where(stamps > self.dates[last], np.maximum(when, last + 1), when)
        keys = pd.util.hash_array(stamps.astype(float if stamps.dtype.kind == "f" else np.int64)).view(np.int64)
        if asset is not None and self._assets is not None:
            keys = keys + self._assets.get_indexer(_index(asset))
        return when, keys


def _replace_polars(data: Any, names: list[Any], values: Floats) -> Any:
    """`data` with `values` in the columns `names`, which keep their types and their kind of missing value."""
    return data.with_columns(
        pl.Series(name, column).fill_nan(None if data[name].has_nulls() else np.nan).cast(data[name].dtype)
        for name, column in zip(names, values.T, strict=True)
    )


def _replace_pandas(data: Any, names: list[Any], values: Floats) -> Any:
    import pandas as pd

    changed = pd.DataFrame(values, data.index, data[names].columns, copy=False)
    if not (data.dtypes[names] == np.float64).all():
        changed = changed.astype(data.dtypes[names])
    if len(names) == data.shape[1]:
        return changed
    return pd.concat([changed, data.drop(columns=names)], axis=1)[data.columns]


def _index(values: Any) -> Any:
    import pandas as pd

    return pd.Index(np.asarray(values))


def _asset_name(data: Any, date_name: Any) -> Any:
    """The level or column of a long table that names the assets, or None."""
    levels = [name for name in getattr(getattr(data, "index", None), "names", ()) if name not in (None, date_name)]
    columns = [name for name in getattr(data, "columns", ()) if name != date_name]
    text = [name for name in columns if str(data[name].dtype).lower().startswith(("str", "obj", "cat", "enum"))]
    named = [name for name in (*levels, *columns) if str(name).lower() in _ASSET_NAMES]
    return next(iter(named + levels + text), None)
