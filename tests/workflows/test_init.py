from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from helpers import assert_same, market, write

import outsample
from outsample import InputError, Study
from outsample.synthetic import firms_table, french_text, wrds_tables


def test_a_wrds_export_is_recognised_and_runs():
    files = [write("data (2)/factors.csv", french_text(market()))]
    for name, table in wrds_tables(market()).items():
        table.write_csv(path := f"data (2)/{name}.csv")
        files.append(path)
    result = outsample.init(*files, out="work/study.toml")
    assert [role for _, role, _ in result.summary["files"]] == [
        "factors",
        "returns",
        "delistings",
        "characteristics",
        "characteristics",
        "identifiers",
    ]
    assert result.warnings == []
    text = Path("work/study.toml").read_text("utf-8")
    assert all("  # " in line for line in text.splitlines() if " = " in line and not line.startswith(("#", "version")))
    run = outsample.run("work/study.toml")
    assert run.coefficients["column"].n_unique() == 12
    assert "no effect" not in str(run.warnings)


def test_percent_and_plain_factors_are_noticed():
    market().returns.with_columns(pl.col("ret") * 100).write_csv("returns.csv")
    market().factors.with_columns(pl.selectors.float() * 100).write_csv("factors.csv")
    outsample.init("factors.csv", "returns.csv")
    assert_same(
        outsample.check("study.toml").panel,
        outsample.check(Study(returns=market().returns, factors=market().factors)).panel,
    )


def test_house_tables_and_membership_are_recognised():
    market().returns.write_parquet("returns.parquet")
    market().factors.write_csv("factors.csv")
    market().signals.select("date", "asset", analyst=1).write_csv("revisions.csv")
    market().factors.select("date", sector=pl.lit("all"), polarity=pl.col("date").dt.day()).write_csv("news.csv")
    spells = market().returns.group_by("asset").agg(start=pl.col("date").min(), end=pl.col("date").max())
    spells.write_csv("members.csv")
    spells.with_columns(sector=pl.lit("all")).write_csv("sectors.csv")
    outsample.init(sorted(Path().iterdir()))
    assert outsample.check("study.toml").summary["columns"] == ["news_leftover", "revision_breadth"]
    assert Study.load("study.toml").universe.membership == "members.csv"


def test_an_existing_study_is_kept_and_what_is_lacking_is_said():
    market().returns.write_parquet("returns.parquet")
    assert "No file holds factors" in outsample.init("returns.parquet").warnings[0]
    with pytest.raises(InputError, match="exists already"):
        outsample.init("returns.parquet")
    with pytest.raises(InputError, match="None of the files holds prices"):
        outsample.init(write("french.csv", french_text(market())), force=True)


def test_simulated_firms_leave_out_those_whose_figures_would_round_to_zero():
    cap = pl.when(pl.col("date").dt.year() == 2015).then(1e4).otherwise(1e9)
    firms = firms_table(replace(market(), returns=market().returns.with_columns(market_cap=cap)))
    assert firms["consensus"].min() == 800
