"""Factors and membership on each schedule."""

import numpy as np
import pandas as pd
import pytest
from market.markets import DATES, dates_of, long, prices, read, table_of, universe_of
from numpy.testing import assert_allclose, assert_array_equal

from outsample._core.errors import InputError


def factors_on(dates):
    values = np.random.default_rng(1).normal(0, 0.01, (len(dates), 2))
    return pd.DataFrame({"date": dates, "Mkt-RF": values[:, 0], "SMB": values[:, 1], "RF": 1e-4})


@pytest.mark.parametrize(
    ("bars", "every"),
    [("five days", "day"), ("five days", 10), ("five days", "week"), ("five days", "quarter"), ("weekly", "month")],
)
def test_factors_compound_from_close_to_close(bars, every):
    factors = factors_on(DATES[bars])
    market = read(long(prices(DATES[bars].delete(40))), every, factors=factors)
    series = factors.set_index("date")
    levels = (1 + series.assign(market=series["Mkt-RF"] + series["RF"])).cumprod()
    expected = levels.loc[dates_of(market.schedule.closes)].pct_change()[1:]
    assert_allclose(market.factors.values[1:, 0], expected["market"] - expected["RF"], atol=1e-12)
    assert_allclose(market.factors.values[1:, 1], expected["SMB"], atol=1e-12)
    assert np.isnan(market.factors.at(np.array([-1, len(market.schedule)]))).all()


def test_a_day_that_the_factors_lack_voids_that_day_and_no_week():
    rows = long(prices(DATES["five days"]))
    factors = factors_on(DATES["five days"].delete(43))
    assert_array_equal(np.flatnonzero(np.isnan(read(rows, "day", factors=factors).factors.risk_free)), [43])
    assert not np.isnan(read(rows, "week", factors=factors).factors.risk_free[1:]).any()


@pytest.mark.parametrize(("factors", "every"), [("monthly", "week"), ("weekly", "day"), ("weekly", "month")])
def test_factors_that_do_not_fit_the_schedule_are_refused(factors, every):
    with pytest.raises(InputError, match=f"the factors are {factors}"):
        read(long(prices(DATES["five days"])), every, factors=factors_on(DATES[factors]))


def test_without_factors_the_members_own_return_is_the_factor():
    spells = pd.DataFrame({"asset": ["A", "E"], "start": ["2017-01-01", "2018-06-06"], "end": [None, "2019-03-13"]})
    universe = universe_of(read(long(prices(DATES["five days"])), "week"), membership=spells)
    for history in (universe.history, universe.market.monthly):
        returns = table_of(history, "ret")[["A", "E"]]
        formed = returns.index.to_series().shift()
        returns.loc[~formed.between("2018-06-06", "2019-03-13"), "E"] = np.nan
        factors = universe.factors_on(history)
        assert factors.from_universe
        assert_allclose(factors.values[:, 0], returns.mean(axis=1), atol=1e-12)
    member = universe.member_by_bar()
    assert_array_equal(member[:, 4], DATES["five days"].to_series().between("2018-06-06", "2019-03-13"))
    assert_array_equal(universe.bar_returns(dense=True).member, member.ravel(order="F"))
