"""How often skill is claimed where the truth is known."""

import numpy as np
import polars as pl
from harness import empty_home, prices_of, show

import outsample
from outsample._core.progress import silent
from outsample.model import beside_luck, judge
from outsample.synthetic import simulate_market
from outsample.workflows._backtest import backtest_trial
from outsample.workflows._trial import run_trial

# Halves and sign flips take most of the time here, and have no part in the verdict.
FEW_DRAWS = {"pairs": 1, "sign_flips": 1}


def study_of(market, **model):
    sources = [market.signals, {"builtin": ["default"]}]
    return outsample.Study(
        returns=market.returns, factors=market.factors, characteristics=sources, model=FEW_DRAWS | model
    )


def trial(study):
    """What `run` does, short of drawing the report."""
    counted = run_trial(study, False, False, silent)
    scores = counted.record.findings.development
    return scores, judge(scores, study.model, counted.market.count)


def single(_):
    for ic, goal in ((0.0, "at most 5%"), (0.03, "at least 95%")):
        results = []
        for seed in range(200):
            with empty_home():
                results.append(trial(study_of(simulate_market(500, 25, ic, seed))))
        claimed = np.mean([verdict.skill_detected for _, verdict in results])
        by_ic = np.mean([scores.ic_t > 1.96 for scores, _ in results])
        show(
            f"200 markets of 500 names and 25 years, true IC {ic}",
            f"skill in {claimed:.1%} (by the IC's t: {by_ic:.1%})",
            goal,
        )


def each_signal(_):
    flagged, overlapping = [], []
    for seed in range(200):
        with empty_home():
            signals = run_trial(study_of(simulate_market(300, 20, 0.0, seed)), False, False, silent).record.signals
        figures = beside_luck(signals.figures, 0.025, signals.books.width - 1)
        flagged.append(figures.filter(figure="book", step=1)["beyond"].any())
        overlapping.append(figures.filter(figure="ic", step=12)["beyond"].any())
    show(
        f"200 markets without skill, {signals.books.width - 1} signals each",
        f"some beyond luck in {np.mean(flagged):.1%}; over 12 months, {np.mean(overlapping):.1%}",
        "at most 5%",
    )


def robustness(_):
    """Every name earns 0.5% a month that no factor explains, which a long-only book must not count as skill."""
    cuts = {
        "sector-neutral": {"model": {"sector_neutral": True}},
        "value-weighted": {"book": {"weighting": "value"}},
        "long only": {"book": {"long_only": True}},
        "the largest third": {"universe": {"largest": 1 / 3}},
        "held 3 months, with a buffer": {"book": {"hold_months": 3, "buffer": 0.1}},
    }
    claimed = {name: [] for name in cuts}
    for seed in range(100):
        market = simulate_market(300, 20, 0.0, seed)
        sectors = market.returns.select("asset", sector=pl.col("asset") % 8).unique()
        study = study_of(market).replace(
            returns=market.returns.with_columns(pl.col("ret") + 0.005), universe={"sectors": sectors}
        )
        for name, sections in cuts.items():
            with empty_home():
                claimed[name].append(trial(study.replace(**sections))[1].skill_detected)
    for name, verdicts in claimed.items():
        show(f"100 markets without skill: {name}", f"skill in {np.mean(verdicts):.0%}", "at most 6%")


def best(_):
    claimed, uncorrected = [], []
    for seed in range(100):
        market, random = simulate_market(100, 15, 0.0, seed), np.random.default_rng(seed)
        keys = market.signals.select("date", "asset")
        noise = (
            keys.with_columns(a=random.normal(size=keys.height), b=random.normal(size=keys.height)) for _ in range(30)
        )
        variants = [study_of(market).replace(characteristics=signals) for signals in noise]
        with empty_home():
            t = [trial(variant)[0].alpha_t for variant in variants]
            scores, verdict = trial(variants[np.nanargmax(t)])
        assert verdict.trials == 30
        claimed.append(verdict.skill_detected)
        uncorrected.append(judge(scores, variants[0].model, 1).skill_detected)
    show(
        "the best of 30 variants, 100 markets without skill",
        f"skill in {np.mean(claimed):.0%} (uncounted: {np.mean(uncorrected):.0%})",
        "at most 5%",
    )


def backtests(_):
    strategies = {
        "momentum": {},
        "the best of 12 variants": {"lookback": [63, 126, 189, 252], "holdings": [10, 20, 40]},
        "with both overlays": {"kelly": {}, "kill_switch": {}},
    }
    for name, strategy in strategies.items():
        claimed = []
        for seed in range(200):
            study = outsample.Study(
                returns=prices_of(100, 3024, seed),
                strategy={"holdings": 20, "nulls": 50} | strategy,
                cpcv={"groups": 3, "test_groups": 1},
            )
            with empty_home():
                claimed.append(backtest_trial(study, False, False, silent)[1].verdict["skill_detected"])
        show(f"200 rising markets, long only: {name}", f"skill in {np.mean(claimed):.1%}", "at most 7%")


def leak(folder):
    """Returns are unpredictable here, so what the pool remembers of a test block is worth nothing."""
    (folder / "study.toml").write_text('[returns]\npath = "prices.parquet"\n[strategy]\nholdings = 20\n')
    outsample.experiment.new(folder / "study.toml", folder / "memo.md")
    verdicts = []
    for seed in range(100):
        prices_of(100, 5040, seed).to_parquet(folder / "prices.parquet")
        with empty_home() as home:
            outsample.experiment.pin(folder / "memo.md")
            summary = outsample.experiment.run(folder / "memo.md", home / "out").summary
        verdicts.append([summary[key] == "material leak" for key in ("verdict", "verdict_fixed_bars")])
    default, fixed = np.mean(verdicts, axis=0)
    show("100 markets with no leak", f"material leak in {default:.0%} (fixed bars: {fixed:.0%})", "at most 10%")


CASES = {
    "single": single,
    "each_signal": each_signal,
    "robustness": robustness,
    "best": best,
    "backtests": backtests,
    "leak": leak,
}
