import numpy as np
import pandas as pd
import pytest
from helpers import daily_market

from outsample import InputError, find_lookahead, measure_reach

PRICES = daily_market(8, 3)
HONEST = {
    "trailing": lambda p: p.rolling(20).mean(),
    "expanding": lambda p: (p - p.expanding().mean()) / p.expanding().std(),
    "exponential": lambda p: p.ewm(span=30).mean(),
    "ranks across assets": lambda p: p.rank(axis=1),
    "month ends": lambda p: p.resample("ME").last().reindex(p.index, method="ffill"),
}
LEAKY = {
    "z-score": lambda p: (p - p.mean()) / p.std(),
    "rank": lambda p: p.rank(),
    "tomorrow": lambda p: p.shift(-1),
    "centred": lambda p: p.rolling(5, center=True).mean(),
    "month's mean": lambda p: p.groupby(p.index.to_period("M")).transform("mean"),
    "backward fill": lambda p: p.where(np.arange(len(p))[:, None] % 7 + 0 * p.to_numpy() == 0).bfill(),
}


def test_only_the_guilty_columns_are_named():
    def features(prices):
        return pd.DataFrame({name: make(prices)["S0"] for name, make in (HONEST | LEAKY).items()})

    before = PRICES.copy()
    assert set(find_lookahead(features, PRICES).leaks) == set(LEAKY)
    pd.testing.assert_frame_equal(PRICES, before)


def test_reach_is_the_window():
    assert measure_reach(lambda p: p.pct_change(40), PRICES) == 40
    assert measure_reach(HONEST["trailing"], PRICES) == 19
    assert measure_reach(HONEST["ranks across assets"], PRICES) == 0
    assert measure_reach(HONEST["expanding"], PRICES) == np.inf


def test_a_random_function_is_reported_as_that():
    with pytest.raises(InputError, match="different results for the same input"):
        find_lookahead(lambda p: p * np.random.default_rng().random(), PRICES)
