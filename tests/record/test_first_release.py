"""What version 0.1.0 stored. The archives were made by that version, and are never made again."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from helpers import ROOT, cli

import outsample
from outsample import InputError


def unpack(name, home):
    shutil.unpack_archive(ROOT / "tests" / "record" / name, ".")
    shutil.copytree("home", home)


def test_a_ledger_and_runs_open_with_every_trial_counted(home):
    unpack("format_1.zip", home)
    summary = outsample.ledger("study.toml").summary
    first, second = (trial["tag"] for trial in summary["list"])
    assert (summary["trials"], summary["holdout"]["spent"]) == (5, True)
    with pytest.raises(InputError, match="made by an earlier method.*files and settings are as they were"):
        outsample.verify("study.toml", first)
    assert outsample.compare("study.toml", first, second).summary["differences"] == [
        "model.penalty (from its default to 0.2)"
    ]
    assert (home / "ledger.sqlite").read_bytes() == Path("home/ledger.sqlite").read_bytes()
    again = outsample.run("study.toml")
    assert (again.tag, again.summary["trials"]) == (first, 5)
    assert 4 <= again.summary["development"]["effective_trials"] <= 5
    assert outsample.verify("study.toml", first).summary["verified"]
    assert outsample.ledger(merge="home/ledger.sqlite").page.headline.startswith("Merged 0 new trials")


def test_a_models_reveal_is_shown_again_as_it_was_and_no_other_is_allowed(home):
    unpack("format_1.zip", home)
    (record,) = home.glob("runs/*/reveal-*/record.json")
    stored, tag = json.loads(record.read_text())["content"]["findings"]["holdout"], record.parents[1].name
    for result in (outsample.reveal("study.toml"), outsample.reveal(tag=tag[:6])):
        assert result.summary["holdout"]["alpha_t"] == stored["alpha_t"]
        assert (result.tag, result.summary["holdout"]["spent"]) == (tag, False)
        assert "stored by an earlier method" in result.warnings[0]
    with pytest.raises(InputError, match=f"already revealed for {tag}"):
        outsample.reveal(outsample.Study.load("study.toml").replace(model={"penalty": 0.2}))
    assert outsample.reveal("study.toml", force=True).summary["holdout"]["spent"]


def test_a_class_strategys_reveal_a_pinned_memo_and_their_folders_still_work(home):
    unpack("format_1_strategy.zip", home)
    revealed, studied = (json.loads(Path(name, "summary.json").read_text()) for name in ("final", "experiment"))
    cells = {file: file.read_bytes() for file in Path("experiment/cells").iterdir()}
    again = outsample.reveal("study.toml", "final").summary
    assert (again["tag"], again["holdout"]["sharpe"]) == (revealed["tag"], revealed["holdout"]["sharpe"])
    assert not Path("final/paths.parquet").exists()
    assert json.loads(cli("reveal", "--tag", revealed["tag"], "--json").stdout)["holdout"] == again["holdout"]
    Path("experiment/returns.parquet").write_text("the user's own")
    summary = outsample.experiment.run("memo.md", "experiment").summary
    assert Path("experiment/returns.parquet").exists()
    assert [summary[key] for key in ("verdict", "trials", "cells")] == [
        studied[key] for key in ("verdict", "trials", "cells")
    ]
    assert cells == {file: file.read_bytes() for file in cells}


def test_a_migration_that_is_killed_loses_nothing(home):
    unpack("format_1.zip", home)
    script = (
        "import os, outsample.record._ledger as record\n"
        "record.Ledger.market = lambda *_: os._exit(9)\n"
        "with record.open_ledger(write=True) as ledger:\n"
        "    assert ledger._database.execute('PRAGMA user_version').fetchone() == (2,)\n"
        "    ledger.market()"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    with closing(sqlite3.connect(home / "ledger.sqlite")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
    assert outsample.ledger("study.toml", declare=1).summary["trials"] == 6
