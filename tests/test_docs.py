"""Every example in the docs runs, beside the files that the demo writes."""

import re
import runpy
import shlex
import shutil

import pytest
from helpers import ROOT, cli, write

import outsample

PAGES = [page for page in sorted((ROOT / "docs").glob("*.md")) if "```" in page.read_text("utf-8")]
SLOW = ("backtests.md", "example-wrds.md")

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
    shutil.copytree(demo_files, ".", dirs_exist_ok=True)
    printed = ""
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(code, {})
        elif language == "toml":
            named = re.match(r"# (\S+\.toml)\n", code)
            assert outsample.check(write(named[1] if named else "example.toml", code)).summary["rows"] > 0
        elif language == "csv":
            name, _, rows = code.partition("\n")
            write(name.removeprefix("# "), rows)
        else:
            for line in code.splitlines():
                result = cli(*shlex.split(line, comments=True)[1:])
                assert result.exit_code == 0, result.stderr
                printed += result.output
    assert all(words in printed for words in PROMISED.get(page.name, ())), printed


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
