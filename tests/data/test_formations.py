"""Moving between the cells of a history and the rows of a panel, against plain loops."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from outsample.market import Formations, History
from outsample.schedule import Schedule

LIVES = st.lists(st.tuples(st.integers(0, 10), st.lists(st.booleans(), min_size=1, max_size=9)), min_size=1, max_size=8)


def history_of(lives):
    first = np.array([start for start, _ in lives], np.int32)
    last = first + np.array([len(flags) - 1 for _, flags in lives], np.int32)
    schedule = Schedule.of_months(0, int(last.max()) + 1)
    history = History.spanning(schedule, [str(at) for at in range(len(lives))], first, last, daily=False)
    history.fields["ret"] = np.arange(history.edges[-1]) / 100
    cells = [(start + age, asset) for asset, (start, flags) in enumerate(lives) for age in range(len(flags))]
    return history, cells, np.array([flag for _, flags in lives for flag in flags])


@given(LIVES)
def test_rows_are_in_order_of_month_and_then_asset(lives):
    history, cells, inside = history_of(lives)
    rows, ret = Formations.of(history, inside), history.fields["ret"]
    expected = sorted((cells[at], at) for at in np.flatnonzero(inside))
    assert rows.cell.tolist() == [at for _, at in expected]
    assert list(zip(rows.period, rows.by_row(history.asset), strict=True)) == [key for key, _ in expected]
    np.testing.assert_array_equal(rows.by_cell(rows.by_row(ret)), np.where(inside, ret, np.nan))


@given(LIVES, st.integers(1, 12))
def test_a_history_by_month_and_in_parts(lives, size):
    history, cells, inside = history_of(lives)
    months, ret = np.arange(history.first_period, history.last_period + 1), history.fields["ret"]
    counts = [sum(flag for (own, _), flag in zip(cells, inside, strict=True) if own == month) for month in months]
    assert history.count_by_period(inside).tolist() == counts
    assert history.in_periods(months % 3 == 0).tolist() == [month % 3 == 0 for month, _ in cells]
    later = [dict(zip(cells, ret, strict=True)).get((month + 1, asset), np.nan) for month, asset in cells]
    np.testing.assert_array_equal(
        np.concatenate([part.next_period(part.fields["ret"]) for part in history.parts(size)]), later
    )
    assert [month for part in history.parts(size) for month in part.period] == [month for month, _ in cells]
