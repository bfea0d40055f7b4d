import polars as pl
from helpers import market, write_study

import outsample
from outsample.io import Table


def test_unchanged_files_are_not_parsed_again_and_changed_ones_are(monkeypatch):
    study, parsed = write_study(), []
    tasks = Table.tasks
    monkeypatch.setattr(Table, "tasks", lambda table, fields: parsed.append(table.name) or tasks(table, fields))
    first = outsample.check(study)
    assert {"prices.parquet", "signals.csv"} <= set(parsed)
    parsed.clear()
    second = outsample.check(study)
    assert set(parsed) == {"factors.csv"}
    assert second.panel.equals(first.panel)
    assert second.summary == first.summary
    market().signals.with_columns(value=-pl.col("value")).write_csv("signals.csv")
    assert outsample.check(study).panel["value"].equals(-first.panel["value"])


def test_a_damaged_or_unwritable_cache_costs_only_time(home):
    study = write_study()
    expected = outsample.check(study).panel
    for file in (home / "cache").iterdir():
        file.write_bytes(b"damaged")
    assert outsample.check(study).panel.equals(expected)
    (home / "cache").rename(home / "gone")
    (home / "cache").write_text("a file where the folder should be")
    assert outsample.check(study).panel.equals(expected)
