"""`outsample bench` and `outsample placebo`: how often the verdict is fooled where the truth is known."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from outsample._core.errors import InputError
from outsample._core.folders import scratch_home
from outsample._core.progress import Progress, silent
from outsample._core.workers import spread
from outsample.backtesting import score_strategy
from outsample.evaluation import Findings, Signals, Verdict, assess_signals, judge, stressed_changes, summarise
from outsample.market import MarketData
from outsample.models import fit_tables_of
from outsample.record import Search
from outsample.report import Page, SignalFacts, bench_page, placebo_page
from outsample.synthetic import FLAWS, Betas, Market, Placebos, flaw_named, hostile_market
from outsample.workflows._backtest import verdict_on
from outsample.workflows._folder import ResultFolder
from outsample.workflows._opening import open_market, read_market, universe_of
from outsample.workflows._pipeline import RunInputs, fit_and_score, forecast_out_of_sample, gather_inputs
from outsample.workflows._result import Result, delivered, summary_of
from outsample.workflows._strategy import StrategyRunner
from outsample.workflows._study import PathLike, Study, resolved_files
from outsample.workflows._trial import shown_in

_MOST_MARKETS = 10_000
# Halves and sign flips of the fit take much of a run, and have no part in the verdict.
FEW_DRAWS = {"pairs": 1, "sign_flips": 1}


@dataclass(frozen=True)
class Outcome:
    """What a first trial on one market would have been told."""

    verdict: Verdict
    t: float
    signal: bool = False
    """Whether some signal alone had the verdict "skill"."""
    coefficient: bool = False
    """Whether some coefficient was beyond luck."""


@dataclass(frozen=True, repr=False)
class BenchResult(Result):
    """The result of `bench` or `placebo`.

    It also has everything that `Result` has.

    Attributes
    ----------
    table : DataFrame
        One row for each simulated `market` and `seed`: its `t`, `bar`, `verdict` and `doubts`, and whether some
        `signal` or `coefficient` was beyond luck.

    Examples
    --------
    >>> import outsample
    >>> market = outsample.synthetic.simulate_market(names=30, years=9)
    >>> study = outsample.Study(
    ...     returns=market.returns,
    ...     factors=market.factors,
    ...     characteristics=market.signals,
    ...     model={"pairs": 1, "sign_flips": 1},
    ... )
    >>> "verdict" in outsample.placebo(study, runs=1).table.columns
    True
    """

    table: pl.DataFrame = field(kw_only=True)


def bench(
    *flaws: str,
    markets: int = 10,
    names: int = 500,
    years: int = 25,
    ic: float = 0.0,
    betas: Betas = "drifting",
    factors: Any = None,
    last_year: int | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    progress: Progress = silent,
) -> BenchResult:
    """Run the model on simulated markets with flawed data, and count the verdicts.

    Nothing enters the ledger.

    Parameters
    ----------
    *flaws : str
        Names from `synthetic.FLAWS`. With none, every one is tried.
    markets : int, default 10
        How many markets to simulate with each flaw.
    names : int, default 500
        How many names are listed at a time.
    years : int, default 25
        The length of each market.
    ic : float, default 0
        The true IC. At zero, every claim of skill is false.
    betas : {"alike", "varied", "drifting"}, default "drifting"
        How the loadings differ among the names.
    factors : path or frame, optional
        Real factor returns, in place of simulated ones.
    last_year : int, optional
        The year in which the markets end.
    seed : int, default 0
        The seed of the first market.
    out : path, optional
        The folder for the report. Without it, nothing is written.
    progress : callable, optional
        Is called with the name of a stage, the steps that are done, and the steps in all.

    Returns
    -------
    BenchResult
        The verdict on each market, as if it were a first trial.

    Examples
    --------
    >>> import outsample
    >>> result = outsample.bench("bounce", markets=1, names=30, years=9)
    >>> result.table["market"].to_list()
    ['bounce']
    """
    _check_count(markets, seed)
    chosen = list(dict.fromkeys(flaws or FLAWS))
    for flaw in chosen:
        flaw_named(flaw)  # Refuses an unknown name before the work.
    cases = [(flaw, market_seed) for flaw in chosen for market_seed in range(seed, seed + markets)]
    shape = {"names": names, "years": years, "ic": ic, "betas": betas, "factors": factors, "last_year": last_year}
    outcomes = spread(partial(_on_hostile_market, shape), cases, locally="loky")
    table = _tabulate(cases, outcomes, progress)
    rates = _rates(table)
    page = bench_page(rates, {flaw: FLAWS[flaw].description for flaw in rates["market"]}, shape)
    return _result(page, table, rates, out, resolved_files(factors))


def placebo(
    study: Study | PathLike, out: PathLike | None = None, *, runs: int = 20, seed: int = 0, progress: Progress = silent
) -> BenchResult:
    """Run a study on its own returns with random signs, and count the verdicts.

    Each month's residuals get a random sign. The factors, names, gaps and outliers are the real ones, but nothing can
    predict, so every claim of skill is false. It reads nothing of the holdout, and nothing enters the ledger.

    Parameters
    ----------
    study : Study or path
        Its strategy is run if it has one, and otherwise its model.
    out : path, optional
        The folder for the report. Without it, nothing is written.
    runs : int, default 20
        How many placebos to run.
    seed : int, default 0
        The seed of the first.
    progress : callable, optional
        Is called with the name of a stage, the steps that are done, and the steps in all.

    Returns
    -------
    BenchResult
        The verdict on each placebo, as if it were a first trial.

    Examples
    --------
    >>> import outsample
    >>> market = outsample.synthetic.simulate_market(names=30, years=9)
    >>> study = outsample.Study(
    ...     returns=market.returns,
    ...     factors=market.factors,
    ...     characteristics=market.signals,
    ...     model={"pairs": 1, "sign_flips": 1},
    ... )
    >>> outsample.placebo(study, runs=2).table["seed"].to_list()
    [0, 1]
    """
    _check_count(runs, seed)
    study = Study.of(study)
    market_data = open_market(study, progress=progress).market_data
    seeds = range(seed, seed + runs)
    if study.strategy is None or study.is_the_runs_book:
        universe = gather_inputs(study, market_data, progress).universe  # What `run` would refuse is refused here too.
        judge_one: Callable[[Study, MarketData], Outcome] = first_trial
    else:
        universe = universe_of(study, market_data)
        judge_one = _first_backtest
    placebos = Placebos(universe)
    outcomes = (judge_one(study, placebos.market(number)) for number in seeds)
    table = _tabulate([("placebo", number) for number in seeds], outcomes, progress)
    rates = _rates(table)
    return _result(placebo_page(rates, table, study.model.skill_level), table, rates, out, study.input_files())


def study_of_market(market: Market) -> Study:
    """The market's signals and the built-in ones, hedged for the factors that made it."""
    return Study(
        returns=market.returns,
        factors={"path": market.factors, "names": market.hedged},
        characteristics=[market.signals, {"builtin": ["default"]}],
    )


def without_books(study: Study, market_data: MarketData | None = None) -> tuple[RunInputs, Findings, Signals]:
    """As much of `run` as a verdict needs. It touches neither the ledger nor the cache."""
    study = study.replace(model=FEW_DRAWS)
    with scratch_home():
        inputs = gather_inputs(study, market_data or read_market(study, study.cuts.sealed), silent)
        sample, forecaster = forecast_out_of_sample(study, inputs, silent)
        changes = stressed_changes(sample.data, sample.engine.fills, study.model.missing_delisting)
        fits = fit_tables_of(forecaster, sample.data)
        return (
            inputs,
            summarise(sample, fits, changes, study.model),
            assess_signals(sample.data, fits, changes, study.cuts),
        )


def first_trial(study: Study, market_data: MarketData | None = None) -> Outcome:
    """The verdict and marks that `run` would give on an empty ledger."""
    inputs, findings, signals = without_books(study, market_data)
    flaws = inputs.built.audit.flaws
    tries = dict.fromkeys(signals.names, Search({}, 0, shown_in(signals, "")).signals)
    alone = SignalFacts(
        signals=signals,
        factors=findings.factors.columns,
        model=study.model,
        flaws=flaws,
        trials=1,
        shown=len(tries),
        tries=tries,
    )
    return Outcome(
        verdict=judge(findings.evidence, flaws, study.model, trials=1, tries=1.0),
        t=findings.evidence.t,
        signal=any(verdict.skill_detected for verdict in alone.verdicts.values()),
        coefficient=findings.is_elastic_net and findings.columns["beyond_luck"].any(),
    )


def _first_backtest(study: Study, market_data: MarketData) -> Outcome:
    run = None
    if study.strategy and study.strategy.kind == "model":
        with scratch_home():
            run = fit_and_score(study.replace(model=FEW_DRAWS), gather_inputs(study, market_data, silent), silent)
    prepared = StrategyRunner(study, market_data).prepare(study, run)
    tested = prepared.tested()
    scores = score_strategy(prepared.variants, prepared.test, prepared.variants.scored, study.model)
    tries = Search(tested, 0, []).trials
    return Outcome(verdict_on(scores, prepared.flaws, study, trials=len(tested), tries=tries), scores.z)


def _on_hostile_market(shape: dict[str, Any], case: tuple[str, int]) -> Outcome:
    flaw, seed = case
    return first_trial(study_of_market(hostile_market(flaw, seed=seed, **shape)))


def _check_count(markets: int, seed: int) -> None:
    if not 0 < markets <= _MOST_MARKETS:
        raise InputError(f"Cannot simulate {markets:,} markets. Give a number from 1 to {_MOST_MARKETS:,}.")
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give a number that is not negative.")


def _tabulate(cases: Sequence[tuple[str, int]], outcomes: Iterable[Outcome], progress: Progress) -> pl.DataFrame:
    rows: list[dict[str, Any]] = []
    progress("Simulating markets", 0, len(cases))
    for outcome, (market, seed) in zip(outcomes, cases, strict=True):
        verdict = {key: getattr(outcome.verdict, key) for key in ("bar", "verdict", "doubts")}
        marks = {"signal": outcome.signal, "coefficient": outcome.coefficient}
        rows.append({"market": market, "seed": seed, "t": outcome.t, **verdict, **marks})
        progress("Simulating markets", len(rows), len(cases))
    return pl.DataFrame(rows, schema_overrides={"doubts": pl.List(pl.String)}).fill_nan(None)


def _rates(table: pl.DataFrame) -> pl.DataFrame:
    rows = []
    for (market,), verdicts in table.group_by("market", maintain_order=True):
        counts = Counter(verdicts["verdict"])
        doubts = Counter(verdicts["doubts"].explode().drop_nulls())
        rows.append(
            {
                "market": market,
                "markets": verdicts.height,
                "skill": counts["skill"],
                "in_doubt": counts["in doubt"],
                "no_skill": counts["no skill"],
                "signal": int(verdicts["signal"].sum()),
                "coefficient": int(verdicts["coefficient"].sum()),
                "doubts": ", ".join(f"{name} ({times})" for name, times in doubts.most_common()),
            }
        )
    return pl.DataFrame(rows)


def _result(
    page: Page, table: pl.DataFrame, rates: pl.DataFrame, out: PathLike | None, inputs: set[Path]
) -> BenchResult:
    summary = summary_of(page, None, 0, rates=rates.to_dicts(), markets=table.to_dicts())
    folder = None if out is None else ResultFolder.of(Path(out), page, summary, inputs=inputs)
    return delivered(BenchResult(summary, page, folder, table=table), None, out)
