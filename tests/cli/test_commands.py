import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from helpers import cli, market, write, write_study

import outsample


def test_run_writes_its_files_and_json_is_all_that_is_printed():
    result = cli("run", write_study("project"), "--json")
    summary = json.loads(result.stdout)
    folder = Path("project/runs", summary["tag"], "run")
    assert summary == json.loads((folder / "summary.json").read_text())
    assert {"version", "tag", "trials", "warnings"} <= summary.keys()
    assert {"train_end", "role", "n_train", "live", "kkt", "r2_in", "r2_out", "ic", "auc", "auc_cost_only"} <= summary[
        "cuts"
    ][0].keys()
    assert {"ic", "ic_t", "alpha_t", "decile_spread", "skill_detected"} <= summary["development"].keys()
    assert pl.read_parquet(folder / "forecasts.parquet").columns[:7] == [
        "date",
        "asset",
        "role",
        "forecast",
        "residual",
        "probability",
        "weight",
    ]
    assert pl.read_parquet(folder / "returns.parquet").columns[:4] == ["date", "ret", "book", "ret_unhedged"]
    assert pl.read_parquet(folder / "coefficients.parquet").columns[:4] == [
        "train_end",
        "column",
        "coefficient",
        "frequency",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("skill", [True, False])
def test_the_demo_finds_the_truth_and_leaves_the_users_ledger_alone(skill, home):
    result = cli("demo", "--out", "demo", *["--no-skill"] * (not skill))
    summary = json.loads(Path("demo/summary.json").read_text())
    assert summary["development"]["skill_detected"] == skill
    assert "Truth" in result.stdout
    assert not home.exists()
    assert outsample.run("demo/study.toml").tag == summary["tag"]


def test_without_factors_the_universe_is_the_one_factor():
    write("study.toml", write_study().read_text().replace('[factors]\npath = "factors.csv"', ""))
    assert len(json.loads(cli("run", "study.toml", "--json").stdout)["development"]["loadings"]) == 1


def test_the_demo_overwrites_nobodys_study():
    before = write_study().read_text()
    assert cli("demo", "--out", ".").exit_code == 2
    assert Path("study.toml").read_text() == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("pairs", "pares", "in 'model': unknown key 'pares'. Did you mean 'pairs'?"),
        ("[model]", "[modle]", "unknown key 'modle'. Did you mean 'model'?"),
        ("pairs = 4", "pairs = -4", "'model.pairs' cannot be -4"),
        ("pairs = 4", 'penalty = "cv"', "'cv' is not a penalty"),
        ("pairs = 4", "pairs = ", "not a study in TOML"),
        ('path = "prices.parquet"', "", "'returns.path' is missing"),
        ("prices.parquet", "absent.parquet", "absent.parquet: there is no such file"),
        ('"factors.csv"', '"factors.csv"\nnames = ["UMD"]', "there is no factor 'UMD'"),
        ('"signals.csv"', '"signals.csv"\nknown = "filed"', "there is no column 'filed'"),
        ("[model]", "[cuts]\nholdout_months = 100\n[model]", "Too little history"),
        ("[model]", '[cuts]\nholdout = ["2020-06", "2019-01"]\n[model]', "not two months in order"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_writes_nothing(old, new, message, home):
    write("study.toml", write_study().read_text().replace(old, new))
    result = cli("run", "study.toml")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr
    assert not Path("runs").exists()
    assert not (home / "ledger.sqlite").exists()


@pytest.mark.parametrize("earlier", [True, False])
def test_ctrl_c_while_writing_leaves_no_half_of_a_result(earlier, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    if earlier:
        cli("run", write_study(model="seed = 1"), "--out", "deep/out")
    study = write_study()
    before = {file: file.is_file() and file.read_bytes() for file in Path().rglob("*")}
    monkeypatch.setattr("shutil.copyfile", interrupt)
    assert cli("run", study, "--out", "deep/out").exit_code == 130
    assert before == {file: file.is_file() and file.read_bytes() for file in Path().rglob("*")}


def test_an_export_never_replaces_an_input_and_formulas_stay_text():
    rename = pl.col("asset").cast(str).replace("10001", "=1+1")
    study = write_study()
    market().returns.with_columns(rename).write_parquet("prices.parquet")
    market().signals.with_columns(rename).rename({"value": "@value"}).write_csv("signals.csv")
    assert "one of the study's own files" in cli("check", study, "--export", "signals.csv").stderr
    assert cli("check", study, "--export", "panel.csv").exit_code == 0
    panel = pl.read_csv("panel.csv", infer_schema=False)
    assert "'=1+1" in panel["asset"]
    assert panel.columns[:5] == ["date", "asset", "outcome", "residual", "'@value"]


def test_help_and_import_load_nothing_heavy():
    script = "import sys, outsample.cli; print(*{'numpy', 'polars', 'numba', 'pydantic', 'rich'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"
    assert "reveal" in cli("--help").stdout
