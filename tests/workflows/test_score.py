import numpy as np
import pandas as pd
import polars as pl
import pytest

import outsample
from outsample import stats


def test_ragged_series_are_scored_on_their_own_dates_and_ranked_on_common_ones():
    returns = pd.DataFrame(
        np.random.default_rng(0).normal(0.002, 0.03, (240, 12)), pd.date_range("2000-01", periods=240, freq="ME")
    ).add_prefix("=s")
    returns.iloc[:40, 0] = returns.iloc[:40, 1] = returns.iloc[:40, 2] = returns.iloc[:200, 3] = np.nan
    result = outsample.score(returns, "out")
    row = result.table.filter(name="=s0").row(0, named=True)
    assert (row["periods"], row["sharpe"]) == (200, pytest.approx(stats.sharpe(returns["=s0"], 12)))
    assert row["deflated_sharpe"] == pytest.approx(stats.deflated_sharpe(returns["=s0"], 12).probability, abs=0.01)
    assert result.summary["pbo"] == stats.pbo(returns.drop(columns="=s3")[40:]).probability
    long = (100 * returns).stack().dropna().rename("ret").rename_axis(["date", "strategy"])
    assert outsample.score(long.reset_index(), units="percent").table["sharpe"].to_list() == pytest.approx(
        result.table["sharpe"].to_list()
    )
    assert (result.folder / "scores.csv").read_text().splitlines()[1].startswith("'=s")
    assert outsample.score(returns[["=s0"]]).summary["pbo"] is None


def test_frenchs_file_is_scored_on_its_monthly_table_in_percent(tmp_path):
    percent = np.random.default_rng(0).normal(0.5, 4, (48, 2)).round(2)
    months = [f"{2000 + at // 12}{at % 12 + 1:02},{a},{b}" for at, (a, b) in enumerate(percent)]
    lines = ["Made from the 200401 CRSP database.", "", ",Mkt-RF,RF", *months, "", "Annual", ",Mkt-RF,RF", "2000,9,9"]
    (tmp_path / "french.csv").write_text("\n".join(lines))
    (market,) = outsample.score(tmp_path / "french.csv").table.to_dicts()
    assert market["periods"] == 48
    assert market["sharpe"] == pytest.approx(percent[:, 0].mean() / percent[:, 0].std(ddof=1) * 12**0.5)
    wealth = np.cumprod([1, *(1 + percent[:, 0] / 100)])
    assert abs(market["max_drawdown"]) == pytest.approx((1 - wealth / np.maximum.accumulate(wealth)).max())


def test_every_file_of_a_folder_is_scored(tmp_path):
    dates = pd.date_range("2000-01-31", periods=48, freq="ME", name="date")
    returns = pd.DataFrame(np.random.default_rng(0).normal(0.005, 0.04, (48, 2)).round(4), dates, ["a", "b"])
    (folder := tmp_path / "years").mkdir()
    for year, rows in returns.groupby(dates.year):
        rows.to_csv(folder / f"{year}.csv")
    assert outsample.score(folder).table.equals(outsample.score(returns).table)


@pytest.mark.parametrize(("units", "scale", "mark"), [("decimal", 1, -99), ("percent", 100, -99.99)])
def test_a_mark_for_missing_is_not_scored_as_a_loss(units, scale, mark):
    returns = pd.DataFrame(
        np.random.default_rng(0).normal(0, 0.03, (60, 2)) * scale,
        pd.date_range("2015-01", periods=60, freq="ME"),
        ["a", "b"],
    )
    returns.iloc[3, 1] = mark
    with pytest.raises(outsample.InputError, match=r"b returns .*% \(2015-04-30\), which is how some vendors mark"):
        outsample.score(returns, units=units)


@pytest.mark.parametrize("months", [1, 3, 12])
def test_overlapping_returns_seldom_pass_and_a_true_mean_still_does(months):
    total = np.random.default_rng(months).normal(0, 0.02, (240 + months, 1000)).cumsum(axis=0)
    returns = pd.DataFrame(total[months:] - total[:-months], pd.date_range("2000-01", periods=240, freq="ME"))
    assert (outsample.score(returns.add_prefix("s")).table["probabilistic_sharpe"] > 0.95).mean() < 0.06
    assert outsample.score(returns[[0]].add_prefix("s") + 0.008 * months).summary["verdict"] == "skill"


def test_a_series_that_rests_on_a_few_returns_is_in_doubt():
    returns = pd.DataFrame({"lucky": np.tile([-0.01, 0.01], 120)}, pd.date_range("2000-01", periods=240, freq="ME"))
    returns.iloc[::30] = 0.3
    result = outsample.score(returns)
    assert (result.summary["verdict"], result.summary["doubts"]) == ("in doubt", ["few outcomes"])
    assert "in doubt" in result.page.headline


@pytest.mark.parametrize(("weekmask", "per_year"), [("1111100", 252), ("1111110", 302), ("1111111", 365)])
def test_a_year_has_as_many_days_as_on_a_schedule(weekmask, per_year):
    days = np.busday_offset("2020-01-06", np.arange(500), weekmask=weekmask)
    returns = np.random.default_rng(0).normal(0.001, 0.01, len(days))
    result = outsample.score(pl.DataFrame({"date": days, "mine": returns}))
    assert result.periods_per_year == per_year
    assert result.sharpe == pytest.approx(returns.mean() / returns.std(ddof=1) * per_year**0.5)
