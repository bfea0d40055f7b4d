"""The bar that the ledger's own returns set."""

import numpy as np
import polars as pl
import pytest
from helpers import market, strategy_study, study_of

import outsample
from outsample import stats
from outsample._core.folders import scratch_home
from outsample.record import Search, Series, Shown

MONTHS = np.arange(240)


def test_near_copies_count_as_about_one_and_declared_trials_as_independent():
    runs = [outsample.run(study_of(model={"penalty": penalty})) for penalty in (0.02, 0.021, 0.022, 0.023)]
    alike = runs[-1].summary["development"]
    assert (alike["trials"], alike["effective_trials"]) == (4, pytest.approx(1, abs=0.4))
    outsample.ledger(study_of(), declare=10)
    assert outsample.run(study_of()).summary["development"]["effective_trials"] == alike["effective_trials"] + 10


def test_the_variants_of_a_grid_count_by_their_hedged_returns():
    # Long only, they all ride the market, which would make any two look alike.
    alike = outsample.backtest(strategy_study(lookback=[250, 251, 252, 253])).summary
    with scratch_home():
        apart = outsample.backtest(strategy_study(lookback=[5, 30, 120, 500], skip=0)).summary
    assert alike["effective_trials"] < 2 < 3 < apart["effective_trials"]


def model_on(series):
    """Its monthly returns after the first three years, with each year's weights from the years before."""
    earned = []
    for year in range(3, 20):
        means = series[: 12 * year].mean(axis=0)
        earned.append(series[12 * year : 12 * year + 12] @ means / np.linalg.norm(means))
    return np.concatenate(earned)


@pytest.mark.parametrize("kept", [1, 5, 20])
def test_the_bar_for_the_best_columns_is_what_picking_them_reaches(kept):
    random = np.random.default_rng(kept)

    def picked():
        series = random.normal(size=(240, 100))
        t = series.mean(axis=0) / series.std(axis=0, ddof=1) * 240**0.5
        best = np.argsort(-np.abs(t))[:kept]
        return series, t, best, model_on(series[:, best])

    reached = np.quantile([stats.mean_test(picked()[3]).t for _ in range(600)], 0.975)
    series, t, best, earned = picked()
    shown = [Shown.new(f"x{at}", Series(0, series[:, at]), t[at], "1") for at in range(100)]
    search = Search({"tag": Series(36, earned)}, 0, shown)
    tries, among = search.of_model("tag", "2", [shown[at] for at in best])
    assert (stats.critical_t(0.025, 203, tries), among) == (pytest.approx(reached, rel=0.08), 100)
    assert search.of_model("tag", "2", shown) == (1, 0)
    assert search.of_model("tag", "0", [shown[at] for at in best]) == (1, 0)


@pytest.mark.slow
def test_picked_columns_are_known_when_renamed_ranked_or_added_up():
    simulated, random = market(100, 20, 0.0), np.random.default_rng(0)
    keys = simulated.signals.select("date", "asset")
    noise = keys.with_columns(**{f"x{at}": random.normal(size=keys.height) for at in range(60)})
    best = outsample.run(study_of(simulated, characteristics=noise)).signals.head(5)
    signs = {name: int(np.sign(t)) for name, t in best.select("signal", "alpha_t").rows()}
    added = noise.select("date", "asset", blend=sum(sign * pl.col(name) for name, sign in signs.items()))
    formula = " + ".join(f"{sign} * {name}" for name, sign in signs.items())
    ways = [
        {"characteristics": {"path": noise, "use": list(signs)}},
        {
            "characteristics": {
                "path": noise.select("date", "asset", pl.col(*signs).name.suffix("_new")),
                "transform": "rank",
            }
        },
        {"characteristics": {"path": noise, "use": []}, "derived": {"mix": f"rank({formula})"}},
        {"characteristics": added},
        {"characteristics": added, "model": {"penalty": 0.01}},
    ]
    for sections in ways:
        result = outsample.run(study_of(simulated, **sections))
        found = result.summary["development"]
        assert (found["verdict"], found["picked_from"] >= 60) == ("no skill", True)
        assert set(result.signals["verdict"]) == {"no skill"}
    assert found["alpha_t"] > 2.5
    assert "its columns were picked from" in result.page.findings[1]


def test_true_columns_that_were_picked_still_pass_and_a_merged_ledger_knows_the_table():
    simulated = market(200, 14, 0.08)
    outsample.run(study_of(simulated))
    outsample.ledger(export="team.sqlite")
    with scratch_home():
        outsample.ledger(merge="team.sqlite")
        kept = outsample.run(
            study_of(simulated, characteristics={"path": simulated.signals, "use": ["value", "revisions"]})
        )
    assert (kept.verdict, kept.summary["development"]["picked_from"]) == ("skill", 6)
