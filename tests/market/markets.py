"""Small files of prices with gaps, and a short way to read them."""

from pathlib import Path

import numpy as np
import pandas as pd

from outsample.io import Factors, Returns
from outsample.market import ReturnsSource, Universe, read_market_data, select_universe
from outsample.schedule import ScheduleSettings

DATES = {
    "five days": pd.bdate_range("2018-01-02", "2019-12-31"),
    "seven days": pd.date_range("2018-01-01", "2019-12-31"),
    "weekly": pd.date_range("2018-01-01", "2019-12-31", freq="W-FRI"),
    "monthly": pd.date_range("2015-01-01", "2019-12-31", freq="BME"),
}


def prices(dates, gaps=True):
    """Dates × assets. B lists late, C leaves early, and D is halted twice."""
    steps = np.random.default_rng(0).normal(0, 0.02, (len(dates), 8))
    table = pd.DataFrame(40 * np.exp(steps.cumsum(axis=0)), dates, list("ABCDEFGH"))
    if gaps:
        tenth = len(dates) // 10
        table.iloc[: 2 * tenth + 1, 1] = np.nan
        table.iloc[7 * tenth :, 2] = np.nan
        table.iloc[tenth : tenth + 3, 3] = np.nan
        table.iloc[4 * tenth : 6 * tenth, 3] = np.nan
    return table


def long(table, name="adj_close"):
    return table.rename_axis("date").reset_index().melt("date", var_name="asset", value_name=name).dropna()


def source_of(rows, every="month", calendar=None, **returns):
    return ReturnsSource(Returns(path=rows, **returns), ScheduleSettings(every=every, calendar=calendar), Path())


def read(rows, every="month", calendar=None, factors=None, holdout=None, live=False, **returns):
    factors = None if factors is None else Factors(path=factors)
    return read_market_data(source_of(rows, every, calendar, **returns), factors, holdout, live=live)


def universe_of(market, **settings):
    return select_universe(market, Universe(**settings), Path())


def dates_of(days):
    return pd.DatetimeIndex(days.astype("datetime64[D]").astype("datetime64[ns]"))


def table_of(history, field):
    """Closes × assets."""
    table = np.full((len(history.schedule), len(history.assets)), np.nan)
    table[history.period, history.asset] = history.fields[field]
    return pd.DataFrame(table, dates_of(history.schedule.closes), history.assets)


def bar_table(market, **settings):
    grid = universe_of(market, **settings).bar_returns(dense=True)
    return pd.DataFrame(grid.table, dates_of(grid.days), market.bars.assets)
