import numpy as np
import polars as pl
import pytest
from helpers import REAL, needs_real_data
from scipy.optimize import minimize

from outsample import InputError, stats


def simulate(seed, periods, omega=0.1, alpha=0.1, beta=0.8):
    shocks, variance = np.random.default_rng(seed).normal(size=periods), 1.0
    for t in range(periods):
        shocks[t] *= variance**0.5
        variance = omega + alpha * shocks[t] ** 2 + beta * variance
    return 0.05 + shocks


def plain_log_likelihood(series, mu, omega, alpha, beta):
    variance = square = np.mean((series - mu) ** 2)
    total = 0.0
    for value in series:
        variance, square = omega + alpha * square + beta * variance, (value - mu) ** 2
        total -= 0.5 * (np.log(2 * np.pi * variance) + square / variance)
    return total


@needs_real_data
def test_the_published_estimates_for_the_mark_and_the_pound():
    fit = stats.garch(pl.read_csv(REAL / "reference" / "dem2gbp.csv")[:, -1])
    assert (fit.mu, fit.omega, fit.alpha, fit.beta) == pytest.approx(
        (-0.00619041, 0.0107613, 0.153134, 0.805974), rel=3e-5
    )
    assert fit.log_likelihood == pytest.approx(-1106.60788, abs=1e-5)
    assert not fit.explosive


@pytest.mark.parametrize("seed", range(5))
def test_scipy_finds_no_higher_likelihood(seed):
    fit = stats.garch(series := simulate(seed, 150))
    assert fit.log_likelihood == pytest.approx(plain_log_likelihood(series, fit.mu, fit.omega, fit.alpha, fit.beta))
    bounds = [(None, None), (1e-6, None), (0, 1), (0, 1)]
    theirs = minimize(lambda point: -plain_log_likelihood(series, *point), [0, 0.1, 0.1, 0.8], bounds=bounds)
    assert fit.log_likelihood >= -theirs.fun - 1e-6


def test_known_truth_is_recovered_in_any_units_and_columns_are_fitted_alone():
    series = simulate(0, 20_000)
    ragged = np.append(series[:300], [np.nan] * 19_700)
    fits = stats.garch(np.column_stack([series, series / 100, ragged, np.ones(20_000)]))
    assert (fits.omega[0], fits.alpha[0], fits.beta[0]) == pytest.approx((0.1, 0.1, 0.8), abs=0.025)
    assert (fits.omega[1] * 1e4, fits.beta[1]) == pytest.approx((fits.omega[0], fits.beta[0]), rel=1e-5)
    assert fits.beta[2] == stats.garch(series[:300]).beta
    assert np.isnan(fits.alpha[3])


def test_persistence_is_never_forced():
    assert stats.garch(simulate(1, 400, 0.05, 0.3, 0.78)).explosive


@pytest.mark.parametrize(
    ("series", "cause"), [([0.1, 0.2, 0.3], "too short"), ([0.001] * 300, "constant"), ([np.inf] * 30, "finite")]
)
def test_what_cannot_be_fitted_is_an_error(series, cause):
    with pytest.raises(InputError, match=cause):
        stats.garch(series)


def test_a_short_series_finds_the_peak_at_a_high_alpha():
    """The arch package stops at alpha = 1 and beta = 0 here. There is a lower peak near alpha = 0.19."""
    random = np.random.default_rng(0)
    alpha, beta = random.uniform(0.02, 0.15, 5000)[479], random.uniform(0.5, 0.84, 5000)[479]
    series, variance = random.standard_t(6, (120, 5000))[:, 479] * np.sqrt(4 / 6), 50.0
    for t in range(120):
        series[t] *= np.sqrt(variance)
        variance = 50 * (1 - alpha - beta) + alpha * series[t] ** 2 + beta * variance
    assert stats.garch(series).alpha > 0.9
