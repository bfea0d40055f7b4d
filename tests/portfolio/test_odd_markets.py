"""Halts, holidays, other calendars and odd tables of weights, through the public API."""

import datetime as dt
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import daily_market, market, month_ends, scrambled_after, strategy_study, study_of

import outsample
from outsample import InputError, Study
from outsample.synthetic import simulate_bars

PRICES = daily_market(12, 6)
FREE = {"costs": {"half_spread_bps": 0}, "cuts": {"holdout": False}}


def traded(rows, prices=PRICES, sections=FREE, **strategy):
    table = pd.DataFrame(rows, columns=["date", "asset", "weight"])
    return outsample.backtest(strategy_study(prices, kind="weights", weights=table, **strategy).replace(**sections))


def earned(result, first="1900-01-01", last="2100-01-01"):
    inside = pl.col("date").is_between(dt.date.fromisoformat(first), dt.date.fromisoformat(last))
    return (1 + result.returns.filter(inside)["ret"]).product() - 1


def growth(prices, first, last):
    return prices[last] / prices[first] - 1


@pytest.mark.parametrize("side", [1, -1])
def test_a_holding_that_is_halted_over_a_rebalance_takes_its_return_on_reopening(side):
    prices = PRICES.copy()
    prices.loc["2017-04-21":, "S0"] *= 0.5
    prices.loc["2017-04-21":"2017-05-12", "S0"] = np.nan
    result = traded([("2017-03-31", "S0", side), ("2017-04-28", "S1", 0), ("2017-05-31", "S1", 0)], prices)
    assert earned(result) == pytest.approx(side * growth(prices["S0"], "2017-04-03", "2017-06-01"))


@cache
def with_bars():
    simulated = simulate_bars(25, 7, ic=0.3, last_year=2020)
    return Study(
        returns=simulated.returns,
        factors=simulated.factors,
        characteristics=simulated.signals,
        model={"pairs": 1, "sign_flips": 1},
        costs={"half_spread_bps": 0},
        cuts={"holdout": False, "warm_up": 1},
    ), simulated.returns


def plain_book(run):
    return run.trading.returns.filter(book="plain")


def assert_is_bought_and_held(run, bars, *, frozen=None):
    """Against shares that are bought at the close after each formation. A name with no quote cannot be traded."""
    prices = bars.filter(pl.col("volume") > 0).to_pandas().pivot(index="date", columns="asset", values="adj_close")
    prices = prices.rename(columns=str)[run.forecasts["asset"].unique().to_list()]
    weights = run.forecasts.to_pandas().pivot(index="date", columns="asset", values="plain_weight").fillna(0.0)
    fills = {prices.index[prices.index.searchsorted(date, "right")]: row for date, row in weights.iterrows()}
    marks = prices.ffill().fillna(0.0)
    shares = pd.Series(0.0, prices.columns)
    cash = 1.0
    equity = {}
    ends = marks.groupby(marks.index.to_period("M")).tail(1).index
    for day in sorted({*fills, *ends}):
        equity[day] = cash + shares @ marks.loc[day]
        if day in fills:
            shares = (fills[day] * equity[day] / prices.loc[day]).fillna(shares)
            cash = equity[day] - shares @ marks.loc[day]
    expected = pd.Series(equity)[ends].pct_change().to_period("M")
    book = plain_book(run).to_pandas()
    np.testing.assert_allclose(book["ret_unhedged"], expected[book["date"].dt.to_period("M")], atol=1e-9)


def survivors():
    study, bars = with_bars()
    return study, bars.filter(pl.col("delisting_ret").is_null().all().over("asset")).drop("delisting_ret", "close")


def test_a_run_keeps_a_halted_holding_too():
    study, bars = survivors()
    hit = (pl.col("asset") == bars["asset"][0]) & (pl.col("date") >= dt.date(2019, 4, 20))
    bars = bars.with_columns(adj_close=pl.col("adj_close") * pl.when(hit).then(0.5).otherwise(1))
    bars = bars.filter(~(hit & (pl.col("date") < dt.date(2019, 6, 12))))
    run = outsample.run(study.replace(returns=bars))
    assert run.forecasts.filter(asset=str(bars["asset"][0]), date=dt.date(2019, 3, 31))["plain_weight"].item() != 0
    assert_is_bought_and_held(run, bars)


def with_holiday(bars, day):
    """The vendor repeats the last price, with no volume."""
    closed = pl.col("date") == day
    return bars.with_columns(
        adj_close=pl.when(closed).then(pl.col("adj_close").shift().over("asset")).otherwise("adj_close"),
        volume=pl.when(closed).then(0).otherwise("volume"),
    )


def test_a_month_ends_on_its_last_real_day():
    study, bars = survivors()
    bars = with_holiday(bars.sort("asset", "date"), dt.date(2019, 5, 31))
    bars = bars.filter(~pl.col("date").is_between(dt.date(2019, 12, 22), dt.date(2019, 12, 31)))
    bars = bars.filter(pl.col("date").dt.strftime("%m-%d") != "12-31")  # As on Xetra, so the file ends on the 30th.
    run = outsample.run(study.replace(returns=bars))
    book = plain_book(run).filter(pl.col("date") >= dt.date(2019, 1, 1))
    assert book["date"].to_list() == month_ends("2019-01", 24)
    assert book["long"].min() > 0.9
    assert_is_bought_and_held(run, bars)

    returns = outsample.backtest(strategy_study(bars, holdings=5).replace(**FREE)).returns
    assert returns["exposure"][1:].min() == pytest.approx(1)
    assert returns["date"].max() == dt.date(2020, 12, 30)
    assert {dt.date(2020, 1, 1), dt.date(2019, 6, 3)} <= set(returns.filter(pl.col("traded") > 0)["date"])


def test_seven_day_bars_are_annualised_at_365():
    prices = PRICES.set_axis(pd.date_range(end="2020-12-31", periods=len(PRICES)))
    result = outsample.backtest(strategy_study(prices, holdings=3))
    returns = result.returns["ret"]
    assert result.summary["periods_per_year"] == 365
    assert result.sharpe == pytest.approx(365**0.5 * returns.mean() / returns.std())
    assert result.summary["mean"] == pytest.approx(365 * returns.mean())


def test_weights_that_change_twice_and_a_very_long_reach_are_backtested_without_cpcv():
    rare = traded([("2015-01-30", "S0", 1), ("2018-10-31", "S1", 1)])
    assert earned(rare, last="2018-11-01") == pytest.approx(growth(PRICES["S0"], "2015-02-02", "2018-11-01"))
    assert earned(rare, first="2018-11-02") == pytest.approx(growth(PRICES["S1"], "2018-11-01", "2020-12-31"))
    long_reach = outsample.backtest(strategy_study(PRICES, lookback=1050, holdings=3))
    for result in (rare, long_reach):
        assert "0 of 0" not in " ".join(result.lines())
    floors = outsample.backtest(strategy_study(PRICES, cpcv={"min_train_days": 5000}))
    for result in (long_reach, floors):
        assert result.summary["cpcv"] is None
        assert "No split is left" in result.summary["why_no_cpcv"]
        assert result.summary["why_no_cpcv"] in " ".join(result.lines())


def test_a_table_may_name_an_asset_that_lists_in_the_holdout():
    prices = PRICES.assign(NEW=PRICES["S3"]["2020-03":] * np.linspace(1, 2, len(PRICES["2020-03":])))
    rows = [("2015-06-30", "S0", 1), ("2015-06-30", "NEW", 0), ("2020-06-30", "NEW", 1)]
    result = traded(rows, prices, {"costs": FREE["costs"]})
    assert earned(result) == pytest.approx(growth(prices["S0"], "2015-07-01", "2019-06-28"))
    with pytest.raises(InputError, match="assets that the returns lack: OLD"):
        traded([*rows, ("2016-06-30", "OLD", 1)], prices, {"costs": FREE["costs"]})


@pytest.mark.parametrize("kind", ["class", "table"])
def test_a_strategy_that_gives_its_own_weights_is_revealed(kind):
    class Once:
        def decide(self, prices):
            return {"S0": 1.0} if len(prices) < 30 else None

    table = {"kind": "weights", "weights": pd.DataFrame({"date": PRICES.index[:1], "asset": "S0", "weight": 1.0})}
    study = strategy_study(PRICES, **table if kind == "table" else {"kind": Once})
    outsample.backtest(study)
    expected = growth(PRICES["S0"], "2019-06-28", "2020-12-31")
    assert earned(outsample.reveal(study), first="2019-07-01") == pytest.approx(expected)


def test_exposure_is_what_a_class_invests():
    class Partly:
        def decide(self, prices):
            return {"S0": 0.39, "S1": -0.2}

    result = outsample.backtest(strategy_study(PRICES, kind=Partly))
    assert result.summary["exposure"] == pytest.approx(0.59, abs=0.01)


def test_weights_from_a_weekend_are_filled_on_monday_and_the_latest_stand():
    result = traded([("2016-04-29", "S1", 1), ("2016-04-30", "S0", 1)])
    assert earned(result) == pytest.approx(growth(PRICES["S0"], "2016-05-02", "2020-12-31"))


def test_an_order_on_the_last_bar_is_never_filled():
    rows = [("2016-04-29", "S0", 1), ("2020-12-31", "S1", 1)]
    assert traded(rows).returns["ret"].equals(traded(rows[:1]).returns["ret"])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("2020-12-31", "S0", 1)], "never holds anything"),
        ([("2016-04-29", "S0", 0)], "never holds anything"),
        ([("2030-01-31", "S0", 1)], "no weight dated inside the returns"),
    ],
)
def test_a_table_that_never_holds_anything_is_refused(rows, message):
    with pytest.raises(InputError, match=message):
        traded(rows)


def test_a_class_that_never_orders_is_refused():
    class Idle:
        def decide(self, prices):
            return None

    with pytest.raises(InputError, match="never holds anything"):
        outsample.backtest(strategy_study(PRICES, kind=Idle))


def test_weights_from_before_the_returns_are_counted():
    result = traded([("2010-04-29", "S1", 1), ("2016-04-29", "S0", 1)])
    assert "1 row dated before the returns" in " ".join(result.warnings)


def test_a_book_is_held_through_a_month_with_no_rows():
    prices = PRICES.drop(PRICES["2017-08":"2017-08"].index)
    result = traded([("2016-04-29", "S0", 1), ("2017-08-31", "S1", 1)], prices)
    assert earned(result, last="2017-09-01") == pytest.approx(growth(prices["S0"], "2016-05-02", "2017-09-01"))
    assert earned(result, first="2017-09-02") == pytest.approx(growth(prices["S1"], "2017-09-01", "2020-12-31"))


def test_a_rare_fill_at_the_same_close_pays_once_and_then_drifts():
    prices = PRICES.resample("ME").last()
    costs = {"costs": {"half_spread_bps": 10, "delay": None}, "cuts": {"holdout": False}}
    result = traded([("2016-04-29", "S0", 1)], prices, costs, same_close=True)
    expected = prices["S0"].pct_change()["2016-05":].to_numpy(copy=True)
    expected[0] = (1 + expected[0] * 20 / 21) * 0.999 - 1
    np.testing.assert_allclose(result.returns["ret"], expected, atol=1e-12)


def test_a_book_that_is_wiped_out_has_no_skill():
    result = traded([("2016-04-29", "S0", -60), ("2018-04-30", "S1", 1)])
    assert (earned(result), result.verdict, result.summary["max_drawdown"]) == (-1, "no skill", 1)


@pytest.mark.parametrize("kind", ["momentum", "model"])
def test_changing_the_future_leaves_a_backtests_past_unchanged(kind):
    last = dt.date(2017, 5, 31)
    simulated = market(ic=0.2)
    strategy = {"kind": kind, "book": "plain", "nulls": 20, "kelly": {}, "kill_switch": {"drawdown": 0.3}}
    study = study_of(
        simulated,
        strategy=strategy,
        costs={"delay": 0.1},
        book={"weighting": "value", "participation": 0.05, "hold_months": 2},
    )
    future = {"returns": simulated.returns, "factors": simulated.factors, "characteristics": simulated.signals}
    changed = study.replace(**{key: scrambled_after(frame, last) for key, frame in future.items()})
    before, after = (outsample.backtest(version).returns for version in (study, changed))
    past = pl.col("date") <= last
    assert before.filter(past)["ret"].abs().sum() > 0
    assert before.filter(past).equals(after.filter(past))
    assert not before["ret"].equals(after["ret"])
