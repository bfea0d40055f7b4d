"""How often skill is claimed where the truth is known."""

import os
from collections import Counter
from functools import partial
from itertools import product

import numpy as np
import polars as pl
from harness import empty_home, prices_of, show

import outsample
from outsample._core.progress import silent
from outsample._core.workers import spread
from outsample.evaluation import judge
from outsample.record import Search, Series
from outsample.synthetic import FLAWS, simulate_bars, simulate_market
from outsample.workflows._backtest import backtest_trial
from outsample.workflows._bench import FEW_DRAWS, first_trial, study_of_market, without_books
from outsample.workflows._run import facts_of
from outsample.workflows._trial import run_trial


def each_seed(work, markets):
    return list(spread(work, range(markets), locally="loky"))


def shares(table):
    skill, doubted = ((table["verdict"] == each).mean() for each in ("skill", "in doubt"))
    marked = (table["signal"] | table["coefficient"]).mean()
    return f"skill {skill:.1%}, in doubt {doubted:.1%}, a signal {table['signal'].mean():.1%}, any mark {marked:.1%}"


def french_factors():
    if not (path := os.environ.get("FRENCH_FACTORS")):
        show("skipped: set FRENCH_FACTORS to Ken French's monthly five-factor file", "")
    return path


def real_factors(_):
    if not (factors := french_factors()):
        return
    tables = []
    for cell, (names, betas, year) in enumerate(product((3000, 500), ("drifting", "varied", "alike"), (1999, 2019))):
        shape = {"names": names, "years": 30, "betas": betas, "factors": factors, "last_year": year}
        tables.append(
            outsample.bench("clean", markets=50 if names > 500 else 100, seed=10_000 + 100 * cell, **shape).table
        )
        show(
            f"{tables[-1].height} markets of {names} names, {betas} betas, to {year}",
            shares(tables[-1]),
            " skill at most 9%",
        )
    show("all of them", shares(pl.concat(tables)), " skill at most 4%, marks 6%")


def power(_):
    cases = [(0.03, 500, 25, None, None), (0.012, 500, 25, None, None)]
    if factors := french_factors():
        cases += [(0.015, 1500, 30, factors, year) for year in (1999, 2019)]
    for ic, names, years, source, year in cases:
        shape = {"ic": ic, "names": names, "years": years, "factors": source, "last_year": year}
        table = outsample.bench("clean", markets=50 if source else 100, seed=20_000, **shape).table
        doubts = dict(Counter(table["doubts"].explode().drop_nulls()))
        show(
            f"{table.height} clean markets of {names} names, true IC {ic}, to {year or 2024}",
            shares(table),
            f" {doubts}",
        )


def flaws(_):
    for flaw in FLAWS:
        table = outsample.bench(flaw, markets=100, years=20, seed=30_000).table
        show(f"100 markets without skill: {flaw}", shares(table), " skill at most 7%")


SCHEDULES = ("day", "week", "month")
# For each kind of file, the share of its opens that only repeat the close before.
REPEATED_OPENS = {"no opens": None, "true opens": 0.0, "10% repeated": 0.1, "40% repeated": 0.4, "all repeated": 1.0}


def _bouncing_market(seed, ic, opens, factors):
    """The verdict on each schedule, for a model that is given the last day's and the last period's return."""
    share = REPEATED_OPENS[opens]
    market = simulate_bars(150, 9, ic, bounce=0.015, seed=seed, opens=share is not None, factors=factors)
    last_day = pl.col("adj_close").pct_change().over("asset")
    bars = market.returns
    if share:
        last_close = pl.col("close").shift().over("asset")
        no_split = (pl.col("close") / last_close / (1 + last_day)).is_between(0.9, 1.1)
        repeats = no_split & pl.Series(np.random.default_rng(seed).random(bars.height) < share)
        bars = bars.with_columns(open=pl.when(repeats).then(last_close).otherwise("open"))
    study = outsample.Study(
        returns=bars,
        factors={"path": market.factors, "names": market.hedged},
        characteristics=market.signals.hstack(bars.select(last_day=last_day)),
        derived={"last_period": "ret"},
    )
    rows = []
    for every in SCHEDULES:
        outcome = first_trial(study.replace(schedule={"every": every}))
        marks = {"signal": outcome.signal, "coefficient": outcome.coefficient}
        kind = {"every": every, "opens": opens, "factors": "French's" if factors else "simulated"}
        rows.append(kind | marks | {"seed": seed, "verdict": outcome.verdict.verdict, "t": outcome.t})
    return rows


def _counts(table):
    skill, doubted = ((table["verdict"] == verdict).sum() for verdict in ("skill", "in doubt"))
    return (
        f"of {table.height}: skill {skill}, in doubt {doubted}, a signal {table['signal'].sum()}, "
        f"a coefficient {table['coefficient'].sum()}, mean t {table['t'].mean():.1f}"
    )


def schedules(_):
    """Daily markets of 150 names and 9 years with a bounce of 1.5%, each run on every schedule, in one process."""
    sources = [None]
    if path := os.environ.get("FRENCH_DAILY_FACTORS"):
        sources.append({"path": path, "names": ["Mkt-RF", "SMB", "HML", "RMW", "CMA"]})
    else:
        show("simulated factors only: set FRENCH_DAILY_FACTORS to Ken French's daily five-factor file", "")
    kinds = list(product(REPEATED_OPENS, sources))
    for ic, seeds in ((0.06, range(41_000, 41_020)), (0.0, range(40_000, 40_100))):
        table = pl.DataFrame([row for seed in seeds for row in _bouncing_market(seed, ic, *kinds[seed % len(kinds)])])
        for every in SCHEDULES:
            markets = table.filter(every=every)
            show(f"true IC {ic}, every {every}", _counts(markets), "" if ic else " skill at most 5%")
            for key in ("opens", "factors"):
                for (kind,), group in markets.group_by(key, maintain_order=True):
                    show(f"  {key}: {kind}", _counts(group))


def _picked(seed):
    """The verdicts on what a researcher keeps of a table of 100 noise columns, each with that table in the ledger."""
    market, random = simulate_market(150, 20, 0.0, seed), np.random.default_rng(seed)
    keys = market.signals.select("date", "asset")
    noise = keys.with_columns(**{f"x{at}": random.normal(size=keys.height) for at in range(100)})
    study = study_of_market(market).replace(characteristics=noise, model=FEW_DRAWS)
    with empty_home():
        table = facts_of(study, run_trial(study, False, False, silent)).signals.table
        signs = {row["signal"]: np.sign(row["alpha_t"]) for row in table.head(5).iter_rows(named=True)}
        tables = {f"the best {count}": noise.select("date", "asset", *table["signal"][:count]) for count in (1, 5, 20)}
        tables["the sum of the best 5, made elsewhere"] = noise.select(
            "date", "asset", blend=sum(sign * pl.col(name) for name, sign in signs.items())
        )
        verdicts = {}
        for name, columns in tables.items():
            kept = study.replace(characteristics=columns)
            counted = run_trial(kept, False, False, silent)
            uncorrected = judge(counted.record.findings.evidence, {}, kept.model, 2, 2)
            verdicts[name] = counted.verdict(kept.model).skill_detected, uncorrected.verdict != "no skill"
    return verdicts


def picked(_):
    results = each_seed(_picked, 100)
    for name in results[0]:
        claimed, uncorrected = np.mean([each[name] for each in results], axis=0)
        show(
            f"100 markets, of 100 noise columns {name}",
            f"skill in {claimed:.0%} (as 2 trials: {uncorrected:.0%})",
            "at most 5%",
        )


def _best(seed):
    market, random = simulate_market(60, 12, 0.0, seed), np.random.default_rng(seed)
    keys, study = market.signals.select("date", "asset"), study_of_market(market)
    noise = (keys.with_columns(a=random.normal(size=keys.height), b=random.normal(size=keys.height)) for _ in range(30))
    found = [without_books(study.replace(characteristics=columns))[1] for columns in noise]
    tested = {str(at): Series.of(*(column.to_numpy() for column in each.adjusted)) for at, each in enumerate(found)}
    evidence = max((each.evidence for each in found), key=lambda each: np.nan_to_num(each.t))
    return [judge(evidence, {}, study.model, 30, tries).skill_detected for tries in (Search(tested, 0, []).trials, 1)]


def best(_):
    claimed, uncounted = np.mean(each_seed(_best, 100), axis=0)
    show(
        "the best of 30 variants, 100 markets without skill",
        f"skill in {claimed:.0%} (uncounted: {uncounted:.0%})",
        "at most 5%",
    )


def _demo_marks(seed):
    with empty_home() as home:
        summary = outsample.demo(home / "demo", seed=seed).summary
    marked = [each["column"] for each in summary["columns"] if each["beyond_luck"]]
    marked += [each["signal"] for each in summary["signals"] if each["beyond_luck"]]
    return any(not summary["truth"]["coefficients"].get(name) for name in marked)


def demo_marks(_):
    show("20 seeds of the demo", f"{sum(each_seed(_demo_marks, 20))} mark a column whose truth is zero", "at most 2")


def overlapping_returns(_):
    random, dates = (
        np.random.default_rng(0),
        pl.date_range(pl.date(2000, 1, 1), pl.date(2019, 12, 1), "1mo", eager=True),
    )
    for months in (1, 3, 12):
        passed = []
        for _ in range(200):
            total = random.normal(0, 0.02, (len(dates) + months, 20)).cumsum(axis=0)
            table = pl.DataFrame(total[months:] - total[:-months]).with_columns(date=dates)
            with empty_home() as home:
                passed.append((outsample.score(table, home / "out").table["deflated_sharpe"] > 0.95).any())
        show(
            f"200 tables of 20 series, each a sum over {months} months",
            f"some pass in {np.mean(passed):.1%}",
            "at most 5%",
        )


def _robust(seed):
    """Every name earns 0.5% a month that no factor explains, which a long-only book must not count as skill."""
    cuts = {
        "sector-neutral": {"model": {"sector_neutral": True}},
        "value-weighted": {"book": {"weighting": "value"}},
        "long only": {"book": {"long_only": True}},
        "the largest third": {"universe": {"largest": 1 / 3}},
        "held 3 months, with a buffer": {"book": {"hold_months": 3, "buffer": 0.1}},
    }
    market = simulate_market(300, 20, 0.0, seed)
    sectors = market.returns.select("asset", sector=pl.col("asset") % 8).unique()
    returns = market.returns.with_columns(pl.col("ret") + 0.005)
    study = study_of_market(market).replace(returns=returns, universe={"sectors": sectors})
    return {name: first_trial(study.replace(**sections)).verdict.skill_detected for name, sections in cuts.items()}


def robustness(_):
    results = each_seed(_robust, 100)
    for name in results[0]:
        show(
            f"100 markets without skill: {name}",
            f"skill in {np.mean([each[name] for each in results]):.0%}",
            "at most 6%",
        )


def _backtest(strategy, seed):
    study = outsample.Study(
        returns=prices_of(100, 3024, seed),
        universe={"complete": True},
        strategy={"holdings": 20, "nulls": 50} | strategy,
        cpcv={"groups": 3, "test_groups": 1},
    )
    with empty_home():
        return backtest_trial(study, False, False, silent)[1].verdict.skill_detected


def _factor_timing(factors, year, seed):
    """Reversal's and momentum's loadings follow the factors' last returns."""
    market = simulate_market(1000, 30, 0.0, seed, year, factors=factors)
    strategy = {"lookback": [21, 252], "holdings": 100, "long_short": True, "same_close": True, "nulls": 20}
    study = study_of_market(market).replace(strategy=strategy, costs={"half_spread_bps": 0, "delay": 0})
    with empty_home():
        facts = backtest_trial(study, False, False, silent)[1]
    return facts.verdict.verdict != "no skill", facts.figures["textbook_alpha_t"] > facts.verdict.bar


def backtests(_):
    strategies = {
        "momentum": {},
        "the best of 12 variants": {"lookback": [63, 126, 189, 252], "holdings": [10, 20, 40]},
        "with both overlays": {"kelly": {}, "kill_switch": {}},
    }
    for name, strategy in strategies.items():
        claimed = each_seed(partial(_backtest, strategy), 100)
        show(f"100 rising markets, long only: {name}", f"skill in {np.mean(claimed):.0%}", "at most 7%")
    if factors := french_factors():
        for year in (1999, 2019):
            passed, textbook = np.mean(each_seed(partial(_factor_timing, factors, year), 50), axis=0)
            show(
                f"50 markets on real factors to {year}: momentum", f"{passed:.0%} pass (textbook alpha: {textbook:.0%})"
            )


def _leak(seed):
    summaries = []
    with empty_home() as home:
        prices_of(60, 4032, seed).to_parquet(home / "prices.parquet")
        (home / "study.toml").write_text('[returns]\npath = "prices.parquet"\n[strategy]\nholdings = 12\n')
        for state in ("carried", "sealed"):
            outsample.experiment.new(home / "study.toml", memo := home / f"{state}.md")
            memo.write_text(memo.read_text("utf-8").replace('"carried"', f'"{state}"'), "utf-8")
            outsample.experiment.pin(memo)
            summaries.append(outsample.experiment.run(memo, home / state).summary)
    moved = max(cell["largest_leak"] for cell in summaries[0]["cells"])
    return moved >= 0.4, *(each["verdict"] == "material leak" for each in summaries)


def leak(_):
    large, carried, sealed = np.array(each_seed(_leak, 60)).T
    show(
        f"{large.sum()} markets where carried state moves a training Sharpe by 0.4",
        f"found in {carried[large].mean():.0%}",
        "at least 90%",
    )
    show("60 markets with sealed state", f"material leak in {sealed.mean():.0%}", "none")


CASES = {
    case.__name__: case
    for case in (
        real_factors,
        power,
        flaws,
        schedules,
        picked,
        best,
        demo_marks,
        overlapping_returns,
        robustness,
        backtests,
        leak,
    )
}
