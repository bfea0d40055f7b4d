import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import inputs_of, market, month_ends, panel_of, study_of

from outsample import stats
from outsample.market import Formations, History
from outsample.risk import LoadingMethod, estimate_loadings, frozen_loadings, residualize
from outsample.workflows._bench import without_books

FACTOR = [1.2, -0.6, 0.8, 0.1, -1.4, 0.5, 1.0, -0.2]
ASSETS = {
    "A": ([1.8, -0.9, 1.1, 0.3, -2.0, 0.9, 1.6, -0.1], 1.4679),
    "B": ([0.4, 0.1, 0.6, 0.2, -0.5, 0.4, 0.3, 0.2], 0.3268),
    "C": ([2.1, -1.1, 1.4, 0.0, -2.2, 1.0, 1.8, -0.4], 1.7058),
    "D": ([0.9, -0.4, 0.7, 0.4, -1.1, 0.6, 0.8, 0.0], 0.7750),
    "E": ([1.5, -0.2, 0.9, 0.2, -1.6, 0.7, 1.2, -0.1], 1.1027),
    "F": ([0.2, 0.3, 0.5, 0.1, -0.3, 0.4, 0.2, 0.3], 0.1709),
}


def test_loadings_match_the_worked_table_and_no_intercept_is_subtracted():
    # A month before the eight gives the first formation. The month after earns 0 on a factor of 1%.
    dates = month_ends("2020-01", 10)
    returns = pl.concat(
        pl.DataFrame({"date": dates, "asset": name, "ret": [0.1, *ret, 0.0]}) for name, (ret, _) in ASSETS.items()
    )
    factors = pl.DataFrame({"date": dates, "market": [0.0, *FACTOR, 1.0], "RF": 0.0})
    panel = panel_of(
        {"path": returns, "units": "percent"},
        factors={"path": factors, "units": "percent"},
        universe={"winsorize": 0.0},
        model={"pooled_months": 7, "loadings": "least-squares"},
    )
    last = panel.filter(date=dates[-2])
    assert (-100 * last["residual"]).to_list() == pytest.approx([loading for _, loading in ASSETS.values()], abs=5e-5)


def test_loadings_match_a_plain_loop_with_pooling():
    simulated = market(names=25, years=6)
    panel = inputs_of(study_of(simulated, cuts={"holdout": False})).built.panel
    found = residualize(panel, estimate_loadings(panel, LoadingMethod(shrunk=False)))
    factors, seen = panel.factors.at(panel.period + 1), ~np.isnan(panel.outcome)
    winsorized = panel.winsorized_outcome()
    kinds = set()
    for row in range(0, len(panel.period), 7):
        past = [
            np.flatnonzero(seen & (panel.asset == asset) & (panel.period < panel.period[row]))
            for asset in range(len(panel.assets))
        ]
        own = past[panel.asset[row]]
        groups = [own] if len(own) > 14 else [rows[:14] for rows in past if len(rows)]
        rows = np.concatenate([*groups, np.empty(0, int)])
        design = np.column_stack([factors[rows], *(np.isin(rows, group) for group in groups)])
        if len(rows) < design.shape[1] or np.linalg.matrix_rank(design) < design.shape[1]:
            kinds.add("warm-up")
            assert np.isnan(found.residual[row])
            continue
        kinds.add("own" if len(own) > 14 else "pooled")
        slopes = np.linalg.lstsq(design, winsorized[rows])[0][:4]
        np.testing.assert_allclose(found.loadings[row], slopes, atol=1e-8)
        np.testing.assert_allclose(found.residual[row], panel.outcome[row] - slopes @ factors[row], atol=1e-9)
    assert kinds == {"warm-up", "own", "pooled"}


def dense(betas, months=150, seed=0):
    """Every name in every month. `betas` is months × names × 2."""
    random = np.random.default_rng(seed)
    factors, names = random.normal(0.005, 0.04, (months, 2)), betas.shape[1]
    excess = np.einsum("tnk,tk->tn", betas, factors) + random.normal(size=(months, names)) * np.linspace(
        0.05, 0.15, names
    )

    schedule = inputs_of(study_of(market(names=25, years=14))).built.panel.schedule
    first = np.zeros(names, np.int32)
    rows = Formations.everywhere(
        History.spanning(schedule, list(map(str, range(names))), first, first + months - 1, False)
    )

    def estimated(kind):
        return frozen_loadings(rows, excess.ravel(), factors, LoadingMethod(kind == "shrunk")).reshape(betas.shape)

    return factors, excess, estimated


def test_shrunk_loadings_are_the_posterior_means_of_a_plain_loop():
    betas = np.random.default_rng(1).normal([1, 0], 0.4, (1, 200, 2)).repeat(150, axis=0)
    factors, excess, estimated = dense(betas)
    # The first month with fits of their own, before any drift can have been learnt.
    fits = [sm.OLS(each, sm.add_constant(factors[:15])).fit() for each in excess[:15].T]
    slopes, noise = np.array([fit.params[1:] for fit in fits]), np.array([fit.cov_params()[1:, 1:] for fit in fits])
    size = np.trace(noise, axis1=1, axis2=2)
    weights = 1 / (size + np.median(size))
    mean = np.average(slopes, 0, weights)
    values, vectors = np.linalg.eigh(np.cov(slopes.T, aweights=weights) - np.average(noise, 0, weights))
    prior = vectors @ np.diag(values.clip(0)) @ vectors.T
    expected = [
        mean + prior @ np.linalg.solve(prior + own, slope - mean) for slope, own in zip(slopes, noise, strict=True)
    ]
    np.testing.assert_allclose(estimated("shrunk")[15], expected, atol=1e-8)


@pytest.mark.parametrize(("spread", "memory", "most"), [(0.0, 1.0, 0.05), (0.4, 1.0, 0.6), (0.4, 0.97, 0.65)])
def test_shrunk_loadings_are_nearer_the_truth_and_past_returns_do_not_know_their_error(spread, memory, most):
    tilts = np.random.default_rng(1).normal(size=(150, 1500, 2))
    for month in range(1, 150):
        tilts[month] = memory * tilts[month - 1] + np.sqrt(1 - memory**2) * tilts[month]
    betas = [1, 0] + spread * tilts
    factors, excess, estimated = dense(betas)
    errors = {kind: (estimated(kind) - betas)[30:] for kind in ("shrunk", "least-squares")}
    assert (errors["shrunk"] ** 2).mean() < most * (errors["least-squares"] ** 2).mean()

    def timing(error):
        """How far the unhedged exposure of last month's winners follows last month's factor."""
        winners = excess[29:-1] - excess[29:-1].mean(axis=1, keepdims=True)
        return np.polyfit(factors[29:-1, 0], (winners * error[:, :, 0]).mean(axis=1), 1)[0]

    assert abs(timing(errors["shrunk"])) < 0.01
    if memory == 1:
        assert timing(errors["least-squares"]) > 0.02


def test_a_column_that_knows_the_loadings_is_hedged_and_an_alpha_is_not():
    simulated = market(400, 20, 0.05)

    def book_on(column, loadings):
        source = {"path": simulated.signals, "use": [column]}
        return without_books(study_of(simulated, characteristics=source, model={"loadings": loadings}))[1]

    def exposure(found):
        months = found.months.filter(role="development")
        return np.abs(stats.slopes(months["book"].to_numpy(), found.factors.tail(months.height).to_numpy())).max()

    assert exposure(book_on("beta_proxy", "shrunk")) < 0.25 * exposure(book_on("beta_proxy", "least-squares"))
    assert book_on("value", "shrunk").development.alpha == pytest.approx(2.5 * simulated.truth["value"] / 100, rel=0.2)
