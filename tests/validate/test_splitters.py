import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import ElasticNetCV, Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score

from outsample import (
    CombinatorialPurged,
    InputError,
    LeaveOneDateOut,
    PurgedKFold,
    TrainValidationTest,
    WalkForward,
    draw_splits,
)

KINDS = [WalkForward, PurgedKFold, LeaveOneDateOut, CombinatorialPurged, TrainValidationTest]


def panel(seed=0, dates=80):
    """An irregular calendar, another number of rows on each date, in no order."""
    random = np.random.default_rng(seed)
    calendar = np.datetime64("2020-01-01") + random.integers(1, 9, dates).cumsum()
    place = random.permutation(np.repeat(np.arange(dates), random.integers(1, 5, dates)))
    return calendar, place, random


@given(st.integers(0, 999), st.sampled_from(KINDS), st.booleans(), st.integers(0, 2))
def test_no_labels_overlap_no_date_is_divided_and_row_order_does_not_matter(seed, kind, own_ends, embargo):
    calendar, place, random = panel(seed)
    end = np.minimum(place + (random.integers(0, 5, len(place)) if own_ends else 3), 79)

    def splits(order):
        dating = {"label_end": calendar[end][order]} if own_ends else {"horizon": 3}
        return [
            (order[train], order[test])
            for train, test in kind(embargo=embargo, **dating).split(groups=calendar[place][order])
        ]

    for (train, test), (same_train, same_test) in zip(
        splits(np.arange(len(place))), splits(place.argsort()), strict=True
    ):
        assert not ((place[train, None] <= end[test]) & (place[test] <= end[train, None])).any()
        assert all(np.isin(place, place[rows]).sum() == len(rows) for rows in (train, test))
        assert (set(train), set(test)) == (set(same_train), set(same_test))


def test_walking_forward_is_scikit_learns_with_a_gap():
    days = np.arange(103)
    for window in (None, 20):
        ours, theirs = (
            WalkForward(4, horizon=5, window=window).split(groups=days),
            TimeSeriesSplit(4, gap=5, max_train_size=window).split(days),
        )
        assert [[rows.tolist() for rows in split] for split in ours] == [
            [rows.tolist() for rows in split] for split in theirs
        ]
    assert next(WalkForward(4, horizon=5, embargo=3).split(groups=days))[1][0] == 23 + 3


def test_the_embargo_starts_where_the_purge_ends_around_each_block():
    train, test = list(CombinatorialPurged(5, 2, horizon=2, embargo=3).split(groups=np.arange(100)))[5]
    assert test.tolist() == [*range(20, 40), *range(60, 80)]
    assert train.tolist() == [*range(18), *range(45, 58), *range(85, 100)]


def test_each_path_has_every_row_once():
    calendar, place, _ = panel()
    cv = CombinatorialPurged(6, 2, horizon=1, dates=calendar[place])
    paths = cv.paths([test + 1000 * number for number, (_, test) in enumerate(cv.split())])
    assert (paths % 1000 == np.arange(len(place))).all()
    assert (np.diff(paths // 1000, axis=0) > 0).all()
    assert paths.shape[0] == cv.n_paths == 5


def test_the_test_of_three_stretches_is_never_in_a_split():
    cv = TrainValidationTest(0.2, 0.2, horizon=2, dates=np.arange(100))
    assert [(rows[0], rows[-1]) for rows in cv.partition()] == [(0, 57), (60, 77), (80, 99)]
    assert max(rows.max() for rows in next(cv.split())) == 77


def test_dates_come_from_anywhere_and_every_caller_can_use_them():
    calendar, place, random = panel()
    dates, x = calendar[place], random.normal(size=(len(place), 3))
    y, cv = x[:, 0] + random.normal(size=len(x)), PurgedKFold(4, horizon=2)
    expected = cross_val_score(Ridge(), x, y, groups=dates, cv=cv)
    for frame in (pd.DataFrame(x, dates), pd.DataFrame(x, pd.MultiIndex.from_arrays([place % 7, dates]))):
        assert cross_val_score(Ridge(), frame, y, cv=cv) == pytest.approx(expected)
    first = next(cv.split(groups=dates))[1]
    assert np.array_equal(next(cv.split(pl.DataFrame(x).with_columns(day=dates)))[1], first)
    assert np.array_equal(next(cv.split(groups=pl.Series(dates).cast(str)))[1], first)
    assert GridSearchCV(Ridge(), {"alpha": [1.0]}, cv=cv).fit(x, y, groups=dates).best_score_ == pytest.approx(
        expected.mean()
    )
    own = PurgedKFold(4, horizon=2, dates=dates)
    assert ElasticNetCV(cv=own).fit(x, y).mse_path_.shape[1] == 4
    boosted = lightgbm.cv(
        {"objective": "l2", "verbosity": -1, "num_threads": 1},
        lightgbm.Dataset(x, y),
        2,
        folds=own,
        return_cvbooster=True,
    )
    assert [each.valid_sets[0].num_data() for each in boosted["cvbooster"].boosters] == [
        len(test) for _, test in own.split()
    ]
    assert len(draw_splits(own).axes[0].patches) == 10


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: PurgedKFold(5), "give either horizon"),
        (lambda: PurgedKFold(horizon=1).split(np.zeros((9, 2))), "no dates. Pass them as groups="),
        (lambda: PurgedKFold(horizon=1).split(pd.DataFrame({"x": range(9)})), "no dates"),
        (lambda: PurgedKFold(horizon=1).split(groups=pd.to_datetime(["2020-01-01", None])), "Row 1 has no date"),
        (lambda: PurgedKFold(horizon=1).split(np.zeros((9, 2)), groups=range(8)), "X has 9, dates has 8"),
        (
            lambda: PurgedKFold(horizon=50).split(groups=range(40)),
            "no training rows. Lower horizon, embargo or n_splits",
        ),
        (lambda: WalkForward(horizon=0.5), "whole number"),
        (lambda: PurgedKFold(label_end=range(9)).split(groups=range(1, 10)), "not before it"),
    ],
)
def test_errors_say_what_to_change(attempt, message):
    with pytest.raises(InputError, match=message):
        list(attempt())
