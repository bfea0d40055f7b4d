import datetime as dt

import numpy as np
import polars as pl
import pytest
from helpers import assert_same, by_month, checked, flat_returns, market, month_ends, panel_of, write

from outsample import InputError
from outsample.features import winsorize


def daily(first="2019-01-02", last="2021-06-30", assets=("A", "B")):
    days = np.arange(np.datetime64(first), np.datetime64(last) + np.timedelta64(1, "D"))
    days = days[np.is_busday(days)]
    prices = 50 * np.exp(np.random.default_rng(0).normal(0, 0.01, (len(assets), len(days))).cumsum(axis=1))
    return pl.DataFrame(
        {
            "date": np.tile(days, len(assets)),
            "asset": np.repeat(assets, len(days)),
            "adj_close": prices.ravel(),
            "volume": 1000.0,
        }
    )


def changed(frame, when, **columns):
    hit = (pl.col("asset") == "A") & when
    return frame.with_columns(**{name: pl.when(hit).then(value).otherwise(name) for name, value in columns.items()})


def on(day):
    return pl.col("date") == dt.date.fromisoformat(day)


def test_the_outcome_is_next_months_return_over_the_risk_free_rate():
    prices = daily()
    factors = pl.DataFrame(
        {"date": month_ends("2019-01", 30), "market": np.linspace(-0.05, 0.05, 30), "RF": np.arange(30) / 1e4}
    )
    closes = dict(prices.filter(asset="A").select("date", "adj_close").iter_rows())
    expected = closes[dt.date(2019, 6, 28)] / closes[dt.date(2019, 5, 31)] - 1 - 0.0005
    assert by_month(panel_of(prices, factors=factors), "outcome")["2019-05"] == pytest.approx(expected)


@pytest.mark.parametrize("frame", [daily(), flat_returns("2019-01", 30, ("A", "B"))], ids=["prices", "returns"])
def test_a_gap_is_a_gap(frame):
    march = (pl.col("asset") == "A") & (pl.col("date").dt.strftime("%Y-%m") == "2020-03")
    outcomes = by_month(panel_of(frame.filter(~march)), "outcome")
    assert outcomes["2020-02"] is None
    assert "2020-03" not in outcomes
    assert outcomes["2020-05"] == pytest.approx(by_month(panel_of(frame), "outcome")["2020-05"])


@pytest.mark.parametrize(
    ("last", "formation"),
    [("2021-06-29", "2021-04"), ("2021-06-30", "2021-05"), ("2021-05-28", "2021-04"), ("2018-03-29", "2018-02")],
)
def test_a_month_covered_in_part_is_left_out_but_holidays_are_not_missed(last, formation):
    assert max(by_month(panel_of(daily("2017-01-03", last)), "outcome")) == formation


def test_a_first_month_of_returns_that_starts_late_is_left_out():
    returns = daily("2019-01-15").with_columns(ret=pl.col("adj_close").pct_change().over("asset")).drop("adj_close")
    assert min(by_month(panel_of(returns), "reversal_1")) == "2019-02"


@pytest.mark.parametrize("bad", [{"adj_close": -3.0}, {"adj_close": 0.0}, {"adj_close": 4000.0, "volume": 0.0}])
def test_a_bad_price_is_missing(bad):
    assert_same(panel_of(changed(daily(), on("2020-03-11"), **bad)), panel_of(daily()))


def test_a_series_without_volumes_keeps_its_prices():
    assert_same(panel_of(changed(daily(), pl.lit(True), volume=0.0)), panel_of(daily()))


def test_a_stale_price_cannot_be_bought_at():
    outcomes = by_month(panel_of(changed(daily(), on("2020-03-31"), volume=0.0)), "outcome")
    assert "2020-03" not in outcomes
    assert outcomes["2020-02"] is not None


def test_a_break_has_no_return_and_bars_twelve_months_unless_overruled():
    jumped = changed(daily(), pl.col("date") >= dt.date(2020, 3, 11), adj_close=pl.col("adj_close") * 6)
    result = checked(jumped)
    outcomes = by_month(result.panel, "outcome")
    assert outcomes["2020-02"] is None
    assert [month for month in outcomes if month > "2020-02"] == ["2021-03", "2021-04", "2021-05"]
    assert result.audit.breaks.select("asset", "date").rows() == [("A", dt.date(2020, 3, 11))]
    kept = panel_of(jumped, universe={"keep_breaks": [{"asset": "A", "date": "2020-03-11"}]})
    assert by_month(kept, "outcome")["2020-02"] > 4
    with pytest.raises(InputError, match="has no break"):
        checked(jumped, universe={"keep_breaks": [{"asset": "B", "date": "2020-03-11"}]})


def test_a_crash_is_kept_and_monthly_prices_break_at_ten():
    crashed = changed(daily(), pl.col("date") >= dt.date(2020, 3, 11), adj_close=pl.col("adj_close") / 50)
    assert by_month(panel_of(crashed), "outcome")["2020-02"] < -0.97
    prices = pl.DataFrame({"date": month_ends("2020-01", 5), "asset": "A", "adj_close": [1.0, 1, 8, 88, 88]})
    others = prices.with_columns(asset=pl.lit("B"), adj_close=1.0)
    assert by_month(panel_of(pl.concat([prices, others])), "outcome") == {"2020-02": 7.0, "2020-03": None}


def test_the_floor_needs_the_price_as_traded():
    cheap = daily().with_columns(adj_close=pl.col("adj_close") / 100, close=pl.col("adj_close") / 100)
    result = checked(cheap)
    assert result.panel.height == panel_of(daily()).height
    assert any("floor of 5 was skipped" in warning for warning in result.warnings)
    with pytest.raises(InputError, match="no row is left after the step 'Price of at least 5'"):
        checked(cheap.with_columns(price="close"))


def test_membership_is_judged_at_formation_and_matches_spellings():
    members = write("members.csv", "ticker,start_date,end_date\nBRK.B,2018-03-15,2018-06-10\nGONE,2018-01-01,\n")
    result = checked(flat_returns(months=12, assets=("BRK-B", "C")), universe={"membership": members})
    assert result.panel.select(pl.col("date").dt.month(), "asset").rows() == [(month, "BRK-B") for month in (3, 4, 5)]
    assert result.audit.coverage["share"].item() == pytest.approx(3 / 14)
    assert "under 95% of the members have prices" in result.warnings[-2]


def test_only_a_file_that_nobody_leaves_gets_the_survival_warning():
    assert not checked(market().returns).audit.flaws
    lasted = market().returns.filter(pl.col("date").max().over("asset") == pl.col("date").max())
    assert "biased by survival" in checked(lasted).warnings[0]


def test_a_list_of_todays_members_gets_the_survival_warning_too():
    returns = market().returns
    spells = returns.group_by("asset").agg(start=pl.col("date").min(), end=pl.col("date").max())
    today = spells.filter(pl.col("end") == pl.col("end").max()).with_columns(end=pl.lit(None, pl.Date))
    assert not checked(returns, universe={"membership": spells}).audit.flaws
    assert "ever leave the universe (0.0% a year)" in checked(returns, universe={"membership": today}).warnings[0]


def test_winsorizing_clips_each_month_at_numpys_quantiles():
    values = np.random.default_rng(0).standard_t(3, 500)
    values[7] = np.nan
    expected = [part.clip(*np.nanquantile(part, [0.01, 0.99])) for part in (values[:200], values[200:])]
    np.testing.assert_allclose(winsorize(values, np.array([0, 200, 500]), 0.01), np.concatenate(expected))


def test_deletion_is_counted_by_column_and_medians_are_an_option():
    returns = flat_returns(months=3, assets=("A", "B", "C", "D"))
    signals = returns.select(
        "date", "asset", a=pl.col("asset").replace_strict({"A": 1.0, "B": 2.0, "C": 9.0}, default=None), b=1.0
    )
    result = checked(returns, signals)
    assert result.audit.missing.select("column", "missing", "only").rows() == [("a", 2, 2), ("b", 0, 0)]
    assert result.audit.funnel["rows"].to_list() == [12, 8, 6, 6]
    filled = checked(returns, signals, universe={"missing": "median"})
    assert filled.panel.filter(asset="D")["a"].to_list() == [2.0, 2.0]
    assert "Filled 2 missing values with the median of its date." in filled.warnings
    with pytest.raises(InputError, match=r"No row is left .* 'b' \(75%\), 'a' \(25%\).*median"):
        checked(returns, signals.with_columns(b=pl.when(pl.col("a").is_null()).then(1.0)))


def test_ranks_and_dummies():
    returns = flat_returns(months=2, assets=("A", "B", "C", "D"))
    signals = returns.select(
        "date",
        "asset",
        size=pl.Series([5.0, 1e9, 5.0, -1.0]).gather([0, 0, 1, 1, 2, 2, 3, 3]),
        sector=pl.col("asset").replace({"B": "A"}),
        code=7,
    )
    panel = panel_of(returns, {"path": signals, "transform": "rank", "categorical": ["code"]})
    assert panel.drop("date", "asset", "outcome", "residual").to_dict(as_series=False) == {
        "size": [0.0, 0.375, 0.0, -0.375],
        "sector=A": [1, 1, 0, 0],
        "sector=C": [0, 0, 1, 0],
        "sector=D": [0, 0, 0, 1],
        "code=7": [1, 1, 1, 1],
    }


def test_a_factor_file_that_ends_early_reports_the_months_lost():
    result = checked(market().returns, factors=market().factors.head(-5))
    assert any("lacks 5 months that the returns cover (2020-08 to 2020-12)" in each for each in result.warnings)
    with pytest.raises(InputError, match=r"\(1989-01 to 2000-12\) have no month in common .*2009-01 to 2020-12"):
        checked(market().returns, factors=market(last_year=2000).factors)
