"""The last steps of every characteristic, taken in one pass while its values are at hand."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from outsample._core.arrays import Floats, Ints, demeaned, spans
from outsample._core.digest import digest
from outsample._core.threads import in_threads
from outsample.features._leaks import LeakFinder
from outsample.io import CacheEntry, Column, ColumnStore
from outsample.market import FactorReturns, Formations, TradableUniverse
from outsample.schedule import Schedule

MOST_CHARACTERISTICS = 2000


@dataclass(frozen=True)
class PanelContext:
    """What every source is aligned to."""

    universe: TradableUniverse
    rows: Formations
    """On the history from which characteristics are made, whose periods are at most about a month."""
    factors: FactorReturns
    """On the same periods."""
    folder: Path
    digests: Mapping[str, str]
    """Of what `rows`, `factors` and `groups` were made from."""
    fill: bool = False
    """Whether a missing value takes the median of its formation."""
    groups: Ints | None = None
    """Each row's sector and formation, if columns are to be demeaned inside those."""
    store: ColumnStore = field(default_factory=ColumnStore)

    @classmethod
    def of(cls, universe: TradableUniverse, rows: Formations, folder: Path) -> "PanelContext":
        """For some `rows` of the universe's history."""
        history = universe.feature_history
        return cls(universe, rows.on(history), universe.factors_on(history), folder, dict(universe.digests))

    @property
    def schedule(self) -> Schedule:
        return self.rows.history.schedule

    @property
    def returns_name(self) -> str:
        return self.universe.readings[0].name

    @cached_property
    def key(self) -> str:
        return digest(
            {
                **self.digests,
                "closes": self.schedule.closes,
                "ends": self.schedule.ends,
                "rows": self.rows.row_of_cell,
                "fill": self.fill,
                "neutral": self.groups is not None,
            }
        )

    @cached_property
    def leak_finder(self) -> LeakFinder:
        return LeakFinder(self.rows)


@dataclass(frozen=True)
class Columns:
    """The columns of one source."""

    values: dict[str, Column]
    known: Ints
    """Columns × formations: how many rows had a value before any was filled."""
    gaps: Ints
    """For each row, how many of the columns it still lacks."""
    last_gap: Ints
    """For each row, the place of the last of those."""
    digest: str
    leaks: list[str]

    def to_cache(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """All but the values, which `finish_columns` has written."""
        arrays = {"known": self.known.ravel(), "gaps": self.gaps, "last_gap": self.last_gap}
        return arrays, {"digest": self.digest, "leaks": self.leaks}

    @classmethod
    def from_cache(cls, arrays: Mapping[str, Column], facts: Mapping[str, Any]) -> "Columns":
        values = {key[1:]: column for key, column in arrays.items() if key.startswith("=")}
        known = arrays["known"][:].reshape(len(values), -1)
        return cls(values, known, arrays["gaps"][:], arrays["last_gap"][:], facts["digest"], facts["leaks"])


class _Finished(NamedTuple):
    name: str
    values: Any
    known: Ints
    missing: np.ndarray | None
    digest: str
    leak: str | None


def finish_columns(
    make: Callable[[str], Iterable[tuple[str, Floats]]],
    names: Iterable[str],
    context: PanelContext,
    entry: CacheEntry | None = None,
) -> Columns:
    """`make` gives the columns for one of `names`: itself, or its dummies."""
    edges = context.rows.edges
    leak_finder = context.leak_finder

    def finish(name: str, values: Floats) -> _Finished:
        content_digest = digest({name: values})
        leak = leak_finder.leak(name, values)
        known = np.diff(edges)
        missing = np.isnan(values)
        has_gaps = missing.any()
        if has_gaps:
            known = known - np.add.reduceat(missing, edges[:-1], dtype=np.int32)
        if has_gaps and context.fill:
            values = _filled_with_medians(values, edges)
            missing = np.isnan(values)
        if context.groups is not None:
            values = demeaned(values, context.groups).astype(values.dtype)
        return _Finished(name, values, known, missing if has_gaps else None, content_digest, leak)

    def make_and_finish(name: str) -> list[_Finished]:
        return [finish(column_name, values) for column_name, values in make(name)]

    columns: list[_Finished] = []
    gaps, last_gap = np.zeros((2, edges[-1]), np.int16)
    for column in chain.from_iterable(in_threads(make_and_finish, names)):
        if column.missing is not None:
            gaps += column.missing
            np.maximum(last_gap, column.missing * np.int16(len(columns)), out=last_gap)
        cached = entry.add(f"={column.name}", column.values) if entry else None
        columns.append(column._replace(values=context.store.put(column.values, cached), missing=None))
    return Columns(
        values={column.name: column.values for column in columns},
        known=np.array([column.known for column in columns]).reshape(len(columns), len(edges) - 1),
        gaps=gaps,
        last_gap=last_gap,
        digest=digest({"columns": [column.digest for column in columns]}),
        leaks=[column.leak for column in columns if column.leak],
    )


def _filled_with_medians(values: Floats, edges: Ints) -> Floats:
    filled = values.copy()
    for rows in spans(edges):
        gaps = np.isnan(values[rows])
        ordered = np.sort(values[rows][~gaps])
        if len(ordered):
            median = (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
            np.putmask(filled[rows], gaps, median)
    return filled
