"""What a notebook needs: pandas tables, no stray files, typed results and settings, and short displays."""

import inspect
import pickle
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import cli, market, study_of, write_study

import outsample
from outsample import Book, Costs, InputError, KellyPool, Model, Returns, Strategy, Study, config_context
from outsample._core.folders import scratch_home
from outsample.evaluation import Findings
from outsample.report import Page
from outsample.workflows._pandas import CallerIndex
from outsample.workflows._run import facts_of

SMALL = market(names=30, years=9)
PERMNOS = {str(asset): 10_000 + at for at, asset in enumerate(SMALL.returns["asset"].unique().sort())}


def with_permnos(table):
    frame = table.to_pandas().rename(columns={"date": "caldt", "asset": "permno"})
    return frame.assign(permno=frame["permno"].astype(str).map(PERMNOS)).set_index(["caldt", "permno"])


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Of a study in memory, on a ledger that is gone before any test reads them."""
    study = study_of(SMALL, returns=with_permnos(SMALL.returns), characteristics=with_permnos(SMALL.signals))
    folder = tmp_path_factory.mktemp("notebook")
    with pytest.MonkeyPatch.context() as patch, scratch_home(), config_context(output="pandas"):
        patch.chdir(folder)
        patch.setattr("outsample.report.page.canvas.draw", lambda chart: pytest.fail("A figure was drawn."))
        run = outsample.run(study)
        outsample.run(study.replace(model={"penalty": 0.1}))
        made = {
            "run": run,
            "signal": outsample.signal(study, "value"),
            "compare": outsample.compare(study),
            "ledger": outsample.ledger(study),
            "explain": outsample.explain(study, "worst"),
            "score": outsample.score(SMALL.factors.drop("RF")),
            "revenue": outsample.revenue(consensus=100),
            "learn": outsample.learn("noise-r2", repeats=10),
        }
    return made | {"folder": folder, "written": list(folder.iterdir())}


def test_pandas_tables_have_the_callers_labels_and_the_same_numbers(results):
    run = results["run"]
    with config_context(output="pandas"):
        forecasts, returns, cuts = run.forecasts, run.returns, run.findings.cuts
        assert forecasts.equals(run.findings.forecasts)
        assert isinstance(run.findings.slices.parts, pd.DataFrame)
        assert isinstance(results["explain"].rows.index, pd.MultiIndex)
    assert forecasts.index.names == ["caldt", "permno"]
    assert forecasts.index.get_level_values("permno").dtype == np.int64
    assert forecasts.index.get_level_values("permno").tolist() == [int(name) for name in run.forecasts["asset"]]
    assert forecasts.index.get_level_values("caldt").date.tolist() == run.forecasts["date"].to_list()
    np.testing.assert_array_equal(forecasts["forecast"], run.forecasts["forecast"].to_numpy())
    assert isinstance(returns.index, pd.DatetimeIndex)
    assert returns.index.name == "caldt"
    assert cuts["test_year"].tolist() == run.cuts["test_year"].to_list()


LONG = with_permnos(SMALL.returns)[["ret"]]


@pytest.mark.parametrize(
    ("returns", "names"),
    [
        (LONG["ret"].unstack(), ["caldt", "permno"]),
        (LONG["ret"].unstack().rename_axis(index=None, columns=None), ["date", "asset"]),
        (LONG["ret"].unstack().tz_localize("Asia/Tokyo"), ["caldt", "permno"]),
        (LONG.reset_index(), ["caldt", "permno"]),
        (LONG.reset_index().astype({"permno": float}), ["caldt", "permno"]),
    ],
)
def test_every_pandas_layout_gives_its_own_labels_back(returns, names):
    study = Study(returns=returns, characteristics={"builtin": ["reversal_1"], "transform": "none"})
    with config_context(output="pandas"):
        panel = outsample.check(study, "panel.csv").panel
    assert panel.index.names == names
    assert panel.index.levels[0].tz == getattr(returns.index, "tz", None)
    date, permno = panel.index[100]
    assert panel["outcome"].iloc[100] == pytest.approx(
        LONG["ret"].xs(permno, level=1).loc[f"{date + pd.Timedelta(days=9):%Y-%m}"].item()
    )
    assert pl.read_csv("panel.csv").height == len(panel)


@dataclass(frozen=True, repr=False)
class NewResult(outsample.Result):
    predictions: pl.DataFrame = field(kw_only=True)

    @property
    def positive(self):
        return self.predictions.filter(pl.col("y") > 0)

    def above(self, level):
        return self.predictions.filter(pl.col("y") > level)


def test_a_new_result_class_gets_pandas_with_the_index_of_x_while_its_own_code_sees_polars():
    x = pd.DataFrame({"x": [1, 2, 3]}, index=pd.Index(["a", "b", "c"], name="firm"))
    table = pl.DataFrame({"row": [2, 0], "y": [1.0, -1.0]})
    result = NewResult({}, Page("", ""), predictions=table, _caller_index=CallerIndex(rows=x))
    with config_context(output="pandas"):
        assert result.predictions["y"].to_dict() == {"c": 1.0, "a": -1.0}
        assert result.positive.index.tolist() == result.above(0).index.tolist() == ["c"]
    assert result.predictions is table


def test_the_configuration_is_set_restored_and_checked():
    with config_context():
        outsample.set_config(output="pandas")
        assert outsample.get_config() == {"output": "pandas"}
    assert outsample.get_config() == {"output": "polars"}
    with pytest.raises(InputError, match='Give "polars" or "pandas"'):
        outsample.set_config(output="arrow")


def test_nothing_is_written_until_the_folder_is_read_and_then_once(results):
    assert results["written"] == []
    run = results["run"]
    assert run.folder == results["folder"] / "runs" / run.tag / "run"
    assert pl.read_parquet(run.folder / "forecasts.parquet").equals(run.forecasts)
    (run.folder / "report.html").unlink()
    assert not (run.folder / "report.html").exists()


def test_save_and_export_write_only_what_they_are_asked_for():
    result = outsample.revenue(consensus=100, years=1, draws=100)
    result.save("page.html")
    assert [path.name for path in Path().iterdir()] == ["page.html"]
    paper = result.export()
    assert paper == Path("runs", result.tag, "revenue", "paper")
    assert (paper / "all.tex").is_file()


def test_out_a_study_file_and_the_command_line_write_at_once():
    outsample.revenue(consensus=100, out="named")
    assert Path("named/report.html").is_file()
    tag = outsample.run(write_study("study", SMALL)).tag
    assert Path("study/runs", tag, "run/report.html").is_file()
    assert cli("revenue", "--consensus", 100, "--json").exit_code == 0
    assert list(Path().glob("runs/*/revenue/report.html"))


def test_results_have_typed_attributes(results):
    run, signal, compared, ledger = (results[name] for name in ("run", "signal", "compare", "ledger"))
    assert isinstance(run, outsample.RunResult)
    assert run.alpha_t == run.development.alpha_t
    assert signal.alpha_t == run.signals.filter(signal="value")["alpha_t"].item()
    assert (signal.verdict == "no skill") == (abs(signal.alpha_t) < signal.bar)
    assert compared.differs == (abs(compared.alpha_t) > compared.bar)
    assert ledger.table["tag"].to_list() == compared.tags
    assert (ledger.trials, ledger.holdout, ledger.holdout_spent) == (2, ("2019-07", "2020-12"), False)
    assert results["score"].best == results["score"].table["name"][0]


def test_a_study_takes_settings_objects_and_replace_merges_the_keys_that_were_set():
    study = Study(
        returns=Returns(path="a.csv", units="percent"),
        model=Model(pairs=3),
        strategy=Strategy(kelly=KellyPool(months=12)),
    )
    other = study.replace(model=Model(penalty=0.1), strategy=Strategy(kelly=KellyPool(cap=2)), book=Book(buffer=0.1))
    assert (other.model.pairs, other.model.penalty, other.book.buffer) == (3, 0.1, 0.1)
    assert other.strategy.kelly == KellyPool(months=12, cap=2)
    assert study.replace(strategy=None).strategy is None
    assert set(Study.model_fields) <= set(inspect.signature(Study).parameters)
    with pytest.raises(InputError, match="'model' cannot be Costs"):
        study.replace(model=Costs())
    with pytest.raises(InputError, match="Did you mean 'model'"):
        Study(returns="a.csv", modle={})
    with pytest.raises(InputError, match="^'model.pairs' cannot be -1"):
        Study(returns="a.csv", model={"pairs": -1})
    with pytest.raises(InputError, match="^'pairs' cannot be -1"):
        Model(pairs=-1)


def test_a_settings_class_documents_every_key():
    assert "buffer : float, default 0.0\n    " in Book.__doc__
    assert all(f"\n{key} : " in Strategy.__doc__ for key in Strategy.model_fields)
    assert "Parameters" not in Book.description()


def test_a_study_shows_only_what_was_set():
    study = Study(returns=pd.DataFrame(np.ones((1200, 3))), model={"penalty": 0.1})
    expected = "Study(returns=Returns(path=<pandas DataFrame: 1,200 × 3>), model=Model(penalty=0.1))"
    assert repr(study) == str(study) == expected


def test_results_and_their_parts_display_briefly(results):
    run = results["run"]
    assert repr(run).startswith(f"RunResult(verdict={run.verdict!r}, alpha_t={run.development.alpha_t:.3g}, ")
    assert all(repr(result).count("\n") <= 2 for result in results.values())
    assert all(len(repr(part)) < 1500 for part in (run.findings, run.trading, run.page, results["signal"].raw))
    assert f"forecasts: <table: {run.forecasts.height:,} × " in repr(run.findings)
    assert "Walk-forward report" in run._repr_html_()


def test_the_parts_of_a_result_are_still_their_dataclasses(results):
    findings = results["run"].findings
    assert isinstance(findings, Findings)
    assert replace(findings, warnings=[]).cuts is findings.cuts
    assert pickle.loads(pickle.dumps(findings)).cuts.equals(findings.cuts)


def test_the_version_is_listed():
    assert "__version__" in dir(outsample)


@pytest.mark.parametrize("unit", ["week", "8-day period"])
def test_pages_call_a_period_by_its_unit(unit, monkeypatch):
    def in_other_units(study, counted):
        facts = facts_of(study, counted)
        return replace(facts, unit=unit, signals=replace(facts.signals, unit=unit))

    monkeypatch.setattr("outsample.workflows._run.facts_of", in_other_units)
    monkeypatch.setattr("outsample.workflows._signal.facts_of", in_other_units)
    for result in (outsample.run(study_of(SMALL)), outsample.signal(study_of(SMALL), "value")):
        text = replace(result.page, alerts=(), cautions=()).html().partition("<h2>The files")[0]
        assert ("a week" if unit == "week" else "an 8-day period") in text
        # These are in months on every schedule.
        text = re.sub("months or fewer|signs for each month|percent a month", "", text)
        assert re.findall(r".{30}\b[Mm]onths?\b.{0,30}", text) == []
        assert not re.search(r"percent an? (week|8-day)", text)
        assert re.search(r"\d\.\d{3}% an? (week|8-day)", text)
