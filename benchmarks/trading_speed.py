"""GARCH and the revenue field beside their peers."""

import warnings

import numpy as np
import polars as pl
from harness import best_of, command, show

import outsample
from outsample import stats

_PEER_SERIES = 500


def log_likelihood(series, mu, omega, alpha, beta):
    """One definition for both sides, since arch starts its recursion from another variance."""
    shocks = series - mu
    variance = square = (shocks**2).mean(axis=0)
    total = 0.0
    for shock in shocks:
        variance, square = omega + alpha * square + beta * variance, shock**2
        total = total - 0.5 * (np.log(2 * np.pi * variance) + square / variance)
    return total


def garch(_):
    """arch fits a tenth of the series, and its time is multiplied by ten."""
    from arch import arch_model

    random = np.random.default_rng(0)
    for periods in (120, 360, 2000):
        alpha, beta = random.uniform(0.02, 0.15, 5000), random.uniform(0.5, 0.84, 5000)
        series, variance = random.standard_t(6, (periods, 5000)) * np.sqrt(4 / 6), np.full(5000, 50.0)
        for shocks in series:
            shocks *= np.sqrt(variance)
            variance = 50 * (1 - alpha - beta) + alpha * shocks**2 + beta * variance
        some = series[:, :_PEER_SERIES]
        ours, fit = best_of(lambda series=series: stats.garch(series))
        with warnings.catch_warnings(action="ignore"):
            peer, theirs = best_of(
                lambda some=some: [arch_model(each, rescale=False).fit(disp="off").params for each in some.T], 1
            )
        peer *= 5000 / _PEER_SERIES
        lead = fit.log_likelihood[:_PEER_SERIES] - log_likelihood(some, *np.array(theirs).T)
        show(f"GARCH on 5,000 series of {periods}", f"{ours:.2f} s against {peer:.0f} s: {peer / ours:.0f}×", "30×")
        show(
            "  log-likelihood less arch's",
            f"mean {lead.mean():+.3f}, least {lead.min():+.4f}, worse in {(lead < -1e-3).mean():.1%}",
            "no worse",
        )


def revenue(folder):
    valuation = {"margin": 0.3, "fixed_cost": 10.0, "multiple_low": 10.0, "multiple_high": 20.0, "market_value": 250.0}
    firms = pl.DataFrame(
        {"asset": np.arange(5000), "date": "2024-12-31", "consensus": np.linspace(80, 120, 5000), **valuation}
    )
    firms.write_csv(folder / "firms.csv")
    for years in (1, 3):

        def draw(years=years):
            random = np.random.default_rng(0)
            for _ in range(5000):
                random.standard_normal((years, 10_000)), random.random(10_000)

        floor, ours = (
            best_of(draw)[0],
            best_of(lambda years=years: outsample.revenue(firms, years=years, out=folder / "out"))[0],
        )
        show(
            f"the field of 5,000 firms over {years} year(s), with its report",
            f"{ours:.2f} s against {floor:.2f} s: {ours / floor:.1f}×",
            "at most 3×",
        )
    show("  from the shell", f"{command('revenue', folder / 'firms.csv', '--out', folder / 'out')[0]:.2f} s")


CASES = {"garch": garch, "revenue": revenue}
