import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, daily_market, write

import outsample
from outsample import InputError, experiment
from outsample.backtesting import Effects, calibrated, verdict
from outsample.workflows import _cells


@pytest.fixture
def memo():
    daily_market(30, 14).rename_axis("date").to_parquet("prices.parquet")
    write(
        "study.toml",
        '[returns]\npath = "prices.parquet"\n[strategy]\nholdings = 8\nnulls = 20\nkelly = { months = 24 }\n',
    )
    assert cli("experiment", "new", "study.toml", "memo.md").exit_code == 0
    edit("memo.md", "placebos = 200", "placebos = 20")
    return Path("memo.md")


def edit(path, old, new):
    write(path, Path(path).read_text("utf-8").replace(old, new))


def test_the_worked_cells_are_a_material_leak_under_the_fixed_bars():
    effects = {
        "correlation": Effects.of(np.array([[-0.699, -0.281], [-0.606, -0.5]])),
        "split_pbo": Effects.of(np.full((2, 2), 0.75)),
    }
    assert effects["correlation"].interaction == pytest.approx(-0.312)
    assert effects["correlation"].main == pytest.approx([0.063, -0.262])
    verdicts = [verdict(effects, {"correlation": bar, "split_pbo": 0.125}) for bar in (0.15, 0.46)]
    assert verdicts == ["interaction", "neither"]
    assert verdict({"x": Effects.of(np.array([[0.0, 0.3], [0.0, 0.3]]))}, {"x": 0.2}) == "main_effect"


def test_bars_rise_until_placebos_pass_them_at_the_stated_rate():
    random = np.random.default_rng(0)
    placebos = {"steps": abs(random.integers(-2, 3, 1000)) / 8, "smooth": abs(random.normal(0, 0.2, 1000))}
    bars = calibrated({"steps": 0.125, "smooth": 0.15}, placebos, 0.05)
    assert np.mean(
        (abs(placebos["steps"]) >= bars["steps"]) | (abs(placebos["smooth"]) >= bars["smooth"])
    ) == pytest.approx(0.05, abs=0.002)
    assert calibrated({"smooth": 9.0}, {"smooth": placebos["smooth"]}, 0.05) == {"smooth": 9.0}


def test_cells_are_stamped_the_verdict_is_computed_and_the_study_is_untouched(memo):
    golden, before, sha = (
        outsample.backtest("study.toml", golden=True),
        Path("study.toml").read_bytes(),
        hashlib.sha256(memo.read_bytes()).hexdigest(),
    )
    experiment.pin(memo)
    result = experiment.run(memo, "out")
    cells = [json.loads(Path(f"out/cells/{name}.json").read_text()) for name in "ABCD"]
    assert [(cell["memo_sha256"], *cell["overrides"].values()) for cell in cells] == [
        (sha, 24, 252),
        (sha, 24, 504),
        (sha, 12, 252),
        (sha, 12, 504),
    ]
    a, b, c, d = (cell["correlation"] for cell in cells)
    assert result.summary["interaction"]["correlation"] == pytest.approx((a - b) - (c - d))
    assert result.summary["leak"]["leak"] == max(cell["leak"] for cell in cells) > 0.1
    text = Path("out/summary.md").read_text("utf-8")
    assert text.startswith("# Verdict: material leak.\n\nWhen only its test blocks are disturbed")
    assert f"the verdict would be “{result.summary['verdict_fixed_bars']}”" in text
    assert f"reproduces the sharpe of the golden run {golden.tag}" in text
    assert Path("study.toml").read_bytes() == before
    assert result.summary["trials"] == 2  # The purge changes no strategy's returns.


def test_it_refuses_to_run_unpinned_or_changed_and_takes_notes(memo):
    assert "is not pinned" in cli("experiment", "run", memo).stderr
    sha = experiment.pin(memo).summary["memo_sha256"]
    assert cli("experiment", "note", memo, "Looked at ```toml afterwards").exit_code == 0
    assert experiment.run(memo).summary["memo_sha256"] == sha
    edit("study.toml", "holdings = 8", "holdings = 9")
    with pytest.raises(InputError, match=r"study has changed since .* strategy.holdings \(from 8 to 9\)"):
        experiment.run(memo)
    edit(memo, "correlation = 0.15", "correlation = 0.5")
    for command in ("run", "pin"):
        assert "has changed since it was pinned" in cli("experiment", command, memo).stderr


def test_it_resumes_without_repeating_a_cell(memo, monkeypatch):
    experiment.pin(memo)
    real, ran = _cells._figures, []

    def figures(cell):
        ran.append("ABCD"[2 * (cell[0].strategies[cell[0].best].kelly.months == 12) + (cell[1].after == 504)])
        if ran == ["A", "B", "C"]:
            raise KeyboardInterrupt
        return real(cell)

    monkeypatch.setenv("OUTSAMPLE_THREADS", "1")
    monkeypatch.setattr(_cells, "_figures", figures)
    assert cli("experiment", "run", memo).exit_code == 130
    resumed = experiment.run(memo).summary
    assert ran == ["A", "B", "C", "C", "D"]
    assert resumed == experiment.run(memo, "fresh").summary


def test_any_grid_with_its_own_statistic_and_verdicts(memo):
    design = """study = "study.toml"
placebos = 20
grid.strategy.lookback = [63, 126, 252]
bars.sharpe = 5
verdicts = { interaction = "-", main_effect = "it matters", neither = "no matter" }"""
    write("own.md", f"# Mine\n\n```toml\n{design}\n```\n")
    experiment.pin("own.md")
    summary = experiment.run("own.md").summary
    assert ([cell["name"] for cell in summary["cells"]], summary["verdict"]) == (["A", "B", "C"], "no matter")
    write("typo.md", f"```toml\n{design.replace('lookback', 'lookbak')}\n```\n")
    with pytest.raises(InputError, match="Did you mean 'lookback'"):
        experiment.pin("typo.md")


def test_sealed_state_has_no_leak_although_the_measure_could_have_found_one(memo):
    edit(memo, '"carried"', '"sealed"')
    experiment.pin(memo)
    summary = experiment.run(memo).summary
    assert summary["verdict"] == "bounded"
    assert summary["leak"]["leak"] < 0.02 < 0.1 < summary["leak"]["leak_without_purge"]
    # The long purge also covers the signal's own year.
    assert [cell["leak"] for cell in summary["cells"][1::2]] == [0, 0]


def test_a_bar_that_nothing_could_reach_is_inconclusive(memo):
    edit(memo, "leak = 0.1", "leak = 50")
    experiment.pin(memo)
    assert experiment.run(memo).summary["verdict"] == "inconclusive"


@pytest.mark.parametrize(("version", "said"), [(1, "none"), (2, "inconclusive")])
def test_an_effect_under_a_raised_bar_is_inconclusive_unless_the_memo_predates_that_verdict(memo, version, said):
    design = f"""version = {version}
study = "study.toml"
placebos = 20
false_alarms = 0.01
grid.strategy.holdings = [8, 9]
bars.sharpe = 1e-5
verdicts = {{ interaction = "both", main_effect = "one", neither = "none" }}"""
    write("own.md", f"```toml\n{design}\n```\n")
    experiment.pin("own.md")
    summary = experiment.run("own.md").summary
    assert (summary["verdict"], summary["verdict_fixed_bars"]) == (said, "one")


def test_only_an_effect_in_the_stated_direction_counts():
    cells = np.array([0.0, 0.3, 0.25])
    assert [Effects.of(cells, direction).main[0] for direction in (0, 1, -1)] == pytest.approx([-0.3, 0.05, -0.3])
    assert [verdict({"x": Effects.of(cells, way)}, {"x": 0.2}) for way in (1, -1)] == ["neither", "main_effect"]
