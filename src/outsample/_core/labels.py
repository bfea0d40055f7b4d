"""Pairing the rows of several inputs by their pandas labels."""

import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, cast

import numpy as np

from outsample._core.arrays import Ints
from outsample._core.errors import InputError


def labels_of(values: Any) -> Any:
    """The index of a pandas Series or frame, and None for anything else."""
    # Importing pandas is slow, and nobody can pass one of its objects without having done so. Another thread may
    # be halfway through that import, so its classes may not be there yet.
    pd = sys.modules.get("pandas")
    if pd is not None and isinstance(values, (getattr(pd, "Series", ()), getattr(pd, "DataFrame", ()))):
        return cast(Any, values).index
    return None


def align(inputs: Mapping[str, Any], shared: Collection[str] = ()) -> list[Any]:
    """The inputs, with the rows of each in the order of the first input's labels.

    A pandas input must have every label of the first, and its other rows are dropped. An input without
    labels, or None, is returned as it is. The keys of `inputs` are the names that errors use.

    One row of an input that is named in `shared` may serve many rows of the first. Factor returns by
    date, for example, serve rows that are labelled by date and asset.
    """
    labelled = [name for name, values in inputs.items() if labels_of(values) is not None]
    if len(labelled) < 2:
        return list(inputs.values())
    leader, *followers = labelled
    first = next(name for name, values in inputs.items() if values is not None)
    wanted = inputs[leader].index
    aligned = dict(inputs)
    for name in followers:
        if inputs[name].index.equals(wanted):
            continue
        if first != leader:
            raise InputError(
                f"The labels of {leader} and {name} differ, and {first} has none, so its rows could follow either. "
                f"Give {first} an index, or give {leader} and {name} the same one."
            )
        positions = _positions(inputs[name].index, wanted, name=name, leader=leader, shared=name in shared)
        aligned[name] = inputs[name].iloc[positions].set_axis(wanted)
    return list(aligned.values())


def align_cells(inputs: Mapping[str, Any], shared: Collection[str] = ()) -> list[Any]:
    """`align` for inputs that have one value for each row, any of which may be a frame of dates × assets."""
    first, *others = inputs
    series = {name: as_long(values) for name, values in inputs.items()}
    if is_wide(inputs[first]) and any(is_long(inputs[name]) for name in others):
        # A Series need not have a row for a cell that is missing in the frame.
        series[first] = series[first].dropna()
    return align(series, shared)


def aligned_arrays(inputs: Mapping[str, Any]) -> list[Any]:
    """`align_cells`, as arrays of one shape. None stays None."""
    aligned = align_cells(inputs)
    arrays = [None if values is None else np.asarray(values) for values in aligned]
    shapes = {name: array.shape for name, array in zip(inputs, arrays, strict=True) if array is not None}
    if len(set(shapes.values())) > 1:
        listed = ", ".join(f"{name} has shape {shape}" for name, shape in shapes.items())
        raise InputError(f"The inputs differ in length: {listed}. Give one value of each for every row.")
    return arrays


def _positions(index: Any, wanted: Any, *, name: str, leader: str, shared: bool) -> Ints:
    """The position in `index` of each label in `wanted`."""
    readings = _readings(wanted, index)
    if index.nlevels == wanted.nlevels and any(index.equals(labels) for labels in readings):
        return np.arange(len(index))
    if not index.is_unique:
        raise InputError(
            f"The labels of {name} differ from those of {leader}, and {index[index.duplicated()][0]} repeats, so the "
            "pairing is ambiguous. Index both by date and asset, or give both the same index."
        )
    matches = [_look_up(index, labels) for labels in readings]
    complete = [positions for positions in matches if (positions >= 0).all()]
    if not complete:
        missing = min((positions < 0 for positions in matches), key=np.count_nonzero)
        raise InputError(
            f"The labels of {name} do not match those of {leader}: {name} lacks {np.count_nonzero(missing):,} of "
            f"{len(wanted):,}, such as {wanted[missing.argmax()]}. Give both the same index, or pass an array to "
            "pair the rows by position."
        )
    if len(complete) > 1:
        raise InputError(
            f"The labels of {name} fit more than one level of the index of {leader}. Name the levels of both."
        )
    if not shared and np.bincount(complete[0]).max(initial=0) > 1:
        raise InputError(
            f"One label of {name} stands for several rows of {leader}, so the pairing is ambiguous. Index both by "
            "date and asset."
        )
    return complete[0]


def _readings(wanted: Any, index: Any) -> list[Any]:
    """The ways in which the levels of `wanted` can correspond to those of `index`. Names settle it, if they can."""
    if wanted.nlevels == 1:
        return [wanted]
    named = None not in index.names and set(index.names) <= set(wanted.names)
    if index.nlevels == 1:
        levels = index.names if named else range(wanted.nlevels)
        return [wanted.get_level_values(level) for level in levels]
    if named and index.nlevels == wanted.nlevels:
        return [wanted.reorder_levels(index.names)]
    if wanted.nlevels == 2 and wanted.levels[0].dtype.kind != wanted.levels[1].dtype.kind:
        return [wanted, wanted.swaplevel()]
    return [wanted]


def _look_up(index: Any, labels: Any) -> Ints:
    """The position of each label, or -1 where the index lacks it."""
    if index.nlevels == labels.nlevels:
        with suppress(TypeError, ValueError):  # Labels of two kinds that pandas cannot compare.
            return index.get_indexer(labels)
    return np.full(len(labels), -1)


def is_wide(values: Any) -> bool:
    """Whether this can be a pandas frame of dates × assets."""
    index = labels_of(values)
    return index is not None and index.nlevels == 1 and values.ndim == 2 and values.shape[1] > 1


def is_long(values: Any) -> bool:
    """Whether this is a pandas Series with two index levels, such as date and asset."""
    index = labels_of(values)
    return index is not None and index.nlevels == 2 and values.ndim == 1


def as_long(values: Any) -> Any:
    """A frame of dates × assets as a Series by date and asset, with its missing cells. Anything else is unchanged."""
    if not is_wide(values):
        return values
    import pandas as pd

    return pd.Series(values.to_numpy().ravel(), pd.MultiIndex.from_product([values.index, values.columns]))


def as_wide(values: Any, name: str) -> Any:
    """A Series by date and asset as a frame of dates × assets, in order of date. Anything else is unchanged.

    This takes a quarter of the time of `unstack`.
    """
    if not is_long(values):
        return values
    import pandas as pd

    index = dates_first(values).index
    dates, assets = index.levels
    date, asset = index.codes
    if min(date.min(initial=0), asset.min(initial=0)) < 0:
        raise InputError(f"A row of {name} has no date or no asset. Remove it.")
    cell = date.astype(np.int64) * len(assets) + asset
    filled = np.zeros((len(dates), len(assets)), bool)
    filled.ravel()[cell] = True
    if np.count_nonzero(filled) < len(cell):
        raise InputError(f"{name} has the label {index[index.duplicated()][0]} twice. Give each date and asset once.")
    table = np.full(filled.shape, np.nan)
    try:
        table.ravel()[cell] = values.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only ({error}).") from None
    frame: Any = pd.DataFrame(table, dates, assets, copy=False)
    # The index of a filtered Series still lists the dates and assets that were filtered out.
    has_date = filled.any(axis=1)
    has_asset = filled.any(axis=0)
    if not (has_date.all() and has_asset.all()):
        frame = frame.loc[has_date, has_asset]
    return frame.sort_index()


def dates_first(series: Any) -> Any:
    """A Series by asset and date as one by date and asset. Its rows keep their order."""
    first, second = series.index.levels
    return series.swaplevel() if _holds_dates(second) and not _holds_dates(first) else series


def _holds_dates(level: Any) -> bool:
    return level.inferred_type in ("datetime64", "datetime", "date", "period") or str(level.name).lower() == "date"


def features_and_target(X: Any, y: Any) -> tuple[Any, Any]:
    """`X` as rows × columns and `y` as one value for each row, ready for `align`.

    A Series is one column. So is a frame of dates × assets, if `y` is by date and asset too; its
    missing cells are not rows.
    """
    y = as_long(y)
    if is_wide(X) and is_long(y) and any(X.columns.isin(level).any() for level in y.index.levels):
        X = as_long(X).dropna()
    if labels_of(X) is not None and X.ndim == 1:
        X = X.to_frame()
    return X, y
