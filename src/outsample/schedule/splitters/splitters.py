"""Cross-validators for scikit-learn and LightGBM that cut by date, never by row."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from outsample._core.arrays import Flags, Floats, Ints
from outsample._core.errors import InputError
from outsample.schedule.splitters.dates import Calendar, column_of, dates_in
from outsample.schedule.splitters.splits import (
    Split,
    assemble_paths,
    combinatorial_splits,
    group_of_dates,
    training_dates,
)


class DateSplitter(BaseCrossValidator):  # type: ignore[misc]
    """What every splitter takes. All counts are in dates, and all rows of a date stay together.

    Parameters
    ----------
    horizon : a row dated t has a label earned over t+1 … t+horizon. That many dates are purged.
    label_end : instead of `horizon`, each row's last label date, or the name of such a column.
    embargo : more dates dropped from training after a test block; walking forward, the first test dates.
    dates : each row's date, or the name of such a column, for callers that pass no `groups`.
        Left out, dates come from `groups`, and else from X's index or its date column.
    """

    __metadata_request__split: ClassVar = {"groups": True}
    _to_lower = "n_splits"

    def __init__(
        self, *, horizon: int | None = None, label_end: Any = None, embargo: int = 0, dates: Any = None
    ) -> None:
        if (horizon is None) == (label_end is None):
            raise InputError(
                "Say how long labels run: give either horizon (in dates; 1 for the next period's return) or label_end."
            )
        self.horizon, self.label_end, self.embargo, self.dates = horizon, label_end, embargo, dates
        _whole_number("horizon", horizon or 0, 0)
        _whole_number("embargo", embargo, 0)

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """The training and test rows of each split, one split at a time."""
        calendar = self.calendar(X, y, groups)
        rows = calendar.rows_by_date()
        return ((rows(train), rows(test)) for train, test in self.masks(calendar))

    def calendar(self, X: Any = None, y: Any = None, groups: Any = None) -> Calendar:
        def given(values: Any) -> Any:
            if isinstance(values, str) and (values := column_of(X, name := values)) is None:
                raise InputError(f"X has no column '{name}'. Name one that it has, or give the values themselves.")
            return values

        dates = next((each for each in (given(self.dates), groups) if each is not None), None)
        if dates is None and (dates := dates_in(X)) is None:
            raise InputError(
                "The rows have no dates. Pass them as groups=, as dates= to the splitter, or as X's index."
            )
        lengths = {
            name: np.shape(each)[0] if not hasattr(each, "shape") else each.shape[0]
            for name, each in (("X", X), ("y", y), ("dates", dates))
            if each is not None
        }
        if len(set(lengths.values())) > 1:
            raise InputError(
                f"The lengths differ: {', '.join(f'{name} has {count:,}' for name, count in lengths.items())}. Give "
                "one date for each row."
            )
        return Calendar.of(dates, given(self.label_end))

    def masks(self, calendar: Calendar) -> list[tuple[Flags, Flags]]:
        """The training and test dates of every split."""
        masks = list(self._masks(len(calendar.dates), calendar.ahead(self.horizon)))
        for number, (train, test) in enumerate(masks, 1):
            if not (train.any() and test.any()):
                purge = "horizon" if self.label_end is None else "the labels' length"
                raise InputError(
                    f"Split {number} of these {len(train):,} dates leaves no {'test' if train.any() else 'training'} "
                    f"rows. Lower {purge}, embargo or {self._to_lower}, or give more dates."
                )
        return masks

    def _masks(self, dates: int, ahead: Ints) -> Iterator[tuple[Flags, Flags]]:
        raise NotImplementedError

    def _purged(self, test: Flags, ahead: Ints) -> tuple[Flags, Flags]:
        return training_dates(test, ahead, ahead, self.embargo), test

    def _forward(self, dates: int, ahead: Ints, start: int, stop: int) -> tuple[Flags, Flags]:
        """Train on everything before `start` whose label has ended, and test up to `stop`."""
        place = np.arange(dates)
        return training_dates(place >= start, ahead, 0), (place >= start + self.embargo) & (place < stop)

    def __repr__(self) -> str:
        shown = (
            f"{name}={value!r}" if np.isscalar(value) else f"{name}=..."
            for name, value in vars(self).items()
            if value is not None
        )
        return f"{type(self).__name__}({', '.join(shown)})"


class WalkForward(DateSplitter):
    """Test each of the last `n_splits` equal stretches, after training on the dates before it.

    `window` keeps only that many of the latest training dates. Left out, the window expands.
    """

    def __init__(self, n_splits: int = 5, *, window: int | None = None, **dating: Any) -> None:
        self.n_splits, self.window = (
            _whole_number("n_splits", n_splits, 1),
            window if window is None else _whole_number("window", window, 1),
        )
        super().__init__(**dating)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def _masks(self, dates: int, ahead: Ints) -> Iterator[tuple[Flags, Flags]]:
        size = dates // (self.n_splits + 1)
        for remaining in range(self.n_splits, 0, -1):
            train, test = self._forward(dates, ahead, dates - remaining * size, dates - (remaining - 1) * size)
            yield train & (train[::-1].cumsum()[::-1] <= (self.window or dates)), test


class PurgedKFold(DateSplitter):
    """Test each of `n_splits` stretches, after training on all other dates. Later dates train too."""

    def __init__(self, n_splits: int = 5, **dating: Any) -> None:
        self.n_splits = _whole_number("n_splits", n_splits, 2)
        super().__init__(**dating)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def _masks(self, dates: int, ahead: Ints) -> Iterator[tuple[Flags, Flags]]:
        group = group_of_dates(dates, self.n_splits)
        return (self._purged(group == fold, ahead) for fold in range(self.n_splits))


class LeaveOneDateOut(DateSplitter):
    """Test each date alone, after training on all the others."""

    _to_lower = "the purge"

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self.calendar(X, y, groups).dates)

    def _masks(self, dates: int, ahead: Ints) -> Iterator[tuple[Flags, Flags]]:
        return (self._purged(np.arange(dates) == date, ahead) for date in range(dates))


class CombinatorialPurged(DateSplitter):
    """Test each choice of `n_test_groups` among `n_groups` stretches. Their tests assemble into whole paths."""

    _to_lower = "n_test_groups"

    def __init__(self, n_groups: int = 6, n_test_groups: int = 2, **dating: Any) -> None:
        self.n_groups, self.n_test_groups = (
            _whole_number("n_groups", n_groups, 2),
            _whole_number("n_test_groups", n_test_groups, 1),
        )
        if n_test_groups >= n_groups:
            raise InputError(
                f"Testing {n_test_groups} of {n_groups} groups leaves no training rows. Lower n_test_groups."
            )
        super().__init__(**dating)

    @property
    def n_paths(self) -> int:
        return math.comb(self.n_groups - 1, self.n_test_groups - 1)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return math.comb(self.n_groups, self.n_test_groups)

    def paths(self, predictions: Sequence[Any], X: Any = None, groups: Any = None) -> Floats:
        """Paths × rows, from each split's predictions for its test rows. Each path has every row once."""
        calendar = self.calendar(X, None, groups)
        splits, rows = list(self._splits(len(calendar.dates), calendar.ahead(self.horizon))), calendar.rows_by_date()
        if len(predictions) != len(splits):
            raise InputError(
                f"There are {len(splits)} splits and {len(predictions)} sets of predictions. Give one for each split, "
                "in order."
            )
        tester, paths = assemble_paths(splits, self.n_groups), np.empty((self.n_paths, len(calendar.of_row)))
        for number, (split, values) in enumerate(zip(splits, predictions, strict=True)):
            test = rows(split.test)
            paths[(tester == number).argmax(axis=0)[calendar.of_row[test]], test] = values
        return paths

    def _splits(self, dates: int, ahead: Ints) -> Iterator[Split]:
        return combinatorial_splits(dates, self.n_groups, self.n_test_groups, ahead, ahead, self.embargo)

    def _masks(self, dates: int, ahead: Ints) -> Iterator[tuple[Flags, Flags]]:
        return ((split.train, split.test) for split in self._splits(dates, ahead))


class TrainValidationTest(DateSplitter):
    """Three stretches in order of time, with a purge before each of the last two.

    `partition` gives all three. `split` gives training and validation only, so that a search over
    settings never sees the test.
    """

    _to_lower = "the shares for validation and test"

    def __init__(self, validation: float = 0.2, test: float = 0.2, **dating: Any) -> None:
        if not (validation > 0 and test > 0 and validation + test < 1):
            raise InputError(
                "validation and test are shares of the dates above 0, and must leave some for training. Lower them."
            )
        self.validation, self.test = validation, test
        super().__init__(**dating)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return 1

    def partition(self, X: Any = None, y: Any = None, groups: Any = None) -> tuple[Ints, Ints, Ints]:
        calendar = self.calendar(X, y, groups)
        ((train, validation),), dates, rows = self.masks(calendar), len(calendar.dates), calendar.rows_by_date()
        test = self._forward(dates, calendar.ahead(self.horizon), round(dates * (1 - self.test)), dates)[1]
        if not test.any():
            raise InputError("No test rows are left. Lower embargo, or raise the share for test.")
        return rows(train), rows(validation), rows(test)

    def _masks(self, dates: int, ahead: Ints) -> Iterator[tuple[Flags, Flags]]:
        first, second = round(dates * (1 - self.validation - self.test)), round(dates * (1 - self.test))
        train, validation = self._forward(dates, ahead, first, second)
        yield train, validation & self._forward(dates, ahead, second, dates)[0]


def _whole_number(name: str, value: Any, least: int) -> int:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(
            f"{name} is {value!r}. Give a whole number of at least {least}; lengths of time are counted in dates."
        )
    return int(value)
