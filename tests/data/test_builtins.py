import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import flat_returns, inputs_of, month_ends, panel_of, scrambled_after

from outsample import InputError, Study
from outsample.features import BUILTINS, as_traded
from outsample.market import Fills

EVERY = {"builtin": list(BUILTINS), "transform": "none"}


@pytest.fixture(scope="module")
def files():
    random, days = np.random.default_rng(0), pd.bdate_range("2010-01-01", "2016-12-31")
    prices = pd.concat(
        pd.DataFrame(
            {"date": days, "asset": asset, "adj_close": 20 * np.exp(random.normal(0, 0.02, len(days)).cumsum())}
        )
        for asset in "ABC"
    )
    prices["close"] = 1.3 * prices["adj_close"]
    prices["open"] = prices["close"] * random.uniform(0.99, 1.01, len(prices))
    prices["volume"] = random.integers(1000, 9000, len(prices)).astype(float)
    prices["market_cap"] = 1e6 * prices["close"]
    factors = pl.DataFrame({"date": month_ends("2010-01", 84), "Mkt-RF": random.normal(0, 0.04, 84), "RF": 0.001})
    return pl.from_pandas(prices).cast({"date": pl.Date}), factors


def test_every_builtin_matches_pandas(files):
    prices, factors = files
    own = prices.filter(asset="B").to_pandas().set_index("date")[:"2016-06-30"]
    close, day = own["adj_close"].resample("ME").last(), own["adj_close"].pct_change()
    month, dollars = close.pct_change(), own["close"] * own["volume"]
    market = factors["Mkt-RF"].to_numpy()[:78][-24:]
    beta, intercept = np.polyfit(market, month[-24:] - 0.001, 1)
    expected = {
        "momentum_12_1": close.iloc[-2] / close.iloc[-13] - 1,
        "momentum_6_1": close.iloc[-2] / close.iloc[-7] - 1,
        "reversal_1": month.iloc[-1],
        "reversal_60_13": close.iloc[-13] / close.iloc[-61] - 1,
        "volatility": day["2015-07":].std(),
        "beta": beta,
        "residual_volatility": (month[-24:] - 0.001 - beta * market - intercept).std(ddof=2),
        "max_return": day["2016-06":].max(),
        "high_52_week": close.iloc[-1] / own["adj_close"]["2015-07":].max() - 1,
        "seasonality": month[month.index.month == 7][-5:].mean(),
        "size": np.log(own["market_cap"].iloc[-1]),
        "dollar_volume": np.log1p(dollars["2016-06":].mean()),
        "amihud": np.log1p(1e9 * (day.abs() / dollars).resample("ME").mean()[-12:].mean()),
    }
    row = panel_of(prices, EVERY, factors=factors).filter(asset="B", date=dt.date(2016, 6, 30))
    assert row.select(*BUILTINS).row(0, named=True) == pytest.approx(expected, rel=1e-8)


def test_the_future_changes_no_builtin(files):
    last = dt.date(2015, 9, 30)

    def past(prices, factors):
        return panel_of(prices, EVERY, factors=factors).filter(pl.col("date") <= last).drop("outcome", "residual")

    assert past(*files).height == 27
    assert past(*files).equals(past(*(scrambled_after(frame, last) for frame in files)))


def test_entering_at_the_next_open_misses_the_overnight_return(files):
    inputs = inputs_of(Study(returns=files[0], characteristics={"builtin": ["reversal_1"]}))
    traded = as_traded(inputs.built.panel, Fills.of(inputs.universe, at_same_close=False), None)
    opens = dict(files[0].filter(asset="A").select("date", "open").iter_rows())
    assert traded.outcome[0] == pytest.approx(opens[dt.date(2010, 3, 1)] / opens[dt.date(2010, 2, 1)] - 1)


def test_the_default_set_offers_what_the_inputs_allow(files):
    assert panel_of(flat_returns(), []).columns[4:] == [
        "momentum_12_1",
        "momentum_6_1",
        "reversal_1",
        "volatility",
        "high_52_week",
    ]
    assert set(BUILTINS) - set(panel_of(files[0], [], factors=files[1]).columns) == {"reversal_60_13", "seasonality"}
    with pytest.raises(InputError, match="'dollar_volume' needs volume, with a price or close that is not adjusted"):
        panel_of(files[0].drop("close"), {"builtin": ["dollar_volume"]})
    with pytest.raises(InputError, match="Did you mean 'momentum_12_1'"):
        panel_of(files[0], {"builtin": ["momentum_12_2"]})


@pytest.mark.parametrize("name", ["Mkt-RF", "MF", "R_MKT"])
def test_beta_is_on_the_market_wherever_its_column_stands(name):
    random = np.random.default_rng(0)
    dates = month_ends("2015-01", 40)
    market, size = random.normal(0, 0.04, (2, 40))
    returns = pl.DataFrame({"date": dates, "asset": "A", "ret": 1.5 * market})
    factors = {"path": pl.DataFrame({"date": dates, "SMB": size, name: market}), "names": ["SMB", name]}
    panel = panel_of(returns, {"builtin": ["beta"], "transform": "none"}, factors=factors)
    assert panel["beta"].drop_nulls().to_list()[-10:] == pytest.approx([1.5] * 10)
