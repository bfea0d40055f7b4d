"""Finding out which dates a feature function reads, by cutting off and disturbing its input."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from outsample._core.errors import listing
from outsample.evaluation.lookahead.subject import Features, Subject

_FEWEST_CUTS, _MOST_CUTS, _REACH_TRIES = 12, 3000, 3
# Small inputs are cut after every date; larger ones as often as this many cells allow.
_CELLS_IN_ALL = 30_000_000


@dataclass(frozen=True)
class Leak:
    first_date: Any
    """The first date whose value was seen to depend on later data."""
    dates_ahead: float
    """How far it was seen to read; infinite if it reads the whole sample."""


@dataclass(frozen=True)
class Lookahead:
    columns: dict[Any, Leak]
    changes_input: bool
    cuts: int
    """After how many dates the data was cut. With fewer than all, a leak on a few dates can be missed."""

    @property
    def leaks(self) -> list[Any]:
        """The output columns that read the future; empty if none does."""
        return list(self.columns)

    def __str__(self) -> str:
        said = [
            f"'{name}' reads {'the whole sample' if math.isinf(leak.dates_ahead) else f'{leak.dates_ahead} ahead'} "
            f"from {str(leak.first_date)[:10]}"
            for name, leak in self.columns.items()
        ]
        return (
            (listing(said, 10) or f"No look-ahead in {self.cuts:,} cuts")
            + "; the function changes its input" * self.changes_input
            + "."
        )


def find_lookahead(
    make_features: Callable[[Any], Any], data: Any, *, cuts: int | None = None, seed: int = 0
) -> Lookahead:
    """Which output columns change, up to a date, when the data after it is cut off or disturbed.

    `data` is a pandas or polars frame, wide or long, with dates in its index or a column. The output
    has dates too, or one row for each row of the input. Every asset is kept, so ranking across
    assets is no leak. A function that is random is refused, and one that changes its input warned of.
    """
    subject, random = Subject(make_features, data), np.random.default_rng(seed)
    expected, dates = subject.baseline(), subject.dates
    if subject.changes_input:
        warnings.warn(f"{subject.name} changes its input. Each call here was given a copy.", stacklevel=2)
    count = min(len(dates) - 2, cuts or int(np.clip(_CELLS_IN_ALL // subject.cells, _FEWEST_CUTS, _MOST_CUTS)))
    edges = np.linspace(1, len(dates) - 1, count + 1).astype(int)
    found: dict[Any, tuple[int, float]] = {}
    for number, last in enumerate(random.integers(edges[:-1], np.maximum(edges[1:], edges[:-1] + 1))):
        outputs = [subject.up_to(last)]
        if number % max(1, count // _FEWEST_CUTS) == 0:
            outputs.append(subject.disturbed(last + 1, len(dates), random))
        for output in filter(None, outputs):
            for name, (first, _) in expected.changes(output, last).items():
                ahead = last + 1 - first if first > last // 2 or last < len(dates) // 2 else math.inf
                before = found.get(name, (first, 0))
                found[name] = min(before[0], first), max(before[1], ahead)
    return Lookahead(
        {
            name: Leak(dates[first], ahead if math.isinf(ahead) else int(ahead))
            for name, (first, ahead) in found.items()
        },
        subject.changes_input,
        count,
    )


def assert_no_lookahead(make_features: Callable[[Any], Any], data: Any) -> None:
    """One line for your own tests: fails if the function reads the future or changes its input."""
    with warnings.catch_warnings(action="ignore"):
        found = find_lookahead(make_features, data)
    if found.leaks or found.changes_input:
        raise AssertionError(str(found))


def measure_reach(make_features: Callable[[Any], Any], data: Any, *, seed: int = 0) -> float:
    """For how many dates after a disturbed one the output still differs; infinite if to the end."""
    subject, random, reach = Subject(make_features, data), np.random.default_rng(seed), 0
    expected: Features = subject.baseline()
    count = len(subject.dates)
    for share in np.linspace(0.1, 0.3, _REACH_TRIES):
        last = int(share * count) + int(random.integers(min(21, count // 4) + 1))
        changes = expected.changes(subject.disturbed(max(last - 21, 0), last + 1, random), count)
        if (latest := max((each for _, each in changes.values()), default=last)) >= expected.when.max():
            return math.inf
        reach = max(reach, latest - last)
    return reach
