"""Purging, embargoes and combinatorial splits. These work on distinct dates in order, and know nothing of rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from outsample._core.arrays import Flags, Ints
from outsample._core.errors import InputError

MOST_SPLITS = 2000


@dataclass(frozen=True)
class Split:
    """Which groups of dates are tested, and a flag for each date that trains and each that tests."""

    test_groups: tuple[int, ...]
    train: Flags
    test: Flags


def training_dates(test: Flags, before: int | Ints, after: int | Ints, embargo: int = 0) -> Flags:
    """Every date but those of `test`, a purge around each of its blocks, and an embargo after that.

    A date is purged if it reaches a test date `before` dates ahead, or a test date reaches it
    `after` dates ahead. Either may differ from date to date.
    """
    dates = np.arange(len(test))
    tests_before = np.append(0, test.cumsum())
    reaches_a_test = tests_before[np.minimum(dates + before + 1, len(test))] > tests_before[dates]
    blocked_until = np.maximum.accumulate(np.where(test, dates + after + embargo, -1))
    return ~reaches_a_test & (dates > blocked_until)


def group_of_dates(dates: int, groups: int) -> Ints:
    """Consecutive groups of nearly equal size. The first take any dates left over."""
    return np.repeat(np.arange(groups), dates // groups + (np.arange(groups) < dates % groups))


def combinatorial_splits(
    dates: int, groups: int, test_groups: int, before: int | Ints, after: int | Ints, embargo: int = 0
) -> Iterator[Split]:
    """One split for each choice of `test_groups` among `groups`."""
    if not 0 < test_groups < groups <= dates:
        raise InputError(
            f"Cannot test {test_groups} of {groups} groups on {dates} dates. Lower the number of groups or of test "
            "groups."
        )
    count = math.comb(groups, test_groups)
    if count > MOST_SPLITS:
        raise InputError(
            f"{test_groups} of {groups} groups make {count:,} splits, over the limit of {MOST_SPLITS:,}. Lower either."
        )
    group = group_of_dates(dates, groups)
    tests = ((chosen, np.isin(group, chosen)) for chosen in combinations(range(groups), test_groups))
    return (Split(chosen, training_dates(test, before, after, embargo), test) for chosen, test in tests)


def assemble_paths(splits: Sequence[Split], groups: int) -> Ints:
    """Paths × dates: the split whose test gives each date. Only paths that cover every date are made."""
    testers = [[at for at, split in enumerate(splits) if group in split.test_groups] for group in range(groups)]
    paths = np.array(list(zip(*testers, strict=False)), np.int64).reshape(-1, groups)
    return paths[:, group_of_dates(len(splits[0].test), groups)]
