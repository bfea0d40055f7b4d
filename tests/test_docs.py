"""Every example in the docs runs, beside the files that the demo writes."""

import importlib
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import polars as pl
import pytest
from helpers import ROOT, cli, market, write

import outsample
from outsample.synthetic import firms_table, french_text, simulate_market, wrds_tables
from outsample.workflows import _demo

PAGES = [page for page in sorted((ROOT / "docs").glob("*.md")) if "```" in page.read_text("utf-8")]
SLOW = ("example-wrds.md",)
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
    "schedules.md": ["next week's return", "filled at the next open"],
}


@pytest.fixture(scope="module", params=["small", pytest.param("whole", marks=pytest.mark.slow)])
def demo_files(request, tmp_path_factory):
    """The demo's own folder, or the same files for a market a twentieth the size."""
    folder = tmp_path_factory.mktemp("demo")
    if request.param == "whole":
        return outsample.demo(folder).folder
    market = simulate_market(names=70, years=15)
    (folder / "simulated").mkdir()
    for name, table in (wrds_tables(market, 0) | {"firms": firms_table(market)}).items():
        table.write_csv(folder / "simulated" / f"{name}.csv")
    write(folder / "simulated" / "factors.csv", french_text(market))
    write(folder / "study.toml", _demo._STUDY)
    write(folder / "momentum.toml", _demo._MOMENTUM)
    return folder


def module_name(source_file):
    return ".".join(Path(source_file).relative_to("src").with_suffix("").parts)


def add_source_file(source_file, code, monkeypatch):
    """Makes it importable, as if it had been saved there."""
    assert (ROOT / source_file).parent.is_dir()
    module = ModuleType(module_name(source_file))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(code, vars(module))


def add_to_registry(diff, monkeypatch):
    """Runs the registry's file with the new lines in it, and puts the result in the live registry's place."""
    header, *lines = diff.splitlines()
    source_file = header.removeprefix("--- ")
    (opening,) = [line[1:] for line in lines if line.startswith(" ")]
    source = (ROOT / source_file).read_text("utf-8")
    assert opening in source
    module = importlib.import_module(module_name(source_file))
    edited = {}
    exec(source.replace(opening, "\n".join(line[1:] for line in lines)), edited)
    name = opening.partition(":")[0]
    if isinstance(edited[name], dict):  # Other files hold this very dictionary.
        for key, value in edited[name].items():
            monkeypatch.setitem(getattr(module, name), key, value)
    else:
        monkeypatch.setattr(module, name, edited[name])


@pytest.mark.xdist_group("docs")  # One process, so one demo.
@pytest.mark.parametrize(
    "page", [pytest.param(page, id=page.name, marks=pytest.mark.slow if page.name in SLOW else ()) for page in PAGES]
)
def test_the_examples_run(page, demo_files, monkeypatch):
    printed = run_examples(page.read_text("utf-8"), demo_files, monkeypatch)
    assert all(words in printed for words in PROMISED.get(page.name, ())), printed


@pytest.mark.slow
@pytest.mark.xdist_group("docs")
@pytest.mark.parametrize("demo_files", ["whole"], indirect=True)
@pytest.mark.parametrize("name", RELEASED_PAGES)
def test_the_examples_of_the_first_release_still_run(name, demo_files, monkeypatch):
    run_examples(released(f"docs/{name}.md"), demo_files, monkeypatch)


def released(path):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    shown = subprocess.run(["git", "show", f"{FIRST_RELEASE}:{path}"], cwd=ROOT, capture_output=True, encoding="utf-8")
    if subprocess.run(["git", "cat-file", "-e", FIRST_RELEASE], cwd=ROOT, capture_output=True).returncode:
        pytest.skip("the history is not here")
    shown.check_returncode()
    return shown.stdout


@pytest.mark.slow
def test_the_commands_of_the_first_readme_still_run():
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


def run_examples(text, demo_files, monkeypatch):
    """Returns what the commands printed."""
    shutil.copytree(demo_files, ".", dirs_exist_ok=True)
    printed = ""
    variables = {}
    for language, code in re.findall(CODE, text):
        named = re.match(r"# (\S+\.\w+)\n", code)
        if language == "python" and named:
            add_source_file(named[1], code, monkeypatch)
        elif language == "python":
            exec(code, variables)
        elif language == "diff":
            add_to_registry(code, monkeypatch)
        elif language == "toml":
            checked = outsample.check(write(named[1] if named else "example.toml", code))
            assert checked.rows > 0
            assert IDLE not in str(checked.warnings)
        elif language == "csv":
            write(named[1], code[named.end() :])
        else:
            printed += "".join(map(run_command, code.splitlines()))
    assert IDLE not in printed
    return printed


def test_the_architecture_names_real_code():
    text = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    source = ROOT / "src" / "outsample"
    places = re.findall(r"`(\w+)` in\s`(\w+/[\w/]+\.py)`", text)
    assert len(places) > 20
    for name, file in places:
        assert re.search(rf"(?m)^(def|class|) ?{name}\b", (source / file).read_text("utf-8")), (name, file)
    for file in re.findall(r"`(\w+/[\w/]+\.py)`", text):
        assert (source / file).exists(), file
    folders = {folder.parent.name for folder in source.glob("*/__init__.py")}
    assert set(re.findall(r"(?m)^\| `(\w+)` \|", text)) == folders


def test_every_link_leads_somewhere():
    for page in (ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")):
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
