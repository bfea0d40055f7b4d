"""Books, limits and overlays apply to every kind of strategy, or are refused by name."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from helpers import market, record_of, study_of

import outsample
from outsample import InputError, Weights, stats
from outsample.workflows._opening import read_market
from outsample.workflows._strategy import StrategyRunner

MARKET = market(40, 10, 0.05)


def trend(prices):
    return prices / prices.shift(6)


class Trend:
    def decide(self, prices):
        if len(prices) < 7:
            return None
        ranks = trend(prices).iloc[-1].dropna().rank(pct=True)
        return (ranks - 0.4) / 5


@cache
def table():
    return MARKET.signals.select("date", "asset", weight=(pl.col("value") + 0.3) / 20).drop_nulls()


KINDS = {
    "momentum": lambda: {"kind": "momentum", "holdings": 10, "long_short": True},
    "function": lambda: {"kind": trend, "book": "plain"},
    "class": lambda: {"kind": Trend},
    "table": lambda: {"kind": "weights", "weights": table()},
    "model": lambda: {"kind": "model"},
}


def study_with(strategy, **sections):
    strategy = {"same_close": True, "nulls": 20} | strategy
    return study_of(MARKET, strategy=strategy, costs={"half_spread_bps": 10, "delay": 0}, **sections)


@cache
def shared():
    """The bars and the model's forecasts, which no book or limit changes."""
    study = study_with({})
    return StrategyRunner(study, read_market(study, study.cuts.sealed)), record_of(study)


def prepared(strategy, **book):
    runner, run = shared()
    return runner.prepare(study_with(strategy, book=book), run if strategy["kind"] == "model" else None)


def orders_of(strategy):
    """A row for each weight, beside that month's dollar volume."""
    variants = strategy.variants
    weights = variants.books[variants.best].weights
    dates = variants.market.days[variants.market.signal_bars].astype("datetime64[D]")
    rows = pl.DataFrame(
        {
            "date": dates[weights.periods[weights.order]],
            "asset": np.array(variants.market.assets)[weights.asset],
            "weight": weights.weight,
        }
    )
    keys = pl.col("date").dt.month_end(), pl.col("asset").cast(str)
    volumes = MARKET.returns.select(*keys, dollars=pl.col("price") * pl.col("volume") / 21)
    return rows.with_columns(*keys).join(volumes, ["date", "asset"])


def tag_of(strategy):
    return strategy.identity(strategy.variants.best).tag


WEIGHT = pl.col("weight")
# For each limit: a value that binds, and the figure of one order that it bounds.
LIMITS = {
    "names": (6, pl.len()),
    "gross": (0.7, WEIGHT.abs().sum()),
    "name_cap": (0.03, WEIGHT.abs().max()),
    "net": (0.01, WEIGHT.sum().abs()),
    "participation": (0.02, (WEIGHT.abs() * 1e7 / pl.col("dollars")).max()),
}


def largest(strategy, figure):
    return orders_of(strategy).group_by("date").agg(figure=figure)["figure"].max()


@pytest.mark.parametrize("kind", KINDS)
def test_each_stated_limit_holds_exactly_and_is_a_trial_of_its_own(kind):
    strategy = KINDS[kind]()
    free = prepared(strategy)
    tags = {tag_of(free)}
    for key, (limit, figure) in LIMITS.items():
        limited = prepared(strategy, **{key: limit})
        tags.add(tag_of(limited))
        assert largest(limited, figure) <= limit + 1e-12
        if key != "net" or kind in ("class", "table"):  # The other books are balanced.
            assert largest(free, figure) > 1.2 * limit
            assert largest(limited, figure) == pytest.approx(limit, rel=0.01 if key == "participation" else 1e-9)
    together = prepared(strategy, **{key: limit for key, (limit, _) in LIMITS.items()})
    for limit, figure in LIMITS.values():
        assert 0 < largest(together, figure) <= limit + 1e-12 or figure is LIMITS["net"][1]
    assert largest(together, LIMITS["net"][1]) <= 0.01 + 1e-12

    strategy.pop("long_short", None)
    long_only = prepared(strategy, long_only=True)
    assert orders_of(free)["weight"].min() < 0 < orders_of(long_only)["weight"].min()
    assert len(tags | {tag_of(together), tag_of(long_only)}) == len(LIMITS) + 3


@pytest.mark.parametrize("kind", KINDS)
def test_overlays_wrap_every_kind_and_are_trials_of_their_own(kind):
    strategies = [
        prepared(KINDS[kind]() | overlay)
        for overlay in ({}, {"kill_switch": {"drawdown": 0.04}}, {"kelly": {"months": 6, "cap": 0.5}})
    ]
    assert len(set(map(tag_of, strategies))) == 3
    paper, switched, scaled = (strategy.variants.books["the strategy"].performance for strategy in strategies)

    on = [True, True]
    for depth in stats.drawdowns(paper.net):
        on.append(depth <= 0.02 or (on[-1] and depth <= 0.04))
    assert not all(on)
    np.testing.assert_array_equal(switched.gross, on[:-2] * paper.gross)

    held = paper.weights.weight != 0
    scales = pl.DataFrame(
        {"order": paper.weights.order[held], "scale": scaled.weights.weight[held] / paper.weights.weight[held]}
    )
    assert scales.group_by("order").agg(pl.col("scale").std(0))["scale"].max() < 1e-12
    assert (scales["scale"].min(), scales["scale"].max()) == pytest.approx((0, 0.5))


def test_a_limit_on_names_keeps_the_strongest_scores_among_equal_weights():
    limited = orders_of(prepared({"kind": "momentum", "holdings": 10}, names=4))
    best = orders_of(prepared({"kind": "momentum", "holdings": 4}))
    assert limited.select("date", "asset").equals(best.select("date", "asset"))


@pytest.mark.parametrize("book", ["plain", "deciles", "top"])
def test_each_named_book_is_its_textbook_formula(book):
    forecast = pl.col("forecast")
    tilt = forecast - forecast.mean()
    count = pl.len() / 10 if book == "deciles" else 3
    ends = [(count + 1 - forecast.rank(descending=first)).clip(0, 1) / count for first in (True, False)]
    formula = 2 * tilt / tilt.abs().sum() if book == "plain" else ends[0] - ends[1]
    expected = shared()[1].findings.forecasts.filter(forecast.n_unique().over("date") == pl.len().over("date"))
    expected = expected.select("date", "asset", expected=formula.over("date"))
    sides = {"holdings": 3, "long_short": True} if book == "top" else {}
    rows = expected.join(orders_of(prepared({"kind": "model", "book": book} | sides)), ["date", "asset"], how="left")
    assert rows.height > 500
    np.testing.assert_allclose(rows["weight"].fill_null(0), rows["expected"], atol=1e-12)


class BySign:
    def __init__(self, size=0.02):
        self.size = size

    def weights(self, forecasts):
        return Weights.of(forecasts, self.size * np.sign(forecasts.value - 1))


class OverAllDates:
    def weights(self, forecasts):
        return Weights.of(forecasts, 0.02 * np.sign(forecasts.value - forecasts.value.mean()))


class NextScore:
    def weights(self, forecasts):
        later = forecasts.to_frame().select(pl.col("value").shift(-1).over("asset").fill_null(1))
        return Weights.of(forecasts, later["value"].to_numpy() / 50)


class GivesAnArray:
    def weights(self, forecasts):
        return forecasts.value


class TooShort:
    def weights(self, forecasts):
        return Weights.of(forecasts, forecasts.value[1:])


class Fails:
    def weights(self, forecasts):
        return 1 / 0


def test_a_users_constructor_is_traded_and_known_by_its_weights():
    first, again, other = (outsample.backtest(study_with({"book": BySign(size)})) for size in (0.02, 0.02, 0.01))
    assert first.tag == again.tag != other.tag
    assert other.summary["trials"] == 2
    np.testing.assert_allclose(first.returns["gross"], 2 * other.returns["gross"], atol=1e-12)
    assert set(orders_of(prepared({"kind": "momentum", "book": BySign()}, name_cap=0.015))["weight"]) == {-0.015, 0.015}


@pytest.mark.parametrize(
    ("constructor", "message"),
    [
        (OverAllDates(), "OverAllDates reads the future"),
        (NextScore(), "NextScore reads the future"),
        (GivesAnArray(), "GivesAnArray must return Weights.of"),
        (TooShort(), "one finite weight for each forecast"),
        (Fails(), "Fails failed"),
        (BySign, r"BySign\(\)"),
    ],
)
def test_a_bad_constructor_is_refused(constructor, message):
    with pytest.raises(InputError, match=message):
        outsample.backtest(study_with({"book": constructor}))


@pytest.mark.parametrize(
    ("strategy", "book", "named"),
    [
        ({"kind": "model", "rebalance": "weekly"}, {}, "rebalance"),
        ({"kind": "model", "lookback": 63}, {}, "lookback"),
        ({"kind": "model", "book": "kelly"}, {"buffer": 0.1}, "buffer"),
        ({"kind": Trend, "holdings": 5}, {}, "holdings"),
        ({"kind": Trend}, {"weighting": "value"}, "weighting"),
        ({"kind": trend, "book": "deciles", "holdings": 5}, {}, "holdings"),
        ({"kind": "momentum", "long_short": True}, {"long_only": True}, "long_only"),
        ({"kind": "momentum", "book": BySign()}, {"weighting": "value"}, "weighting"),
        ({"kind": "momentum", "kelly": {"cap": 2}}, {"gross": 1}, "gross"),
    ],
)
def test_a_setting_that_a_backtest_cannot_honour_is_refused_by_name(strategy, book, named):
    with pytest.raises(InputError, match=f"cannot use '{named}'"):
        outsample.backtest(study_with(strategy, book=book))


def test_names_with_no_market_value_get_no_weight_and_are_counted():
    unvalued = pl.col("asset").cast(int) % 5 == 0
    returns = MARKET.returns.with_columns(market_cap=pl.when(~unvalued).then("market_cap"))
    study = study_with({"kind": "model"}, returns=returns, book={"weighting": "value"})
    run = outsample.run(study)
    left_out = run.forecasts.filter(unvalued)
    assert left_out["plain_weight"].abs().sum() == 0
    count = f"{left_out.height:,} rows of {run.forecasts.height:,} have no market value"
    assert count in " ".join(run.warnings)
    assert count in " ".join(outsample.backtest(study).warnings)
    assert "have no market value" in " ".join(outsample.backtest(study.replace(strategy={"kind": "momentum"})).warnings)
