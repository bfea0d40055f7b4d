import json
import os
import subprocess
import sys

import polars as pl
import pytest
from helpers import cli, market, reference_skill, study_of, write_study

import outsample
from outsample import InputError


def test_verify_reproduces_a_run_in_a_new_process_with_other_threads():
    tag = outsample.run(study := write_study()).tag
    threads = dict.fromkeys(["OUTSAMPLE_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1")
    line = [sys.executable, "-m", "outsample", "verify", study, tag[:6], "--json"]
    summary = json.loads(subprocess.run(line, env=os.environ | threads, capture_output=True, check=True).stdout)
    assert (summary["verified"], summary["trials"]) == (True, 1)
    assert summary["largest_difference"] < 1e-12


def test_verify_names_the_setting_file_or_number_that_changed(home):
    tag = outsample.run(study := write_study()).tag
    assert "model.l1_ratio (from its default to 0.5)" in cli("verify", write_study(model="l1_ratio = 0.5"), tag).stderr
    write_study()
    market().signals.with_columns(pl.col("value") + (pl.int_range(pl.len()) == 500)).write_csv("signals.csv")
    result = cli("verify", study, tag)
    assert result.exit_code == 2
    assert "this has changed: the data of characteristics[1] (signals.csv)." in result.stderr
    (file,) = home.rglob("findings.coefficients.parquet")
    pl.read_parquet(file.read_bytes()).with_columns(pl.col("coefficient") + 1e-4).write_parquet(file)
    assert "these numbers are not: findings.coefficients (by 0.0001)" in cli("verify", write_study(), tag).stderr
    with pytest.raises(InputError, match=f"'zzz' is not a trial.*{tag}"):
        outsample.verify(study, "zzz")


def test_another_version_stores_its_numbers_beside_the_first_and_adds_no_trial(home, monkeypatch):
    tag = outsample.run(study_of()).tag
    (first,) = (home / "runs" / tag).iterdir()
    before = {file: file.read_bytes() for file in first.iterdir()}
    monkeypatch.setattr("outsample.record._store.build", lambda: "9.9.9")
    assert outsample.run(study_of()).summary["trials"] == 1
    assert len(list((home / "runs" / tag).iterdir())) == 2
    assert before == {file: file.read_bytes() for file in first.iterdir()}


def test_compare_says_what_differs_and_tests_it_in_pairs():
    simulated = market(300, 12, 0.08)
    noise = study_of(simulated, characteristics={"path": simulated.signals, "use": ["noise_slow", "noise_fast"]})
    weak, strong = outsample.run(noise), outsample.run(study_of(simulated))
    summary = outsample.compare(noise, weak.tag, strong.tag).summary
    months = [run.findings.months.filter(role="development").select("book", "^hedge .*$") for run in (weak, strong)]
    lead = (months[1] - months[0]).to_numpy()
    alpha, error = reference_skill(lead[:, 0], strong.findings.factors.tail(54).to_numpy(), lead[:, 1:])
    assert summary["paired"]["alpha_t"] == pytest.approx(alpha / error)
    assert summary["paired"]["differs"]
    assert [each.split()[0] for each in summary["differences"]] == ["characteristics[1].use", "the"]
    assert not outsample.compare(noise, weak.tag, weak.tag).summary["paired"]["differs"]


def test_compare_takes_the_latest_runs_unless_told():
    tags = [outsample.run(study_of(model={"penalty": 0.02})).tag]
    with pytest.raises(InputError, match="fewer than two runs"):
        outsample.compare(study_of())
    tags += [outsample.run(study_of(model={"penalty": penalty})).tag for penalty in (0.05, 0.1)]
    assert outsample.compare(study_of()).summary["tags"] == tags[1:]
    assert outsample.compare(study_of(), tags[0]).summary["tags"] == tags[::2]
