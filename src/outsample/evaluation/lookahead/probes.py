"""Finding out which dates a feature function reads, by cutting off and disturbing its input."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from outsample._core.errors import listing
from outsample.evaluation.lookahead.feature_function import FeatureFunction

_FEWEST_CUTS = 12
_MOST_CUTS = 3000
_REACH_TRIES = 3
# Small inputs are cut after every date; larger ones as often as this many cells allow.
_CELLS_IN_ALL = 30_000_000
# A single disturbed date could escape a function that samples once a month.
_DISTURBED_DATES = 21


@dataclass(frozen=True)
class Leak:
    first_date: Any
    """The first date whose value was seen to depend on later data."""
    dates_ahead: float
    """How far it was seen to read; infinite if it reads the whole sample."""


@dataclass(frozen=True)
class Lookahead:
    """What `find_lookahead` returns."""

    columns: dict[Any, Leak]
    changes_input: bool
    cuts: int
    """After how many dates the data was cut. With fewer than all, a leak on a few dates can be missed."""

    @property
    def leaks(self) -> list[Any]:
        """The output columns that read the future; empty if none does."""
        return list(self.columns)

    def __str__(self) -> str:
        sentences = []
        for name, leak in self.columns.items():
            distance = "the whole sample" if math.isinf(leak.dates_ahead) else f"{leak.dates_ahead} ahead"
            sentences.append(f"'{name}' reads {distance} from {str(leak.first_date)[:10]}")
        text = listing(sentences, 10) or f"No look-ahead in {self.cuts:,} cuts"
        if self.changes_input:
            text += "; the function changes its input"
        return f"{text}."


def find_lookahead(
    make_features: Callable[[Any], Any], data: Any, *, cuts: int | None = None, seed: int = 0
) -> Lookahead:
    """Find the output columns of a function that depend on later data.

    The function is run on the data cut off, and disturbed, after many dates. A column leaks if its values
    up to such a date change. Every asset is kept, so ranking across assets is no leak.

    Parameters
    ----------
    make_features : callable
        Takes a frame like `data`. It returns a frame, Series or array that has dates, or one row for each
        row of its input. A function that is random is refused.
    data : pandas or polars frame, or pandas Series
        Wide or long, with at least ten dates in its index or in a column. NaN is passed on as it is.
    cuts : int, optional
        After how many dates to cut. By default, after every date of small data, and after as many as 30
        million cells allow of larger data, but at least 12. A leak on a few dates can escape fewer cuts.
    seed : int, default 0
        Fixes the dates that are chosen, and the disturbances.

    Returns
    -------
    Lookahead
        `leaks` names the guilty columns, and `columns` gives each one's `first_date` and `dates_ahead`.
        `changes_input` says whether the function changes its input, which is also warned of.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from outsample import find_lookahead
    >>> days = pd.bdate_range("2020-01-01", periods=20)
    >>> prices = pd.DataFrame({"A": np.random.default_rng(0).uniform(90, 110, len(days))}, days)
    >>> def features(prices):
    ...     return pd.DataFrame({"past": prices["A"].diff(), "centred": prices["A"] - prices["A"].mean()})
    >>> find_lookahead(features, prices).leaks
    ['centred']
    """
    function = FeatureFunction(make_features, data)
    random = np.random.default_rng(seed)
    expected = function.baseline()
    dates = function.dates
    if function.changes_input:
        warnings.warn(f"{function.name} changes its input. Each call here was given a copy.", stacklevel=2)
    affordable = int(np.clip(_CELLS_IN_ALL // function.cells, _FEWEST_CUTS, _MOST_CUTS))
    count = min(len(dates) - 2, cuts or affordable)
    # One cut falls at random in each of `count` equal stretches.
    edges = np.linspace(1, len(dates) - 1, count + 1).astype(int)
    last_dates = random.integers(edges[:-1], np.maximum(edges[1:], edges[:-1] + 1))
    first_changed: dict[Any, int] = {}
    furthest: dict[Any, float] = {}
    for number, last in enumerate(last_dates):
        outputs = [function.up_to(last)]
        if number % max(1, count // _FEWEST_CUTS) == 0:
            outputs.append(function.disturbed(last + 1, len(dates), random))
        for output in filter(None, outputs):
            for name, (first, _) in expected.changes(output, last).items():
                # A late cut that changes early values means that the whole sample is read.
                whole_sample = last >= len(dates) // 2 and first <= last // 2
                ahead = math.inf if whole_sample else int(last + 1 - first)
                first_changed[name] = min(first_changed.get(name, first), first)
                furthest[name] = max(furthest.get(name, 0), ahead)
    leaks = {name: Leak(first_date=dates[first], dates_ahead=furthest[name]) for name, first in first_changed.items()}
    return Lookahead(columns=leaks, changes_input=function.changes_input, cuts=count)


def assert_no_lookahead(make_features: Callable[[Any], Any], data: Any) -> None:
    """Fail if a function reads the future or changes its input. This is `find_lookahead` for your own tests.

    Parameters
    ----------
    make_features : callable
        Takes a frame like `data`. It returns a frame, Series or array that has dates, or one row for each
        row of its input. A function that is random is refused.
    data : pandas or polars frame, or pandas Series
        Wide or long, with at least ten dates in its index or in a column. NaN is passed on as it is.

    Raises
    ------
    AssertionError
        Naming each column that leaks, and how far ahead it reads.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from outsample import assert_no_lookahead
    >>> days = pd.bdate_range("2020-01-01", periods=20)
    >>> prices = pd.DataFrame({"A": np.random.default_rng(0).uniform(90, 110, len(days))}, days)
    >>> assert_no_lookahead(lambda prices: prices.diff(), prices)
    >>> assert_no_lookahead(lambda prices: prices.shift(-1), prices)
    Traceback (most recent call last):
    AssertionError: 'A' reads 1 ahead from 2020-01-02.
    """
    with warnings.catch_warnings(action="ignore"):
        result = find_lookahead(make_features, data)
    if result.leaks or result.changes_input:
        raise AssertionError(str(result))


def measure_reach(make_features: Callable[[Any], Any], data: Any, *, seed: int = 0) -> float:
    """Measure for how many dates a value of the input still affects a function's output.

    Parameters
    ----------
    make_features : callable
        Takes a frame like `data`. It returns a frame, Series or array that has dates, or one row for each
        row of its input. A function that is random is refused.
    data : pandas or polars frame, or pandas Series
        Wide or long, with at least ten dates in its index or in a column. NaN is passed on as it is.
    seed : int, default 0
        Fixes the dates that are disturbed, and the disturbances.

    Returns
    -------
    float
        The number of dates, or infinity if the effect lasts to the end of the data.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from outsample import measure_reach
    >>> days = pd.bdate_range("2020-01-01", periods=100)
    >>> prices = pd.DataFrame({"A": np.random.default_rng(0).uniform(90, 110, len(days))}, days)
    >>> measure_reach(lambda prices: prices.pct_change(10), prices)
    10
    """
    function = FeatureFunction(make_features, data)
    random = np.random.default_rng(seed)
    expected = function.baseline()
    count = len(function.dates)
    reach = 0
    # Early dates are disturbed, which leaves room to see the effect end.
    for share in np.linspace(0.1, 0.3, _REACH_TRIES):
        last = int(share * count) + int(random.integers(min(_DISTURBED_DATES, count // 4) + 1))
        output = function.disturbed(max(last - _DISTURBED_DATES, 0), last + 1, random)
        last_changed = max((date for _, date in expected.changes(output, count).values()), default=last)
        if last_changed >= expected.when.max():
            return math.inf
        reach = max(reach, last_changed - last)
    return reach
