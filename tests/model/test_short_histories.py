"""Loadings on histories that are short beside the number of factors."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import panel_of

from outsample._core.dates import last_trading_day, month_end
from outsample.risk import LoadingMethod, frozen_loadings
from outsample.schedule import Schedule


@dataclass
class BalancedRows:
    """Every asset at every formation."""

    history: SimpleNamespace
    periods: np.ndarray
    edges: np.ndarray
    asset: np.ndarray

    def __len__(self):
        return len(self.asset)


@pytest.mark.parametrize(
    ("every", "months_each", "factor_count"), [("quarter", 3, 3), ("quarter", 3, 5), ("month", 1, 14)]
)
def test_an_assets_first_own_fit_is_not_far_worse_than_the_typical_loadings(every, months_each, factor_count):
    periods = 30
    assets = 300
    true_spread = 0.4
    random = np.random.default_rng(0)
    true = random.normal(0.3, true_spread, (assets, factor_count))
    factors = random.normal(0, 0.035 * months_each**0.5, (periods, factor_count))
    excess = factors @ true.T + random.normal(0, 0.1 * months_each**0.5, (periods, assets))
    months = 362 + months_each * np.arange(periods)
    schedule = Schedule(every, last_trading_day(months), month_end(months))
    rows = BalancedRows(
        history=SimpleNamespace(schedule=schedule, assets=range(assets)),
        periods=np.arange(periods),
        edges=assets * np.arange(periods + 1),
        asset=np.tile(np.arange(assets), periods),
    )

    loadings = frozen_loadings(rows, excess.ravel(), factors, LoadingMethod()).reshape(periods, assets, -1)

    # Giving every asset the true mean would miss by `true_spread`.
    errors = np.sqrt(((loadings - true) ** 2).mean(axis=(1, 2)))
    # The first two pooled fits of a sample are nearly exact in time, and noisy whatever the method.
    assert np.nanmax(errors) < 2.5 * true_spread
    assert errors[factor_count + 3 :].max() < 1.2 * true_spread
    assert errors[-1] < true_spread


@pytest.mark.parametrize(("every", "names"), [("day", 120), ("week", 300)])
def test_a_column_that_starts_in_mid_year_does_not_blow_up_the_loadings(every, names):
    """The column is each name's true market beta, and no name has a fit of its own, so the column alone hedges."""
    random = np.random.default_rng(0)
    days = pd.bdate_range("2016-01-01", "2019-12-31")
    beta = random.normal(1, 0.4, names)
    market = random.normal(0, 0.01, len(days))
    returns = pd.DataFrame(np.outer(market, beta) + random.normal(0, 0.01, (len(days), names)), days).add_prefix("S")
    column = (0 * returns + beta).loc["2018-07":]
    factors = pd.DataFrame({"date": days, "Mkt": market})

    panel = panel_of(returns, column, factors=factors, schedule={"every": every}, model={"pooled_months": 600})

    next_year = panel.filter(pl.col("date").dt.year() == 2019)
    true_noise = 0.01 * (5 if every == "week" else 1) ** 0.5
    assert next_year["residual"].std() == pytest.approx(true_noise, rel=0.05)
