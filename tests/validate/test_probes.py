import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import daily_market

from outsample import InputError, assert_no_lookahead, find_lookahead, measure_reach

PRICES = daily_market(4, 1).rename_axis("date")
HOLES = PRICES.mask(np.random.default_rng(0).random(PRICES.shape) < 0.05)
LONG = PRICES.rename_axis(columns="ticker").stack().rename("price").reset_index()


def first_component(p):
    centred = (p - p.mean()).fillna(0)
    return pd.DataFrame({"S0": centred @ np.abs(np.linalg.svd(centred, full_matrices=False)[2][0])})


HONEST = {
    "trailing": lambda p: p.rolling(20).mean(),
    "expanding": lambda p: (p - p.expanding().mean()) / p.expanding().std(),
    "exponential": lambda p: p.ewm(span=30).mean(),
    "ranks across assets": lambda p: p.rank(axis=1),
    "month ends": lambda p: p.resample("ME").last().reindex(p.index, method="ffill"),
    "rounding": lambda p: (p + p.mean()) - p.mean(),
}
LEAKY = {
    "z-score": lambda p: (p - p.mean()) / p.std(),
    "rank": lambda p: p.rank(),
    "median fill": lambda p: p.fillna(p.median()),
    "winsorized": lambda p: p.clip(p.quantile(0.05), p.quantile(0.95), axis=1),
    "pca": first_component,
    "tomorrow": lambda p: p.shift(-1),
    "centred": lambda p: p.rolling(7, center=True, min_periods=1).mean(),
    "backward fill": lambda p: p.bfill(),
    "interpolated": lambda p: p.interpolate(limit_area="inside"),
    "month's mean": lambda p: p.resample("MS").mean().reindex(p.index),
    "rare": lambda p: p.mask(pd.Series(p.index.isin(PRICES.index[[71, 190]]), p.index), p.shift(-1), axis=0),
}


def test_only_the_guilty_columns_are_named_with_their_first_date_and_distance():
    def features(prices):
        return pd.DataFrame({name: make(prices)["S0"] for name, make in (HONEST | LEAKY).items()})

    before, found = HOLES.copy(), find_lookahead(features, HOLES)
    assert set(found.leaks) == set(LEAKY)
    assert [found.columns[name].dates_ahead for name in ("tomorrow", "centred", "z-score")] == [1, 3, np.inf]
    assert found.columns["rare"].first_date == PRICES.index[71]
    pd.testing.assert_frame_equal(HOLES, before)


def in_pandas(rows):
    by_name = rows.groupby("ticker")["price"]
    return pd.DataFrame(
        {
            "past": by_name.pct_change(),
            "across": rows["price"].groupby(rows.reset_index()["date"].to_numpy()).rank(),
            "next": by_name.shift(-1),
        }
    )


def in_polars(rows):
    price = pl.col("price")
    return rows.with_columns(
        past=price.pct_change().over("ticker"), across=price.rank().over("date"), next=price.shift(-1).over("ticker")
    ).sort("ticker")


@pytest.mark.parametrize(
    ("function", "data"),
    [
        (in_pandas, LONG),
        (in_pandas, LONG.set_index(["date", "ticker"])),
        (in_polars, pl.from_pandas(LONG)),
        (in_polars, pl.from_pandas(LONG).lazy()),
    ],
)
def test_long_frames(function, data):
    assert find_lookahead(function, data, cuts=12).leaks == ["next"]


def test_dropping_names_that_later_vanish_is_a_leak():
    gone = PRICES.assign(S1=PRICES["S1"][:200])
    assert find_lookahead(lambda p: p.loc[:, p.iloc[-1].notna()].diff(), gone, cuts=12).leaks == ["S1"]
    rows = pl.from_pandas(LONG).filter((pl.col("ticker") != "S1") | (pl.col("date") < PRICES.index[200]))
    assert find_lookahead(
        lambda r: r.filter(pl.col("date").max().over("ticker") == pl.col("date").max()), rows, cuts=12
    ).leaks == ["price"]


def test_the_assertion_and_functions_that_are_random_or_change_their_input():
    def careless(prices):
        prices["S0"] = prices["S0"].diff()
        return prices

    assert_no_lookahead(HONEST["trailing"], PRICES[:60])
    for function, message in ((LEAKY["tomorrow"], "'S0' reads 1 ahead from 2020"), (careless, "changes its input")):
        with pytest.raises(AssertionError, match=message):
            assert_no_lookahead(function, PRICES[:60])
    with pytest.raises(InputError, match="is random"):
        find_lookahead(lambda p: p * np.random.default_rng().random(), PRICES)


def test_reach_is_the_window():
    assert [
        measure_reach(make, PRICES)
        for make in (lambda p: p.pct_change(40), HONEST["trailing"], HONEST["ranks across assets"], HONEST["expanding"])
    ] == [40, 19, 0, np.inf]
    assert (
        measure_reach(lambda rows: rows.with_columns(pl.col("price").shift(7).over("ticker")), pl.from_pandas(LONG))
        == 7
    )
