import numpy as np
import pandas as pd
import pytest

import outsample
from outsample import InputError, Study
from outsample.synthetic import simulate_bars


def wide(table, column):
    return table.to_pandas().pivot(index="date", columns="asset", values=column)


@pytest.mark.parametrize(("frequency", "days_per_week", "ic"), [("day", 5, 0.1), ("day", 7, 0.0), ("week", 5, 0.1)])
def test_the_signal_has_the_monthly_ic_that_was_asked_for(frequency, days_per_week, ic):
    market = simulate_bars(200, 6, ic, days_per_week=days_per_week, frequency=frequency)
    assert market.returns["date"].n_unique() / 6 == pytest.approx(
        52.2 * (days_per_week if frequency == "day" else 1), rel=0.01
    )
    ahead = wide(market.returns, "adj_close").resample("ME").last().pct_change().shift(-1)
    for name, expected in (("signal", ic), ("noise", 0)):
        signal = wide(market.signals, name).resample("ME").last()
        assert signal.corrwith(ahead, axis=1).mean() == pytest.approx(expected, abs=0.025)


def test_betas_vary_and_the_factors_are_autocorrelated():
    market = simulate_bars(60, 8)
    factors = market.factors.to_pandas().set_index("date")[market.hedged][1:]
    returns = wide(market.returns, "adj_close").pct_change()[1:].dropna(axis=1)
    betas = np.linalg.lstsq(factors.assign(constant=1), returns)[0][0]
    assert (betas.mean(), betas.std()) == pytest.approx((1, 0.4), abs=0.15)
    assert factors["Mkt-RF"].autocorr() == pytest.approx(0.1, abs=0.06)


def test_closes_and_opens_bounce_independently_around_the_same_true_prices():
    true = simulate_bars(50, 2, opens=True).returns
    noisy = simulate_bars(50, 2, bounce=0.01, opens=True).returns
    errors = pd.DataFrame({name: noisy[name] / true[name] - 1 for name in ("adj_close", "close", "open")})
    np.testing.assert_allclose(errors.abs(), 0.01)
    assert errors.corr()["close"].tolist() == pytest.approx([1, 1, 0], abs=0.03)
    assert true.drop("open").equals(simulate_bars(50, 2).returns)
    day = wide(true, "close") / wide(true, "open") - 1
    night = (1 + wide(true, "adj_close").pct_change()) / (1 + day) - 1
    assert abs(day.stack().corr(night.stack())) < 0.06


def test_weekly_bars_are_the_daily_market_on_fridays():
    daily = simulate_bars(20, 1, opens=True, last_year=2021).returns
    weekly = simulate_bars(20, 1, opens=True, last_year=2021, frequency="week").returns
    for column, how in (("adj_close", "last"), ("volume", "sum")):
        expected = wide(daily, column).resample("W-FRI").agg(how, min_count=1)
        np.testing.assert_allclose(wide(weekly, column), expected)
    opens = [wide(bars, "open") * wide(bars, "adj_close") / wide(bars, "close") for bars in (daily, weekly)]
    np.testing.assert_allclose(opens[0].resample("W-FRI").first(), opens[1])
    assert weekly["delisting_ret"].count() == 1


def test_names_leave_with_a_delisting_return_and_a_study_has_no_doubt_about_survivors():
    market = simulate_bars(60, 10)
    last_rows = market.returns.group_by("asset").last()
    left = last_rows.filter(last_rows["date"] < market.factors["date"].max())
    assert left.height == left["delisting_ret"].count() == market.returns["delisting_ret"].count() == 30
    result = outsample.check(Study(returns=market.returns, factors=market.factors, characteristics=market.signals))
    assert not [warning for warning in result.warnings if "surviv" in warning]


@pytest.mark.parametrize("bad", [{"frequency": "month"}, {"days_per_week": 8}, {"ic": 1}, {"names": 0}, {"years": 0}])
def test_bad_settings_are_refused(bad):
    with pytest.raises(InputError):
        simulate_bars(**bad)
