import datetime as dt
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import (
    REAL,
    cli,
    daily_market,
    market,
    needs_real_data,
    prepared_of,
    strategy_study,
    study_of,
    variants_of,
    write,
)

import outsample
from outsample import InputError, stats
from outsample.backtesting import score_strategy
from outsample.backtesting._cpcv import training_returns
from outsample.backtesting._reach import disturbed
from outsample.models import Model
from outsample.synthetic import wrds_tables

OVERLAYS = {"kelly": {"months": 12}, "kill_switch": {"drawdown": 0.15}}
OPEN = daily_market()[:"2019-06"]


def book_of(study):
    (book,) = variants_of(study).books.values()
    return book


def long_with_opens(prices):
    opens = prices.shift() * (1 + np.random.default_rng(1).normal(0, 0.005, prices.shape))
    return opens, pd.DataFrame(
        {"adj_close": prices.stack(), "close": prices.stack(), "open": opens.stack()}
    ).rename_axis(["date", "asset"])


def plain_loop(prices, opens=None, short=False, pool=None):
    """Momentum in shares and cash."""
    scores, month = prices.shift(21) / prices.shift(252), prices.index.month
    shares, cash, equity, earned, closed, entry = prices.iloc[0] * 0, 1.0, 1.0, [], [], None
    for day in range(len(prices)):
        if day > 252 and month[day] != month[day - 1]:
            price, ranks = (prices if opens is None else opens).iloc[day], scores.iloc[day - 1].rank()
            weights = ((ranks > len(ranks) - 10).astype(float) - short * (ranks <= 10)) / 10
            exposure = 1.0
            if pool:
                past = np.concatenate([[], *closed[-pool:]])
                p, win, loss = (
                    (past > 0).mean() if len(past) else 0,
                    past[past > 0].sum() / max((past > 0).sum(), 1),
                    -past[past < 0].sum() / max((past < 0).sum(), 1),
                )
                exposure = 0 if not win else 1 if not loss else np.clip((p - (1 - p) * loss / win) / loss / 2, 0, 1)
            if entry is not None:
                closed.append((np.sign(entry[0]) * (price / entry[1] - 1))[entry[0] != 0].to_numpy())
            entry, value = (weights, price), cash + shares @ price
            value -= 0.0005 * (exposure * weights * value - shares * price).abs().sum()
            shares = exposure * weights * value / price
            cash = value - shares @ price
        earned.append((cash + shares @ prices.iloc[day]) / equity - 1)
        equity *= 1 + earned[-1]
    return np.array(earned)


@pytest.mark.parametrize("short", [False, True])
@pytest.mark.parametrize("pool", [None, 12])
def test_next_close_fills_agree_with_a_plain_loop(short, pool):
    found = book_of(strategy_study(long_short=short, kelly=pool and {"months": pool})).performance.net
    np.testing.assert_allclose(found, plain_loop(OPEN, short=short, pool=pool), atol=1e-12)


def test_next_open_fills_agree_with_a_plain_loop():
    opens, long = long_with_opens(daily_market())
    found = book_of(strategy_study(long, long_short=True)).performance.net
    np.testing.assert_allclose(found, plain_loop(OPEN, opens, short=True), atol=1e-10)


def test_the_kill_switch_goes_flat_at_its_limit_and_resumes_at_half():
    paper, switched = (
        book_of(strategy_study()).performance,
        book_of(strategy_study(kill_switch={"drawdown": 0.15})).performance,
    )
    on = [True, True]
    for depth in stats.drawdowns(paper.net):
        on.append(False if depth > 0.15 else True if depth <= 0.075 else on[-1])
    on = np.array(on)
    flips = on[1:-1] != on[:-2]
    assert flips.sum() > 3
    np.testing.assert_allclose(switched.net, (1 + on[:-2] * paper.net) * (1 - 0.0005 * flips) - 1, atol=1e-14)


def test_changing_the_future_leaves_earlier_returns_unchanged():
    prices = daily_market().copy()
    prices.loc["2016-03-10":] *= np.random.default_rng(0).uniform(0.8, 1.2, prices.loc["2016-03-10":].shape)
    known = len(prices[:"2016-03-09"])
    before, after = (
        book_of(
            strategy_study(each, kelly={}, kill_switch={"drawdown": 0.5}).replace(costs={"delay": 0.1})
        ).performance.net
        for each in (daily_market(), prices)
    )
    assert np.array_equal(before[:known], after[:known])
    assert not np.array_equal(before, after)


def test_todays_return_earns_nothing_from_today_and_tomorrows_is_refused_by_name():
    def today(prices):
        return prices.pct_change()

    def tomorrow(prices):
        return prices.pct_change().shift(-1)

    gross = book_of(strategy_study(kind=today, rebalance="daily", long_short=True)).performance.gross
    assert abs(stats.mean_test(gross).t) < 2.5
    with pytest.raises(InputError, match="tomorrow reads the future"):
        outsample.backtest(strategy_study(kind=tomorrow))


def test_a_function_a_class_and_a_table_of_weights_give_the_built_ins_returns():
    def momentum(prices):
        return prices.shift(21) / prices.shift(252)

    shown = []

    class Momentum:
        def decide(self, prices):
            shown.append((prices.index[-1], prices.to_numpy().flags.writeable))
            return dict.fromkeys(momentum(prices).iloc[-1].nlargest(10).index, 0.1) if len(prices) > 252 else None

    ends = momentum(OPEN).dropna().groupby(lambda day: day.to_period("M")).tail(1)
    table = (ends.rank(axis=1, ascending=False) <= 10) / 10
    expected = book_of(strategy_study()).performance.net
    for kind in ({"kind": momentum}, {"kind": Momentum}, {"kind": "weights", "weights": table}):
        np.testing.assert_allclose(book_of(strategy_study(**kind)).performance.net, expected, atol=1e-13)
    assert shown[:2] == [(pd.Timestamp(day), False) for day in ("2008-12-31", "2009-01-30")]
    assert variants_of(strategy_study(kind=momentum)).signals["the strategy"].declared_reach == 252


def test_weights_in_several_files_are_all_traded(tmp_path):
    table = (OPEN.iloc[260::21].rank(axis=1) <= 10).rename_axis("date") / 10
    for part, rows in enumerate((table[:10], table[10:])):
        rows.to_csv(tmp_path / f"weights_{part}.csv")
    whole, parts = (
        book_of(strategy_study(kind="weights", weights=weights)).performance.net
        for weights in (table, tmp_path / "weights_*.csv")
    )
    np.testing.assert_array_equal(parts, whole)


@pytest.mark.parametrize("state", ["sealed", "carried"])
def test_sealed_state_keeps_test_returns_out_of_training_and_carried_state_does_not(state):
    study = strategy_study(cpcv={"state": state, "purge": 280}, **OVERLAYS)
    variants = variants_of(study)
    plan = variants.plan(study.cpcv, study_the_purge=state == "carried")
    (signal,) = variants.signals.values()
    (book,) = variants.books.values()
    moved = []
    for split in plan.splits:
        before = training_returns(book, plan, split)
        edges = np.flatnonzero(np.diff(split.test, prepend=False, append=False)) + plan.start
        random = np.random.default_rng(0)
        other = disturbed(disturbed(variants.market, slice(*edges[:2]), random), slice(*edges[-2:]), random)
        after = training_returns(replace(book, engine=other.engine, weights=signal.weights(other)), plan, split)
        moved.append(np.abs(after - before).max())
    assert max(moved) < 1e-12 if state == "sealed" else max(moved) > 1e-3


@pytest.mark.parametrize(
    ("months", "declared", "least", "most"), [(None, 252, 252, 280), (12, 252, 400, 570), (24, 504, 600, 830)]
)
def test_measured_reach_is_longer_than_declared(months, declared, least, most):
    reach = variants_of(strategy_study(kelly=months and {"months": months, "cap": 4})).reaches["the strategy"]
    assert reach.declared == declared
    assert least <= reach.measured <= most
    assert not reach.reads_levels


def test_a_signal_on_price_levels_is_reported():
    assert variants_of(strategy_study(kind=lambda prices: -prices)).reaches["the strategy"].reads_levels


def test_a_short_purge_is_refused_with_the_number_and_no_purge_changes_the_sharpe():
    needed = outsample.backtest(strategy_study(cpcv={"state": "carried"}, kelly={"months": 12})).summary
    with pytest.raises(InputError, match=f"needs at least {needed['cpcv']['min_required_purge']}"):
        outsample.backtest(strategy_study(cpcv={"state": "carried", "purge": 252}, kelly={"months": 12}))
    assert outsample.backtest(strategy_study(cpcv={"purge": 300}, kelly={"months": 12})).sharpe == needed["sharpe"]
    with pytest.raises(InputError, match="unbounded"):
        outsample.backtest(strategy_study(cpcv={"state": "carried"}, **OVERLAYS))


def test_a_grid_counts_each_variant_and_paths_stitch_the_picks():
    study = strategy_study(lookback=[63, 126, 252], holdings=[5, 10])
    result = outsample.backtest(study)
    cpcv, variants = result.summary["cpcv"], variants_of(study)
    assert (result.summary["trials"], cpcv["n_splits"], cpcv["n_paths"], cpcv["splits"][0]["test_groups"]) == (
        6,
        15,
        5,
        [0, 1],
    )
    assert (
        result.sharpe
        == max(each["sharpe"] for each in result.summary["variants"])
        == pytest.approx(stats.sharpe(result.returns["ret"], 252))
    )
    assert result.summary["pbo"] == stats.pbo(variants.returns).probability
    first = list(variants.books).index(cpcv["splits"][0]["variant"])
    assert np.array_equal(
        pl.read_parquet(result.folder / "paths.parquet")["path 1"][:700], variants.returns[:700, first]
    )
    assert outsample.backtest(strategy_study(lookback=126, holdings=5)).summary["trials"] == 6
    assert outsample.verify(study, result.tag).summary["verified"]


def test_nulls_have_the_strategys_turnover_and_other_names():
    variants = variants_of(strategy_study(long_short=True))
    book = variants.books[variants.best]
    null = variants.null(variants.best, 0)
    assert null.performance.traded.sum() == pytest.approx(book.performance.traded.sum(), rel=0.15)
    assert np.array_equal(null.weights.weight, book.weights.weight)
    assert abs(np.corrcoef(null.performance.net, book.performance.net)[0, 1]) < 0.2


@pytest.mark.slow
def test_a_rising_market_is_no_skill():
    def z(prices):
        prepared = prepared_of(strategy_study(prices))
        return score_strategy(prepared.variants, prepared.test, prepared.variants.scored, Model()).z

    assert sum(z(daily_market(40, 8, seed)) > 1.96 for seed in range(20)) <= 1


def test_persistent_drift_is_skill():
    trending = strategy_study(daily_market(trend=0.0005))
    assert outsample.backtest(trending).doubts == ["survivors"]
    assert outsample.backtest(trending.replace(universe={"complete": True})).skill_detected


def test_only_that_days_members_are_bought():
    members = pl.DataFrame(
        {
            "asset": [f"S{at}" for at in range(30)],
            "start": dt.date(2000, 1, 1),
            "end": [dt.date(2015, 3, 31)] * 10 + [None] * 20,
        }
    )
    study = strategy_study().replace(universe={"membership": members})
    variants = variants_of(study)
    book = variants.books[variants.best]
    days = variants.market.days[book.performance.fill_bars][book.weights.order]
    numbers = np.array([int(variants.market.assets[asset][1:]) for asset in book.weights.asset])
    assert numbers.max() < 30
    assert numbers[days > (dt.date(2015, 4, 5) - dt.date(1970, 1, 1)).days].min() >= 10
    assert outsample.backtest(study).summary["sharpe_without_membership"] == pytest.approx(
        outsample.backtest(strategy_study()).sharpe
    )


def test_a_holding_leaves_at_its_delisting_return_and_a_short_pays_borrow():
    days = pd.bdate_range("2020-01-01", "2020-04-30")
    crsp = pd.concat(
        [
            pd.DataFrame({"PERMNO": permno, "date": life, "PRC": 10.0, "RET": 0.0})
            for permno, life in ((1, days[:30]), (2, days))
        ]
    )
    delistings, weights = (
        pd.DataFrame({"PERMNO": [1], "DLSTDT": days[[29]], "DLRET": -0.6}),
        pd.DataFrame({"date": days[22], "asset": [1, 2], "weight": [0.5, -0.5]}),
    )
    borrow = pd.DataFrame({"date": pd.date_range("2020-01", periods=4, freq="ME"), "asset": 2, "fee": 0.252})
    study = strategy_study({"path": crsp, "delistings": delistings}, kind="weights", weights=weights)
    net = book_of(study.replace(cuts={"holdout": False}, costs={"borrow": borrow})).performance.net
    assert net[[23, 24, 30]] == pytest.approx([-0.0005, -0.0005, -0.3015], abs=1e-3 * 0.5)
    assert net[24] == pytest.approx(-0.0005)


def test_monthly_data_and_the_models_book():
    tables = wrds_tables(market())
    monthly = strategy_study({"path": tables["crsp_monthly"], "delistings": tables["crsp_delistings"]})
    late, prompt = (book_of(monthly.replace(strategy={"same_close": same})) for same in (False, True))
    assert (late.first_bar, prompt.first_bar, late.engine.fills.bars_per_year) == (13, 13, 12)
    assert (late.performance.gross[13], prompt.performance.gross[13] != 0) == (0, True)
    model = outsample.backtest(study_of(strategy={"kind": "model"}))
    ran = outsample.run(study_of())
    plain = ran.trading.returns.filter(book="plain", role="development")["ret_unhedged"]
    assert (model.tag, model.summary["cpcv"], model.verdict) == (ran.tag, None, ran.verdict)
    assert model.sharpe == pytest.approx(12**0.5 * plain.mean() / plain.std())


def test_the_holdout_is_cut_off_and_read_once():
    changed = daily_market().copy()
    changed.loc["2019-07":] *= np.random.default_rng(0).uniform(0.9, 1.1, changed.loc["2019-07":].shape)
    result = outsample.backtest(strategy_study())
    assert result.returns["date"].max() == dt.date(2019, 6, 28)
    assert outsample.backtest(strategy_study(changed)).summary == result.summary
    revealed = outsample.reveal(strategy_study())
    held_out = plain_loop(daily_market())[len(OPEN) :]
    assert (revealed.summary["holdout"]["sharpe"], revealed.summary["holdout"]["spent"]) == (
        pytest.approx(stats.sharpe(held_out, 252)),
        False,
    )
    with pytest.raises(InputError, match="already revealed"):
        outsample.reveal(strategy_study(lookback=126))


@pytest.mark.parametrize(
    ("code", "settings", "message"),
    [
        ("def mine(prices):\n    return 1 / 0", "", r'File "mine.py", line 2, in mine[\s\S]*mine failed on 2019-06-28'),
        (
            "class mine:\n    def decide(self, prices):\n        return {'S1': 1 / (len(prices) < 99)}",
            "",
            r"line 3, in decide[\s\S]*failed on 2009-05-29",
        ),
        (
            "class mine:\n    def decide(self, prices):\n        return {'S1': float('nan')}",
            "",
            "S1 a weight that is not finite on 20",
        ),
        (
            "class mine:\n    def decide(self, prices):\n        return {'XYZ': 1}",
            "",
            "assets that the returns lack: XYZ",
        ),
        ("def mien(prices): ...", "", "defines no 'mine'. Did you mean 'mien'"),
        (
            "def mine(prices):\n    return prices.pct_change()",
            "[cpcv]\ngroups = 40\ntest_groups = 20",
            "over the limit of 2,000",
        ),
        ("", f"holdings = {list(range(1, 600))}", "1 to 500 are allowed"),
        ("", "kelly = { fraction = 1.0 }", "more than half Kelly"),
    ],
)
def test_bad_strategies_exit_2_with_their_cause(code, settings, message):
    daily_market().rename_axis("date").to_parquet("prices.parquet")
    write("mine.py", code)
    result = cli(
        "backtest",
        write("study.toml", f'[returns]\npath = "prices.parquet"\n[strategy]\nkind = "mine.py:mine"\n{settings}\n'),
    )
    assert result.exit_code == 2
    assert pl.Series([result.stderr]).str.contains(message).item(), result.stderr
    assert "outsample/" not in result.stderr


@needs_real_data
def test_momentum_with_both_overlays_on_real_prices_and_the_anomalies():
    universe = {"membership": REAL / "membership" / "sp500_ticker_start_end.csv"}
    summary = outsample.backtest(
        outsample.Study(
            returns=REAL / "prices_1990_2020" / "prices.parquet", universe=universe, strategy=OVERLAYS | {"nulls": 20}
        )
    ).summary
    assert 0 < summary["sharpe"] < summary["sharpe_without_membership"] < 2
    assert summary["cpcv"]["declared_reach"] is None
    scored = json.loads(
        cli("score", REAL / "anomalies" / "PredictorLSretWide.csv", "--units", "percent", "--json").stdout
    )
    assert (scored["trials"], scored["periods_per_year"]) == (212, 12)
    assert "--units percent" in cli("score", REAL / "anomalies" / "PredictorLSretWide.csv").stderr
