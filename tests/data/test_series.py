"""A pandas series, or a frame of dates × assets, serves wherever a table does."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_same, checked, panel_of

import outsample
from outsample import InputError, Study

DATES = pd.date_range("2015-01-31", periods=40, freq="ME")
RANDOM = np.random.default_rng(0)
# ID is a real ticker, and also a usual name for the column of assets.
ASSETS = ["ID", *(f"S{number}" for number in range(14))]
RETURNS = pd.DataFrame(RANDOM.normal(0.01, 0.05, (40, 15)), DATES, ASSETS)
PRICES = 50 * (1 + RETURNS).cumprod()
SIGNAL = pd.DataFrame(RANDOM.normal(size=(40, 15)), DATES, ASSETS)

INDEXES = {
    "date, asset": lambda series: series,
    "asset, date": lambda series: series.swaplevel().sort_index(),
    "odd names": lambda series: series.rename_axis(["Datum", "Firm"]).swaplevel(),
    "text dates": lambda series: series.rename(lambda date: f"{date:%Y-%m-%d}", level=0).swaplevel(),
}


def assert_column(panel, column, wide):
    assert panel.height > 400
    expected = wide.stack().loc[list(zip(pd.to_datetime(panel["date"]), panel["asset"], strict=True))]
    np.testing.assert_allclose(panel[column], expected, atol=1e-6)


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize(("wide", "name"), [(RETURNS, "ret"), (RETURNS, None), (PRICES, "Adj Close"), (PRICES, None)])
def test_a_series_of_returns_or_prices(wide, name, index):
    panel = panel_of(INDEXES[index](wide.stack().rename(name)))
    assert_column(panel, "reversal_1", RETURNS)


def test_the_name_of_a_series_overrules_its_values():
    gains = RETURNS.abs()
    assert_column(panel_of(gains.stack().rename("ret")), "reversal_1", gains)


def test_whole_numbers_can_be_the_assets():
    numbered = RETURNS.set_axis(range(10001, 10016), axis=1)
    assert_column(panel_of(numbered.stack().swaplevel()), "reversal_1", numbered.rename(columns=str))


@pytest.mark.parametrize(("name", "asset"), [("IBM", "IBM"), ("close", "series"), (None, "series")])
def test_a_series_by_date_alone_is_one_asset(name, asset):
    panel = panel_of(PRICES["S0"].rename(name))
    assert set(panel["asset"]) == {asset}
    np.testing.assert_allclose(panel["reversal_1"], RETURNS["S0"].loc[pd.to_datetime(panel["date"])], atol=1e-6)


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("name", ["value", None])
def test_a_series_is_one_characteristic(name, index):
    assert_column(panel_of(RETURNS, INDEXES[index](SIGNAL.stack().rename(name))), name or "signal", SIGNAL)


def test_dates_by_assets_is_one_characteristic():
    assert_column(panel_of(RETURNS, SIGNAL), "signal", SIGNAL)
    SIGNAL.to_csv("my value.csv")
    assert_column(panel_of(RETURNS, "my value.csv"), "my_value", SIGNAL)


@pytest.mark.parametrize("shape", [lambda wide: wide, lambda wide: wide.stack()])
def test_an_index_of_period_ends_is_lagged(shape):
    panel = panel_of(RETURNS, shape(SIGNAL.rename_axis("period_end")))
    assert_column(panel, "signal", SIGNAL.shift(4))


def test_an_empty_cell_is_not_filled_from_an_earlier_date():
    holed = SIGNAL.copy()
    holed.loc[DATES[20], "S3"] = np.nan
    whole = panel_of(RETURNS, SIGNAL)
    assert_same(panel_of(RETURNS, holed), whole.remove(date=DATES[20].date(), asset="S3"))


def test_a_table_of_one_numbered_asset_is_not_taken_for_dates_by_assets():
    long = pd.DataFrame({"permno": 10001, "a": SIGNAL["S0"], "b": SIGNAL["S1"]})
    assert {"a", "b"} <= set(panel_of(RETURNS.rename(columns={"S0": "10001"}), long).columns)


def test_a_characteristic_by_date_alone_needs_its_asset():
    with pytest.raises(InputError, match="name its one asset"):
        panel_of(RETURNS, SIGNAL["S0"])
    panel = panel_of(RETURNS, {"path": SIGNAL["S0"].rename(None), "asset": "S0"})
    np.testing.assert_allclose(panel["signal"], SIGNAL["S0"].loc[pd.to_datetime(panel["date"])], atol=1e-6)


def test_sectors_by_asset():
    sectors = pd.Series(["Energy", "Banks", "Tech"] * 5, ASSETS)
    table = pl.DataFrame({"asset": ASSETS, "sector": sectors.to_list()})
    from_series, from_table = (
        checked(RETURNS, SIGNAL, universe={"sectors": given}, model={"sector_neutral": True}).panel
        for given in (sectors, table)
    )
    assert_same(from_series, from_table)
    assert not np.allclose(from_series["signal"], panel_of(RETURNS, SIGNAL)["signal"])


def test_sectors_as_dates_by_assets():
    grid = pd.DataFrame([["Energy", "Banks", "Tech"] * 5] * 40, DATES, ASSETS)
    grid.iloc[20:, 0] = "Tech"
    changes = pl.DataFrame(
        {"date": [DATES[0]] * 15 + [DATES[20]], "asset": [*ASSETS, "ID"], "sector": [*grid.iloc[0], "Tech"]}
    )
    from_grid, from_series, from_table = (
        checked(RETURNS, SIGNAL, universe={"sectors": given}, model={"sector_neutral": True}).panel
        for given in (grid, grid.stack(), changes)
    )
    assert_same(from_grid, from_table)
    assert_same(from_series, from_table)


@pytest.mark.parametrize("form", [lambda grid: grid, pd.DataFrame.stack, lambda grid: grid.stack()[lambda flag: flag]])
def test_membership_as_flags(form):
    member = SIGNAL.rolling(3, min_periods=1).mean() > -0.5
    panel = panel_of(RETURNS, SIGNAL, universe={"membership": form(member)})
    expected = member.iloc[:-1].stack()
    assert set(zip(pd.to_datetime(panel["date"]), panel["asset"], strict=True)) == set(expected[expected].index)


def test_membership_flags_must_be_true_or_false():
    with pytest.raises(InputError, match="not all true or false"):
        panel_of(RETURNS, SIGNAL, universe={"membership": SIGNAL})


def test_weights_as_a_series():
    weights = (SIGNAL > 0.5).div(15).where(lambda weight: weight > 0)

    def earned(given):
        study = Study(
            returns=RETURNS, cuts={"holdout": False}, strategy={"weights": given, "kind": "weights", "nulls": 20}
        )
        return outsample.backtest(study).returns

    assert_same(earned(weights.stack().swaplevel()), earned(weights))


@pytest.mark.parametrize("series", [RETURNS["S0"].rename(None), RETURNS[["S0"]].stack().swaplevel()])
def test_score_takes_a_series(series):
    expected = RETURNS["S0"].mean() / RETURNS["S0"].std() * np.sqrt(12)
    assert outsample.score(series).summary["sharpe"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("returns", "message"),
    [
        (RETURNS["S0"].reset_index(drop=True), "only numbers the rows"),
        (pd.concat({"x": RETURNS.stack()}), "3 levels"),
        (pd.concat([RETURNS.stack(), -RETURNS.stack()]), "two rows conflict"),
        (RETURNS.to_numpy(), "no dates or asset names"),
        (pl.Series([0.1]), "no dates or asset names"),
    ],
)
def test_what_cannot_be_a_table_is_refused(returns, message):
    with pytest.raises(InputError, match=message):
        panel_of(returns)
