"""Array types, and the decorator for compiled kernels."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Kernel:
    """Importing numba takes a third of a short command, so it waits for the first call."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._function = function
        self._options = options

    @cached_property
    def _compiled(self) -> Any:
        import numba

        compiled = numba.njit(nogil=True, error_model="numpy", **self._options)(self._function)
        with suppress(RuntimeError):  # With nowhere to write, each process compiles for itself.
            compiled.enable_caching()
        return compiled

    @property
    def _numba_type_(self) -> Any:
        """What numba asks when one kernel calls another."""
        return self._compiled._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)


def kernel(function: _Function, **options: Any) -> _Function:
    """Compile on first use, cache on disk, and release the GIL so that threads can share work."""
    return cast(_Function, _Kernel(function, options))


def summing_kernel(function: _Function) -> _Function:
    """The same, but free to add in any order, which lets a sum use the processor's vectors."""
    return kernel(function, fastmath={"reassoc"})


def run_edges(*keys: NDArray[Any]) -> Ints:
    """Where each run of equal keys starts, followed by the length of the keys."""
    starts = np.zeros(len(keys[0]) + 1, bool)
    starts[[0, -1]] = True
    for key in keys:
        starts[1:-1] |= key[1:] != key[:-1]
    return np.flatnonzero(starts)


def spans(edges: Ints) -> Iterator[slice]:
    """The slice between each edge and the next."""
    return (slice(start, stop) for start, stop in pairwise(edges.tolist()))


def span_of_rows(edges: Ints, dtype: type = np.int64) -> Ints:
    """For each row, the place of its span."""
    return np.repeat(np.arange(len(edges) - 1, dtype=dtype), np.diff(edges))


def stable_order(keys: Ints) -> Ints:
    """`argsort(kind="stable")` in linear time, for integers from a small range."""
    if not len(keys):
        return np.empty(0, np.int64)
    shifted = (keys - keys.min()).astype(np.int32, copy=False)
    counts = np.bincount(shifted)
    order = np.empty(len(keys), np.int64)
    _place(shifted, np.cumsum(counts) - counts, order)
    return order


@kernel
def _place(keys: Ints, cursor: Ints, order: Ints) -> None:
    for row in range(len(keys)):
        order[cursor[keys[row]]] = row
        cursor[keys[row]] += 1


def gather(values: NDArray[Any], places: Ints) -> NDArray[Any]:
    """`values[places]` for int32 places, none negative, in half of NumPy's time."""
    taken = np.empty(len(places), values.dtype)
    _gather(_bits(values), places, _bits(taken))
    return taken


def scatter(values: NDArray[Any], places: Ints, size: int) -> NDArray[Any]:
    """The reverse, for `places` that fill `size`. A place of `size` drops its value."""
    placed = np.empty(size + 1, values.dtype)
    _scatter(_bits(values), places, _bits(placed))
    return placed[:-1]


def _bits(values: NDArray[Any]) -> Ints:
    """One compiled form then serves all types of a width."""
    return np.require(values, requirements=["C", "W"]).view(f"u{values.itemsize}")


@kernel
def _gather(values: Ints, places: Ints, taken: Ints) -> None:
    for at in range(len(places)):
        taken[at] = values[np.uint32(places[at])]


@kernel
def _scatter(values: Ints, places: Ints, placed: Ints) -> None:
    for at in range(len(places)):
        placed[np.uint32(places[at])] = values[at]


@kernel
def subtract(target: Floats, amount: float, source: Floats) -> None:
    """target −= amount × source, for use inside kernels."""
    for at in range(len(target)):
        target[at] -= amount * source[at]


@kernel
def solve_small(system: Floats, work: Floats, slopes: Floats) -> bool:
    """Gaussian elimination on a small [A | b] with A positive definite; False if it is not."""
    width = len(system)
    for i in range(width):
        for j in range(i, width + 1):
            work[i, j] = system[i, j]
    for i in range(width):
        if not work[i, i] > 1e-9 * abs(system[i, i]):
            return False
        work[i, i] = 1 / work[i, i]
        for below in range(i + 1, width):
            factor = work[i, below] * work[i, i]
            for j in range(below, width + 1):
                work[below, j] -= factor * work[i, j]
    for i in range(width - 1, -1, -1):
        rest = work[i, width]
        for j in range(i + 1, width):
            rest -= work[i, j] * slopes[j]
        slopes[i] = rest * work[i, i]
    return True


def demeaned(values: Floats, groups: Ints, weights: Floats | None = None) -> Floats:
    """Each value less the mean of its group's known values. A group with one value throughout gives exact zeros."""
    centred = np.empty(len(values))
    shares = np.empty(0) if weights is None else weights
    work = np.zeros((3, groups.max(initial=0) + 1))
    _demean(np.asarray(values, float), groups.astype(np.int64, copy=False), shares, work, centred)
    return centred


@kernel
def _demean(values: Floats, groups: Ints, weights: Floats, work: Floats, centred: Floats) -> None:
    # Values are taken relative to the first of their group, so that equal values cancel exactly.
    level = work[0]
    total = work[1]
    size = work[2]
    for row in range(len(values)):
        group = np.uint64(groups[row])
        weight = weights[row] if len(weights) else 1.0
        if weight > 0 and values[row] == values[row]:
            level[group] = level[group] if size[group] else values[row]
            total[group] += weight * (values[row] - level[group])
            size[group] += weight
    for row in range(len(values)):
        group = np.uint64(groups[row])
        centred[row] = values[row] - level[group] - total[group] / size[group]


def or_zero(values: Any) -> Any:
    """Zero in place of NaN, in a third of the time that `np.nan_to_num` takes."""
    return np.where(np.isnan(values), 0, values)


def ratio(top: Any, bottom: Any) -> Any:
    """`top / bottom`, missing where the bottom is zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        result = np.asarray(np.divide(top, bottom))
    if (zero := np.equal(bottom, 0)).any():
        np.copyto(result, np.nan, where=zero)
    return result[()]


@kernel
def first_known(values: Floats) -> float:
    """The first value that is not NaN, or zero. Taken off before a mean is, it centres a constant to exactly zero."""
    for value in values:
        if not np.isnan(value):
            return float(value)
    return 0.0
