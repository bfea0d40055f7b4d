"""Finding out which dates a feature function reads, by cutting off and disturbing its input."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from outsample._core.arrays import Flags, Floats
from outsample._core.errors import InputError

_CUTS, _REACH_TRIES = 12, 3
_ROUNDING = 1e-7


@dataclass(frozen=True)
class Lookahead:
    first_dates: dict[Any, Any]
    """For each output column that reads the future, the first date at which it was seen to."""

    @property
    def leaks(self) -> list[Any]:
        return list(self.first_dates)


def find_lookahead(make_features: Callable[[Any], Any], prices: Any, seed: int = 0) -> Lookahead:
    """Which output columns change, up to a date, when the data after it is cut off or disturbed.

    `prices` is a pandas frame of dates × assets, and the output a frame or series by date. Every
    asset is kept, so ranking across assets is no leak. A leak on a few dates alone can be missed.
    """
    expected, random = _baseline(make_features, prices), np.random.default_rng(seed)
    places = np.linspace(0.1, 0.98, _CUTS) * len(prices) + random.integers(-10, 11, _CUTS)
    found: dict[Any, Any] = {}
    for cut in np.unique(places.clip(1, len(prices) - 1).astype(int)):
        past = expected.loc[: prices.index[cut - 1]]
        for altered in (prices.iloc[:cut].copy(), _disturbed(prices, slice(cut, None), random)):
            changed = _differs(past, _call(make_features, altered))
            for column in np.flatnonzero(changed.any(axis=0)):
                name, date = past.columns[column], past.index[changed[:, column].argmax()]
                found[name] = min(found.get(name, date), date)
    return Lookahead(found)


def measure_reach(make_features: Callable[[Any], Any], prices: Any, seed: int = 0) -> float:
    """For how many dates after a disturbed price the output still differs; infinite if to the end."""
    expected, random, reach = _baseline(make_features, prices), np.random.default_rng(seed), 0
    for share in np.linspace(0.1, 0.3, _REACH_TRIES):
        last = int(share * len(prices)) + int(random.integers(min(21, len(prices) // 4) + 1))
        changed = _differs(
            expected, _call(make_features, _disturbed(prices, slice(max(last - 21, 0), last + 1), random))
        )
        if len(dates := expected.index[changed.any(axis=1)]):
            if dates[-1] == expected.index[-1]:
                return math.inf
            reach = max(reach, int(prices.index.searchsorted(dates[-1], "right")) - 1 - last)
    return reach


def _baseline(make_features: Callable[[Any], Any], prices: Any) -> Any:
    if (
        not hasattr(prices, "iloc")
        or len(prices) < 10
        or not (prices.index.is_monotonic_increasing and prices.index.is_unique)
    ):
        raise InputError("Give a pandas frame of at least ten dates × assets, with its dates in order, each once.")
    expected = _call(make_features, prices.copy())
    if _differs(expected, _call(make_features, prices.copy())).any():
        name = getattr(make_features, "__name__", "The function")
        raise InputError(
            f"{name} gives different results for the same input, so it cannot be checked. Seed its random numbers."
        )
    return expected


def _call(make_features: Callable[[Any], Any], prices: Any) -> Any:
    output = make_features(prices)
    if not hasattr(output, "iloc") or (len(output) and output.index.inferred_type != prices.index.inferred_type):
        raise InputError(
            f"{getattr(make_features, '__name__', 'The function')} must return a pandas frame or series indexed by "
            "date."
        )
    return (output.to_frame() if output.ndim == 1 else output).sort_index()


def _disturbed(prices: Any, dates: slice, random: np.random.Generator) -> Any:
    values = prices.to_numpy(float, copy=True)
    values[dates] *= 0.5 + random.random(values[dates].shape, np.float32)
    return type(prices)(values, prices.index, prices.columns, copy=False)


def _differs(expected: Any, found: Any) -> Flags:
    """Beyond rounding, judged by the size of each column's values."""
    a: Floats = expected.to_numpy(float, na_value=np.nan)
    b: Floats = found.reindex(index=expected.index, columns=expected.columns).to_numpy(float, na_value=np.nan)
    differs = np.zeros(a.shape, bool)
    for column in np.flatnonzero(((a != b) & ~(np.isnan(a) & np.isnan(b))).any(axis=0)):
        old, new = a[:, column], b[:, column]
        sizes = np.abs(old[np.isfinite(old)])
        differs[:, column] = ~np.isclose(
            new, old, _ROUNDING, _ROUNDING * (np.median(sizes) if len(sizes) else 0), equal_nan=True
        )
    return differs
