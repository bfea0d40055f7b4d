import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest
from helpers import cli, market, strategy_study, study_of, write_study

import outsample
from outsample.report import Table
from outsample.report.export.paper import latex

NAMES = {"value": "R&D_%", "revisions": r"[x] \input{no} $#", "issuance": "=é~^<β>--漢", "noise_slow": '*"a"|`b`'}


def test_special_characters_stay_text():
    assert latex("R&D_% −1") == r"R\&D\_\% $-$1"
    assert latex(r"\input{x}--é") == r"\textbackslash{}input\{x\}-{}-\'{e}"


def test_every_table_and_figure_is_written_with_numbers_in_full():
    result = outsample.run(study_of(characteristics=market().signals.rename(NAMES)))
    folder = result.export()
    tables = [block.name for block in result.page.blocks() if isinstance(block, Table)]
    assert (
        len(tables)
        == len(set(tables))
        == len(list(folder.glob("tables/*.tex")))
        == len(list(folder.glob("tables/*.csv")))
    )
    assert {file.name for file in folder.glob("figures/*")} == {
        f"{name}.{kind}" for name in result.figures() for kind in ("pdf", "svg")
    }
    table = pl.read_csv(folder / "tables" / "signals.csv")
    assert table["Alpha"].to_list() == result.signals["alpha"].to_list()
    assert "'" + NAMES["issuance"] in table["Signal"]


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="pdflatex is not installed")
@pytest.mark.slow
def test_the_latex_compiles_and_shows_the_names():
    study = study_of(characteristics=market().signals.rename(NAMES), derived={"ratio": "column('R&D_%') ** 2"})
    results = outsample.run(study), outsample.signal(study, "R&D_%"), outsample.backtest(strategy_study())
    for result in results:
        subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=result.export(), check=True, capture_output=True)
    Path("bare.tex").write_text(
        r"\documentclass{article}\begin{document}"
        + (results[0].folder / "paper/tables/signals.tex").read_text("utf-8")
        + r"\end{document}",
        "utf-8",
    )
    subprocess.run(["pdflatex", "-halt-on-error", "bare.tex"], check=True, capture_output=True)
    text = subprocess.run(["pdftotext", "bare.pdf", "-"], check=True, capture_output=True, encoding="utf-8").stdout
    assert all(part in text for part in ("R&D", "%", "[x]", "input{no}", "$#"))


def test_the_methods_follow_the_settings():
    study = write_study(
        model="penalty = 0.06", extra="[book]\nhold_months = 4\n[cuts]\nwindow = 48\n[universe]\nlargest = 40"
    )
    assert cli("run", study, "--out", "out", "--paper").exit_code == 0
    methods = Path("out/paper/methods.txt").read_text("utf-8")
    for part in (
        "penalty of 0.06",
        "4 months",
        "previous 48 months",
        "largest 40",
        "price of at least 5",
        "1 recorded trial",
    ):
        assert part in methods
    assert "was read once" in outsample.reveal(study).summary["methods"]
