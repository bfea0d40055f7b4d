"""Cross-validators for scikit-learn and LightGBM that split by date, never by row."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from outsample._core.arrays import Flags, Floats, Ints
from outsample._core.errors import InputError
from outsample._core.labels import align, labels_of
from outsample.schedule.splitters.dates import Calendar, column_of, dates_in
from outsample.schedule.splitters.splits import (
    Split,
    assemble_paths,
    combinatorial_splits,
    group_of_dates,
    training_dates,
)


class DateSplitter(BaseCrossValidator):  # type: ignore[misc]
    """The base of all splitters. Lengths are counted in dates, and all rows of a date stay together.

    A subclass gives the training and test dates of its splits in `_masks`, and lists the arguments.
    """

    __metadata_request__split: ClassVar = {"groups": True}
    # The setting to name when a split comes out empty.
    _to_lower = "n_splits"

    def __init__(
        self, *, horizon: int | None = None, label_end: Any = None, embargo: int = 0, dates: Any = None
    ) -> None:
        if (horizon is None) == (label_end is None):
            raise InputError(
                "Say how long labels run: give either horizon (in dates; 1 for the next period's return) or label_end."
            )
        self.horizon = horizon
        self.label_end = label_end
        self.embargo = embargo
        self.dates = dates
        _whole_number("horizon", horizon or 0, 0)
        _whole_number("embargo", embargo, 0)

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Generate the training and test rows of each split.

        Parameters
        ----------
        X : array-like of shape (rows, columns), or a Series by date and asset, optional
            The rows, in any order. Only their labels and dates are read.
        y : array-like of shape (rows,), optional
            Not used. If it and X both have a pandas index, the two must be equal, since scikit-learn
            applies the same positions to both.
        groups : array-like of shape (rows,), optional
            Each row's date. A Series is paired with X by label, as are `dates` and `label_end`.

        Yields
        ------
        train, test : ndarray of int
            Positions in X.
        """
        calendar = self.calendar(X, y, groups)
        rows = calendar.rows_by_date()
        return ((rows(train), rows(test)) for train, test in self.masks(calendar))

    def calendar(self, X: Any = None, y: Any = None, groups: Any = None) -> Calendar:
        """The distinct dates of the rows, and where their labels end."""
        if labels_of(X) is not None and labels_of(y) is not None and not X.index.equals(y.index):
            raise InputError(
                "X and y have different labels, or the same in another order, and a split is a list of positions "
                "that must serve both. Pass y.loc[X.index], or use outsample.evaluate, which pairs them by label."
            )
        name = "groups" if self.dates is None else "dates"
        inputs = {
            "X": X,
            "y": y,
            name: groups if self.dates is None else _values_or_column(self.dates, X),
            "label_end": _values_or_column(self.label_end, X),
        }
        _, _, dates, label_end = align(inputs, shared=[name, "label_end"])
        if dates is None:
            dates = dates_in(X)
        if dates is None:
            raise InputError(
                "The rows have no dates. Pass them as groups=, as dates= to the splitter, or as X's index."
            )
        _require_one_length({"X": X, "y": y, "dates": dates})
        return Calendar.of(dates, label_end)

    def masks(self, calendar: Calendar) -> list[tuple[Flags, Flags]]:
        """The training and test dates of every split."""
        masks = list(self._masks(len(calendar.dates), calendar.ahead(self.horizon)))
        for number, (train, test) in enumerate(masks, 1):
            if not (train.any() and test.any()):
                purge = "horizon" if self.label_end is None else "the labels' length"
                empty = "test" if train.any() else "training"
                raise InputError(
                    f"Split {number} of these {len(train):,} dates leaves no {empty} rows. "
                    f"Lower {purge}, embargo or {self._to_lower}, or give more dates."
                )
        return masks

    def _masks(self, dates: int, ahead: Ints) -> Iterator[tuple[Flags, Flags]]:
        """The splits of so many `dates`. `ahead` says over how many later dates each date's labels run."""
        raise NotImplementedError

    def _purged(self, test: Flags, ahead: Ints) -> tuple[Flags, Flags]:
        return training_dates(test, ahead, ahead, self.embargo), test

    def _forward(self, dates: int, ahead: Ints, start: int, stop: int) -> tuple[Flags, Flags]:
        """Train on everything before `start` whose label has ended, and test up to `stop`."""
        place = np.arange(dates)
        train = training_dates(place >= start, before=ahead, after=0)
        test = (place >= start + self.embargo) & (place < stop)
        return train, test

    def __repr__(self) -> str:
        shown = (
            f"{name}={value!r}" if np.isscalar(value) else f"{name}=..."
            for name, value in vars(self).items()
            if value is not None
        )
        return f"{type(self).__name__}({', '.join(shown)})"


class WalkForward(DateSplitter):
    """Test each of the last few equal stretches of dates, after training on the dates before it.

    Lengths are counted in dates, and all rows of a date stay together.

    Parameters
    ----------
    n_splits : int, default 5
        The number of tested stretches. Each has 1 / (n_splits + 1) of the dates.
    window : int, optional
        Train on only this many of the latest dates. By default the window expands.
    horizon : int, optional
        A row dated t has a label earned over the dates t + 1 to t + horizon, and that many dates are purged.
        Give this or `label_end`.
    label_end : array-like of shape (rows,) or str, optional
        Each row's last label date, or the name of that column of X. A date's longest label counts for all its rows.
    embargo : int, default 0
        How many dates are dropped from the start of each tested stretch.
    dates : array-like of shape (rows,) or str, optional
        Each row's date, or the name of that column of X, for callers that pass no `groups`. By default the
        dates come from `groups`, or else from X's index or date column. A missing date is an error.

    Examples
    --------
    >>> from outsample import WalkForward
    >>> for train, test in WalkForward(2, horizon=1).split(groups=range(9)):
    ...     print(train, test)
    [0 1] [3 4 5]
    [0 1 2 3 4] [6 7 8]
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        window: int | None = None,
        horizon: int | None = None,
        label_end: Any = None,
        embargo: int = 0,
        dates: Any = None,
    ) -> None:
        self.n_splits = _whole_number("n_splits", n_splits, 1)
        self.window = None if window is None else _whole_number("window", window, 1)
        super().__init__(horizon=horizon, label_end=label_end, embargo=embargo, dates=dates)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def _masks(self, dates: int, ahead: Ints) -> Iterator[tuple[Flags, Flags]]:
        size = dates // (self.n_splits + 1)
        for remaining in range(self.n_splits, 0, -1):
            start = dates - remaining * size
            train, test = self._forward(dates, ahead, start, start + size)
            if self.window is not None:
                train[np.flatnonzero(train)[: -self.window]] = False
            yield train, test


class PurgedKFold(DateSplitter):
    """Test each of several stretches of dates, after training on all the others, later ones too.

    Lengths are counted in dates, and all rows of a date stay together.

    Parameters
    ----------
    n_splits : int, default 5
        The number of stretches.
    horizon : int, optional
        A row dated t has a label earned over the dates t + 1 to t + horizon, and that many dates are purged.
        Give this or `label_end`.
    label_end : array-like of shape (rows,) or str, optional
        Each row's last label date, or the name of that column of X. A date's longest label counts for all its rows.
    embargo : int, default 0
        How many more training dates are dropped where the purge after a test block ends.
    dates : array-like of shape (rows,) or str, optional
        Each row's date, or the name of that column of X, for callers that pass no `groups`. By default the
        dates come from `groups`, or else from X's index or date column. A missing date is an error.

    Examples
    --------
    >>> from outsample import PurgedKFold
    >>> for train, test in PurgedKFold(3, horizon=1).split(groups=range(9)):
    ...     print(train, test)
    [4 5 6 7 8] [0 1 2]
    [0 1 7 8] [3 4 5]
    [0 1 2 3 4] [6 7 8]
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        horizon: int | None = None,
        label_end: Any = None,
        embargo: int = 0,
        dates: Any = None,
    ) -> None:
        self.n_splits = _whole_number("n_splits", n_splits, 2)
        super().__init__(horizon=horizon, label_end=label_end, embargo=embargo, dates=dates)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def _masks(self, dates: int, ahead: Ints) -> Iterator[tuple[Flags, Flags]]:
        group = group_of_dates(dates, self.n_splits)
        return (self._purged(group == fold, ahead) for fold in range(self.n_splits))


class LeaveOneDateOut(DateSplitter):
    """Test each date alone, after training on all the others, later ones too.

    Lengths are counted in dates, and all rows of a date stay together.

    Parameters
    ----------
    horizon : int, optional
        A row dated t has a label earned over the dates t + 1 to t + horizon, and that many dates are purged.
        Give this or `label_end`.
    label_end : array-like of shape (rows,) or str, optional
        Each row's last label date, or the name of that column of X. A date's longest label counts for all its rows.
    embargo : int, default 0
        How many more training dates are dropped where the purge after a test block ends.
    dates : array-like of shape (rows,) or str, optional
        Each row's date, or the name of that column of X, for callers that pass no `groups`. By default the
        dates come from `groups`, or else from X's index or date column. A missing date is an error.

    Examples
    --------
    >>> from outsample import LeaveOneDateOut
    >>> for train, test in LeaveOneDateOut(horizon=1).split(groups=range(4)):
    ...     print(train, test)
    [2 3] [0]
    [3] [1]
    [0] [2]
    [0 1] [3]
    """

    _to_lower = "the purge"

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self.calendar(X, y, groups).dates)

    def _masks(self, dates: int, ahead: Ints) -> Iterator[tuple[Flags, Flags]]:
        return (self._purged(np.arange(dates) == date, ahead) for date in range(dates))


class CombinatorialPurged(DateSplitter):
    """Combinatorial purged cross-validation (López de Prado): test each choice of a few stretches of dates.

    Lengths are counted in dates, and all rows of a date stay together.

    Parameters
    ----------
    n_groups : int, default 6
        The number of stretches.
    n_test_groups : int, default 2
        How many of them each split tests. There may be up to 2,000 splits.
    horizon : int, optional
        A row dated t has a label earned over the dates t + 1 to t + horizon, and that many dates are purged.
        Give this or `label_end`.
    label_end : array-like of shape (rows,) or str, optional
        Each row's last label date, or the name of that column of X. A date's longest label counts for all its rows.
    embargo : int, default 0
        How many more training dates are dropped where the purge after a test block ends.
    dates : array-like of shape (rows,) or str, optional
        Each row's date, or the name of that column of X, for callers that pass no `groups`. By default the
        dates come from `groups`, or else from X's index or date column. A missing date is an error.

    Attributes
    ----------
    n_paths : int
        How many whole histories `paths` assembles from the tests.

    Examples
    --------
    >>> from outsample import CombinatorialPurged
    >>> cv = CombinatorialPurged(n_groups=6, n_test_groups=2, horizon=1)
    >>> cv.get_n_splits(), cv.n_paths
    (15, 5)
    >>> print(*next(cv.split(groups=range(12))))
    [ 5  6  7  8  9 10 11] [0 1 2 3]
    """

    _to_lower = "n_test_groups"

    def __init__(
        self,
        n_groups: int = 6,
        n_test_groups: int = 2,
        *,
        horizon: int | None = None,
        label_end: Any = None,
        embargo: int = 0,
        dates: Any = None,
    ) -> None:
        self.n_groups = _whole_number("n_groups", n_groups, 2)
        self.n_test_groups = _whole_number("n_test_groups", n_test_groups, 1)
        if n_test_groups >= n_groups:
            raise InputError(
                f"Testing {n_test_groups} of {n_groups} groups leaves no training rows. Lower n_test_groups."
            )
        super().__init__(horizon=horizon, label_end=label_end, embargo=embargo, dates=dates)

    @property
    def n_paths(self) -> int:
        return math.comb(self.n_groups - 1, self.n_test_groups - 1)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return math.comb(self.n_groups, self.n_test_groups)

    def paths(self, predictions: Sequence[Any], X: Any = None, groups: Any = None) -> Floats:
        """Assemble the splits' predictions into whole histories, each of which has every row once.

        Parameters
        ----------
        predictions : sequence of array-like
            For each split, in order, the predictions for its test rows. A Series is paired with X by label.
        X, groups : array-like, optional
            As they were given to `split`.

        Returns
        -------
        ndarray of shape (n_paths, rows)
        """
        calendar = self.calendar(X, None, groups)
        splits = list(self._splits(len(calendar.dates), calendar.ahead(self.horizon)))
        rows = calendar.rows_by_date()
        if len(predictions) != len(splits):
            raise InputError(
                f"There are {len(splits)} splits and {len(predictions)} sets of predictions. Give one for each split, "
                "in order."
            )
        split_of_path = assemble_paths(splits, self.n_groups)
        paths = np.empty((self.n_paths, len(calendar.of_row)))
        for number, (split, values) in enumerate(zip(splits, predictions, strict=True)):
            test = rows(split.test)
            if labels_of(X) is not None and labels_of(values) is not None:
                _, values = align({f"the test rows of split {number + 1}": X.iloc[test], "predictions": values})
            path_of_date = (split_of_path == number).argmax(axis=0)
            paths[path_of_date[calendar.of_row[test]], test] = values
        return paths

    def _splits(self, dates: int, ahead: Ints) -> Iterator[Split]:
        return combinatorial_splits(
            dates, self.n_groups, self.n_test_groups, before=ahead, after=ahead, embargo=self.embargo
        )

    def _masks(self, dates: int, ahead: Ints) -> Iterator[tuple[Flags, Flags]]:
        return ((split.train, split.test) for split in self._splits(dates, ahead))


class TrainValidationTest(DateSplitter):
    """Three stretches of dates in order of time, with a purge before each of the last two.

    `partition` gives all three. `split` gives training and validation only, so that a search over
    settings never sees the test.

    Lengths are counted in dates, and all rows of a date stay together.

    Parameters
    ----------
    validation : float, default 0.2
        The share of the dates that validates.
    test : float, default 0.2
        The share of the dates, the last ones, that tests.
    horizon : int, optional
        A row dated t has a label earned over the dates t + 1 to t + horizon, and that many dates are purged.
        Give this or `label_end`.
    label_end : array-like of shape (rows,) or str, optional
        Each row's last label date, or the name of that column of X. A date's longest label counts for all its rows.
    embargo : int, default 0
        How many dates are dropped from the start of each tested stretch.
    dates : array-like of shape (rows,) or str, optional
        Each row's date, or the name of that column of X, for callers that pass no `groups`. By default the
        dates come from `groups`, or else from X's index or date column. A missing date is an error.

    Examples
    --------
    >>> from outsample import TrainValidationTest
    >>> print(*TrainValidationTest(0.3, 0.2, horizon=1).partition(groups=range(10)))
    [0 1 2 3] [5 6] [8 9]
    """

    _to_lower = "the shares for validation and test"

    def __init__(
        self,
        validation: float = 0.2,
        test: float = 0.2,
        *,
        horizon: int | None = None,
        label_end: Any = None,
        embargo: int = 0,
        dates: Any = None,
    ) -> None:
        if not (validation > 0 and test > 0 and validation + test < 1):
            raise InputError(
                "validation and test are shares of the dates above 0, and must leave some for training. Lower them."
            )
        self.validation = validation
        self.test = test
        super().__init__(horizon=horizon, label_end=label_end, embargo=embargo, dates=dates)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return 1

    def partition(self, X: Any = None, y: Any = None, groups: Any = None) -> tuple[Ints, Ints, Ints]:
        """The positions of the training, validation and test rows. The arguments are those of `split`."""
        calendar = self.calendar(X, y, groups)
        ((train, validation),) = self.masks(calendar)
        dates = len(calendar.dates)
        rows = calendar.rows_by_date()
        _, test = self._forward(dates, calendar.ahead(self.horizon), round(dates * (1 - self.test)), dates)
        if not test.any():
            raise InputError("No test rows are left. Lower embargo, or raise the share for test.")
        return rows(train), rows(validation), rows(test)

    def _masks(self, dates: int, ahead: Ints) -> Iterator[tuple[Flags, Flags]]:
        validation_start = round(dates * (1 - self.validation - self.test))
        test_start = round(dates * (1 - self.test))
        train, validation = self._forward(dates, ahead, validation_start, test_start)
        ends_before_test, _ = self._forward(dates, ahead, test_start, dates)
        yield train, validation & ends_before_test


def _values_or_column(values: Any, X: Any) -> Any:
    if not isinstance(values, str):
        return values
    column = column_of(X, values)
    if column is None:
        raise InputError(f"X has no column '{values}'. Name one that it has, or give the values themselves.")
    return column


def _require_one_length(inputs: dict[str, Any]) -> None:
    # A sparse matrix has a shape and no length.
    lengths = {
        name: values.shape[0] if hasattr(values, "shape") else len(values)
        for name, values in inputs.items()
        if values is not None
    }
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name} has {count:,}" for name, count in lengths.items())
        raise InputError(f"The lengths differ: {listed}. Give one date for each row.")


def _whole_number(name: str, value: Any, least: int) -> int:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(
            f"{name} is {value!r}. Give a whole number of at least {least}; lengths of time are counted in dates."
        )
    return int(value)
