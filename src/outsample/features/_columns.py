"""The last steps of every characteristic, taken in one pass while its values are at hand."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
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
    culprit: Ints
    """For each row, the place of the last of those."""
    digest: str
    leaks: list[str]

    def to_cache(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """All but the values, which `finish_columns` has written."""
        arrays = {"known": self.known.ravel(), "gaps": self.gaps, "culprit": self.culprit}
        return arrays, {"digest": self.digest, "leaks": self.leaks}

    @classmethod
    def from_cache(cls, arrays: Mapping[str, Column], facts: Mapping[str, Any]) -> "Columns":
        values = {key[1:]: column for key, column in arrays.items() if key.startswith("=")}
        known = arrays["known"][:].reshape(len(values), -1)
        return cls(values, known, arrays["gaps"][:], arrays["culprit"][:], facts["digest"], facts["leaks"])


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
    edges, finder = context.rows.edges, context.leak_finder

    def one(name: str, values: Floats) -> _Finished:
        missing, known = np.isnan(values), np.diff(edges)
        as_read = digest({name: values}), finder.leak(name, values)
        if incomplete := missing.any():
            known = known - np.add.reduceat(missing, edges[:-1], dtype=np.int32)
        if incomplete and context.fill:
            values = _filled_with_medians(values, edges)
            missing = np.isnan(values)
        if context.groups is not None:
            values = demeaned(values, context.groups).astype(values.dtype)
        return _Finished(name, values, known, missing if incomplete else None, *as_read)

    done: list[_Finished] = []
    gaps, culprit = np.zeros((2, edges[-1]), np.int16)
    for some in in_threads(lambda name: [one(*each) for each in make(name)], names):
        for each in some:
            if each.missing is not None:
                gaps += each.missing
                np.maximum(culprit, each.missing * np.int16(len(done)), out=culprit)
            kept = context.store.put(each.values, entry.add(f"={each.name}", each.values) if entry else None)
            done.append(each._replace(values=kept, missing=None))
    return Columns(
        {each.name: each.values for each in done},
        np.array([each.known for each in done]).reshape(len(done), len(edges) - 1),
        gaps,
        culprit,
        digest({"columns": [each.digest for each in done]}),
        [each.leak for each in done if each.leak],
    )


def _filled_with_medians(values: Floats, edges: Ints) -> Floats:
    filled = values.copy()
    for month in spans(edges):
        gaps = np.isnan(values[month])
        if len(ordered := np.sort(values[month][~gaps])):
            np.putmask(filled[month], gaps, (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2)
    return filled
