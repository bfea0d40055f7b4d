"""Each doubt on a market that has its flaw, through the commands that give a verdict."""

import datetime as dt
import json
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.signal
import scipy.stats
from helpers import QUICK, REAL, cli, daily_market, market, needs_real_data, strategy_study, study_of, write_study

import outsample
from outsample import InputError
from outsample._core.folders import scratch_home
from outsample.evaluation import Check, Evidence, judge
from outsample.models import Model
from outsample.synthetic import Placebos, hostile_market, simulate_market
from outsample.workflows._bench import first_trial, study_of_market, without_books
from outsample.workflows._opening import read_market, universe_of

NO_COSTS = {"half_spread_bps": 0, "delay": 0}


@cache
def hostile(flaw, names=400, ic=0.0):
    return hostile_market(flaw, names=names, years=20, ic=ic, seed=1)


def only(simulated, *columns):
    return study_of_market(simulated).replace(characteristics=simulated.signals.select("date", "asset", *columns))


@pytest.mark.parametrize(
    ("flaw", "names", "doubt"),
    [
        ("bounce", 400, "own close"),
        ("uneven-bounce", 400, "own close"),
        ("stale-prices", 1500, "own close"),
        ("bad-ticks", 1500, "own close"),
        ("missing-delistings", 1000, "missing delistings"),
        ("signals-end-early", 1000, "missing delistings"),
        ("dropped-losers", 1500, "survivors"),
        ("unadjusted-prices", 400, "unadjusted prices"),
        ("leak", 400, "leak"),
    ],
)
def test_a_flaw_passes_the_test_and_is_named(flaw, names, doubt):
    verdict = first_trial(study_of_market(hostile(flaw, names))).verdict
    assert (verdict.verdict, verdict.skill_detected) == ("in doubt", False)
    assert doubt in verdict.doubts


@pytest.mark.parametrize("flaw", ["clean", "bounce", "missing-delistings", "omitted-factor", "few-outcomes"])
def test_a_true_signal_outlasts_a_flaw(flaw):
    assert first_trial(study_of_market(hostile(flaw, ic=0.06))).verdict.verdict == "skill"


def test_the_report_and_summary_name_the_doubt_and_what_would_settle_it():
    result = outsample.run(study_of_market(hostile("bounce")).replace(model=QUICK))
    stored = json.loads((result.folder / "summary.json").read_text())["development"]
    assert (stored["verdict"], stored["skill_detected"], stored["doubts"]) == ("in doubt", False, ["own close"])
    assert "in doubt: own close. Settling that takes a fill later than" in result.page.headline
    assert result.signals.filter(signal="reversal_1")["verdict"].item() == "in doubt"


def test_a_leak_names_its_column_and_a_high_sharpe_ratio_alone_is_none():
    leaky = outsample.run(only(hostile("leak"), "restated", "value").replace(model=QUICK))
    assert "It comes from restated (IC" in leaky.page.alerts[0]
    strong = Evidence(0.01, 0.0003, 200, [], Check("second half", 20, 0), ic=0.05, ic_t=30, sharpe=9)
    assert judge(strong, {}, Model(), 1, 1).verdict == "skill"
    assert judge(strong, {}, Model(leak_sharpe=5), 1, 1).doubts == ["leak"]


def test_a_marginal_result_is_not_doubted_for_being_marginal():
    def doubts(t, fall):
        evidence = Evidence(0.0021, 0.001, 200, [Check("few outcomes", t, fall)], Check("second half", 1.5, 0))
        return judge(evidence, {}, Model(), 1, 1).doubts

    assert (doubts(1.9, 0.8), doubts(2.0, 3.0), doubts(1.9, 3.0)) == ([], [], ["few outcomes"])


def test_a_factor_added_to_the_file_puts_a_stored_run_in_doubt_without_a_new_trial():
    simulated = hostile("omitted-factor", 1000)
    study = only(simulated, "noise_slow").replace(model=QUICK)
    assert outsample.run(study.replace(factors={"path": simulated.factors.drop("Omitted")})).verdict == "skill"
    result = outsample.signal(study, "noise_slow")
    assert (result.summary["doubts"], result.summary["trials"]) == (["other factors"], 1)
    assert outsample.run(study).doubts == ["other factors"]


def test_ten_false_outcomes_put_a_signal_in_doubt():
    result = outsample.signal(only(hostile("few-outcomes", 150), "noise_slow").replace(model=QUICK), "noise_slow")
    assert (result.summary["verdict"], result.summary["doubts"]) == ("in doubt", ["few outcomes"])


def test_the_stress_on_vanished_names_is_a_run_in_which_they_lose():
    rows = market(200).returns.filter(pl.col("delisting_ret").is_null()).select("date", "asset", "ret")
    gone = rows.group_by("asset").agg(pl.col("date").max()).filter(pl.col("date") < rows["date"].max())
    lost = gone.with_columns(pl.col("date").dt.offset_by("1mo"), ret=-0.55)
    _, found, _ = without_books(study_of(market(200), returns=rows))
    weights = found.forecasts.filter(role="development").with_columns(
        w=pl.col("forecast") - pl.col("forecast").mean().over("date")
    )
    gone = gone.with_columns(pl.col("date").dt.month_end(), pl.col("asset").cast(pl.String), gone=1.0)
    held = weights.join(gone, ["date", "asset"], "left").group_by("date", maintain_order=True)
    loss = held.agg(-0.55 * 2 * (pl.col("w") * pl.col("gone")).sum() / pl.col("w").abs().sum())[:, 1].to_numpy()
    months = found.months.filter(role="development")
    hedges, factors = months.select("^hedge .*$").to_numpy(), found.factors.tail(months.height)
    checks = {check.name: check.t for check in found.evidence.checks}
    assert checks["missing delistings"] == pytest.approx(
        outsample.stats.skill_test(months["book"] + loss, factors, hedges).t, abs=1e-5
    )
    _, known, _ = without_books(study_of(market(200), returns={"path": rows, "delistings": lost}))
    assert "missing delistings" not in [check.name for check in known.evidence.checks]


def test_complete_answers_few_exits_but_not_missing_members():
    simulated = market(200, ic=0.08)
    lasted = simulated.returns.filter(pl.col("date").max().over("asset") == pl.col("date").max())
    study = study_of(simulated, returns=lasted)
    assert outsample.run(study).doubts == ["survivors"]
    stated = outsample.run(study.replace(universe={"complete": True}))
    assert (stated.verdict, stated.summary["trials"]) == ("skill", 1)
    assert any("author states that no dead name is missing" in each for each in stated.warnings)
    spells = simulated.returns.group_by("asset").agg(start=pl.col("date").min(), end=pl.col("date").max())
    thin = outsample.run(study.replace(universe={"complete": True, "membership": spells}))
    assert thin.doubts == ["survivors"]
    assert "of the members have prices" in thin.page.alerts[0]


def fading(after):
    """A strong signal that is shuffled, and so useless, after a date."""
    simulated = market(300, 16, 0.1)
    noise = pl.col("value", "revisions", "issuance")
    signals = simulated.signals.with_columns(
        pl.when(pl.col("date") >= after).then(noise.shuffle(0)).otherwise(noise).name.keep()
    )
    return study_of(simulated, characteristics=signals)


def test_the_headline_says_when_the_second_half_has_nothing():
    result = outsample.run(fading(dt.date(2014, 12, 1)))
    assert result.skill_detected
    assert result.page.headline.endswith("It is absent from the second half of the sample.")


@pytest.mark.parametrize(("after", "said"), [(2019, "is below development"), (2030, "is consistent with development")])
def test_a_holdout_is_set_against_development(after, said):
    study = fading(dt.date(after, 6, 1))
    assert "second half" not in outsample.run(study).page.headline
    result = outsample.reveal(study)
    assert said in result.page.headline
    assert result.summary["holdout"]["below_development"] == (after == 2019)


def test_a_failed_test_gives_its_p_value_and_what_it_could_have_found():
    result = outsample.run(study_of(market(ic=0.0, seed=1)))
    found = result.summary["development"]
    assert (found["verdict"], found["doubts"]) == ("no skill", [])
    assert found["p_value"] == pytest.approx(scipy.stats.t.sf(found["alpha_t"], found["degrees"]))
    assert f"is not significant (p = {found['p_value']:.2f}" in result.page.headline
    assert f"could have found {found['detectable_alpha']:.2%} a month" in result.page.headline


def weights_from(scores, count=40):
    ranks = pl.col(scores.columns[2]).rank().over("date")
    weight = ((ranks > pl.len().over("date") - count).cast(pl.Float64) - (ranks <= count)) / count
    return scores.select("date", "asset", weight=weight).filter(pl.col("weight") != 0)


@pytest.mark.parametrize(
    ("flaw", "column", "doubt"),
    [
        ("missing-delistings", "noise_slow", "missing delistings"),
        ("omitted-factor", "noise_slow", "other factors"),
        ("leak", "restated", "leak"),
    ],
)
def test_a_backtest_has_the_same_doubts(flaw, column, doubt):
    simulated = hostile(flaw, 1000)
    alive = simulated.signals.join(simulated.returns.drop_nulls("price"), ["date", "asset"], "semi")
    strategy = {"kind": "weights", "weights": weights_from(alive.select("date", "asset", column), 100)}
    study = study_of_market(simulated).replace(strategy=strategy | {"same_close": True, "nulls": 20}, costs=NO_COSTS)
    result = outsample.backtest(study)
    assert (result.verdict, result.skill_detected) == ("in doubt", False)
    assert doubt in result.doubts
    assert doubt in result.page.headline


def test_a_backtest_at_its_own_close_is_in_doubt_and_one_filled_later_shows_nothing():
    strategy = {"kind": "mean-reversion", "long_short": True, "nulls": 20}
    study = study_of_market(hostile("bounce")).replace(strategy=strategy, costs=NO_COSTS)
    assert outsample.backtest(study.replace(strategy={"same_close": True})).doubts == ["own close"]
    assert outsample.backtest(study).verdict == "no skill"


def test_a_backtest_gets_no_credit_for_following_the_factors():
    factors = market(years=30).factors
    trending = scipy.signal.lfilter([0.8], [1, -0.5], factors.drop("date", "RF").to_numpy(), axis=0)
    factors = factors.update(pl.DataFrame(trending, factors.columns[1:-1]))
    simulated = simulate_market(600, 30, 0.0, factors=factors, betas="varied")
    strategy = {"lookback": 21, "holdings": 100, "long_short": True, "same_close": True, "nulls": 20}
    summary = outsample.backtest(study_of_market(simulated).replace(strategy=strategy, costs=NO_COSTS)).summary
    assert summary["textbook_alpha_t"] > 4
    assert summary["verdict"] == "no skill"


def test_the_bench_counts_verdicts_on_the_factors_that_are_named(home):
    write_study()
    shown = cli("bench", "leak", "--markets", 1, "--names", 80, "--years", 12, "--factors", "factors.csv", "--json")
    assert json.loads(shown.stdout)["rates"][0]["doubts"] == "leak (1)"
    assert not (home / "ledger.sqlite").exists()
    with pytest.raises(InputError, match="Did you mean 'bounce'"):
        outsample.bench("bounc")
    with pytest.raises(InputError, match="covers 2009-01 to 2020-12, and the market needs"):
        simulate_market(years=13, factors="factors.csv")


def test_a_placebo_keeps_the_factors_and_loses_the_skill(home):
    study = study_of(market(150, ic=0.15))
    result = outsample.placebo(study, "out", runs=6)
    assert result.table["t"].max() < 3 < 6 < first_trial(study).t
    assert not (home / "ledger.sqlite").exists()
    real = read_market(study, study.cuts.sealed)
    fake = Placebos(universe_of(study, real)).market(0).history
    means = pd.DataFrame({"real": real.history.fields["ret"], "fake": fake.fields["ret"]}).groupby(fake.period).mean()
    assert means[1:].corr().iloc[0, 1] > 0.9
    assert np.array_equal(np.isnan(fake.fields["ret"]), np.isnan(real.history.fields["ret"]))


def test_a_placebo_of_a_strategy_shows_none_and_reads_no_sealed_month():
    prices = daily_market(40, 10, trend=0.001)

    def t(prices):
        with scratch_home():
            return outsample.placebo(strategy_study(prices), runs=4).table["t"]

    changed = prices.copy()
    changed["2019-07":] *= np.random.default_rng(0).uniform(0.9, 1.1, changed["2019-07":].shape)
    assert t(prices).equals(t(changed))
    assert t(prices).max() < 3 < outsample.backtest(strategy_study(prices)).summary["z"]


@pytest.mark.slow
@needs_real_data
def test_noise_on_real_factors_shows_no_skill_where_least_squares_finds_a_textbook_alpha():
    factors = REAL / "french" / "F-F_Research_Data_5_Factors_2x3.csv"
    study = study_of_market(simulate_market(2000, 30, 0.0, 0, 1999, factors=factors, betas="alike"))
    _, naive, _ = without_books(study.replace(model={"loadings": "least-squares"}))
    months = naive.months.filter(role="development")
    assert outsample.stats.alpha(months["book"], naive.factors.tail(months.height)).t > 2
    assert not first_trial(study).verdict.skill_detected
