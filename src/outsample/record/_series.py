"""The monthly return series that the ledger keeps of each trial, and of each signal that a table has shown."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xxhash

from outsample import stats
from outsample._core.arrays import Floats, Ints

ROUNDING = 1e-6
ROUNDED_DATA = 1e-2
"""By what share two series may differ and be one: from arithmetic, and from files that were saved with other digits."""
_EXPLAINED = 0.8
_LIKE_ITS_NAMESAKE = 0.5


@dataclass(frozen=True)
class Series:
    """A return for every month from `first` on; NaN where there is none."""

    first: int
    values: Floats

    @classmethod
    def of(cls, months: Ints, returns: Floats) -> "Series":
        """From returns in order of month. Those of one month are added up."""
        known = ~np.isnan(returns)
        place = months - months[0]
        sums = np.bincount(place, np.where(known, returns, 0.0))
        counts = np.bincount(place, known)
        return cls(int(months[0]), np.where(counts > 0, sums, np.nan))

    @classmethod
    def from_bytes(cls, first: int, content: bytes) -> "Series":
        return cls(first, np.frombuffer(content, "<f8"))

    def to_bytes(self) -> bytes:
        return self.values.astype("<f8").tobytes()

    @cached_property
    def size(self) -> float:
        return math.sqrt(np.nansum(self.values**2))

    def agrees_with(self, other: "Series", share: float) -> bool:
        if self.first != other.first or not np.array_equal(np.isnan(self.values), np.isnan(other.values)):
            return False
        return Series(self.first, self.values - other.values).size <= share * self.size


def aligned(series: Sequence[Series]) -> tuple[Floats, Ints]:
    """Months × series, and those months."""
    first = min(column.first for column in series)
    months = np.arange(first, max(column.first + len(column.values) for column in series))
    table = np.full((len(series), len(months)), np.nan, np.float32)
    for row, column in zip(table, series, strict=True):
        row[column.first - first :][: len(column.values)] = column.values
    return table.T, months


@dataclass(frozen=True)
class Shown:
    """One signal of a table that the researcher has seen."""

    name: str
    series: Series
    t: float
    created: str
    made_of: tuple[str, ...] = ()
    """The `id` of each signal, shown before it, that it repeats or is built from. Those are built from none."""
    id: str = ""

    @classmethod
    def new(cls, name: str, series: Series, t: float, created: str) -> "Shown":
        rounded = np.nan_to_num(series.values).round(8) + 0.0
        key = xxhash.xxh3_128_hexdigest(f"{name}\0{series.first}\0".encode(errors="replace") + rounded.tobytes())
        return cls(name, series, t, created, id=key)

    @property
    def parts(self) -> tuple[str, ...]:
        return self.made_of or (self.id,)


class Ancestry:
    """Finds which of the signals that were shown `before` some `new` ones stand for."""

    def __init__(self, before: Sequence[Shown], new: Sequence[Shown]) -> None:
        self._before = before
        self._new = new
        self._by_name = {signal.name: at for at, signal in enumerate(before)}  # The latest of each name.
        self._originals = [at for at, signal in enumerate(before) if not signal.made_of]

    @cached_property
    def _standardised(self) -> Floats:
        return stats.standardised(aligned([signal.series for signal in (*self._before, *self._new)])[0])

    @cached_property
    def _candidates(self) -> Floats:
        return self._standardised[:, self._originals]

    def made_of(self, place: int, inputs: Collection[str]) -> tuple[str, ...]:
        """For one of the new signals. `inputs` names the columns of its formula, if it is derived."""
        if not self._before:
            return ()
        target = self._standardised[:, len(self._before) + place]
        namesake = self._by_name.get(self._new[place].name)
        sources = [self._by_name[name] for name in inputs if name in self._by_name]
        # A sum that was made in another tool has no formula, but its returns give it away.
        sources += [self._originals[at] for at in _sparse_fit(self._candidates, target)]
        if not sources and namesake is not None and abs(target @ self._standardised[:, namesake]) > _LIKE_ITS_NAMESAKE:
            sources = [namesake]
        return tuple(sorted({part for at in sources for part in self._before[at].parts}))


def _sparse_fit(candidates: Floats, target: Floats) -> list[int]:
    """The few columns that explain most of `target`, by forward selection; none if no few do. All have unit length."""
    periods = int(np.count_nonzero(target))
    residual = target
    chosen: list[int] = []
    # The share of what is left that the best of so many unrelated columns would explain.
    by_chance = 2 * math.log(candidates.shape[1] + 1) / max(periods, 1)
    while len(chosen) < periods // 4 and residual @ residual > 1e-4:
        covariances = np.abs(residual @ candidates)
        if not covariances.max() ** 2 > by_chance * (residual @ residual):
            break
        chosen.append(int(covariances.argmax()))
        residual = target - candidates[:, chosen] @ np.linalg.lstsq(candidates[:, chosen], target)[0]
    return chosen if residual @ residual < 1 - _EXPLAINED else []
