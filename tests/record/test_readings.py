"""One clean reading of a holdout, for a trial in the ledger, on a market that is known by its returns."""

import datetime as dt
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import cli, market, strategy_study, study_of, write, write_study

import outsample
from outsample import InputError, experiment
from outsample._core.folders import scratch_home
from outsample.record import Sample
from outsample.workflows._opening import identify

SEALED = pl.col("date") >= dt.date(2019, 7, 1)
DATES = {"holdout": ["2019-07", "2020-12"]}


def until(year, month):
    return study_of(returns=market().returns.filter(pl.col("date") < dt.date(year, month, 1)), cuts=DATES)


def test_signals_that_change_only_in_the_sealed_months_get_no_second_reading():
    outsample.run(study_of())
    first = outsample.reveal(study_of())
    flipped = study_of(
        characteristics=market().signals.with_columns(value=pl.when(SEALED).then(-pl.col("value")).otherwise("value"))
    )
    with pytest.raises(InputError, match=f"already revealed for {first.tag}.*second reading"):
        outsample.reveal(flipped)
    forced = outsample.reveal(flipped, force=True).summary["holdout"]
    assert forced["spent"]
    assert outsample.reveal(flipped).summary["holdout"] == forced
    assert outsample.reveal(tag=first.tag).summary["holdout"]["ic"] == first.summary["holdout"]["ic"] != forced["ic"]


def test_weights_that_change_only_in_the_sealed_months_get_none_either():
    weights = market().signals.select("date", "asset", weight=pl.col("value") / 60).filter(pl.col("asset") <= 10_060)

    def study(weights):
        return strategy_study(market().returns, kind="weights", weights=weights)

    outsample.backtest(study(weights))
    first = outsample.reveal(study(weights))
    assert outsample.reveal(study(weights)).summary == first.summary
    with pytest.raises(InputError, match="second reading"):
        outsample.reveal(
            study(weights.with_columns(weight=pl.when(SEALED).then(-pl.col("weight")).otherwise("weight")))
        )


def test_more_months_show_the_stored_reading_until_it_is_forced():
    outsample.run(until(2020, 7))
    first, later = outsample.reveal(until(2020, 7)), outsample.reveal(until(2021, 1))
    assert later.summary["holdout"] == first.summary["holdout"]
    assert "To extend it to 2020-12 is a second reading" in later.notices[0]
    extended = outsample.reveal(until(2021, 1), force=True).summary["holdout"]
    assert (first.summary["holdout"]["months"], extended["months"], extended["spent"]) == (12, 18, True)


def test_a_reading_outlasts_a_change_of_outsample_and_travels_with_the_ledger(monkeypatch):
    outsample.run(study := write_study())
    first = outsample.reveal(study, "first")
    shown = outsample.reveal(tag=first.tag[:5], out="by-tag")
    assert Path("by-tag/report.html").read_bytes() == Path("first/report.html").read_bytes()
    assert shown.summary["holdout"] == first.summary["holdout"]
    monkeypatch.setattr("outsample.record._store.build", lambda: "9.9.9")
    monkeypatch.setattr("outsample.workflows._readers.fit_and_score", None)
    assert outsample.reveal(study).forecasts.equals(first.forecasts)
    outsample.ledger(export="team.sqlite")
    with scratch_home():
        outsample.ledger(merge="team.sqlite")
        assert outsample.reveal(study).summary["holdout"] == first.summary["holdout"]
    assert f"The trials that have one are: {first.tag}" in cli("reveal", "--tag", "zz").stderr


@pytest.mark.parametrize("edit", [{"model": {"penalty": 0.1}}, {"strategy": {"holdings": 10, "nulls": 20}}])
def test_the_holdout_is_refused_to_what_was_never_tried(edit):
    tag = outsample.run(study_of()).tag
    for force in (False, True):
        with pytest.raises(InputError, match=f"has not been tried. The trials on this market are {tag}"):
            outsample.reveal(study_of(**edit), force=force)
    summary = outsample.ledger(study_of()).summary
    assert (summary["trials"], summary["holdout"]["state"]) == (1, "sealed")


def prices_at(scale, digits):
    level = (1 + pl.col("ret").fill_null(0)).cum_prod().over("asset")
    return market().returns.select("date", "asset", adj_close=(scale * level).round(digits))


def test_the_same_returns_against_the_same_controls_are_one_trial():
    study, signals = study_of(returns=prices_at(100, 6)), market().signals
    first = outsample.run(study)
    revealed = outsample.reveal(study).summary["holdout"]
    for same in (
        study.replace(characteristics=signals.rename({"value": "cheap"})),
        study.replace(characteristics=signals.select(reversed(signals.columns))),
        study.replace(book={"equity_premium": 0.07}),
        study.replace(returns=prices_at(93.7, 4)),
    ):
        again = outsample.run(same)
        assert (again.summary["trials"], again.summary["sealed"]["spent"]) == (1, False)
        assert again.tag != first.tag
        assert outsample.reveal(same).summary["holdout"] == revealed
    assert outsample.run(study.replace(model={"penalty": 0.0201})).summary["trials"] == 2
    assert f"the same trial as {first.tag}" in str(outsample.ledger(study))


def sample_of(returns) -> Sample:
    return identify(study_of(returns=returns))[1]


def test_a_market_is_known_by_its_returns_whatever_they_are_called():
    wide = market(200).returns
    ours = sample_of(wide.filter(pl.col("asset") % 100 < 60))
    suffixed = wide.with_columns(asset=pl.format("{}.US", "asset"))
    assert ours.is_like(sample_of(suffixed))
    assert ours.is_like(sample_of(suffixed.filter(wide["asset"] % 100 >= 35)))
    assert not ours.is_like(sample_of(wide.filter(pl.col("asset") % 100 >= 60)))
    # The same names and the same strong market, with other returns of their own.
    common = pl.col("ret").mean().over("date")
    own = [0.1 * common.sign() + np.random.default_rng(seed).normal(0, 0.03, wide.height) for seed in range(2)]
    assert not sample_of(wide.with_columns(ret=own[0])).is_like(sample_of(wide.with_columns(ret=own[1])))


def test_renaming_every_asset_resets_nothing():
    outsample.run(study_of())
    outsample.reveal(study_of())
    renamed = [frame.with_columns(asset=pl.format("{}.US", "asset")) for frame in (market().returns, market().signals)]
    study = study_of(returns=renamed[0], characteristics=renamed[1], model={"penalty": 0.1})
    assert outsample.run(study).summary["trials"] == 2
    with pytest.raises(InputError, match="already revealed"):
        outsample.reveal(study)


def test_exported_outcomes_count_as_seen_and_a_check_alone_does_not():
    everything = study_of(cuts={"holdout": False})
    outsample.check(everything)
    assert not outsample.run(study_of()).summary["sealed"]["spent"]
    with scratch_home():
        outsample.check(everything, "panel.csv")
        outsample.run(study_of())
        with pytest.raises(InputError, match="has been used for development"):
            outsample.reveal(study_of())


def test_a_pilots_early_holdout_is_in_the_headline_with_the_step_that_moves_it():
    outsample.run(study_of(returns=market().returns.filter(pl.col("date") < dt.date(2017, 1, 1))))
    headline = outsample.run(study_of()).page.headline
    assert "Only 6 months could be scored" in headline
    assert 'set holdout = ["2019-07", "2020-12"] under [cuts] and run once with --force' in headline
    assert outsample.run(study_of(cuts=DATES), force=True).development.months == 54


def test_the_ledger_alone_lists_every_market():
    assert "holds 0 markets" in cli("ledger").stdout
    outsample.run(study := write_study()), outsample.run(write_study(model="penalty = 0.1"))
    outsample.reveal(study)
    outsample.run(study_of(market(seed=1)))
    markets = outsample.ledger().summary["markets"]
    assert [(each["trials"], each["holdout"]["spent"]) for each in markets] == [(2, True), (1, False)]
    assert "prices.parquet  2009-01 to 2020-12  2019-07 to 2020-12, spent" in cli("ledger").stdout


MEMO = """```toml
study = "study.toml"
calibrate = false
grid.{} = [{}]
bars.{} = 1
verdicts = {{ interaction = "-", main_effect = "matters", neither = "no matter" }}
```
"""


def test_a_pin_covers_the_signal_file():
    write_study()
    experiment.pin(memo := write("memo.md", MEMO.format("model.penalty", "0.02, 0.1", "alpha_t")))
    first = experiment.run(memo, "out").summary
    shutil.copy("signals.csv", "kept.csv")
    market().signals.with_columns(value=-pl.col("value")).write_csv("signals.csv")
    for out in ("out", "fresh"):
        experiment.pin(memo)
        with pytest.raises(InputError, match=r"changed since memo.md was pinned: the data of characteristics\[1\]"):
            experiment.run(memo, out)
    shutil.copy("kept.csv", "signals.csv")
    assert experiment.run(memo, "out").summary == first


def test_a_pin_covers_what_a_users_code_gives():
    write_study(extra='[strategy]\nkind = "mine.py:scores"\nnulls = 20')
    write("mine.py", code := "def scores(prices):\n    return prices.pct_change(6)\n")
    experiment.pin(memo := write("memo.md", MEMO.format("strategy.holdings", "5, 10", "sharpe")))
    write("mine.py", "# A comment changes nothing.\n" + code)
    experiment.run(memo)
    write("mine.py", code.replace("6", "3"))
    with pytest.raises(InputError, match="was pinned: the orders of your code"):
        experiment.run(memo)
