"""A user's feature function with its data, whatever kind of frame each of them is."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from outsample._core.arrays import Flags, Ints
from outsample._core.errors import InputError
from outsample.schedule import Calendar, column_of, comparable, dates_in

_ASSETS = ("asset", "ticker", "symbol", "permno", "id", "gvkey", "stock", "name")
_ROUNDING = 1e-7


@dataclass(frozen=True)
class Features:
    """An output, with each row's date as a place among the input's, and a key that tells rows apart."""

    when: Ints
    keys: Ints
    table: Any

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
        a, b = (
            _padded(each.reindex(columns=names).to_numpy(float, na_value=np.nan), rows)
            for each, rows in ((self._numbers, ours), (other._numbers, theirs))
        )
        differs = dict(zip(names, _differs(a, b).T, strict=True))
        for name in self.table.columns.difference(names).intersection(other.table.columns):
            differs[name] = (
                self.table[name].astype(str).to_numpy(str)[ours]
                != other.table[name].astype(str).to_numpy(str).take(theirs, mode="clip")
            ) & (theirs >= 0)
        dates = {
            name: np.append(self.when[ours][rows], extra) for name, rows in differs.items() if len(extra) or rows.any()
        }
        return {name: (int(when.min()), int(when.max())) for name, when in dates.items()}


def _padded(values: np.ndarray, rows: Ints) -> np.ndarray:
    if len(rows) <= len(values) and np.array_equal(rows, np.arange(len(rows))):
        return values[: len(rows)]
    return np.vstack([values, np.full(values.shape[1], np.nan)])[rows]


def _differs(a: np.ndarray, b: np.ndarray) -> Flags:
    differs = (a != b) & ~(np.isnan(a) & np.isnan(b))
    for column in np.flatnonzero(differs.any(axis=0)):
        sizes = np.abs(a[np.isfinite(a[:, column]), column])
        differs[:, column] = ~np.isclose(
            b[:, column], a[:, column], _ROUNDING, _ROUNDING * (np.median(sizes) if len(sizes) else 0), equal_nan=True
        )
    return differs


class Subject:
    def __init__(self, function: Callable[[Any], Any], data: Any) -> None:
        self._function, self.name = function, getattr(function, "__name__", "The function")
        self._data = data.collect() if hasattr(data, "collect") else data
        if not hasattr(self._data, "shape") or (dates := dates_in(self._data)) is None:
            raise InputError(
                "The data has no dates. Give a pandas or polars frame with dates in its index, or in a column called "
                "date."
            )
        calendar = Calendar.of(dates)
        if len(calendar.dates) < 10:
            raise InputError("The data has fewer than ten dates. Give more.")
        self.dates, self._when, self._date_name = calendar.dates, calendar.of_row, dates.name
        self._is_polars, self._lazy = hasattr(self._data, "null_count"), hasattr(data, "collect")
        self._asset_name = _asset_name(self._data, dates.name) if len(self.dates) < len(self._when) else None
        self._assets = None if self._asset_name is None else _index(column_of(self._data, self._asset_name)).unique()
        self.cells, self.changes_input = int(np.prod(self._data.shape)), False

    def baseline(self) -> Features:
        rows = np.arange(len(self._when))
        expected = self._call(given := self._rows(rows), rows)
        self.changes_input = not given.equals(self._data)
        if expected.changes(self._call(self._rows(rows), rows), len(self.dates)):
            raise InputError(
                f"{self.name} is random: it gives different results for the same input, so it cannot be checked. Seed "
                "it."
            )
        return expected

    def up_to(self, last: int) -> Features | None:
        """None if the function cannot cope with so little history, which is no leak."""
        rows = np.flatnonzero(self._when <= last)
        try:
            return self._call(self._rows(rows), rows)
        except Exception:
            if last > len(self.dates) // 2:
                raise
            return None

    def disturbed(self, start: int, stop: int, random: np.random.Generator) -> Features:
        """With other numbers on some dates. Identifiers, and whole numbers, stay."""
        rows, hit = np.arange(len(self._when)), (self._when >= start) & (self._when < stop)
        keys, data = (
            (self._date_name, self._asset_name),
            self._data.to_frame() if len(self._data.shape) == 1 else self._data,
        )
        names = [
            name
            for name, kind in zip(data.columns, data.dtypes, strict=True)
            if "float" in str(kind).lower() and name not in keys
        ]
        values = np.array(data[names].to_numpy(), float)
        values[hit] *= 0.5 + random.random((int(hit.sum()), len(names)), np.float32)
        if self._is_polars:
            data = data.with_columns(
                type(data[name])(name, column)
                .fill_nan(None if data[name].has_nulls() else np.nan)
                .cast(data[name].dtype)
                for name, column in zip(names, values.T, strict=True)
            )
        else:
            import pandas as pd

            changed = pd.DataFrame(values, data.index, data[names].columns, copy=False)
            changed = changed if (data.dtypes[names] == np.float64).all() else changed.astype(data.dtypes[names])
            data = (
                changed
                if len(names) == data.shape[1]
                else pd.concat([changed, data.drop(columns=names)], axis=1)[data.columns]
            )
        return self._call(data.iloc[:, 0].rename(self._data.name) if len(self._data.shape) == 1 else data, rows)

    def _rows(self, rows: Ints) -> Any:
        return self._data[rows] if self._is_polars else self._data.iloc[rows].copy()

    def _call(self, data: Any, rows: Ints) -> Features:
        import pandas as pd

        labels = None if self._is_polars else data.index
        output = self._function(data.lazy() if self._lazy else data)
        output = output.collect() if hasattr(output, "collect") else output
        if hasattr(output, "null_count") or isinstance(output, np.ndarray):
            output, labels = pd.DataFrame(output) if isinstance(output, np.ndarray) else output.to_pandas(), None
        if not hasattr(output, "iloc"):
            raise InputError(f"{self.name} must return a frame, series or array.")
        table = output.to_frame() if output.ndim == 1 else output
        dates, asset = dates_in(table), None if self._asset_name is None else column_of(table, self._asset_name)
        if dates is not None and (asset is not None or not _index(dates).has_duplicates):
            when: Any = np.searchsorted(self.dates, stamps := comparable(dates).astype(self.dates.dtype), "right") - 1
            # A row stamped between two dates, or after the last, can know the date before it.
            when = np.where(
                (stamps > self.dates[self._when[rows].max()]) & (when < len(self.dates)),
                np.maximum(when, self._when[rows].max() + 1),
                when,
            )
            asset_key = 0 if asset is None or self._assets is None else self._assets.get_indexer(_index(asset))
            keys = (
                pd.util.hash_array(stamps.astype(np.int64 if stamps.dtype.kind != "f" else float)).view(np.int64)
                + asset_key
            )
            table = table.drop(columns=[dates.name, self._asset_name], errors="ignore")
        elif labels is not None and labels.is_unique and table.index.isin(labels).all():
            keys = rows[labels.get_indexer(table.index)]
            when = self._when[keys]
        elif len(table) == len(rows):
            keys, when = rows, self._when[rows]
        else:
            raise InputError(
                f"{self.name} must return rows with dates and assets, or one row for each row of its input."
            )
        if len(np.unique(keys)) < len(keys):
            raise InputError(f"{self.name} returns several rows for one date and asset. Return each once.")
        return Features(when, keys, table)


def _index(values: Any) -> Any:
    import pandas as pd

    return pd.Index(np.asarray(values))


def _asset_name(data: Any, date_name: Any) -> Any:
    levels = [name for name in getattr(getattr(data, "index", None), "names", ()) if name not in (None, date_name)]
    columns = [name for name in getattr(data, "columns", ()) if name != date_name]
    text = [name for name in columns if str(data[name].dtype).lower().startswith(("str", "obj", "cat", "enum"))]
    return next(iter([name for name in (*levels, *columns) if str(name).lower() in _ASSETS] + levels + text), None)
