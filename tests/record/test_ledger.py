import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from helpers import cli, market, study_of, write_study

import outsample
from outsample import InputError, Study
from outsample.record import luck


def trials(study, **options):
    return outsample.run(study, **options).summary["trials"]


def test_the_count_survives_moving_saving_again_and_dropping_names():
    first = outsample.run(write_study("a"))
    shutil.copytree("a", "b")
    Path("b/study.toml").rename("b/other.toml")
    market().returns.write_csv("prices.csv")
    moved = Study.load("b/other.toml")
    for same in (moved, moved.replace(returns={"path": "../prices.csv"})):
        again = outsample.run(same, "elsewhere")
        assert (again.tag, again.summary["trials"]) == (first.tag, 1)
    assert trials(moved.replace(model={"penalty": 0.05})) == 2
    assert trials(study_of(returns=market().returns.filter(pl.col("asset") % 10 > 0))) == 3
    assert trials(study_of(market(seed=1))) == 1
    assert trials(study_of(market(last_year=2000))) == 1
    families = outsample.ledger(moved).summary["families"]
    assert families["run: model.penalty"] == families["run: the first trial"] == 1


def test_a_repeat_fits_nothing_and_is_judged_at_todays_count(monkeypatch):
    study = study_of(market(ic=0.08))
    first = outsample.run(study)
    assert first.skill_detected
    outsample.ledger(study, declare=10**8, note="a grid search")
    monkeypatch.setattr("outsample.workflows._trial.fit_and_score", None)
    again = outsample.run(study)
    assert (again.summary["trials"], again.skill_detected) == (10**8 + 1, False)
    assert again.summary["cuts"] == first.summary["cuts"]
    assert again.forecasts.equals(first.forecasts)


def test_luck_of_thirty_tries():
    assert (luck(30).some_significant, luck(30).expected_best_t) == pytest.approx((0.785, 2.04), abs=0.004)


def test_a_team_counts_its_trials_together(monkeypatch, tmp_path):
    outsample.run(study_of())
    outsample.ledger(study_of(), declare=5, export="mine.sqlite")
    monkeypatch.setenv("OUTSAMPLE_HOME", str(tmp_path / "colleague"))
    fewer = study_of(returns=market().returns.filter(pl.col("asset") % 10 > 0))
    assert trials(fewer) == 1
    for _ in range(2):
        assert outsample.ledger(fewer, merge="mine.sqlite").summary["trials"] == 7
    with pytest.raises(InputError, match="exists already"):
        outsample.ledger(export="mine.sqlite")


def test_drift_from_the_golden_run_is_reported_until_it_is_pinned_again():
    def drift(result):
        return [warning for warning in result.warnings if "golden" in warning]

    golden, other = outsample.run(study_of(), golden=True), study_of(model={"penalty": 0.2})
    assert not drift(outsample.run(study_of()))
    (warning,) = drift(outsample.run(other))
    assert golden.tag in warning
    assert "model.penalty (from its default to 0.2)" in warning
    assert not drift(outsample.run(other, golden=True))
    assert [event["kind"] for event in outsample.ledger(other).summary["events"]] == ["seal", "pin", "pin"]


@pytest.mark.slow
def test_eight_runs_at_once_lose_no_trial():
    studies = [write_study(f"s{at}", model=f"penalty = 0.0{at + 1}") for at in range(8)]
    runs = [
        subprocess.Popen([sys.executable, "-m", "outsample", "run", study], stdout=subprocess.DEVNULL)
        for study in studies
    ]
    assert [run.wait() for run in runs] == [0] * 8
    summary = outsample.ledger(studies[0]).summary
    assert (summary["trials"], len(summary["events"])) == (8, 1)


@pytest.mark.parametrize(
    "victim",
    [
        pytest.param("outsample.record._ledger.Ledger.add_trial", marks=pytest.mark.slow),
        "polars.DataFrame.write_parquet",
        pytest.param("shutil.copyfile", marks=pytest.mark.slow),
    ],
)
def test_a_kill_in_the_middle_of_a_write_leaves_everything_whole(victim, home):
    first = outsample.run(write_study("a"))
    study = write_study("a", model="penalty = 0.1")
    script = (
        "import os, pkgutil, sys, outsample\n"
        f"owner, _, name = {victim!r}.rpartition('.')\n"
        "owner = pkgutil.resolve_name(owner); real = getattr(owner, name)\n"
        "def die(*a, **k):\n    real(*a, **k)\n    if 'entry' not in str(a[-1]): os._exit(9)\n"
        "setattr(owner, name, die); outsample.run(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", script, study]).returncode == 9
    assert [folder.name for folder in Path("a/runs").iterdir()] == [first.tag]
    assert trials(study) == 2
    assert not list(home.parent.rglob(".outsample-*"))
    assert outsample.verify(write_study("a"), first.tag).summary["verified"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.slow
def test_a_full_disk_is_one_error_and_harms_nothing():
    import resource

    outsample.run(write_study())
    study = write_study(model="penalty = 0.1")
    for room in (1000, 60_000):
        full = subprocess.run(
            [sys.executable, "-B", "-m", "outsample", "run", study],
            preexec_fn=lambda room=room: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
            capture_output=True,
            text=True,
        )
        assert (full.returncode, full.stderr.count("\n")) == (2, 1), full.stderr
        assert "room" in full.stderr
    assert trials(study) == 2


def newer(path):
    with sqlite3.connect(path) as database:
        database.execute("PRAGMA user_version = 99")
    database.close()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(b"junk" * 999), "damaged"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (newer, "from a newer outsample"),
    ],
)
def test_a_damaged_or_newer_ledger_is_refused_and_never_replaced(home, spoil, message):
    outsample.run(study := write_study())
    spoil(path := home / "ledger.sqlite")
    before = path.read_bytes()
    for command in ("run", "ledger", "reveal"):
        result = cli(command, study)
        assert result.exit_code == 2
        assert message in result.stderr
    assert path.read_bytes() == before
