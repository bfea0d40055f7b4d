import datetime as dt
from dataclasses import replace

import polars as pl
import pytest
from helpers import assert_same, cli, market, record_of, scrambled_after, study_of, write, write_study

import outsample
from outsample import InputError

SKILLED = market(300, 16, 0.08)
SCORES = ["date", "asset", "forecast", "probability", "cost", "weight"]


def until(date):
    return replace(
        SKILLED,
        **{key: getattr(SKILLED, key).filter(pl.col("date") <= date) for key in ("returns", "factors", "signals")},
    )


@pytest.mark.parametrize("holdout", [False, ["2019-01", "2020-12"]])
def test_a_forecast_is_what_the_walk_forward_later_shows_for_that_close(holdout):
    day = dt.date(2019, 8, 31) if holdout else dt.date(2018, 12, 31)
    today = outsample.forecast(study_of(until(day), cuts={"holdout": holdout})).table
    later = record_of(study_of(SKILLED, cuts={"holdout": False})).findings.forecasts.filter(date=day)
    assert today["weight"].abs().sum() > 0
    assert_same(today.select(SCORES).sort("asset"), later.select(SCORES))


def test_it_shows_no_outcome_fits_nothing_on_sealed_months_and_is_logged(home):
    first = outsample.forecast(study_of(SKILLED))
    changed = outsample.forecast(
        study_of(
            SKILLED, returns=SKILLED.returns.with_columns(scrambled_after(SKILLED.returns, dt.date(2019, 6, 30))["ret"])
        )
    )
    assert first.table["forecast"].equals(changed.table["forecast"])
    assert not {"outcome", "residual", "ret", "scale"} & set(first.table.columns)
    ledger = outsample.ledger(study_of(SKILLED)).summary
    assert ([event["kind"] for event in ledger["events"]], ledger["holdout"]["state"]) == (
        ["seal", "forecast", "forecast"],
        "sealed",
    )


def test_it_works_when_the_factors_end_before_the_prices():
    result = outsample.forecast(study_of(SKILLED, factors=SKILLED.factors.head(-2)))
    assert result.summary["date"] == "2020-12-31"
    assert result.table["probability"].null_count() == 0
    with pytest.raises(InputError, match="No name has every characteristic at the latest close, 2020-12"):
        outsample.forecast(study_of(SKILLED, characteristics=until(dt.date(2020, 6, 30)).signals))


def test_trades_lead_from_the_holdings_to_the_book():
    study = write_study(simulated=SKILLED)
    best = outsample.forecast(study).table.sort("weight").row(-1, named=True)
    write("held.csv", f"Ticker;Value\n{best['asset']};50000\n{best['asset']};20000\n=cmd();-10000\n")
    assert cli("forecast", study, "--holdings", "held.csv", "--out", "trades.csv").exit_code == 0
    trades = dict(pl.read_csv("trades.csv", schema_overrides={"asset": pl.String}).select("asset", "trade").iter_rows())
    assert (trades[best["asset"]], trades["'=cmd()"]) == pytest.approx((best["weight"] - 0.007, 0.001))
    assert cli("forecast", study, "--holdings", "held.csv", "--out", "held.csv").exit_code == 2


def test_a_reveal_has_the_holdouts_books_and_classifier():
    ran, revealed = outsample.run(study_of(SKILLED)), outsample.reveal(study_of(SKILLED))
    holdout = revealed.summary["holdout"]
    assert holdout["auc"] > holdout["auc_cost_only"]
    assert revealed.returns.filter(role="holdout", book="kelly").height == 18
    assert_same(revealed.returns.filter(pl.col("role") != "holdout"), ran.returns)
    assert {"holdout_roc", "holdout_equity", "kelly", "capacity"} <= revealed.figures().keys()
