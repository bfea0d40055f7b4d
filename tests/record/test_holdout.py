import datetime as dt
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import scipy.stats
from helpers import cli, findings, market, scrambled_after, study_of, write_study

import outsample
from outsample import InputError

LAST_OPEN_DAY = dt.date(2019, 6, 30)


def each_table(change, simulated=None):
    simulated = simulated or market()
    return replace(simulated, **{key: change(getattr(simulated, key)) for key in ("returns", "factors", "signals")})


def until(date, simulated):
    return each_table(lambda frame: frame.filter(pl.col("date") <= date), simulated)


def everything_written(simulated, home):
    shutil.rmtree(home, ignore_errors=True)
    shutil.rmtree("out", ignore_errors=True)
    study = write_study(".", simulated, '[[characteristics]]\nbuiltin = ["default"]')
    outsample.check(study, "out/panel.csv", out="out/check")
    outsample.run(study, "out/run")
    files = [file for folder in (home, Path("out")) for file in folder.rglob("*") if file.is_file()]
    return {file: file.read_bytes() for file in files if file.name != "ledger.sqlite"}


def test_no_file_cache_or_tag_depends_on_the_holdout(home):
    before = everything_written(market(), home)
    assert {"report.html", "panel.csv", "record.json"} <= {file.name for file in before}
    assert any(file.parent.name == "cache" for file in before)
    changed = each_table(lambda frame: scrambled_after(frame, LAST_OPEN_DAY))
    newcomer = market().returns.tail(1).with_columns(asset=pl.lit(1, pl.Int64))
    changed = replace(
        changed,
        returns=pl.concat(
            [changed.returns.filter((pl.col("date") <= LAST_OPEN_DAY) | (pl.col("asset") % 3 > 0)), newcomer]
        ),
    )
    after = everything_written(changed, home)
    assert [file for file in before.keys() | after.keys() if before.get(file) != after.get(file)] == []


def test_the_first_trial_fixes_the_dates_and_later_months_change_nothing():
    first = outsample.run(study_of(until(dt.date(2019, 12, 31), market())))
    later = outsample.run(study_of())
    assert first.summary["sealed"]["months"] == ["2018-07", "2019-12"]
    assert later.summary == first.summary
    assert 'holdout = ["2020-01", "2020-12"]' in later.notices[0]


def test_the_holdout_is_forecast_by_one_frozen_model():
    told = []
    ran, revealed = outsample.run(study_of()), outsample.reveal(study_of(), announce=told.append)
    holdout = revealed.summary["holdout"]
    assert (holdout["first"], holdout["last"], holdout["months"], holdout["spent"]) == ("2019-07", "2020-12", 18, False)
    assert revealed.summary["development"] == ran.summary["development"]
    assert f"{holdout['ic_standard_error']:.3f}" in told[0]
    assert holdout["ic_standard_error"] == pytest.approx(1 / np.sqrt(55 * 18), rel=0.3)
    model = revealed.coefficients.filter(train_end=LAST_OPEN_DAY)
    rows = revealed.forecasts.filter(role="holdout").join(
        market().signals.with_columns(pl.col("asset").cast(str), pl.col("date").dt.month_end()), ["date", "asset"]
    )
    x = rows.select(model["column"].to_list()).to_numpy()
    np.testing.assert_allclose(
        rows["forecast"],
        (x - model["mean"].to_numpy()) / model["scale"].to_numpy() @ model["coefficient"].to_numpy() / 100,
        atol=1e-12,
    )
    every_open_row = outsample.check(study_of()).summary["funnel"][-1]["rows"]
    assert revealed.cuts["n_train"][-1] == every_open_row


def test_a_holdout_that_starts_in_january_is_the_ordinary_cut():
    outsample.run(study := study_of(cuts={"holdout": ["2020-01", "2020-12"]}))
    revealed = outsample.reveal(study)
    ordinary = findings(study_of(cuts={"holdout": False}))
    assert revealed.forecasts.drop("role").equals(ordinary.forecasts.drop("role"))


def test_the_same_tag_is_free_and_another_spends_the_holdout_for_good():
    study, other = write_study("a"), write_study("b", model="penalty = 0.1")
    outsample.run(study, "ran"), outsample.run(other, "ran")
    first = outsample.reveal(study)
    assert outsample.reveal(study).summary == first.summary
    refused = cli("reveal", other)
    assert refused.exit_code == 2
    assert f"already revealed for {first.tag}" in refused.stderr
    assert not list(Path("b").rglob("report.html"))
    assert outsample.reveal(other, force=True).summary["holdout"]["spent"]
    for result in (outsample.reveal(study), outsample.run(study), outsample.run(other)):
        assert "is spent" in result.page.alerts[0]
    assert outsample.ledger(study).summary["events"][-1]["forced"]


@pytest.mark.parametrize("holdout", [False, ["2020-01", "2020-12"]])
@pytest.mark.parametrize("command", [outsample.run, outsample.check])
def test_developing_on_sealed_months_is_refused_until_forced(command, holdout, home):
    outsample.run(study := write_study())
    cached = {file: file.read_bytes() for file in (home / "cache").iterdir()}
    greedy = outsample.Study.load(study).replace(cuts={"holdout": holdout})
    with pytest.raises(InputError, match="would develop on 2019-07.*--force"):
        command(greedy)
    assert cached == {file: file.read_bytes() for file in (home / "cache").iterdir()}
    command(greedy, force=True)
    outsample.run(greedy)
    with pytest.raises(InputError, match="has been used for development"):
        outsample.reveal(greedy.replace(cuts={"holdout": ["2019-07", "2020-12"]}))
    if holdout:
        assert (
            outsample.reveal(study).summary["holdout"] | {"first": "2020-01", "spent": False}
            == outsample.reveal(greedy).summary["holdout"]
        )


def test_a_market_first_studied_without_a_holdout_has_no_clean_one():
    outsample.run(study_of(cuts={"holdout": False}))
    assert outsample.run(study_of()).summary["sealed"]["spent"]
    with pytest.raises(InputError, match="has been used for development"):
        outsample.reveal(study_of())


def test_a_reveal_that_was_killed_still_counts(monkeypatch):
    def killed(*_):
        raise KeyboardInterrupt

    outsample.run(study_of()), outsample.run(study_of(model={"penalty": 0.1}))
    with monkeypatch.context() as patch:
        patch.setattr("outsample.workflows._readers.read_market", killed)
        with pytest.raises(KeyboardInterrupt):
            outsample.reveal(study_of())
    with pytest.raises(InputError, match="already revealed"):
        outsample.reveal(study_of(model={"penalty": 0.1}))
    assert outsample.reveal(study_of()).summary["holdout"]["spent"] is False


def test_the_best_of_thirty_variants_is_judged_as_one_of_thirty():
    study = study_of(market(ic=0.0))
    tag = outsample.run(study).tag
    outsample.ledger(study, declare=29)
    summary = outsample.run(study).summary
    assert (summary["tag"], summary["development"]["bar"]) == (
        tag,
        pytest.approx(scipy.stats.t.isf(1 - 0.975 ** (1 / 30), 54 - 9)),
    )
