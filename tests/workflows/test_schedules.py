"""The one pipeline on daily, weekly and other schedules, against the truth of simulated bars and against pandas."""

import datetime as dt
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import REAL, assert_same, inputs_of, needs_real_data, record_of, scrambled_after
from sklearn.linear_model import Ridge

import outsample
from outsample import InputError, Study
from outsample.risk import LoadingMethod, estimate_loadings
from outsample.synthetic import simulate_bars
from outsample.workflows._bench import FEW_DRAWS, first_trial

# The markets cover 2021 to 2024. Short ones are quick, and these cuts test from 2022 on.
EARLY_CUTS = {"min_train_months": 12, "warm_up": 0, "holdout": False}
LAST_DAY = pl.col("adj_close").pct_change().over("asset")
SCHEDULES = ["day", "week", 10, "month", "quarter"]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def each_schedule(*quick):
    """Every schedule, with and without opens. All but the `quick` pairs are marked slow."""
    cases = [(every, opens) for every in SCHEDULES for opens in (False, True)]
    return pytest.mark.parametrize(("every", "opens"), [case if case in quick else slow(*case) for case in cases])


@cache
def bars(names=30, years=4, ic=0.3, **shape):
    return simulate_bars(names, years, ic, **shape)


def study_on(market, every="week", **sections):
    study = Study(
        returns=market.returns,
        factors=market.factors,
        characteristics=market.signals,
        schedule={"every": every},
        universe={"min_price": 0},
        model=FEW_DRAWS | {"leak_ic": 1},  # A small market needs an IC that no real one has.
        cuts=EARLY_CUTS,
    )
    return study.replace(**sections)


def bouncing(every, opens, names=60):
    """No skill, and a model that is given the last day's return."""
    market = bars(names, 5, 0.0, bounce=0.015, opens=opens)
    return study_on(market, every, characteristics=market.returns.select("date", "asset", last_day=LAST_DAY))


def with_repeated_opens(study, share):
    rows = study.returns.path
    repeats = pl.Series(np.random.default_rng(0).random(rows.height) < share)
    last_close = pl.col("close") / (1 + LAST_DAY)
    return study.replace(returns=rows.with_columns(open=pl.when(repeats).then(last_close).otherwise("open")))


@each_schedule(("day", False), ("day", True), ("week", True), ("month", False))
def test_a_bounce_is_no_skill_although_the_reversal_from_close_to_close_is_strong(every, opens):
    study = bouncing(every, opens, names=300 if every in ("month", "quarter") else 60)
    outcome = first_trial(study)
    assert (outcome.verdict.verdict, outcome.signal) == ("no skill", False)

    closes = study.returns.path.to_pandas().pivot(index="date", columns="asset", values="adj_close")
    days = {"day": 1, "week": 5, 10: 10, "month": 21, "quarter": 63}[every]
    ics = (closes / closes.shift() - 1)[1::days].corrwith((closes.shift(-days) / closes - 1)[1::days], axis=1)
    assert ics.mean() < -3 * ics.sem()


@pytest.mark.parametrize("share", [0.15, 0.4])
def test_opens_that_repeat_the_close_put_a_reversal_in_doubt(share):
    outcome = first_trial(with_repeated_opens(bouncing("day", True), share))
    assert (outcome.verdict.verdict, outcome.verdict.doubts, outcome.signal) == ("in doubt", ["own close"], False)


def test_a_few_repeated_opens_put_a_backtest_in_doubt_too():
    rows = bars(60, 5, 0.0, bounce=0.015, opens=True).returns
    reversal = rows.select("date", "asset", score=-LAST_DAY).drop_nulls()
    centred = pl.col("score").rank() - (pl.len() + 1) / 2
    weights = reversal.select("date", "asset", weight=(centred / centred.abs().sum()).over("date"))
    study = Study(
        returns=rows,
        schedule={"every": "day"},
        universe={"min_price": 0},
        costs={"half_spread_bps": 0},
        strategy={"kind": "weights", "weights": weights, "nulls": 20},
    )
    assert "own close" in outsample.backtest(with_repeated_opens(study, 0.15)).doubts


def test_a_few_repeated_opens_leave_a_true_signal_alone():
    study = with_repeated_opens(study_on(bars(60, 5, 0.15, bounce=0.015, opens=True), "day"), 0.15)
    assert first_trial(study).verdict.verdict == "skill"


@each_schedule(("day", False), (10, True), ("month", True), ("quarter", False))
def test_a_true_signal_is_found_through_a_bounce(every, opens):
    years = 8 if every == "quarter" else 5
    outcome = first_trial(study_on(bars(60, years, 0.15, bounce=0.015, opens=opens), every))
    assert (outcome.verdict.verdict, outcome.signal) == ("skill", True)


@each_schedule(("week", True), ("month", False))
def test_changing_or_deleting_the_future_leaves_the_past_unchanged(every, opens):
    market = bars(40, 8 if every in ("month", "quarter") else 5, 0.5, bounce=0.005, opens=opens)

    def tables(change):
        study = study_on(
            market,
            every,
            returns=change(market.returns),
            factors=change(market.factors),
            characteristics=change(market.signals),
            derived={"last_period": "ret"},
            costs={"half_spread_bps": 1, "delay": 0},
        )
        record = record_of(study)
        return record.findings.forecasts.drop("residual"), record.trading.returns

    forecasts, returns = tables(lambda frame: frame)
    for last in (dt.date(2023, 12, 31), dt.date(2024, 6, 30)):
        past = pl.col("date") <= last
        assert forecasts.filter(past)["probability"].std() > 0
        if every != "quarter":
            assert forecasts.filter(past)["weight"].abs().sum() > 0
        changed_forecasts, changed_returns = tables(lambda frame, last=last: scrambled_after(frame, last))
        assert not changed_returns.equals(returns)
        assert_same(changed_forecasts.filter(past), forecasts.filter(past), 1e-12)
        assert_same(changed_returns.filter(past), returns.filter(past), 1e-12)

        cut_forecasts, cut_returns = tables(lambda frame, past=past: frame.filter(past))
        end = cut_returns["date"].max()
        assert (last - end).days < 15
        assert_same(cut_forecasts, forecasts.filter(pl.col("date") < end), 1e-12)
        assert_same(cut_returns, returns.filter(pl.col("date") <= end), 1e-12)


@pytest.mark.parametrize(
    ("shape", "every", "periods_per_year", "fill"),
    [
        ({"frequency": "week"}, "week", 52, "same close"),
        ({"days_per_week": 7}, "day", 365, "next close"),
        slow({"days_per_week": 7, "opens": True}, "week", 52, "next open"),
    ],
)
def test_run_works_on_weekly_and_on_seven_day_bars(shape, every, periods_per_year, fill):
    market = bars(**shape)
    study = study_on(market, every)
    result = outsample.run(study)
    assert result.summary["periods_per_year"] == pytest.approx(periods_per_year, abs=0.3)
    assert (result.verdict, result.findings.fill) == ("skill", fill)
    plain = result.returns.filter(book="plain")["ret"]
    sharpe = plain.mean() / plain.std() * periods_per_year**0.5
    assert result.trading.development.book("plain").sharpe == pytest.approx(sharpe, rel=0.005)
    assert_agrees_with_pandas(study, result, *simulated_tables(market.returns))


def simulated_tables(rows):
    """Dates × assets: the returns from close to close, and from the last close to the open."""
    table = rows.with_columns(pl.col("asset").cast(str)).to_pandas().pivot(index="date", columns="asset")
    returns = table["adj_close"] / table["adj_close"].shift() - 1
    overnight = (1 + returns) * table["open"] / table["close"] - 1 if "open" in rows.columns else np.nan * returns
    # A delisting is paid on the bar after the last quote, unless that is in the next month.
    payoffs = table["delisting_ret"].copy()
    ends_a_month = ~table.index.to_period("M").duplicated("last")
    returns += (1 + returns) * payoffs[ends_a_month].reindex(table.index).fillna(0)
    payoffs[ends_a_month] = np.nan
    return returns.fillna(payoffs.shift()), overnight


def book_by_day(weights, returns, overnight, same_close):
    """A book in money. Each order is filled in the next bar, at a name's open or else its close, and then drifts."""
    orders = {returns.index.searchsorted(date, "right"): row.to_numpy() for date, row in weights.iterrows()}
    until_fill = 0 * returns if same_close else overnight.fillna(returns)
    held = np.zeros(returns.shape[1])
    equity = 1.0
    values = []
    for bar, (whole, before) in enumerate(zip(returns.to_numpy(), until_fill.fillna(0).to_numpy(), strict=True)):
        earned = np.nan_to_num(whole)
        if bar in orders:
            equity += held @ before
            held = np.where(np.isnan(whole), held, equity * orders[bar])
            earned = (1 + earned) / (1 + before) - 1
        equity += held @ earned
        held = held * (1 + earned)
        values.append(equity)
    return pd.Series(values, returns.index)


def assert_agrees_with_pandas(study, result, returns, overnight):
    """From the raw tables and the stored forecasts. Only the hedge, whose loadings have tests of their own, is
    given."""
    rows = pd.read_parquet(result.folder / "forecasts.parquet").astype({"date": "datetime64[ms]", "asset": str})
    book = result.trading.returns.filter(book="plain").to_pandas().set_index("date")
    dates = book.index.insert(0, rows["date"].min())
    levels = (1 + returns.fillna(0)).cumprod().reindex(dates, method="ffill")
    outcomes = (levels.shift(-1) / levels - 1).stack().rename_axis(["date", "asset"]).rename("outcome")

    panel = inputs_of(study).built.panel
    factors = panel.factors.at(panel.period + 1)
    hedge = panel.factors.risk_free_at(panel.period + 1) + (estimate_loadings(panel, LoadingMethod()) * factors).sum(1)
    hedges = panel.keys(np.arange(len(hedge))).with_columns(pl.col("asset").cast(str), hedge=hedge).to_pandas()
    scored = rows.join(outcomes, ["date", "asset"]).merge(hedges, on=["date", "asset"])
    np.testing.assert_allclose(scored["residual"], scored["outcome"] - scored["hedge"], atol=1e-6)
    table = scored.pivot(index="date", columns="asset")
    ics = table["forecast"].corrwith(table["outcome"] - table["hedge"], axis=1)
    assert result.ic == pytest.approx(ics.mean(), abs=1e-6)

    demeaned = rows["forecast"] - rows.groupby("date")["forecast"].transform("mean")
    rows["w"] = 2 * demeaned / demeaned.abs().groupby(rows["date"]).transform("sum")
    weights = rows.pivot(index="date", columns="asset", values="w").reindex(columns=returns.columns).fillna(0)
    equity = book_by_day(weights, returns, overnight, same_close=result.findings.fill == "same close")
    expected = equity.asof(dates).pct_change()[1:]
    assert expected.std() > 0
    np.testing.assert_allclose(book["gross_unhedged"], expected, atol=1e-6)


@each_schedule(("week", False), ("month", True))
def test_the_ic_and_the_plain_book_agree_with_pandas(every, opens):
    market = bars(bounce=0.005, opens=opens)
    study = study_on(market, every, costs={"half_spread_bps": 0})
    result = outsample.run(study)
    assert_agrees_with_pandas(study, result, *simulated_tables(market.returns))
    books = result.trading.returns
    np.testing.assert_allclose(books["ret_unhedged"], books["gross_unhedged"], atol=1e-12)


def test_bars_can_be_simulated_on_given_daily_factors():
    factors = bars().factors.filter(pl.col("date").dt.day() != 13)
    market = simulate_bars(100, 1, factors=factors)
    assert_same(market.factors, factors.filter(pl.col("date").dt.year() == 2024))
    average = market.returns.select("date", ret=LAST_DAY).group_by("date").mean().join(market.factors, "date")
    assert average.drop_nulls().select(pl.corr("ret", "Mkt-RF")).item() > 0.9
    with pytest.raises(InputError, match="needs every month from 2020"):
        simulate_bars(10, 5, factors=factors)


class FirstColumn:
    def forecast(self, data):
        return data.forecasts(0.001 * data.test_set(fold)[:, 0] for fold in data.folds)


@pytest.mark.parametrize("model", [{"kind": FirstColumn()}, {"estimator": Ridge}], ids=["forecaster", "estimator"])
def test_a_users_model_runs_weekly_with_no_elastic_net(model, monkeypatch):
    monkeypatch.delattr("outsample.models.elastic_net.forecaster.walk_forward")
    study = study_on(bars(), model=model)
    result = outsample.run(study)
    assert result.verdict == "skill"
    assert result.coefficients.is_empty()
    assert outsample.explain(study, "worst").values["share"].count() == 0


def test_every_command_works_on_a_weekly_schedule():
    market = bars(years=5, opens=True)
    study = study_on(market, cuts={"holdout": True, "holdout_months": 12})
    run = outsample.run(study)
    assert run.returns["date"].max() == dt.date(2023, 12, 29)
    assert outsample.verify(study, run.tag).largest_difference < 1e-12

    signal = outsample.signal(study, "signal")
    assert (signal.verdict, signal.summary["trials"]) == ("skill", 1)
    assert signal.ic == pytest.approx(run.findings.development.traded_ic, abs=0.03)

    explained = outsample.explain(study, "2023-03")
    assert explained.rows["date"].n_unique() == 5
    in_march = run.returns.filter(pl.col("date").dt.month_end() == dt.date(2023, 3, 31), book="plain")
    assert explained.profit == pytest.approx(in_march["gross"].sum(), abs=0.02)

    other = outsample.run(study.replace(characteristics=market.signals.drop("signal"), model={"penalty": 0.001}))
    compared = outsample.compare(study, other.tag, run.tag)
    assert compared.differs
    assert compared.ic == pytest.approx(run.ic - other.ic)

    assert outsample.placebo(study, runs=2).table["t"].max() < 3 < run.alpha_t

    # The holdout starts with a year, so the frozen model is the one that a run without a holdout fits for it.
    ordinary = record_of(study.replace(cuts={"holdout": False})).findings.forecasts
    live = outsample.forecast(study).table
    assert live["date"].unique().to_list() == [dt.date(2024, 12, 27)]
    assert live["forecast"].count() >= 29
    frozen = outsample.reveal(study).forecasts.filter(role="holdout").drop("role")
    assert frozen["date"].n_unique() == 52
    assert_same(frozen, ordinary.drop("role").tail(frozen.height))


def test_weekly_and_monthly_runs_of_one_market_share_a_count_and_a_holdout():
    weekly = study_on(bars(years=5), cuts={"holdout": True, "holdout_months": 12})
    first = outsample.run(weekly)
    monthly = weekly.replace(schedule={"every": "month"}, cuts={"holdout_months": 3})
    second = outsample.run(monthly)
    assert (first.summary["trials"], second.summary["trials"]) == (1, 2)
    assert second.returns["date"].max() == dt.date(2023, 12, 31)
    with pytest.raises(InputError, match="holdout"):
        outsample.run(monthly.replace(cuts={"holdout": False}))
    outsample.reveal(weekly)
    with pytest.raises(InputError, match="--force"):
        outsample.reveal(monthly)


@cache
def india():
    """Forty names that are quoted on every day with no wild return, so that pandas need not repeat the cleaning."""
    rows = pl.read_parquet(REAL / "india_daily" / "prices.parquet").filter(pl.col("date").dt.year() <= 2020)
    whole = (
        (pl.len() == rows["date"].n_unique()) & (pl.col("volume").min() > 10_000) & (pl.col("ret").abs().max() < 0.3)
    )
    names = rows.group_by("asset").agg(whole=whole).filter("whole")["asset"].sort()
    return rows.filter(pl.col("asset").is_in(names.gather_every(len(names) // 40).implode()))


@needs_real_data
@pytest.mark.parametrize(
    ("every", "with_factors"), [("week", True), ("day", False), slow("week", False), slow("day", True)]
)
def test_a_run_on_indian_prices_agrees_with_pandas(every, with_factors):
    study = Study(
        returns=india(),
        characteristics={"builtin": ["reversal_1", "momentum_12_1"]},
        schedule={"every": every},
        universe={"min_price": 0},
        model=FEW_DRAWS | {"penalty": 0.001},
        cuts=EARLY_CUTS,
    )
    if with_factors:
        study = study.replace(factors={"path": REAL / "india_daily" / "iima_factors_daily.csv", "units": "percent"})
    result = outsample.run(study)
    assert result.findings.fill == "next open"
    table = india().to_pandas().pivot(index="date", columns="asset")
    returns = table["ret"].astype(float)

    def usually(repeats):
        return repeats.rolling(10, min_periods=1).mean().shift() >= 0.8

    # A name whose opens have mostly repeated a close is filled at the close.
    stale = usually(table["open"] == table["close"]) | usually(table["open"] == table["close"].shift())
    overnight = (1 + returns) * table["open"] / table["close"] - 1
    assert_agrees_with_pandas(study, result, returns, overnight.mask(stale))
