"""The model's book earns the same in `run`, in `backtest`, and when it is handed back as a table."""

import datetime as dt
from functools import cache

import numpy as np
import polars as pl
import pytest
from helpers import market

import outsample
from outsample import InputError, Study
from outsample.synthetic import simulate_bars

SMALL = {
    "model": {"pairs": 1, "sign_flips": 1},
    "book": {"min_group_trades": 10},
    "cuts": {"warm_up": 1, "holdout_months": 12},
}


@cache
def daily():
    return simulate_bars(40, 10, ic=0.4, opens=True, last_year=2020)


def monthly():
    return market(80, 12, 0.4)


def study_on(simulated, **sections):
    tables = {"returns": simulated.returns, "factors": simulated.factors, "characteristics": simulated.signals}
    return Study(**tables | SMALL | sections)


def with_frictions(simulated, price, **sections):
    """Quoted spreads, borrow fees, a stated delay, members that come and go, and a gap year."""
    number = pl.col("asset").cast(int)
    spread = pl.when(number % 3 > 0).then(0.001 * (1 + number % 5))
    returns = simulated.returns.with_columns(bid=pl.col(price) * (1 - spread), ask=pl.col(price) * (1 + spread))
    rows = simulated.signals.select(pl.col("date").dt.month_end(), "asset").unique(maintain_order=True)
    members = rows.select("asset").unique(maintain_order=True)
    members = members.with_columns(
        start=pl.when(number % 7 == 0).then(dt.date(2016, 5, 2)).otherwise(dt.date(2000, 1, 1)),
        end=pl.when(number % 7 == 1).then(dt.date(2018, 7, 31)),
    )
    return study_on(
        simulated,
        returns=returns,
        universe={"membership": members},
        costs={"borrow": rows.with_columns(hard_to_borrow=number % 2 == 0, fee=0.05), "delay": 0.05},
        cuts=SMALL["cuts"] | {"gap_years": [2018]},
        **sections,
    )


STUDIES = {
    "monthly bars": lambda: study_on(monthly()),
    "monthly bars, frictions": lambda: with_frictions(monthly(), "price"),
    "monthly bars, long only and held": lambda: study_on(
        monthly(), book=SMALL["book"] | {"long_only": True, "hold_months": 3, "buffer": 0.1}
    ),
    "daily bars, monthly, frictions": lambda: with_frictions(daily(), "close"),
    "daily bars, weekly, frictions": lambda: with_frictions(daily(), "close", schedule={"every": "week"}),
}


def by_period(bars, ends):
    """Compounds a backtest's returns into the periods that end on some dates."""
    period = ends.search_sorted(bars["date"])
    compounded = bars.group_by(period=period).agg(ret=(1 + pl.col("ret")).product() - 1)
    return {ends[place]: ret for place, ret in compounded.iter_rows() if place < len(ends)}


@pytest.mark.parametrize("name", STUDIES)
def test_a_run_a_backtest_and_a_table_earn_the_same(name):
    study = STUDIES[name]()
    run = outsample.run(study, "run")
    forecasts = pl.read_parquet("run/forecasts.parquet")
    ends = pl.concat([forecasts["date"], run.returns["date"]]).unique().sort()
    unshaped = study.replace(book={"hold_months": None, "buffer": 0.0})
    for book, column in (("plain", "plain_weight"), ("kelly", "weight")):
        expected = run.trading.returns.filter(book=book, role="development")
        assert expected["ret_unhedged"].abs().max() > 0.01
        shaped = unshaped if book == "kelly" else study
        of_the_model = outsample.backtest(shaped.replace(strategy=model_book(book)))
        table = {"kind": "weights", "weights": forecasts.select("date", "asset", weight=column), "nulls": 20}
        of_the_table = outsample.backtest(unshaped.replace(strategy=table | {"same_close": "monthly bars" in name}))
        assert set(by_period(of_the_model.returns, ends)) == set(expected["date"])
        for result in (of_the_model, of_the_table):
            earned = by_period(result.returns, ends)
            np.testing.assert_allclose(
                [earned[end] for end in expected["date"]], expected["ret_unhedged"], atol=1e-10, rtol=0
            )
        if book == "plain":
            assert (of_the_model.tag, of_the_model.verdict) == (run.tag, run.verdict)


def model_book(book, **more):
    return {"kind": "model", "book": book, "nulls": 20} | more


def test_a_kelly_book_that_stays_empty_earns_nothing():
    result = outsample.backtest(study_on(market(60, 12, 0.0), strategy=model_book("kelly")))
    assert (result.returns["ret"].abs().sum(), result.verdict) == (0, "no skill")


def test_the_models_book_with_a_kill_switch_is_revealed_and_verified():
    study = study_on(market(60, 12, 0.0), strategy=model_book("plain", kill_switch={"drawdown": 0.03}))
    result = outsample.backtest(study)
    assert result.tag != outsample.run(study).tag
    assert 0.05 < (result.returns["exposure"] == 0).mean() < 1
    assert outsample.verify(study, result.tag).verified

    revealed = outsample.reveal(study)
    assert (revealed.tag, revealed.summary["holdout"]["spent"]) == (result.tag, False)
    held_out = revealed.returns.filter(role="holdout")
    assert (held_out.height, held_out["date"].min()) == (12, dt.date(2020, 1, 31))
    assert revealed.returns.filter(role="development").equals(result.returns)
    assert outsample.reveal(study).summary["holdout"] == revealed.summary["holdout"]
    other = study.replace(strategy={"kill_switch": {"drawdown": 0.5}})
    outsample.backtest(other)
    with pytest.raises(InputError, match="already revealed"):
        outsample.reveal(other)
