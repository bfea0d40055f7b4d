import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_same, checked, cli, flat_returns, market, panel_of, scrambled_after, study_of, write_study
from hypothesis import given
from hypothesis import strategies as st

import outsample
from outsample import InputError, Study
from outsample.features import FUNCTIONS

EXPRESSIONS = {
    "value / issuance - 2 * revisions ** 2": lambda w: w.value / w.issuance.replace(0, np.nan) - 2 * w.revisions**2,
    "lag(value, 3)": lambda w: w.value.shift(3),
    "change(value, 12)": lambda w: w.value.diff(12),
    "growth(market_cap, 2)": lambda w: w.market_cap / w.market_cap.shift(2) - 1,
    "mean(value, 6) + sum(ret, 2)": lambda w: w.value.rolling(6).mean() + w.ret.rolling(2).sum(),
    "std(ret, 12)": lambda w: w.ret.rolling(12).std(),
    "max(value, 4) - min(value, 4)": lambda w: w.value.rolling(4).max() - w.value.rolling(4).min(),
    "compound(lag(ret, 1), 11) - momentum_12_1": lambda w: 0 * w.ret.shift().rolling(11).sum(),
    "log(abs(value)) * sign(-issuance) + sqrt(price)": lambda w: (
        np.log(w.value.abs()) * -np.sign(w.issuance) + w.price**0.5
    ),
    "where(value > 0, revisions, 1)": lambda w: w.revisions.where(w.value > 0, 1 + 0 * w.value),
    "coalesce(lag(value, 2), column('value'))": lambda w: w.value.shift(2).fillna(w.value),
    "rank(value)": lambda w: (w.inside.rank(axis=1) - 0.5).div(w.inside.count(axis=1), axis=0) - 0.5,
    "zscore(value)": lambda w: w.inside.sub(w.inside.mean(axis=1), axis=0).div(w.inside.std(axis=1), axis=0),
}
RANKED = {"path": market().signals, "use": ["noise_fast"], "transform": "rank"}


def wide(frame, column):
    table = frame.with_columns(pl.col("date").dt.month_end(), pl.col("asset").cast(str)).to_pandas()
    return table.pivot(index="date", columns="asset", values=column)


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_each_function_agrees_with_pandas(expression):
    """The source is ranked and lacks these columns in `use`, and the price floor takes names in and out."""
    tables = {name: wide(frame, name) for frame in (market().signals, market().returns) for name in frame.columns[2:]}
    universe = wide(panel_of(market().returns, RANKED), "noise_fast")
    tables["inside"] = tables["value"].reindex_like(universe).where(universe.notna())
    expected = EXPRESSIONS[expression](pd.Series(tables)).reindex_like(universe).where(universe.notna())
    found = wide(panel_of(market().returns, RANKED, derived={"x": expression}), "x").reindex_like(universe)
    assert found.count().sum() > 3000
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_the_table_of_expressions_covers_every_function():
    assert all(f"{name}(" in " ".join(EXPRESSIONS) for name in FUNCTIONS)


def test_no_derived_column_changes_when_the_future_does():
    cut, derived = dt.date(2015, 6, 30), {f"x{at}": text for at, text in enumerate(EXPRESSIONS)}

    def past(change):
        panel = panel_of(change(market().returns), RANKED | {"path": change(market().signals)}, derived=derived)
        return panel.filter(pl.col("date") <= cut).drop("outcome", "residual")

    expected = past(lambda frame: frame)
    assert past(lambda frame: scrambled_after(frame, cut)).equals(expected)
    assert past(lambda frame: frame.filter(pl.col("date") <= dt.date(2015, 7, 31))).equals(expected)


def test_inputs_from_two_sources_keep_their_own_dating():
    accounts = pl.DataFrame(
        {
            "asset": "A",
            "filed": ["2019-03-15", "2020-03-15"],
            "period_end": ["2018-12-31", "2019-12-31"],
            "income": [2.0, 6.0],
        }
    )
    shares = flat_returns().select("date", "asset", shares=4.0)
    sources = [{"path": accounts, "use": []}, {"path": shares, "use": []}]
    panel = panel_of(flat_returns(), sources, derived={"_each": "income / shares", "twice": "2 * _each"})
    assert panel.columns[4:] == ["twice"]
    assert panel["date"][0] == dt.date(2019, 6, 30)
    assert panel.filter(twice=3.0)["date"][0] == dt.date(2020, 6, 30)


def test_division_by_zero_is_missing_and_counted_in_the_funnel():
    signals = flat_returns(months=12).select("date", "asset", top=1.0, bottom=pl.Series([1, 0, 2, None, 0, *[4] * 7]))
    result = checked(flat_returns(months=12), {"path": signals, "use": []}, derived={"q": "lag(top / bottom, 1)"})
    assert result.panel["q"].to_list() == [1, 0.5, 0.25, 0.25, 0.25, 0.25, 0.25]
    assert {"step": "After division by zero in 2 rows", "rows": 9} in result.summary["funnel"]


@pytest.mark.parametrize(
    ("expression", "place", "cause"),
    [
        ("value / / 2", ">>>/ 2", "invalid syntax"),
        ("(value + 1", ">>>(value", "never closed"),
        ("value / isuance", ">>>isuance", "Did you mean 'issuance'"),
        ("1 + lag(value, -1)", ">>>-1", "looks ahead"),
        ("1 + lead(value, 1)", ">>>lead", "looks ahead"),
        ("value * outcome", ">>>outcome", "looks ahead"),
        ("lag(value, 1 - 2)", ">>>1 - 2", "whole number"),
        ("mean(value)", ">>>mean", "mean(x, months)"),
        ("value ^ 2", ">>>value", "**"),
        ("value # / 2", ">>>#", "no meaning"),
        ("x + 1", ">>>x + 1", "not defined yet"),
        ("value.shift(-1)", ">>>value", "only columns"),
        ("open('made', 'w')", ">>>open", "no function 'open'"),
        ("__import__('os').mkdir('made')", ">>>__import__", "only columns"),
        ("-" * 1500 + "value", ">>>", "nested"),
    ],
)
def test_a_bad_expression_exits_2_and_points_at_the_place(expression, place, cause, tmp_path):
    result = cli("check", write_study(extra=f'[derived]\nx = "{expression}"'))
    assert result.exit_code == 2
    assert place in result.stderr
    assert cause in result.stderr
    assert not list(tmp_path.rglob("made"))


@given(st.text("ab01.+-*/(),<=' lagrnk\\é", max_size=14))
def test_any_text_is_read_or_refused(text):
    try:
        study = Study(returns="prices.csv", derived={"x": text})
    except InputError as error:
        assert ">>>" in str(error)  # noqa: PT017
    else:
        assert study.trial_settings("derived") == study.replace(derived={"x": f" ({text})"}).trial_settings("derived")


def test_a_file_may_be_named_twice_but_two_files_may_not_share_an_input():
    twice = [RANKED, {"path": market().signals, "use": ["issuance"]}]
    assert "x" in panel_of(market().returns, twice, derived={"x": "2 * value"}).columns
    with pytest.raises(InputError, match="all have 'value'"):
        panel_of(
            market().returns, [RANKED, {"path": market().signals.head(999), "use": []}], derived={"x": "2 * value"}
        )


def test_a_future_return_cannot_come_in_as_an_input():
    future = market().returns.select("date", "asset", next=pl.col("ret").shift(-1).over("asset"))
    study = study_of(
        characteristics=[{"path": market().signals}, {"path": future, "use": []}], derived={"x": "value + next"}
    )
    with pytest.raises(InputError, match="'next' is the outcome itself"):
        outsample.run(study)
    jkp = future.rename({"date": "eom", "asset": "id", "next": "ret_exc_lead1m"})
    with pytest.raises(InputError, match="looks ahead"):
        checked(market().returns, {"path": jkp, "use": []}, derived={"x": "ret_exc_lead1m"})


def test_a_derived_copy_of_a_column_gives_the_same_run():
    plain = outsample.run(study_of(characteristics={"path": market().signals, "use": ["value"]}))
    derived = outsample.run(study_of(characteristics={"path": market().signals, "use": []}, derived={"v": "value"}))
    assert_same(plain.forecasts, derived.forecasts)
    assert derived.summary["settings"]["derived.v"] == "value"
