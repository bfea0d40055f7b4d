"""Which days are bars, and on which of them a period closes."""

import numpy as np
import pandas as pd
import pytest
from market.markets import DATES, dates_of, long, prices, read, table_of

from outsample._core.errors import InputError


def closes(market):
    return dates_of(market.schedule.closes).strftime("%Y-%m-%d").tolist()


def test_a_holiday_that_was_filled_with_zero_volumes_is_no_trading_day():
    rows = long(prices(DATES["five days"], gaps=False)).assign(volume=100.0)
    rows.loc[(rows["date"] == "2018-08-31") & (rows["asset"] != "A"), "volume"] = 0
    market = read(rows)
    assert "2018-08-30" in closes(market)
    assert (table_of(market.history, "closes") == 1).all(axis=None)


def test_a_month_ends_on_its_last_real_day_however_many_are_missing():
    table = prices(DATES["five days"], gaps=False)
    table = table.drop(table["2018-12-15":"2018-12-31"].index)
    returns = table_of(read(long(table)).history, "ret")["A"]
    assert returns["2018-12-14"] == pytest.approx(table["A"]["2018-12-14"] / table["A"]["2018-11-30"] - 1)
    assert returns[1:].notna().all()


@pytest.mark.parametrize(("weekmask", "days"), [("1111100", 252), ("1111110", 302), ("1111111", 365)])
def test_the_length_of_a_year_comes_from_the_dates(weekmask, days):
    dates = pd.bdate_range("2018-01-01", "2019-03-31", freq="C", weekmask=weekmask)
    market = read(long(prices(dates)), "day")
    assert market.bars.bars_per_year == market.schedule.periods_per_year == days


@pytest.mark.parametrize(
    ("last", "holidays", "close"),
    [
        ("2019-12-30", ["2018-12-31"], "2019-12-30"),
        ("2019-12-30", [], "2019-11-29"),
        ("2019-12-27", ["2018-12-31"], "2019-11-29"),
        ("2019-10-30", ["2018-10-31"], "2019-10-30"),
        ("2018-03-29", [], "2018-03-29"),
    ],
)
def test_the_last_month_is_complete_once_no_session_is_left(last, holidays, close):
    dates = pd.bdate_range("2018-01-02", last, freq="C", holidays=holidays)
    assert closes(read(long(prices(dates))))[-1] == close


def test_live_data_keep_the_weeks_after_the_last_month():
    table = prices(pd.bdate_range("2018-01-02", "2018-06-20"), gaps=False)
    table.loc[:"2018-06-18", "A"] = np.nan
    assert closes(read(long(table), "week"))[-1] == "2018-05-25"
    live = read(long(table), "week", live=True)
    assert closes(live)[-1] == "2018-06-15"
    assert live.history.assets == live.monthly.assets
    assert live.monthly.schedule.label(live.monthly.last_period) == "2018-05"


def test_weekly_bars_keep_their_dates_and_lose_a_week_that_is_not_over():
    dates = pd.date_range("2018-01-05", "2018-06-15", freq="W-FRI").tolist()
    dates[12] -= pd.Timedelta(days=1)
    market = read(long(prices(pd.DatetimeIndex([*dates, "2018-06-19"]))), "week", live=True)
    assert dates_of(market.schedule.closes).tolist() == dates
    assert (np.diff(market.schedule.ends) == 7).all()


def test_a_named_calendar_decides_the_trading_days():
    rows = long(prices(DATES["five days"], gaps=False))
    assert "2018-03-30" in closes(read(rows))
    assert "2018-03-29" in closes(read(rows, calendar="XNYS"))
    assert "2018-03-28" in closes(read(long(prices(DATES["monthly"])), calendar="XNSE"))
    with pytest.raises(InputError, match="Did you mean 'XNYS'"):
        read(rows, calendar="XNYSS")
