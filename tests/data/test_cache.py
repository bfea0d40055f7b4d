import errno
import gc
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from helpers import market, write_study

import outsample
from outsample.io import CacheEntry, ColumnStore, Table, _arrow_file, _column_store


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


ARRAYS = {
    "floats": np.linspace(0, 1, 37, dtype=np.float32),
    "flags": np.arange(5) > 2,
    "none": np.empty(0),
    "strided": np.arange(20)[::3],
}


def entry():
    if not Path("source.csv").exists():
        Path("source.csv").write_text("date,value")
    return CacheEntry(["source.csv"], Path(), "key")


def saved(home):
    entry().save(ARRAYS, {"rows": 3})
    (file,) = (home / "cache").iterdir()
    return file


def test_an_entry_is_an_arrow_file(home):
    reader = pa.ipc.open_file(saved(home).read_bytes())
    *batches, last = map(reader.get_batch_with_custom_metadata, range(reader.num_record_batches))
    assert json.loads(last.custom_metadata["facts"]) == {"rows": 3}
    assert [batch["bytes"].to_numpy().tobytes() for batch, _ in batches] == [a.tobytes() for a in ARRAYS.values()]


def test_an_entry_can_be_read_after_it_is_deleted(home):
    file = saved(home)
    arrays, facts = entry().load()
    file.unlink()
    assert facts == {"rows": 3}
    for name, values in ARRAYS.items():
        np.testing.assert_array_equal(arrays[name][1:], values[1:], strict=True)


def test_damage_to_any_byte_is_noticed(home):
    file = saved(home)
    content = file.read_bytes()
    stamp = file.stat().st_mtime_ns

    def loads(changed):
        file.write_bytes(changed)
        os.utime(file, ns=(stamp, stamp))
        return entry().load() is not None

    assert loads(content)
    assert not loads(content[:-1])
    assert not loads(b"")
    for place in range(0, len(content), 13):
        assert not loads(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])


def test_no_byte_of_an_entry_depends_on_the_state_of_its_source(home):
    before = saved(home).read_bytes()
    Path("source.csv").write_text("date,value\n2020-01-31,1")
    assert entry().load() is None
    assert saved(home).read_bytes() == before


@pytest.mark.parametrize("room", [0, 1000, 3000])
def test_a_full_disk_loses_no_column_and_leaves_no_file(room, home, monkeypatch):
    append = _arrow_file.OpenFile.append

    def append_until_full(file, content):
        if append(file, content[:0]) + len(content) > room:
            append(file, content[:3])
            raise OSError(errno.ENOSPC, "No space left on device")
        return append(file, content)

    monkeypatch.setattr(_arrow_file.OpenFile, "append", append_until_full)
    monkeypatch.setattr(_column_store, "MEMORY_BYTES", 0)
    columns = np.arange(1000.0).reshape(20, 50)
    store = ColumnStore()
    unfinished = entry()
    kept = [store.put(column, unfinished.add("name", column)) for column in columns]
    unfinished.save({}, {})
    del unfinished, store
    np.testing.assert_array_equal([column[:] for column in kept], columns)
    assert entry().load() is None
    del kept
    gc.collect(0)
    assert not list((home / "cache").iterdir())


def test_threads_can_write_and_read_at_once():
    shared = entry()

    def round_trip(number):
        values = np.full(1000 + number, number)
        return np.array_equal(shared.add(str(number), values)[:], values)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(round_trip, range(100)))
    shared.save({}, {})
    arrays, _ = entry().load()
    assert all(np.array_equal(arrays[str(number)][:], np.full(1000 + number, number)) for number in range(100))
