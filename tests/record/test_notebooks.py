"""A trial is known by what it did. The cells run in a real IPython shell."""

import gc
import pickle
import sys
from pathlib import Path

import pytest
from helpers import market, strategy_study, study_of, write, write_study
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import outsample
from outsample import InputError
from outsample.workflows._code import users_code


@pytest.fixture
def cell(monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.push({"study_of": study_of, "strategy_study": strategy_study, "market": market, "outsample": outsample})

    def run(code):
        done = shell.run_cell(code, store_history=True)
        done.raise_error()
        return done.result

    yield run
    InteractiveShell.clear_instance()


def test_models_that_differ_only_where_no_hash_of_code_looks_are_trials_of_their_own(cell, monkeypatch):
    monkeypatch.setenv("OUTSAMPLE_THREADS", "1")
    cell(
        "import numpy as np\n"
        "from sklearn.linear_model import Ridge\n"
        "from sklearn.pipeline import make_pipeline\n"
        "from sklearn.preprocessing import FunctionTransformer\n"
        "from sklearn.tree import DecisionTreeRegressor\n"
        "def run(model): return outsample.run(study_of(model={'estimator': model}))"
    )
    results = [
        *cell("[run(DecisionTreeRegressor(max_depth=depth)) for depth in np.array([2, 8])]"),
        *cell("[run(make_pipeline(FunctionTransformer(each), Ridge())) for each in (np.tanh, np.square)]"),
        cell("estimator = Ridge(1.0)\nrun(lambda: estimator)"),
        cell("estimator = Ridge(1e4)\nrun(lambda: estimator)"),
    ]
    assert [result.summary["trials"] for result in results] == [1, 2, 3, 4, 5, 6]
    assert len({result.development.ic for result in results}) == 6
    again = cell("run(Ridge(1e4))")
    assert (again.tag, again.summary["trials"]) == (results[-1].tag, 6)
    assert "DecisionTreeRegressor(max_depth=np.int64(8))" in str(outsample.ledger(study_of()))
    assert "is Ridge(alpha=10000.0, " in outsample.compare(study_of()).page.findings[0]


CLASS = """
class Mine:
    def decide(self, prices):
        if len(prices) > {0}:
            return dict.fromkeys((prices.iloc[-1] / prices.iloc[-{0}]).nlargest(5).index, 0.2)
strategy = Mine
"""
CLOSURE = """
import pandas as pd
def make(frame):
    return lambda prices: prices.pct_change(frame.iloc[0, 0])
strategy = make(pd.DataFrame([[{0}]]))
"""
KEYWORD = "def strategy(prices, *, days={0}):\n    return prices.pct_change(days)"


@pytest.mark.parametrize("code", [CLASS, CLOSURE, KEYWORD], ids=["class", "closure", "keyword"])
def test_three_strategies_are_three_trials_and_get_one_reveal(cell, code):
    study = "strategy_study(market().returns, kind=strategy)"
    for number, months in enumerate((3, 6, 9), 1):
        cell(code.format(months))
        assert cell(f"outsample.backtest({study})").summary["trials"] == number
        if number == 1:
            first = cell(f"outsample.reveal({study})")
            continue
        with pytest.raises(InputError, match=f"already revealed for {first.tag}"):
            cell(f"outsample.reveal({study})")
    cell(code.format(3))
    assert cell(f"outsample.reveal({study})").summary["holdout"] == first.summary["holdout"]
    described = [trial["description"] for trial in cell(f"outsample.ledger({study})").summary["list"]]
    assert ("frame.iloc" if code is CLOSURE else "9") in described[2]


def test_a_models_file_imports_the_file_beside_it_and_an_edit_there_is_seen():
    model = "from helper import Signed\n\ndef make():\n    return Signed()\n"
    helper = (
        "from sklearn.linear_model import Ridge\n\n"
        "class Signed(Ridge):\n    def predict(self, X):\n        return {}1 * super().predict(X)\n"
    )
    study = write_study("a", model='estimator = "mine.py:make"')
    write("a/mine.py", model)
    results = []
    for sign in "+-":
        write("a/helper.py", helper.format(sign))
        results.append(outsample.run(study))
    assert results[1].development.alpha_t == pytest.approx(-results[0].development.alpha_t)
    assert results[1].summary["trials"] == 2
    with pytest.raises(InputError, match="this has changed: the forecasts of your code"):
        outsample.verify(study, results[0].tag)
    assert not list(Path("a").rglob("*.pyc"))


@pytest.mark.parametrize("on_the_worker", [None, "NUMBER = 9\n"])
def test_a_worker_uses_the_helper_that_it_was_sent(on_the_worker):
    write("a/mine.py", "from helper import NUMBER\n\ndef make():\n    return NUMBER\n")
    sent = []
    for number in (1, 2):
        write("a/helper.py", f"NUMBER = {number}\n")
        sent.append(pickle.dumps(users_code("mine.py:make", Path("a"))))
    Path("a/helper.py").unlink()
    if on_the_worker:
        write("a/helper.py", on_the_worker)
    for number, message in enumerate(sent, 1):
        assert pickle.loads(message)() == number
        gc.collect()
