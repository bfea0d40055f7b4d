import numpy as np
import pytest
import scipy.signal
from helpers import reference_alpha, reference_skill
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats as scipy_stats

from outsample import stats


def sample(periods):
    random = np.random.default_rng(periods)
    factors = random.normal(0.005, 0.04, (periods, 3))
    noise = np.convolve(random.normal(0, 0.02, periods + 2), [1, 0.5, 0.3], "valid")
    return 0.004 + factors @ [0.3, -0.2, 0.1] + noise, factors


@pytest.mark.parametrize("periods", [20, 59, 60, 240, 700])
def test_an_error_is_the_larger_of_statsmodels_ordinary_and_newey_west_ones(periods):
    returns, factors = sample(periods)
    for series in (returns, returns * (-1) ** np.arange(periods)):
        found = stats.alpha(series, factors)
        assert (found.value, found.error) == pytest.approx(reference_alpha(series, factors), rel=1e-9)
    zigzag = returns * (-1) ** np.arange(periods)
    assert stats.mean_test(zigzag).t == pytest.approx(scipy_stats.ttest_1samp(zigzag, 0).statistic)


def test_one_of_a_hundred_useless_series_seldom_passes_in_a_short_sample():
    random = np.random.default_rng(0)
    best = [
        max(abs(each.t) for each in stats.alphas(*np.hsplit(random.normal(size=(60, 104)), [100]))) for _ in range(600)
    ]
    assert np.mean(np.array(best) > stats.critical_t(0.0125, 55, 100)) < 0.035


@given(st.integers(0, 10**6), st.integers(15, 200))
def test_the_skill_test_is_the_weaker_of_two_regressions_and_has_no_favourite_sign(seed, periods):
    random = np.random.default_rng(seed)
    factors = random.normal(0.005, 0.04, (periods, 3))
    hedges = factors * random.normal(size=factors.shape)
    returns = 0.003 + hedges @ [0.3, 0, -0.2] + random.normal(0, 0.02, periods)
    found = stats.skill_test(returns, factors, hedges)
    assert (found.value, found.error) == pytest.approx(reference_skill(returns, factors, hedges), rel=1e-7)
    assert stats.skill_test(-returns, factors, -hedges).t == pytest.approx(-found.t)
    # A hedge that never changes, or is only rounding error, adds nothing to the factors.
    idle = stats.skill_test(returns, factors, np.column_stack([0.7 * factors[:, :2], 1e-17 * hedges[:, 2]]))
    assert (idle.t, idle.degrees) == pytest.approx((stats.alpha(returns, factors).t, periods - 4))


def test_following_an_autocorrelated_factor_is_a_textbook_alpha_and_no_skill():
    random = np.random.default_rng(0)
    factor = scipy.signal.lfilter([1], [1, -0.3], random.normal(0, 0.04, 601))
    timing = 10 * factor[:-1] * factor[1:]
    returns = 0.5 * timing + random.normal(0, 0.005, 600)
    assert stats.alpha(returns, factor[1:, None]).t > 4
    assert abs(stats.skill_test(returns, factor[1:, None], timing[:, None]).t) < 2


@pytest.mark.parametrize(("count", "correlation"), [(30, 0.0), (200, 0.99), (100, 0.5)])
def test_the_bar_from_sign_flips_is_that_of_the_known_maximum(count, correlation):
    def draws(rows, random):
        return correlation**0.5 * random.normal(size=(rows, 1)) + (1 - correlation) ** 0.5 * random.normal(
            size=(rows, count)
        )

    random = np.random.default_rng(count)
    tries = stats.effective_tries(draws(360, random), np.arange(360))
    exact = np.quantile(draws(40_000, random).max(axis=1), 0.975)
    assert stats.critical_t(0.025, 10**6, tries) == pytest.approx(exact, abs=0.1)


def test_series_on_different_months_are_independent_tries_and_copies_are_one():
    series = np.random.default_rng(0).normal(size=(240, 1))
    assert stats.effective_tries(series.repeat(50, axis=1), np.arange(240)) < 1.25
    apart = np.where(np.arange(240)[:, None] // 60 == np.arange(4), series, np.nan)
    assert stats.effective_tries(apart, np.arange(240)) > 3.2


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
