"""Sums and products over runs of rows. They go in order, so a run's result depends on no other run."""

from typing import NamedTuple

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, kernel


class Compounded(NamedTuple):
    """For each run. All but the last three are NaN if it has no growth."""

    total: Floats
    peak: Floats
    """The highest total on the way, at a good quote."""
    largest: Floats
    steps: Floats
    sum: Floats
    squares: Floats
    """`sum` and `squares` are of the returns."""


def compound(growth: Floats, good: Flags, edges: Ints) -> tuple[Compounded, Ints]:
    """Also gives the row of each run's largest growth, or −1."""
    results = np.empty((len(Compounded._fields), len(edges) - 1))
    largest_row = np.empty(len(edges) - 1, np.int64)
    _compound(_read_only(growth), _read_only(good), edges, results, largest_row)
    return Compounded(*results), largest_row


def totals(values: Floats, counted: Flags, edges: Ints) -> tuple[Floats, Floats]:
    """Each run's sum of the values that are `counted`, and how many those are."""
    sums, counts = np.zeros((2, len(edges) - 1))
    _totals(_read_only(values), counted, edges, sums, counts)
    return sums, counts


def first_and_last(flags: Flags, edges: Ints) -> tuple[Ints, Ints]:
    """Each run's first and last flagged row, or −1."""
    first, last = np.full((2, len(edges) - 1), -1)
    _first_and_last(_read_only(flags), edges, first, last)
    return first, last


def trailing_sums(values: Floats, edges: Ints, length: int) -> Floats:
    """For each row, the sum of the last `length` values of its run."""
    sums = np.zeros(len(values))
    _trailing_sums(values, edges, length, sums)
    return sums


def _read_only(values: np.ndarray) -> np.ndarray:
    """One compiled form then serves every source."""
    view = values.view()
    view.flags.writeable = False
    return view


@kernel
def _compound(growth: Floats, good: Flags, edges: Ints, results: Floats, largest_row: Ints) -> None:
    for run in range(len(edges) - 1):
        total = 1.0
        peak = largest = count = summed = squares = 0.0
        largest_row[run] = -1
        for row in range(edges[run], edges[run + 1]):
            step = growth[np.uint64(row)]
            if not np.isnan(step):
                total *= step
                count += 1
                summed += step - 1
                squares += (step - 1) * (step - 1)
                if step > largest:
                    largest = step
                    largest_row[run] = row
            if good[np.uint64(row)]:
                peak = max(peak, total)
        if not count:
            total = peak = largest = np.nan
        for at, result in enumerate((total, peak, largest, count, summed, squares)):
            results[at, run] = result


@kernel
def _totals(values: Floats, counted: Flags, edges: Ints, sums: Floats, counts: Floats) -> None:
    for run in range(len(edges) - 1):
        total = count = 0.0
        for row in range(np.uint64(edges[run]), np.uint64(edges[run + 1])):
            if counted[row]:
                total += values[row]
                count += 1
        sums[run] = total
        counts[run] = count


@kernel
def _first_and_last(flags: Flags, edges: Ints, first: Ints, last: Ints) -> None:
    for run in range(len(edges) - 1):
        low = edges[run]
        high = edges[run + 1] - 1
        while low <= high and not flags[low]:
            low += 1
        while low <= high and not flags[high]:
            high -= 1
        if low <= high:
            first[run] = low
            last[run] = high


@kernel
def _trailing_sums(values: Floats, edges: Ints, length: int, sums: Floats) -> None:
    for run in range(len(edges) - 1):
        terms = values[edges[run] : edges[run + 1]]
        for lag in range(min(length, len(terms))):
            lagged = sums[edges[run] + lag : edges[run + 1]]
            for at in range(len(lagged)):
                lagged[at] += terms[at]
