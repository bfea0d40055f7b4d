"""No file of the user's is harmed, and none of outsample's own is trusted when it is stale or damaged."""

import errno
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest
from helpers import ROOT, cli, market, study_of, write, write_study

import outsample
from outsample import InputError
from outsample.report import publish


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("theirs", "act"),
    [
        ("data/returns.parquet", lambda: outsample.run(study_of(), "data")),
        ("data/methods.tex", lambda: outsample.run(study_of(), "elsewhere").export("data")),
        ("data/panel.csv", lambda: outsample.check(study_of(), "data/panel.csv")),
        ("data/notes.html", lambda: outsample.check(study_of()).save("data/notes.html")),
        ("data/trades.csv", lambda: outsample.forecast(study_of(), "data/trades.csv")),
    ],
)
def test_a_users_file_is_never_replaced_and_outsamples_own_is(theirs, act, monkeypatch):
    monkeypatch.setattr("outsample.report.page.canvas.saved", lambda *_: b"a figure")
    write(theirs, "mine")
    with pytest.raises(InputError, match="would be overwritten, and outsample did not write it"):
        act()
    assert contents("data") == {Path(theirs): b"mine"}
    Path(theirs).unlink()
    act(), act()
    write(theirs, "edited since")
    with pytest.raises(InputError, match="would be overwritten"):
        act()


def test_an_export_replaces_an_earlier_one():
    outsample.check(study_of(), "panel.csv")
    outsample.check(study_of(market(seed=1)), "panel.csv")
    assert pl.read_csv("panel.csv").height == outsample.check(study_of(market(seed=1))).panel.height


def test_a_new_result_leaves_nothing_of_the_earlier_one_but_what_was_changed_or_kept():
    old = {"summary.json": "1", "a.csv": "a", "b.csv": "b", "cells/A.json": "c", "study.toml": "s"}
    publish(Path("out"), old, kept=["study.toml"])
    publish(Path("out/paper"), {"tables/t.tex": "t"})
    write("out/b.csv", "edited"), write("out/mine.txt", "mine")
    publish(Path("out"), {"summary.json": "2"})
    assert sorted(os.listdir("out")) == [".outsample.json", "b.csv", "mine.txt", "study.toml", "summary.json"]  # noqa: PTH208


def test_a_manifest_from_elsewhere_cannot_reach_outside_its_folder():
    publish(Path("out"), {"a.csv": "same"})
    write("theirs.csv", "same")
    manifest = json.loads(Path("out/.outsample.json").read_text())
    manifest["results"]["../theirs.csv"] = manifest["results"]["a.csv"]
    write("out/.outsample.json", json.dumps(manifest))
    publish(Path("out"), {"b.csv": "b"})
    assert (Path("theirs.csv").exists(), Path("out/a.csv").exists()) == (True, False)


@pytest.mark.parametrize("step", range(1, 5))
def test_a_result_that_is_cut_off_while_it_moves_never_mixes_with_the_earlier_one(step, monkeypatch):
    names = ["report.html", "returns.parquet", "summary.json"]
    publish(Path("out"), dict.fromkeys(names, "old"))
    real, calls = Path.replace, []

    def replace(path, target):
        calls.append(target)
        if len(calls) == step:
            raise SystemExit
        return real(path, target)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(Path, "replace", replace)
        publish(Path("out"), dict.fromkeys(names, "new"))
    assert len({Path("out", name).read_text() for name in names if Path("out", name).exists()}) <= 1
    publish(Path("out"), dict.fromkeys(names, "newer"))


def test_the_demo_in_a_used_folder_keeps_what_the_user_changed(monkeypatch):
    monkeypatch.setattr("outsample.workflows._demo.simulate_market", lambda **given: market(30, 12, seed=given["seed"]))
    outsample.demo("demo")
    outsample.run("demo", "demo")
    write("demo/simulated/signals.csv", "mine")
    before = contents("demo")
    assert "signals.csv would be overwritten" in cli("demo", "--seed", 1, "--out", "demo").stderr
    assert contents("demo") == before
    assert Path("demo/momentum.toml").exists()


@pytest.mark.parametrize("out", [None, "data/results", "data"])
def test_a_study_in_the_folder_of_its_data_runs_twice(out):
    write_study()
    Path("data").mkdir()
    shutil.move("prices.parquet", "data")
    text = Path("study.toml").read_text().replace("prices.parquet", ".").replace('"factors', '"../factors')
    study = write("data/study.toml", text.replace('"signals', '"../signals'))
    assert outsample.run(study, out).tag == outsample.run(study, out).tag


def test_a_file_with_a_future_time_hides_no_correction_to_another():
    Path("prices").mkdir()
    early, late = (market().returns.filter(pl.col("asset") % 2 == each) for each in (0, 1))
    early.write_csv("prices/a.csv"), late.write_csv("prices/b.csv")
    os.utime("prices/a.csv", (time.time() + 1e6,) * 2)
    before = outsample.check(study_of(returns="prices")).panel
    late.with_columns(-pl.col("ret").clip(upper_bound=0.9)).write_csv("prices/b.csv")
    assert not outsample.check(study_of(returns="prices")).panel["outcome"].equals(before["outcome"])


@pytest.mark.parametrize("share", [0.0, 0.3, 0.7, 0.999, 1.0])
def test_a_cache_entry_that_is_damaged_anywhere_is_read_again(home, share):
    expected = outsample.check(study := write_study()).panel
    for file in (home / "cache").iterdir():
        content, stat = bytearray(file.read_bytes()), file.stat()
        at = int(share * (len(content) - 64))
        content[at : at + 64] = bytes(byte ^ 0x55 for byte in content[at : at + 64])
        file.write_bytes(content)
        os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert outsample.check(study).panel.equals(expected)


def test_the_ledger_needs_no_hard_links(monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    assert outsample.run(study_of()).summary["trials"] == 1


def test_an_install_and_a_home_that_cannot_be_written(tmp_path):
    # A file in each folder's place stops even root from writing there.
    package = shutil.copytree(
        ROOT / "src" / "outsample", tmp_path / "site" / "outsample", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [package, *(each for each in package.rglob("*") if each.is_dir())]:
        (folder / "__pycache__").touch()
    write("no-home", "")
    keys = {"PYTHONPATH": str(package.parent), "HOME": str(Path("no-home").absolute()), "PATH": os.environ["PATH"]}
    script = (
        "import numpy, outsample; print(outsample.__file__, outsample.stats.centred_ranks(numpy.array([2.0, 1.0])))"
    )
    done = subprocess.run([sys.executable, "-c", script], env=keys, capture_output=True, text=True)
    assert done.stdout == f"{package / '__init__.py'} [ 0.25 -0.25]\n", done.stderr
