"""Histories and bar returns against plain pandas, for every frequency and schedule."""

import numpy as np
import pandas as pd
import pytest
from market.markets import DATES, bar_table, dates_of, long, prices, read, table_of, universe_of
from numpy.testing import assert_allclose, assert_array_equal

from outsample._core.errors import InputError
from outsample.market.bars import sorting

CASES = [
    *[(bars, every) for bars in ("five days", "seven days") for every in ("day", 5, 63, "week", "month", "quarter")],
    *[("weekly", every) for every in ("week", "month", "quarter")],
    *[("monthly", every) for every in ("month", "quarter")],
]


def periods_of(dates, every):
    if every == "day" or isinstance(every, int):
        return np.arange(len(dates)) // (1 if every == "day" else every)
    return pd.factorize(dates.to_period(every[0].upper()))[0]


@pytest.mark.parametrize(("bars", "every"), CASES)
def test_a_history_is_what_pandas_resamples(bars, every):
    table = prices(DATES[bars])
    history = read(long(table), every).history
    by_period = table.groupby(periods_of(table.index, every))
    count = len(history.schedule)
    assert count >= by_period.ngroups - 1
    last = by_period.last()[:count]
    assert_allclose(table_of(history, "ret"), last / last.shift() - 1, atol=1e-12)
    on_last_bar = by_period.tail(1)[:count]
    assert_array_equal(table_of(history, "closes") == 1, on_last_bar.notna())
    if bars != "monthly":
        assert_array_equal(dates_of(history.schedule.closes), on_last_bar.index)
    assert ("days" in history.fields) == ("days" in bars and every != "day")
    if "days" in history.fields:
        daily = (table / table.ffill().shift() - 1).groupby(periods_of(table.index, every))
        assert_allclose(table_of(history, "best_day"), daily.max()[:count], atol=1e-12)
        assert_allclose(table_of(history, "day_sum").fillna(0), daily.sum()[:count], atol=1e-12)


@pytest.mark.parametrize("bars", DATES)
def test_bar_returns_take_the_whole_move_on_reopening(bars):
    table = prices(DATES[bars])
    market = read(long(table))
    expected = (table / table.ffill().shift() - 1).fillna(0).where(table.notna())
    assert_allclose(bar_table(market), expected, atol=1e-12)
    sparse = universe_of(market).bar_returns(dense=False)
    lives = [column[column.first_valid_index() : column.last_valid_index()] for _, column in expected.items()]
    assert_allclose(sparse.returns, np.concatenate(lives), atol=1e-12)
    assert sparse.overnight is None


@pytest.mark.parametrize("every", ["day", "week", "month"])
def test_returns_give_what_their_prices_give_across_idle_days(every):
    table = prices(DATES["five days"], gaps=False)
    rows = long(table).assign(volume=100.0)
    rows["ret"] = rows.groupby("asset")["adj_close"].pct_change()
    rows.loc[(rows["asset"] == "A") & rows["date"].between("2018-03-06", "2018-03-08"), "volume"] = 0
    rows = rows[rows["date"] > "2018-01-02"]
    from_prices, from_returns = (bar_table(read(rows.drop(columns=other), every)) for other in ("ret", "adj_close"))
    assert_allclose(from_prices[1:], from_returns[1:], atol=1e-12)
    assert from_returns["A"].isna().sum() == 3
    from_prices, from_returns = (read(rows.drop(columns=other), every).history for other in ("ret", "adj_close"))
    assert_allclose(table_of(from_prices, "ret")[1:], table_of(from_returns, "ret")[1:], atol=1e-12)


def test_a_short_gap_is_bridged_and_a_long_one_is_not():
    table = prices(DATES["five days"])
    bridged = table_of(read(long(table), "day").history, "bridged_ret")
    filled = table.ffill(limit=21)
    expected = filled / filled.shift() - 1
    expected.loc[table["C"].last_valid_index() + pd.Timedelta(days=1) :, "C"] = np.nan
    reopens = table["D"].notna() & table["D"].isna().rolling(22).sum().shift().eq(22)
    assert reopens.sum() == 1
    assert_allclose(bridged, expected, atol=1e-12)


def test_dollar_volume_is_a_months_mean_on_a_daily_schedule():
    table = prices(DATES["five days"], gaps=False)
    rows = long(table).assign(price=lambda rows: rows["adj_close"], volume=100.0)
    dollars = table_of(read(rows, "day").history, "dollar_volume")
    assert_allclose(dollars, 100 * table.rolling(21, min_periods=1).mean())


@pytest.mark.parametrize(("every", "finer"), [("quarter", "month"), (63, 21), (13, "day"), (10, 10), ("week", "week")])
def test_the_feature_history_has_every_close_of_the_study(every, finer):
    market = read(long(prices(DATES["five days"])), every)
    assert market.feature_history.schedule.every == finer
    assert np.isin(market.schedule.closes, market.feature_history.schedule.closes).all()


@pytest.mark.parametrize(("bars", "every"), [("monthly", "week"), ("weekly", "day"), ("weekly", 10)])
def test_bars_that_are_coarser_than_the_schedule_are_refused(bars, every):
    with pytest.raises(InputError, match=f"The returns are {bars}.*set every"):
        read(long(prices(DATES[bars])), every)


@pytest.mark.parametrize(("bars", "every"), CASES)
def test_the_future_leaves_the_past_alone(bars, every):
    rows = long(prices(DATES[bars])).assign(price=lambda rows: rows["adj_close"], volume=100.0)
    later = rows["date"] > "2019-06-30"
    wrecked = pd.concat([rows[~later], rows[later].assign(asset=lambda rows: "0" + rows["asset"], volume=0.0)[::2]])
    sealed = (594, 599)
    whole, other = (read(each, every, holdout=sealed) for each in (rows, wrecked))
    assert whole.digests == other.digests
    assert whole.checks_digest == other.checks_digest
    longer = read(rows, every).history
    for field in whole.history.fields:
        early = table_of(whole.history, field)
        assert_array_equal(early.where(early.notna()), table_of(longer, field)[: len(early)].where(early.notna()))


def test_the_order_of_rows_and_the_size_of_parts_change_nothing(monkeypatch):
    rows = long(prices(DATES["five days"]))
    plain = read(rows, "week", holdout=3)
    monkeypatch.setattr(sorting, "ROWS_IN_MEMORY", 100)
    monkeypatch.setattr(sorting, "ROWS_IN_A_PART", 700)
    shuffled = pd.concat([rows, rows[::7]]).sample(frac=1, random_state=0)
    split = read([shuffled[start : start + 900] for start in range(0, len(shuffled), 900)], "week", holdout=3)
    assert len(split.bars.parts) > 3
    assert split.digests == plain.digests


@pytest.mark.parametrize("every", ["day", "week", "month"])
def test_a_delisting_is_paid_on_the_bar_after_the_last_quote(every):
    table = prices(DATES["five days"], gaps=False)
    table.loc["2018-06-09":, "A"] = np.nan
    listed = pd.DataFrame({"asset": ["A"], "date": pd.to_datetime(["2018-06-20"]), "ret": [-0.5]})
    market = read(long(table), every, delistings=listed)
    assert bar_table(market)["A"].dropna().tail(1).to_dict() == {pd.Timestamp("2018-06-11"): -0.5}
    returns = table_of(market.history, "ret")["A"]["2018-06-01":]
    assert (1 + returns).prod() == pytest.approx(
        0.5 * table["A"]["2018-06-08"] / table["A"]["2018-05-25" if every == "week" else "2018-05-31"]
    )
    assert len(market.history.delisted) == 1
    assert not len(market.history.vanishing)

    grid = universe_of(market).bar_returns(dense=True)
    placebo = market.with_bars(market.bars.with_returns(grid.with_table(-grid.table)))
    assert_allclose(bar_table(placebo), -grid.table, atol=1e-12)


def test_every_break_spoils_the_rest_of_its_month_unless_it_is_kept():
    table = prices(DATES["five days"], gaps=False)
    table.loc["2018-06-12":, "A"] *= 6
    table.loc["2018-06-20":, "A"] *= 9
    market = read(long(table), "week")
    spoiled = bar_table(market)["A"].isna()
    assert_array_equal(spoiled[spoiled].index, pd.bdate_range("2018-06-12", "2018-06-30"))
    assert (~universe_of(market).screened).sum() == 53
    assert bar_table(market, keep_breaks=[{"asset": "A", "date": "2018-06-12"}]).notna().all(axis=None)


def test_an_open_that_only_repeats_a_close_is_judged_on_earlier_bars():
    table = prices(DATES["five days"], gaps=False)
    opens = table * 1.01
    opens.iloc[100:120, 0] = table.iloc[100:120, 0]
    opens["B"] = table["B"].shift()
    opens.iloc[50, 2] *= 10
    rows = long(table, "close").merge(long(opens, "open"), how="left")
    grid = universe_of(read(rows)).bar_returns(dense=True)
    overnight = grid.overnight.reshape(8, -1).T

    def stale(repeats):
        return repeats.astype(float).rolling(10, min_periods=1).mean().shift() >= 0.8

    usable = (opens / table < 5) & ~stale(opens == table) & ~stale(opens == table.shift())
    assert_allclose(overnight[1:], (opens / table.shift() - 1).where(usable)[1:], atol=1e-6)
    assert_allclose(grid.open_share, usable.mean(axis=1))
    assert_array_equal(np.flatnonzero(~usable["A"]), np.arange(108, 123))
