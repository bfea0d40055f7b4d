"""What a position earns between fills, and pays to borrow, against plain loops over prices."""

import numpy as np
import pandas as pd
import pytest
from helpers import inputs_of
from numpy.testing import assert_allclose

from outsample import Study
from outsample.features import as_traded
from outsample.market import Fills

DAYS = pd.bdate_range("2018-09-03", "2020-03-31")


def quotes_with_halts(has_opens):
    """Rows of six names. Single days and some opens are missing, B is halted over a year's end, and C leaves."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"date": np.tile(DAYS, 6), "asset": np.repeat(list("ABCDEF"), len(DAYS))})
    rows["close"] = 50 * np.exp(random.normal(0, 0.02, (6, len(DAYS))).cumsum(axis=1)).ravel()
    rows["adj_close"] = rows["close"]
    rows["open"] = (rows["close"] * random.uniform(0.98, 1.02, len(rows))).mask(random.random(len(rows)) < 0.2)
    missing = rows["asset"].isin(["A", "B"]) & (random.random(len(rows)) < 0.15)
    missing |= (rows["asset"] == "B") & rows["date"].between("2019-12-18", "2020-01-20")
    missing |= (rows["asset"] == "C") & (rows["date"] > "2019-06-12")
    return rows[~missing] if has_opens else rows[~missing].drop(columns="open")


def held_return(quotes, formed, ends, valued):
    """`quotes` has an open and a close by date. Nothing after `valued` counts."""
    first_day = DAYS[DAYS.get_loc(formed) + 1]
    if first_day not in quotes:
        return np.nan
    entry_open, entry_close = quotes[first_day]
    value = np.nan if np.isnan(entry_open) else entry_close
    for day, (at_open, at_close) in quotes.items():
        if first_day < day <= valued:
            value = at_open if day > ends and not np.isnan(at_open) else at_close
            if day > ends:
                break
    return value / (entry_close if np.isnan(entry_open) else entry_open) - 1


@pytest.mark.parametrize(("every", "has_opens"), [("day", True), ("week", True), ("month", True), ("week", False)])
def test_traded_outcomes_run_from_fill_to_fill_and_stop_at_a_years_end(every, has_opens):
    rows = quotes_with_halts(has_opens)
    builtin = {"builtin": ["reversal_1"]}
    inputs = inputs_of(Study(returns=rows, characteristics=builtin, schedule={"every": every}, cuts={"holdout": False}))
    panel = as_traded(inputs.built.panel, Fills.of(inputs.universe, at_same_close=False), None)
    closes = pd.DatetimeIndex(panel.schedule.closes.astype("datetime64[D]"))
    last_of_year = closes.to_series().groupby(closes.year).transform("max").tolist()
    quotes = {name: {} for name in panel.assets}
    for row in rows.itertuples():
        quotes[row.asset][row.date] = getattr(row, "open", np.nan), row.close
    expected = [
        held_return(quotes[panel.assets[asset]], closes[period], closes[period + 1], last_of_year[period + 1])
        for asset, period in zip(panel.asset, panel.period, strict=True)
    ]
    assert 0 < np.isnan(expected).mean() < 0.2
    assert_allclose(panel.outcome, expected, atol=1e-7)


@pytest.mark.parametrize("every", ["day", "week", "quarter"])
def test_a_borrow_fee_counts_from_the_close_after_it_was_published(every):
    published = pd.date_range("2018-10-03", "2020-03-31", freq="11D")
    fees = pd.DataFrame({"date": published, "asset": "D", "fee": 0.01 * (1 + np.arange(len(published)))})
    study = Study(
        returns=quotes_with_halts(has_opens=False),
        characteristics={"builtin": ["reversal_1"]},
        schedule={"every": every},
        costs={"borrow": fees},
        cuts={"holdout": False},
    )
    inputs = inputs_of(study)
    history = inputs.universe.history
    closes = pd.DatetimeIndex(history.schedule.closes.astype("datetime64[D]"))
    assert_allclose(history.as_table(inputs.borrow_fee)[:-1, 3], 0.01 * published.searchsorted(closes), atol=1e-7)
