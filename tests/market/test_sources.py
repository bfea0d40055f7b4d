"""Files are parsed once, and the cache holds nothing from the holdout."""

import pickle

import pytest
from market.markets import DATES, bar_table, long, prices, read, source_of
from numpy.testing import assert_array_equal

from outsample._core.errors import InputError
from outsample._core.folders import cache_folder
from outsample.market import _source, read_market_data

ROWS = long(prices(DATES["five days"]))


@pytest.fixture
def parses(monkeypatch):
    calls = []
    parse = _source.parse_returns
    monkeypatch.setattr(_source, "parse_returns", lambda *arguments: calls.append(1) or parse(*arguments))
    ROWS.to_parquet("prices.parquet")
    return calls


def test_several_cuts_and_their_bar_returns_take_one_parse(parses):
    source = source_of("prices.parquet")
    lengths = [len(bar_table(read_market_data(source, None, holdout))) for holdout in (6, None)]
    assert lengths[0] < lengths[1]
    assert len(parses) == 1


def test_the_cache_serves_the_same_cut_on_any_schedule(parses):
    read("prices.parquet", "week", holdout=6).keep()
    for every in ("week", 63):
        cached = read("prices.parquet", every, holdout=6)
        returns = bar_table(cached)
        before = len(parses)
        fresh = read(ROWS, every, holdout=6)
        assert (cached.digests, cached.checks_digest) == (fresh.digests, fresh.checks_digest)
        assert_array_equal(returns, bar_table(fresh))
        assert before == (1 if every == "week" else 2)
        assert pickle.loads(pickle.dumps(cached.bars)).digest == fresh.bars.digest
    assert read("prices.parquet", "week").last_month == cached.last_month + 6


def test_the_cache_holds_nothing_from_the_holdout():
    contents = []
    for rows in (ROWS, ROWS.assign(adj_close=ROWS["adj_close"].mask(ROWS["date"] > "2019-06-30", 1.0))):
        rows.to_parquet("prices.parquet")
        read("prices.parquet", holdout=6).keep()
        contents.append({file: file.read_bytes() for file in cache_folder().rglob("*") if file.is_file()})
    assert contents[0]
    assert contents[0] == contents[1]


def test_a_conflict_counts_only_before_the_holdout():
    clashing = [ROWS, ROWS.tail(1).assign(adj_close=1.0)]
    read(clashing, holdout=1)
    with pytest.raises(InputError, match="two rows conflict.*asset H, date 2019-12-31"):
        read(clashing)
