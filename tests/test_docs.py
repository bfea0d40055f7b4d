"""Every example in the docs runs, beside the files that the demo writes."""

import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest
from helpers import ROOT, cli, market, write

import outsample
from outsample.synthetic import french_text

PAGES = [page for page in sorted((ROOT / "docs").glob("*.md")) if "```" in page.read_text("utf-8")]
SLOW = ("backtests.md", "example-wrds.md")
FIRST_RELEASE = "cc88ef2"
RELEASED_PAGES = [
    "backtests",
    "data",
    "example-wrds",
    "example-yahoo",
    "getting-started",
    "python",
    "record",
    "signals",
    "study-file",
    "trading",
    "validation",
]
CODE = r"(?s)```(\w+)\n(.*?)```"
IDLE = "no effect here"

PROMISED = {
    "example-wrds.md": [
        "2023-06, is not significant (p =",
        "2 trials on this market",
        "can detect a true IC",
    ],
    "example-yahoo.md": ["biased by survival", "is in doubt: survivors", "beyond luck: 1.", "The Kelly book holds"],
}


@pytest.fixture(scope="module")
def demo_files(tmp_path_factory):
    return outsample.demo(tmp_path_factory.mktemp("demo")).folder


@pytest.mark.xdist_group("docs")  # One process, so one demo.
@pytest.mark.parametrize(
    "page", [pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.name in SLOW)) for page in PAGES]
)
def test_the_examples_run(page, demo_files):
    printed = run_examples(page.read_text("utf-8"), demo_files)
    assert all(words in printed for words in PROMISED.get(page.name, ())), printed


@pytest.mark.slow
@pytest.mark.xdist_group("docs")
@pytest.mark.parametrize("name", RELEASED_PAGES)
def test_the_examples_of_the_first_release_still_run(name, demo_files):
    run_examples(released(f"docs/{name}.md"), demo_files)


def released(path):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    shown = subprocess.run(["git", "show", f"{FIRST_RELEASE}:{path}"], cwd=ROOT, capture_output=True, encoding="utf-8")
    if subprocess.run(["git", "cat-file", "-e", FIRST_RELEASE], cwd=ROOT, capture_output=True).returncode:
        pytest.skip("the history is not here")
    shown.check_returncode()
    return shown.stdout


@pytest.mark.slow
@pytest.mark.xdist_group("docs")
def test_the_commands_of_the_first_readme_still_run(demo_files):
    *_, (_, commands), (_, settings) = re.findall(CODE, released("README.md"))
    simulated = market(40, 10)
    simulated.returns.write_csv("prices.csv")
    write("F-F_Research_Data_5_Factors_2x3.csv", french_text(simulated))
    accounts = simulated.signals.select("date", "asset", net_income="value", total_assets=pl.col("noise_slow").exp())
    accounts.write_csv("accounts.csv")
    names = accounts.select(pl.col("asset").unique().sort())
    names.with_columns(sector=pl.format("S{}", pl.int_range(pl.len()) % 3)).write_csv("sectors.csv")
    init, *others = commands.splitlines()
    printed = run_command(init)
    write("study.toml", Path("study.toml").read_text("utf-8") + settings)
    outsample.run(outsample.Study.load("study.toml").replace(model={"penalty": 0.1}))  # For `compare`.
    printed += "".join(map(run_command, others))
    assert IDLE not in printed


def run_command(line):
    result = cli(*shlex.split(line, comments=True)[1:])
    assert result.exit_code == 0, result.stderr
    return result.output


def run_examples(text, demo_files):
    """Returns what the commands printed."""
    shutil.copytree(demo_files, ".", dirs_exist_ok=True)
    printed = ""
    for language, code in re.findall(CODE, text):
        if language == "python":
            exec(code, {})
        elif language == "toml":
            named = re.match(r"# (\S+\.toml)\n", code)
            checked = outsample.check(write(named[1] if named else "example.toml", code))
            assert checked.rows > 0
            assert IDLE not in str(checked.warnings)
        elif language == "csv":
            name, _, rows = code.partition("\n")
            write(name.removeprefix("# "), rows)
        else:
            printed += "".join(map(run_command, code.splitlines()))
    assert IDLE not in printed
    return printed


def test_every_link_leads_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8")) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                page.name,
                anchor,
            )


def test_the_reference_page_is_current():
    assert runpy.run_path(str(ROOT / "docs" / "reference.py"))["page"]() == (ROOT / "docs" / "study-file.md").read_text(
        "utf-8"
    )


def test_ci_runs_the_readmes_test_command():
    (command,) = [line for line in (ROOT / "README.md").read_text("utf-8").splitlines() if "bin/pytest" in line]
    assert command in (ROOT / ".ci" / "run").read_text()
