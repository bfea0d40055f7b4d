import pickle

import numpy as np
import pytest
from helpers import assert_same, market, write_study

import outsample
from outsample._core.folders import scratch_home
from outsample.io import _column_store
from outsample.io.tables import text


def test_columns_past_the_budget_read_the_same(monkeypatch):
    monkeypatch.setattr(_column_store, "MEMORY_BYTES", 100_000)
    store = _column_store.ColumnStore()
    random = np.random.default_rng(0)
    columns = [random.normal(size=size).astype(kind) for size in (9001, 0, 20_003) for kind in ("f4", "f8")]
    kept = list(map(store.put, columns))
    assert {type(each) for each in kept} == {np.ndarray, _column_store.OnDisk}
    assert pickle.loads(pickle.dumps(store)).put(columns[0]) is columns[0]
    for column, stored in zip(columns, kept, strict=True):
        for rows in (slice(None), slice(17, 4000), np.arange(0, len(column), 7), column > 0):
            np.testing.assert_array_equal(stored[rows], column[rows], strict=True)
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(stored)), column)


@pytest.mark.parametrize("extra", ["", '[universe]\nmissing = "median"\n[derived]\nx = "change(value, 3)"'])
def test_a_panel_that_does_not_fit_in_memory_gives_the_same_answers(extra, monkeypatch, home):
    study = write_study(extra=extra)
    with scratch_home():
        expected = outsample.run(study)
    monkeypatch.setattr(_column_store, "MEMORY_BYTES", 0)
    monkeypatch.setattr(text, "_BLOCK_BYTES", market().signals.height * 10)
    streamed = outsample.run(study)
    assert streamed.summary == expected.summary
    assert_same(streamed.forecasts, expected.forecasts, 0)
    assert {file.suffix for file in (home / "cache").iterdir()} == {".arrow"}
