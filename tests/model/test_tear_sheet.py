import numpy as np
import pandas as pd
import pytest
from helpers import daily_market

from outsample import InputError, stats, tear_sheet


@pytest.mark.parametrize("spacing", ["daily", "monthly", "irregular"])
def test_rank_ic_quantile_returns_and_turnover_agree_with_pandas(spacing, monkeypatch):
    monkeypatch.setattr("outsample.evaluation._tear_sheet._ROWS_AT_A_TIME", 300)
    random, prices = np.random.default_rng(0), daily_market(43, 2)
    picked = {
        "daily": np.arange(120),
        "monthly": np.arange(0, 500, 21),
        "irregular": np.sort(random.choice(500, 40, False)),
    }
    dates = prices.index[picked[spacing]]
    signal = pd.DataFrame(random.normal(size=(len(dates), 43)).cumsum(axis=0), dates, prices.columns)
    signal = signal.mask(random.random(signal.shape) < 0.1)
    groups = {name: "AB"[at % 2] for at, name in enumerate(prices.columns)}
    found = tear_sheet(signal, prices, (1, 5), 4, groups)
    quantile = signal.apply(lambda row: pd.qcut(row, 4, labels=False) + 1, axis=1)
    for period in (5, 1):
        forward = (prices.shift(-period) / prices - 1).loc[dates].where(signal.notna())
        own = found.dates.filter(period=period)
        np.testing.assert_allclose(own["rank_ic"], signal.corrwith(forward, axis=1, method="spearman"), atol=1e-6)
        for at in range(1, 5):
            np.testing.assert_allclose(
                own[f"quantile_{at}"], forward[quantile == at].mean(axis=1) - forward.mean(axis=1), atol=1e-12
            )
    top = quantile == 4
    assert found.quantiles["turnover"][3] == pytest.approx(
        ((top & (quantile.shift() != 4)).sum(axis=1) / top.sum(axis=1))[1:].mean()
    )
    assert found.summary["autocorrelation"] == pytest.approx(
        signal.rank(axis=1).corrwith(signal.rank(axis=1).shift(), axis=1).mean()
    )
    assert found.groups["rank_ic"][0] == pytest.approx(
        signal.iloc[:, ::2].corrwith(forward, axis=1, method="spearman").mean()
    )
    assert "Rank IC through time" in found.page.html()


def test_a_signal_dated_between_prices_is_entered_at_the_next():
    prices = daily_market(20, 1)
    known_by_monday = prices.pct_change().loc[prices.index.day_name() == "Monday"].dropna()
    on_saturday = known_by_monday.set_axis(known_by_monday.index - pd.Timedelta(days=2))
    assert abs(tear_sheet(on_saturday, prices, [1]).periods["rank_ic"][0]) < 0.15


def test_errors_allow_for_overlap():
    sums = pd.DataFrame(np.random.default_rng(0).normal(size=(252, 400))).rolling(12).sum().to_numpy()[12:]
    assert 0.85 < np.std([stats.mean_test(each, overlap=11).t for each in sums.T]) < 1.2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda prices: {"signal": prices.add_prefix("other")}, "No value of the signal has a price"),
        (lambda prices: {"signal": prices.to_numpy()}, "pandas frame"),
        (lambda prices: {"signal": prices.reset_index(drop=True)}, "dates of one kind"),
        (lambda _: {"periods": [-1]}, "whole numbers"),
        (lambda _: {"quantiles": 1}, "quantiles"),
    ],
)
def test_bad_input_names_its_cause(change, cause):
    prices = daily_market(20, 1)
    with pytest.raises(InputError, match=cause):
        tear_sheet(**{"signal": prices, "prices": prices} | change(prices))
