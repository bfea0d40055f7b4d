"""The summed cross-products against plain refits on the rows."""

import datetime as dt
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from helpers import assert_same, findings, inputs_of, market, scrambled_after, study_of, verdict_of
from sklearn.linear_model import ElasticNet

from outsample import InputError
from outsample._core.progress import silent
from outsample.models.elastic_net import draws
from outsample.workflows._bench import without_books
from outsample.workflows._pipeline import forecast_out_of_sample


def walked(study):
    sample, forecaster = forecast_out_of_sample(study, inputs_of(study), silent)
    panel = sample.panel
    residual = sample.residuals.residual
    factors = panel.factors.at(panel.period + 1)
    return SimpleNamespace(
        panel=panel,
        fits=forecaster.fits,
        x=np.column_stack(list(panel.columns.values())).astype(float),
        y=100 * (panel.winsorized_outcome() - (sample.residuals.loadings * factors).sum(axis=1)),
        residual=residual,
        controls=np.column_stack([np.ones(len(factors)), factors]),
        year=2009 + (panel.period + 1) // 12,
        usable=panel.complete & ~np.isnan(residual),
    )


def leftover(controls, values):
    return values - controls @ np.linalg.lstsq(controls, values)[0]


def refit(x, y, penalty=0.02):
    scale = np.sqrt((x**2).mean(axis=0))
    return ElasticNet(penalty, l1_ratio=0.85, fit_intercept=False, tol=1e-13, max_iter=10**5).fit(
        x / scale, y
    ).coef_, scale


def refit_rows(run, rows, penalty=0.02, sign=1):
    x = run.x[rows] - run.x[rows][0]
    return refit(leftover(run.controls[rows], x), leftover(run.controls[rows], (sign * run.y)[rows]), penalty)


def training(run, fit):
    return run.usable & np.isin(run.year, fit.fold.train_years)


@pytest.mark.parametrize("window", [None, 48])
def test_every_cut_is_a_plain_refit_even_with_columns_near_1e12(window):
    late = pl.col("date").dt.year() > 2011
    signals = market().signals.with_columns(
        value=1e12 + 100 * pl.col("value"), issuance=late * 1e12 * (window is not None) + pl.col("issuance") * 1e4
    )
    run = walked(study_of(characteristics=signals, cuts={"window": window}))
    assert len(run.fits) == 7
    for fit in run.fits[3:] if window else run.fits:
        rows = training(run, fit)
        assert len(set(run.year[rows])) == (4 if window else fit.fold.test_year - 2009)
        expected, scale = refit_rows(run, rows)
        assert fit.problem.rows == rows.sum()
        assert fit.kkt <= 1e-9
        np.testing.assert_allclose(fit.coefficients[0], expected, atol=1e-6)
        test = run.panel.complete & (run.year == fit.fold.test_year)
        centred = run.x[test] - run.x[rows][0] - (run.x[rows] - run.x[rows][0]).mean(axis=0)
        np.testing.assert_allclose(fit.forecast, centred / scale @ expected / 100, atol=1e-8)


def test_halves_are_plain_refits_on_whole_asset_years():
    run = walked(study_of(model={"penalty": 0.1}))
    fit = run.fits[2]
    keys, bucket = draws.asset_keys(run.panel.assets, 0)[run.panel.asset], np.zeros(len(run.y), int)
    for year in fit.fold.train_years:
        bucket[run.year == year] = draws.buckets(keys[run.year == year], year)
    rows, live = training(run, fit), []
    for first in fit.halves:
        assert first[bucket[rows]].mean() == pytest.approx(0.5, abs=0.02)
        live += [refit_rows(run, rows & (first[bucket] == side), 0.1)[0] != 0 for side in (True, False)]
    assert 0 < np.mean(live) < 1
    np.testing.assert_allclose(fit.frequency, np.mean(live, axis=0))


def test_a_sign_flip_is_a_plain_refit_and_is_scored_on_its_own_targets():
    run, repeat = walked(study_of()), 3
    fit = run.fits[2]
    signs = {year: draws.signs(0, year, 8, 12)[repeat] for year in set(run.year)}
    sign = np.array([signs[year][(month + 1) % 12] for year, month in zip(run.year, run.panel.period, strict=True)])
    expected, scale = refit_rows(run, training(run, fit), sign=sign)
    np.testing.assert_allclose(fit.coefficients[repeat], expected, atol=1e-6)
    test = run.usable & (run.year == fit.fold.test_year)
    months = [test & (run.panel.period == month) for month in np.unique(run.panel.period[test])]
    ic = [np.corrcoef(run.x[rows] / scale @ expected, (sign * run.residual)[rows])[0, 1] for rows in months]
    np.testing.assert_allclose(fit.period_ic[repeat], ic, atol=1e-6)


def test_the_in_window_form_is_an_asset_by_asset_regression():
    run = walked(study_of(model={"residuals": "in-window"}))
    for fit in run.fits[::3]:
        rows = np.flatnonzero(training(run, fit))
        asset, both = run.panel.asset[rows], np.column_stack([run.x[rows], 100 * run.panel.winsorized_outcome()[rows]])
        short = np.bincount(asset)[asset] <= 14
        effects = asset[short, None] == np.unique(asset[short])
        both[short] = leftover(np.column_stack([effects, run.controls[rows][short, 1:]]), both[short])
        for own in np.unique(asset[~short]):
            both[asset == own] = leftover(run.controls[rows][asset == own], both[asset == own])
        np.testing.assert_allclose(fit.coefficients[0], refit(both[:, :-1], both[:, -1])[0], atol=1e-6)


@pytest.mark.parametrize(
    ("rule", "bar", "last"), [("validation", 0, 0.4), ("keep-rate", 0.9, 0.02), ("keep-rate", 1, 0.8)]
)
def test_a_rule_picks_the_penalty_from_earlier_cuts_alone(rule, bar, last):
    grid = np.array([0.02, 0.1, 0.2, 0.4, 0.8])
    noise = market().signals.with_columns(**{f"n{at}": np.random.default_rng(at).normal(size=8640) for at in range(8)})
    run = walked(
        study_of(characteristics=noise, model={"penalty": rule, "penalties": list(grid), "min_keep_rate": bar})
    )
    errors, live, picked = [], [], []
    for fit in run.fits:
        if rule == "validation" and errors:
            picked.append((grid[np.sum(errors, axis=0).argmin()], fit))
        if rule == "keep-rate" and len(live) > 1:
            before, after = np.array(live[:-1]), np.array(live[1:])
            passes = (before & after).sum(axis=(0, 2)) >= bar * np.maximum(before.sum(axis=(0, 2)), 1)
            picked.append((grid[passes].min(initial=grid.max()), fit))
        rows, test = training(run, fit), run.usable & (run.year == fit.fold.test_year)
        paths = [refit_rows(run, rows, penalty) for penalty in grid]
        centred = run.x[test] - run.x[rows].mean(axis=0)
        errors.append([((100 * run.residual[test] - centred / scale @ b) ** 2).sum() for b, scale in paths])
        live.append([b != 0 for b, _ in paths])
    assert picked[-1][0] == last
    assert [fit.grid[fit.picks[0]] for _, fit in picked] == [penalty for penalty, _ in picked]


@pytest.mark.parametrize("model", [{}, {"penalty": "validation"}, {"penalty": "keep-rate"}, {"residuals": "in-window"}])
@pytest.mark.parametrize("last", [dt.date(2016, 12, 31), dt.date(2017, 5, 31)])
def test_changing_or_deleting_the_future_leaves_earlier_forecasts_unchanged(model, last):
    def forecasts(change):
        returns, factors, signals = map(change, (market().returns, market().factors, market().signals))
        sources = [{"builtin": ["default"]}, signals]
        study = study_of(
            returns=returns,
            factors=factors,
            characteristics=sources,
            model=model,
            cuts={"holdout": False, "warm_up": 0},
        )
        if not model:
            return findings(study).forecasts.drop("residual").filter(pl.col("date") <= last)
        # These settings reach the books only through the forecasts.
        sample, _ = forecast_out_of_sample(study, inputs_of(study), silent)
        return sample.panel.keys(sample.rows).with_columns(value=sample.forecasts.value).filter(pl.col("date") <= last)

    whole = forecasts(lambda frame: frame)
    assert whole.equals(forecasts(lambda frame: scrambled_after(frame, last)))
    assert whole.filter(pl.col("date") < last).equals(forecasts(lambda frame: frame.filter(pl.col("date") <= last)))


def test_row_order_and_thread_count_change_no_digit(monkeypatch):
    expected = findings(study_of())
    monkeypatch.setenv("OUTSAMPLE_THREADS", "5")
    returns, signals = (
        frame.sample(fraction=1, shuffle=True, seed=0) for frame in (market().returns, market().signals)
    )
    found = findings(study_of(returns=returns, characteristics=signals))
    assert found.forecasts.equals(expected.forecasts)
    assert found.coefficients.equals(expected.coefficients)


@pytest.mark.slow
def test_markets_without_skill_show_none_although_least_squares_gives_them_an_ic():
    def found(seed, **model):
        return without_books(study_of(market(300, 15, 0.0, seed), model=model))[1]

    runs = [found(seed) for seed in range(12)]
    assert sum(verdict_of(each).verdict != "no skill" for each in runs) <= 1
    assert sum(each.columns["beyond_luck"].any() or each.columns["stable"].any() for each in runs) <= 1
    # Unhedged, the beta proxy earns factor premia, which get a coefficient and an IC but no mark.
    naive = [found(seed, loadings="least-squares") for seed in range(12)]
    proxy = pl.concat(each.columns.filter(column="beta_proxy") for each in naive)
    assert proxy["coefficient"].mean() > 0.08
    assert np.mean([each.development.ic_t for each in naive]) > 1
    assert not proxy["beyond_luck"].any()


def test_a_true_ic_of_three_percent_is_found_with_the_true_coefficients():
    simulated = market(500, 25, 0.03, 1)
    found = findings(study_of(simulated))
    assert verdict_of(found).skill_detected
    assert set(found.columns.filter("beyond_luck", "stable")["column"]) == {"value", "revisions", "issuance"}
    coefficients = dict(found.columns.select("column", "coefficient").iter_rows())
    for name in ("value", "revisions", "issuance", "noise_fast"):
        assert coefficients[name] == pytest.approx(simulated.truth[name], abs=0.1)


def test_roles_and_that_only_development_is_quoted():
    found = findings(study_of(cuts={"first_test": 2016, "gap_years": [2017]}))
    assert found.cuts["test_year"].to_list() == list(range(2013, 2020))
    assert found.cuts["role"].to_list() == ["warm-up"] * 3 + ["development", "gap", "development", "development"]
    assert found.development.months == 12 + 12 + 6
    assert found.cuts["n_train"].is_sorted()
    with pytest.raises(InputError, match="Lower first_test"):
        findings(study_of(cuts={"first_test": 2030}))


def test_constant_columns_are_dropped_by_name_and_twins_are_one_finding():
    near = pl.col("value") + 0.01 * pl.col("noise_fast")
    signals = market().signals.with_columns(flat=pl.lit(0.1), copy=-pl.col("revisions"), near=near)
    found = findings(study_of(characteristics=signals))
    assert "Dropped 'flat' at every cut: no variance is left after partialling." in found.warnings
    pairs = {frozenset(row) for row in found.columns.drop_nulls("same_as").select("column", "same_as").iter_rows()}
    assert pairs == {frozenset({"copy", "revisions"}), frozenset({"near", "value"})}
    without = findings(study_of(characteristics=signals.drop("flat")))
    assert_same(found.forecasts, without.forecasts)


def test_a_failed_fit_is_not_used():
    found = findings(study_of(model={"max_iterations": 1}))
    assert found.cuts["failed"].all()
    assert found.forecasts["forecast"].count() == found.coefficients["coefficient"].count() == 0
    assert not verdict_of(found).skill_detected
