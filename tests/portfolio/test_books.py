import datetime as dt
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from helpers import assert_same, inputs_of, market, record_of, scrambled_after, study_of
from sklearn.metrics import f1_score, roc_auc_score

import outsample
from outsample import InputError, simulate_portfolio, stats
from outsample._core.progress import silent
from outsample.portfolio import Book, hurdle
from outsample.portfolio._limits import cut_to_capacity
from outsample.risk import estimate_volatility
from outsample.workflows._pipeline import forecast_out_of_sample, size_books

SKILLED = market(300, 16, 0.08)
SMALLER = market(200, 16, 0.1)


@cache
def record():
    return record_of(study_of(SKILLED))


def decisions(study):
    return size_books(study, forecast_out_of_sample(study, inputs_of(study), silent)[0])


@cache
def usual_decisions():
    return decisions(study_of(SKILLED))


def with_market_data(forecasts):
    keys = pl.col("date").dt.month_end(), pl.col("asset").cast(str)
    return forecasts.join(
        SKILLED.returns.with_columns(*keys, dollars=pl.col("price") * pl.col("volume") / 21), ["date", "asset"]
    )


@pytest.mark.slow
def test_a_true_ic_of_five_percent_trades_is_calibrated_and_pays():
    window = record_of(study_of(market(500, 25, 0.05, 2))).trading.development
    assert window.book("kelly").mean > 0.002
    assert window.book("kelly").alpha_t > 2.5
    assert (window.classifier.calibration["predicted"] - window.classifier.calibration["observed"]).abs().max() < 0.02


@pytest.mark.slow
def test_without_skill_the_classifier_has_no_lead_and_the_book_is_empty():
    cuts = pl.concat(
        record_of(study_of(market(300, 18, 0.0, seed))).findings.cuts.filter(role="development") for seed in range(10)
    )
    assert (cuts["advantage_t"] > 1.65).mean() <= 0.1
    assert (cuts["kelly_gross"] > 0).mean() <= 0.1


def test_the_kelly_book_keeps_every_limit_and_follows_the_forecast():
    rows = with_market_data(record().findings.forecasts)
    weight = pl.col("weight")
    months = rows.group_by("date").agg(
        names=(weight != 0).sum(), gross=weight.abs().sum(), net=weight.sum().abs(), most=weight.abs().max()
    )
    assert months["names"].max() <= 100
    assert 0.5 < months["gross"].max() <= 2 + 1e-12
    assert months["net"].max() == pytest.approx(0.2)
    assert months["most"].max() <= 0.05
    assert (rows["weight"] * rows["forecast"]).min() >= 0
    assert (rows["weight"].abs() * 1e7 / rows["dollars"]).max() <= 0.05 + 1e-12


def test_sizes_are_half_kelly_on_the_earlier_trades_of_their_group():
    free = {"gross": 1e6, "name_cap": 1e6, "net": 1e6, "capital": 1e-9, "names": 10**6}
    rows = record_of(study_of(SMALLER, book=free)).findings.forecasts.drop_nulls("probability")
    longs = rows.filter(pl.col("forecast") > 0).with_columns(net=pl.col("residual") - pl.col("cost"))
    earlier, now = (
        longs.filter(pl.col("date") < dt.date(2018, 12, 1)).drop_nulls("net"),
        longs.filter(date=dt.date(2018, 12, 31)),
    )
    top = earlier.filter((pl.col("probability").rank() - 0.5) / pl.len() >= 0.9)
    net = top["net"].to_numpy()
    win, loss, best = (
        net[net > 0].mean(),
        -net[net <= 0].mean(),
        now.filter(pl.col("probability") >= top["probability"].min(), ~pl.col("explosive")),
    )
    p, b = (best["probability"].to_numpy() + (net > 0).mean()) / 2, win / loss
    assert best.height > 5
    np.testing.assert_allclose(
        best["weight"], np.minimum((p * (b + 1) - 1) / b / 2 / loss, net.mean() / (net**2).mean() / 2)
    )


def test_returns_are_those_of_simulate_portfolio_on_the_published_weights():
    found = record_of(study_of(SKILLED, costs={"half_spread_bps": 12, "delay": 0}))
    rows = found.findings.forecasts.join(outsample.check(study_of(SKILLED)).panel, ["date", "asset"]).to_pandas()
    weights = rows.pivot(index="date", columns="asset", values="weight").to_numpy()
    (risk_free,) = SKILLED.factors["RF"].unique()
    outcomes = rows.pivot(index="date", columns="asset", values="outcome").to_numpy() + risk_free
    nothing = np.full((1, weights.shape[1]), np.nan)
    loop = simulate_portfolio(np.vstack([np.nan_to_num(weights), nothing]), np.vstack([nothing, outcomes]), 0.0012)
    kelly = found.trading.returns.filter(book="kelly")
    np.testing.assert_allclose(
        kelly["ret_unhedged"], (1 + loop.gross[1:]) * (1 - 0.0012 * loop.turnover[:-1]) - 1, atol=1e-13
    )
    np.testing.assert_allclose(
        kelly["gross"], (rows["weight"] * rows["residual"]).groupby(rows["date"]).sum(), atol=1e-13
    )
    plain, deciles = (found.trading.development.book(name) for name in ("plain", "deciles"))
    assert plain.cost_bps == pytest.approx(12, rel=0.03)
    assert deciles.gross_mean == pytest.approx(found.findings.development.decile_spread)
    at_break_even = record_of(study_of(SKILLED, costs={"half_spread_bps": plain.break_even_bps, "delay": 0}))
    assert abs(at_break_even.trading.development.book("plain").mean) < 0.03 * plain.gross_mean


def test_the_classifiers_scores_are_scikit_learns():
    rows = (
        record()
        .findings.forecasts.filter(role="development")
        .drop_nulls("residual")
        .with_columns(label=pl.col("residual") > pl.col("cost"))
    )
    scores = record().trading.development.classifier
    assert scores.auc.filter(side="long", model="full")["auc"].item() == pytest.approx(
        roc_auc_score(rows["label"], rows["probability"])
    )
    last = rows.filter(pl.col("date") >= dt.date(2018, 12, 1))
    assert record().findings.cuts["auc"][-1] == pytest.approx(
        roc_auc_score(last["label"], last["probability"]), abs=1e-6
    )
    always = scores.decisions.filter(side="long", rule="always yes").row(0, named=True)
    assert (always["f1"], always["accuracy"]) == pytest.approx(
        (f1_score(rows["label"], [True] * rows.height), rows["label"].mean())
    )
    assert record().findings.cuts["auc"].is_nan().to_list() == [True] + [False] * 10


def test_changing_the_future_leaves_earlier_probabilities_costs_and_weights_unchanged():
    last, sections = dt.date(2017, 5, 31), {"classifier": {"strip_reader": True}}

    def past(change):
        changed = replace(SMALLER, **{key: change(getattr(SMALLER, key)) for key in ("returns", "factors", "signals")})
        study = study_of(changed, cuts={"holdout": False}, **sections)
        return record_of(study).findings.forecasts.drop("residual").filter(pl.col("date") <= last)

    whole = past(lambda frame: frame)
    assert whole.filter(date=last)["weight"].abs().sum() > 0
    assert whole.equals(past(lambda frame: scrambled_after(frame, last)))
    assert whole.filter(pl.col("date") < last).equals(past(lambda frame: frame.filter(pl.col("date") <= last)))


def test_the_strip_reader_only_removes_trades():
    plain, read_too = (
        record().findings.forecasts["weight"],
        record_of(study_of(SKILLED, classifier={"strip_reader": True})).findings.forecasts["weight"],
    )
    assert (read_too.abs() <= plain.abs()).all()
    assert 0.03 < 1 - (read_too != 0).sum() / (plain != 0).sum() < 0.25


def test_the_strip_reader_learns_a_pattern_in_the_leftovers():
    own = SKILLED.returns.with_columns(own=pl.col("ret") - pl.col("ret").mean().over("date"))
    echo = pl.col("ret") - 0.2 * pl.col("own").shift(3).over("asset").fill_null(0)
    made = decisions(
        study_of(SKILLED, returns=own.with_columns(ret=echo.clip(-0.95)), classifier={"strip_reader": True})
    )
    payoff = np.sign(made.sample.forecasts.value) * made.sample.residual
    assert np.nanmean(payoff[made.sizes.vetoed]) < np.nanmean(payoff) - 0.015


def test_an_explosive_fit_never_enlarges_a_position():
    made = usual_decisions()
    assert made.volatility.explosive.any()

    def sizes(more_delay):
        costs = replace(made.kelly.costs, explosive_delay=more_delay * made.volatility.explosive)
        return np.abs(replace(made.kelly, costs=costs).sizes(made.sample.forecasts).weight)

    with_it = sizes(4 * 0.1 * made.volatility.scale / 21**0.5)
    without = sizes(0.0)
    assert (with_it <= without).all()
    assert with_it.sum() < without.sum()


def test_the_scale_is_a_garch_filtered_up_to_each_formation():
    made = usual_decisions()
    forecasts = made.sample.forecasts
    volatility = made.volatility
    # An asset's first fit of its own has no earlier one to start from.
    row = np.flatnonzero(volatility.has_own_fit & ~volatility.explosive)[0]
    own = np.flatnonzero(forecasts.asset == forecasts.asset[row])
    leftovers = (made.sample.residual - forecasts.value)[own]
    known = np.searchsorted(own, row)
    fit = stats.garch_spans(leftovers, np.array([0]), np.array([known]), np.full((1, 4), np.nan))
    assert fit.log_likelihood == pytest.approx(stats.garch(leftovers[:known]).log_likelihood, abs=0.2)
    variance = np.mean(leftovers[:known] ** 2)
    for leftover in leftovers[: known + 5]:
        variance = fit.omega + fit.alpha * (leftover - fit.mu) ** 2 + fit.beta * variance
    assert known >= 60
    assert volatility.scale[own[known + 5]] == pytest.approx(variance.item() ** 0.5, rel=0.03)
    assert volatility.leftovers.back(own[[known + 5]], 0).item() == leftovers[known + 4]
    pooled = estimate_volatility(volatility.leftovers, forecasts.rows_by_fold, 0.01, made.sample.schedule, 1000)
    assert not pooled.has_own_fit.any()
    assert 0.02 < record().trading.risk["clustering_low"] < record().trading.risk["clustering"] < 0.2


def test_costs_are_quoted_else_stated_else_assumed():
    def spread(**sections):
        rows = with_market_data(record_of(study_of(SKILLED, **sections)).findings.forecasts)
        return rows.with_columns(spread=pl.col("cost") - 0.1 * pl.col("scale") / 21**0.5)

    assumed = spread()
    formula = pl.max_horizontal(0.002 * (pl.col("dollars") / 1e6) ** (-1 / 3), 0.0001, 0.005 / pl.col("price"))
    assert_same(assumed.select("spread"), assumed.select(spread=formula))
    even = pl.col("asset") % 2 == 0
    quoted = SKILLED.returns.with_columns(bid=pl.when(even).then(pl.col("price") * 0.997), ask=pl.col("price") * 1.003)
    both = spread(returns=quoted, costs={"half_spread_bps": 5})
    assert_same(
        both.select("spread"),
        both.select(spread=pl.when(pl.col("asset").cast(int) % 2 == 0).then(0.003).otherwise(0.0005)),
    )


def test_a_guessed_cost_keeps_the_book_out_and_borrow_is_paid_while_short():
    guessed = record_of(study_of(SKILLED, returns=SKILLED.returns.drop("volume")))
    assert set(guessed.findings.cuts["emptied"]) == {"no odds", "cost is a guess"}
    assert "every row is a guess" in guessed.trading.warnings[0]
    fee = pl.when(pl.col("asset") % 4 > 0).then(0.06)
    study = study_of(SKILLED, costs={"borrow": SKILLED.signals.select("date", "asset", hard_to_borrow=True, fee=fee)})
    found = record_of(study)
    assert found.findings.forecasts.filter(pl.col("asset").cast(int) % 4 == 0)["weight"].abs().sum() == 0
    paid = record().trading.development.book("plain").mean - found.trading.development.book("plain").mean
    assert paid == pytest.approx(0.75 * 0.06 / 12, rel=0.1)
    charged = found.findings.forecasts["cost"] - record().findings.forecasts["cost"]
    assert set(charged.round(12)) == {0.0, 0.005}


def test_a_delay_that_eats_the_edge_empties_the_book():
    assert record_of(study_of(SMALLER, costs={"delay": 1.2})).findings.cuts["emptied"][-1] == "died of delay"


def test_the_haircut_is_linear_and_the_hurdle_is_the_worked_one():
    kept = cut_to_capacity(np.array([0.01, -0.015, 0.02, 0.02]), np.array([2e6, 2e6, 2e6, np.nan]), 1e7, 0.05)
    assert kept == pytest.approx([0.01, -0.0075, 0, 0.02])
    assert hurdle(0.036, 1.37, Book().equity_premium) == pytest.approx(0.11, abs=1e-4)


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ({"book": {"kelly_fraction": 0.6}}, "more than half Kelly"),
        ({"costs": {"half_spread_bps": -1}}, "half_spread_bps' cannot be -1"),
    ],
)
def test_unsafe_settings_are_refused(section, cause):
    with pytest.raises(InputError, match=cause):
        study_of(**section)
