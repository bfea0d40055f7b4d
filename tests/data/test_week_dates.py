"""Weekly bars that are dated at the start of their week."""

import polars as pl
import pytest
from helpers import panel_of

from outsample import InputError
from outsample.synthetic import simulate_bars

MOMENTUM = {"builtin": ["momentum_12_1"]}


@pytest.mark.parametrize("every", ["week", "month"])
@pytest.mark.parametrize("days_early", [4, 5])
def test_bars_dated_at_the_start_of_their_week_are_refused_beside_factors(every, days_early):
    market = simulate_bars(20, 4, frequency="week", last_year=2021)
    early = market.returns.with_columns(pl.col("date") - pl.duration(days=days_early))
    with pytest.raises(InputError, match="dated at the start of its week"):
        panel_of(early, MOMENTUM, factors=market.factors, schedule={"every": every})


def test_bars_that_really_close_on_mondays_are_hedged():
    market = simulate_bars(20, 4, last_year=2021)
    mondays = market.returns.drop("delisting_ret").filter(pl.col("date").dt.weekday() == 1)
    rows = panel_of(mondays, MOMENTUM, factors=market.factors, schedule={"every": "week"})
    assert set(pl.DataFrame(rows)["date"].dt.weekday()) == {1}


def test_bars_that_close_on_mondays_are_refused_beside_factors_that_close_on_fridays():
    market = simulate_bars(20, 4, last_year=2021)
    mondays = market.returns.drop("delisting_ret").filter(pl.col("date").dt.weekday() == 1)
    by_week = market.factors.group_by(week=pl.col("date").dt.truncate("1w"), maintain_order=True)
    fridays = by_week.agg(pl.col("date").last(), pl.exclude("date").sum()).drop("week")
    with pytest.raises(InputError, match="do not line up"):
        panel_of(mondays, MOMENTUM, factors=fridays, schedule={"every": "week"})
