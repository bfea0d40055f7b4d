import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats as scipy_stats

from outsample import stats


def sample(periods):
    random = np.random.default_rng(periods)
    factors = random.normal(0.005, 0.04, (periods, 3))
    noise = np.convolve(random.normal(0, 0.02, periods + 2), [1, 0.5, 0.3], "valid")
    return 0.004 + factors @ [0.3, -0.2, 0.1] + noise, factors


@pytest.mark.parametrize(("periods", "lags"), [(60, 3), (240, 4), (700, 6)])
def test_alpha_has_the_newey_west_error_of_statsmodels(periods, lags):
    returns, factors = sample(periods)
    fit = sm.OLS(returns, sm.add_constant(factors)).fit(
        cov_type="HAC", cov_kwds={"maxlags": lags, "use_correction": True}
    )
    found = stats.alpha(returns, factors)
    assert (found.value, found.t) == pytest.approx((fit.params[0], fit.tvalues[0]), rel=1e-9)


def test_short_samples_get_students_t():
    returns, factors = sample(59)
    assert stats.alpha(returns, factors).t == pytest.approx(sm.OLS(returns, sm.add_constant(factors)).fit().tvalues[0])
    assert stats.mean_test(returns).t == pytest.approx(scipy_stats.ttest_1samp(returns, 0).statistic)


@pytest.mark.parametrize("series", [[0.01] * 100, [0.0] * 100, [0.01, 0.02], []])
def test_a_constant_or_tiny_series_has_no_t(series):
    assert np.isnan(stats.mean_test(series).t)


def test_the_best_of_thirty_passes_the_corrected_bar_at_the_stated_rate():
    best = np.random.default_rng(0).standard_t(100, (100_000, 30)).max(axis=1)
    assert (best > stats.critical_t(0.025, 100, 30)).mean() == pytest.approx(0.025, abs=0.0015)
    assert stats.critical_t(0.025, 10) == pytest.approx(2.228, abs=1e-3)


def test_sharpe_ignores_padding_and_is_undefined_without_risk():
    returns = np.random.default_rng(0).normal(0.001, 0.01, 250)
    expected = returns.mean() / returns.std(ddof=1) * 252**0.5
    assert stats.sharpe(np.append(returns, [np.nan] * 250), periods_per_year=252) == pytest.approx(expected)
    assert np.isnan(stats.sharpe([0.001] * 250, periods_per_year=252))
