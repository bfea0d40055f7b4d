"""The panel on schedules other than the month, against plain pandas."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_same, panel_of, scrambled_after
from numpy.testing import assert_allclose

from outsample.features import BUILTINS

DAYS = {
    "five days": pd.bdate_range("2015-01-01", "2020-12-31"),
    "seven days": pd.date_range("2015-01-01", "2020-12-31"),
    "weekly": pd.date_range("2015-01-01", "2020-12-31", freq="W-FRI"),
}
CASES = [
    ("five days", "day"),
    ("five days", "week"),
    ("five days", 10),
    ("five days", 42),
    ("five days", "quarter"),
    ("seven days", "day"),
    ("seven days", "week"),
    ("seven days", 7),
    ("weekly", "week"),
    ("weekly", "quarter"),
]
SOME_SCHEDULES = ["day", "week", 10, "quarter"]
SIZE = {"builtin": ["size"], "transform": "none"}


@cache
def rows_of(bars):
    random = np.random.default_rng(0)
    days = DAYS[bars]
    rows = pd.DataFrame({"date": np.tile(days, 3), "asset": np.repeat(list("ABC"), len(days))})
    rows["adj_close"] = 50 * np.exp(random.normal(0, 0.01, (3, len(days))).cumsum(axis=1)).ravel()
    rows["close"] = 1.3 * rows["adj_close"]
    rows["volume"] = random.integers(1000, 9000, len(rows)).astype(float)
    rows["market_cap"] = 1e6 * rows["close"]
    return rows


def factors_of(bars):
    return pd.DataFrame({"date": DAYS[bars], "Mkt": np.random.default_rng(1).normal(0, 0.01, len(DAYS[bars]))})


def closes_of(bars, every):
    """The last bar of each period, by the date that labels the period."""
    days = DAYS[bars].to_series()
    if every == "day" or isinstance(every, int):
        step = 1 if every == "day" else every
        return days.iloc[step - 1 :: step]
    closes = days.resample({"week": "W-SUN", "month": "ME", "quarter": "QE"}[every]).last()
    if every == "week":
        closes.index = closes.to_numpy()
    return closes


def periods_in(months, bars, every):
    days = 365 if bars == "seven days" else 252
    per_year = days / every if isinstance(every, int) else {"day": days, "week": 52, "month": 12}[every]
    return round(months * per_year / 12)


def panel_on(every, characteristics=SIZE, bars="five days", **sections):
    return panel_of(rows_of(bars), characteristics, schedule={"every": every}, **sections)


def column_of(panel, name, asset="A"):
    return panel.filter(asset=asset).to_pandas().set_index("date")[name]


@pytest.mark.parametrize(("bars", "every"), CASES)
def test_the_outcome_and_every_builtin_match_pandas(bars, every):
    names = [name for name in BUILTINS if (name, bars) != ("max_return", "weekly")]
    panel = panel_on(every, {"builtin": names, "transform": "none"}, bars, factors=factors_of(bars))
    quotes = rows_of(bars).query("asset == 'B'").set_index("date")
    prices = quotes["adj_close"]
    formations = closes_of(bars, every)
    outcome = column_of(panel, "outcome", "B")
    assert outcome.index.isin(formations.index).all()
    assert_allclose(outcome, prices[formations].pct_change().shift(-1)[formations[outcome.index]], atol=1e-12)

    # Characteristics come from periods of at most a month.
    finer = {"quarter": "month", 42: 21}.get(every, every)
    date = outcome.index[-2]
    closes = pd.DatetimeIndex(closes_of(bars, finer))
    closes = closes[closes <= formations[date]]

    def span(months):
        return periods_in(months, bars, finer)

    def since(series, months):
        return series[(series.index > closes[-1 - span(months)]) & (series.index <= closes[-1])]

    def gain(start, stop):
        return level.iloc[-1 - stop] / level.iloc[-1 - start] - 1

    level = prices[closes]
    finest = level if bars == "weekly" else prices
    dollars = quotes["close"] * quotes["volume"]
    impact = since(prices.pct_change().abs() / dollars, 12)
    market = since((1 + factors_of(bars).set_index("date")["Mkt"]).cumprod()[closes].pct_change(), 24)
    returns = since(level.pct_change(), 24)
    beta, intercept = np.polyfit(market, returns, 1)
    expected = {
        "momentum_12_1": gain(span(12), span(1)),
        "momentum_6_1": gain(span(6), span(1)),
        "reversal_1": gain(span(1), 0),
        "reversal_60_13": gain(span(60), span(12)),
        "volatility": since(finest.pct_change(), 12).std(),
        "beta": beta,
        "residual_volatility": (returns - beta * market - intercept).std(ddof=2),
        "max_return": since(prices.pct_change(), 1).max(),
        "high_52_week": level.iloc[-1] / since(finest, 12).max() - 1,
        "seasonality": np.mean([gain(span(12 * years), span(12 * years) - span(1)) for years in range(1, 6)]),
        "size": np.log(quotes["market_cap"][closes[-1]]),
        "dollar_volume": np.log1p(since(dollars, 1).mean() / (5 if bars == "weekly" else 1)),
        "amihud": np.log1p(1e9 * impact.groupby(closes.searchsorted(impact.index)).mean().mean()),
    }
    row = panel.filter(asset="B", date=date.date()).select(names).row(0, named=True)
    assert row == pytest.approx({name: expected[name] for name in names}, rel=1e-7, abs=1e-10)


@pytest.mark.parametrize("every", SOME_SCHEDULES)
def test_derived_windows_count_months(every):
    derived = {"before": "lag(market_cap, 6)", "usual": "mean(market_cap, 3)", "gain": "compound(ret, 2)"}
    panel = panel_on(every, derived=derived)
    finer = "month" if every == "quarter" else every
    closes = closes_of("five days", finer)
    cap = rows_of("five days").query("asset == 'A'").set_index("date")["market_cap"][closes].set_axis(closes.index)
    expected = {
        "before": cap.shift(periods_in(6, "five days", finer)),
        "usual": cap.rolling(periods_in(3, "five days", finer)).mean(),
        "gain": cap.pct_change(periods_in(2, "five days", finer)),
    }
    for name, values in expected.items():
        column = column_of(panel, name)
        assert_allclose(column, values[column.index], atol=1e-10)


def formation_days(every):
    """Each formation's close, without the last, which has no outcome."""
    return closes_of("five days", every).iloc[: -2 if every == "week" else -1]


def assert_latest_known(panel, every, usable_from):
    """The column `x` numbers the rows of a table, and must be the last that was usable at each close."""
    latest = pd.Series(np.searchsorted(usable_from, formation_days(every), "right") - 1, formation_days(every).index)
    column = column_of(panel, "x")
    assert column.index.tolist() == latest.index[latest >= 0].tolist()
    assert column.tolist() == latest[latest >= 0].tolist()


def numbered(**dates):
    table = pd.DataFrame(dates).assign(asset="A")
    return table.assign(x=np.arange(len(table), dtype=float))


@pytest.mark.parametrize("every", SOME_SCHEDULES)
def test_a_filing_counts_from_the_first_close_after_its_day(every):
    filed = pd.date_range("2015-06-01", "2020-12-31", freq="17D")
    assert_latest_known(panel_on(every, numbered(filed=filed)), every, filed + pd.Timedelta(days=1))


@pytest.mark.parametrize("every", ["day", "week", 10])
def test_accounts_wait_for_the_later_of_their_lag_and_their_filing(every):
    ends = pd.date_range("2015-03-31", "2020-09-30", freq="QE")
    filed = ends + pd.to_timedelta(np.where(np.arange(len(ends)) % 3, 40, 150), "D")
    usable_from = np.maximum(ends + pd.offsets.MonthEnd(4), filed + pd.Timedelta(days=1))
    assert_latest_known(panel_on(every, numbered(period_end=ends, filed=filed)), every, usable_from)


@pytest.mark.parametrize("every", ["day", "week", 10])
@pytest.mark.parametrize("dated", ["MS", "ME"])
def test_a_monthly_table_counts_from_the_end_of_its_month(every, dated):
    dates = pd.date_range("2015-06-01", "2020-12-31", freq=dated)
    assert_latest_known(panel_on(every, numbered(date=dates)), every, dates + pd.offsets.MonthEnd(0))


@pytest.mark.parametrize(
    ("every", "table_every", "days_later"),
    [("day", "day", 0), ("week", "week", 0), (3, 3, 0), ("week", "day", 1), ("day", "week", 1), (4, "week", 1)],
)
def test_only_a_table_at_the_schedules_pace_counts_on_its_own_day(every, table_every, days_later):
    dates = closes_of("five days", table_every).index
    assert_latest_known(panel_on(every, numbered(date=dates)), every, dates + pd.Timedelta(days=days_later))


@pytest.mark.parametrize("every", ["month", "quarter"])
def test_a_month_that_closes_on_its_last_weekly_bar_cannot_know_its_last_days(every):
    dates = pd.date_range("2015-01-01", "2020-12-31", freq="BME")
    members = pd.DataFrame({"asset": ["A"], "start": ["2016-03-29"], "end": ["2030-01-01"]})
    column = column_of(panel_on(every, numbered(date=dates), "weekly", universe={"membership": members}), "x")
    closes = closes_of("weekly", every)["2016-04":].iloc[:-1]
    assert column.index.tolist() == closes.index.tolist()
    assert column.tolist() == (dates.searchsorted(closes, "right") - 1).tolist()


@pytest.mark.parametrize("every", SOME_SCHEDULES)
def test_members_and_sectors_are_those_at_each_close(every):
    start = pd.Timestamp("2016-04-06")
    end = pd.Timestamp("2018-09-26")
    members = pd.DataFrame(
        {"asset": list("ABC"), "start": [start, *DAYS["five days"][[0, 0]]], "end": [end, None, None]}
    )
    moved = pd.Timestamp("2017-07-05")
    sectors = pd.DataFrame(
        {"asset": list("ABCA"), "start": [*DAYS["five days"][[0, 0, 0]], moved], "sector": list("xxyy")}
    )
    panel = panel_on(every, universe={"membership": members, "sectors": sectors}, model={"sector_neutral": True})
    closes = formation_days(every)
    closes = closes[closes.between(start, end)]
    size = np.log(rows_of("five days").pivot(index="date", columns="asset", values="market_cap").loc[closes])
    column = column_of(panel, "size")
    assert column.index.tolist() == closes.index.tolist()
    assert_allclose(column, (size["A"] - size["B"].where(size.index < moved, size["C"])) / 2, atol=1e-9)


@pytest.mark.parametrize("every", ["day", "week"])
def test_revisions_count_from_the_end_of_their_month(every):
    revisions = pd.DataFrame({"asset": "A", "anndats": pd.to_datetime(["2017-03-08", "2017-05-31"]), "analyst": [1, 2]})
    counts = column_of(panel_on(every, {"path": revisions, "house": "revision_breadth"}), "revision_breadth")
    assert counts.index[0] == pd.Timestamp("2017-03-31")
    # The second came on the day of May's close, too late for it.
    assert set(counts[:"2017-08-30"]) == {1}
    assert set(counts["2017-09-30":]) == {0}


@pytest.mark.parametrize(("bars", "every"), [("five days", 10), ("seven days", "day"), ("weekly", "week")])
def test_the_future_changes_nothing_in_the_panels_past(bars, every):
    last = closes_of(bars, every).iloc[-20].date()
    rows = pl.from_pandas(rows_of(bars)).cast({"date": pl.Date})
    signal = rows.select("date", "asset", x="volume")
    factors = pl.from_pandas(factors_of(bars)).cast({"date": pl.Date})

    def past(rows, signal, factors):
        sources = [{"builtin": ["default"]}, signal]
        derived = {"y": "zscore(std(x, 2)) * lag(ret, 1)"}
        panel = panel_of(rows, sources, factors=factors, derived=derived, schedule={"every": every})
        earned_later = pl.when(pl.col("date") < last).then(pl.col("outcome", "residual"))
        return panel.filter(pl.col("date") <= last).with_columns(earned_later)

    changed = [scrambled_after(table, last) for table in (rows, signal, factors)]
    assert_same(past(*changed), past(rows, signal, factors), 0)


@pytest.mark.parametrize(
    ("calendar", "holiday"), [("XNSE", "2020-05-01"), ("XETR", "2020-05-01"), ("XETR", "2019-12-31")]
)
def test_a_period_of_a_named_calendar_closes_before_its_holiday(calendar, holiday):
    rows = rows_of("five days").query("date >= '2019-10'")
    every = "week" if holiday == "2020-05-01" else "day"
    panel = panel_of(rows, SIZE, schedule={"every": every, "calendar": calendar})
    outcome = column_of(panel, "outcome")
    close = pd.Timestamp(holiday) - pd.Timedelta(days=1)
    following = outcome.index[outcome.index.get_loc(close) + 1]
    prices = rows.query("asset == 'A'").set_index("date")["adj_close"]
    assert following > pd.Timestamp(holiday)
    assert outcome[close] == pytest.approx(prices[following] / prices[close] - 1)


def test_a_wide_frame_and_a_series_give_the_long_tables_panel():
    rows = rows_of("five days")[["date", "asset", "adj_close"]]
    signal = rows_of("five days")[["date", "asset", "volume"]].rename(columns={"volume": "x"})
    weekly = {"every": "week"}
    expected = panel_of(rows, signal, schedule=weekly)
    wide = rows.pivot(index="date", columns="asset", values="adj_close")
    assert_same(panel_of(wide, signal.set_index(["date", "asset"])["x"], schedule=weekly), expected)
    assert_same(panel_of(rows.set_index(["date", "asset"])["adj_close"], signal, schedule=weekly), expected)


@pytest.mark.parametrize("every", ["week", "month"])
def test_a_daily_table_dated_by_formation_gives_each_close_its_own_row(every):
    table = rows_of("five days")[["date", "asset"]].assign(tick=lambda rows: rows["date"].dt.day_of_year)
    panel = panel_on(every, {"path": table, "timing": "formation", "transform": "none"})
    closes = closes_of("five days", every).loc[pd.to_datetime(panel["date"])]
    assert panel.height > 200
    assert_allclose(panel["tick"], closes.dt.day_of_year)
