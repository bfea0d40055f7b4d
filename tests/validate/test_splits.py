from math import comb

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from outsample.schedule import assemble_paths, combinatorial_splits, training_dates


def test_each_test_block_has_its_own_purge_and_embargo_and_training_between_survives():
    test = np.isin(np.arange(30), [5, 6, 20, 21])
    assert np.flatnonzero(training_dates(test, 2, 3, 1)).tolist() == [0, 1, 2, *range(11, 18), *range(26, 30)]


@given(st.integers(12, 90), st.integers(2, 7), st.data())
def test_no_training_date_is_near_a_test_date_and_each_path_covers_every_date_once(dates, groups, data):
    tested, before, after = (
        data.draw(st.integers(1, groups - 1)),
        data.draw(st.integers(0, 5)),
        data.draw(st.integers(0, 5)),
    )
    splits = list(combinatorial_splits(dates, groups, tested, before, after))
    assert len(splits) == comb(groups, tested)
    for split in splits:
        gaps = np.arange(dates)[:, None] - np.flatnonzero(split.test)
        assert (split.train == ((gaps < -before) | (gaps > after)).all(axis=1)).all()
    paths = assemble_paths(splits, groups)
    assert len(paths) == comb(groups, tested) * tested // groups
    assert all(splits[at].test[date] for path in paths for date, at in enumerate(path))
    assert all(len(set(column)) == len(paths) for column in paths.T)
