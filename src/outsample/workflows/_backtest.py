"""`outsample backtest`: a strategy's backtest, cross-validation, reach and nulls."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from outsample import stats
from outsample._core.dates import Span, month_label
from outsample._core.digest import digest
from outsample._core.progress import Progress, silent
from outsample._core.version import build
from outsample.backtesting import Backtest, Strategy, StrategyScores, backtest_variants
from outsample.evaluation import Findings, Verdict, judge
from outsample.record import HoldoutState, Identity, MarketRecord, store
from outsample.report import BacktestFacts, backtest_methods, backtest_page, plain
from outsample.workflows._folder import ResultFolder, result_folder
from outsample.workflows._opening import LoadedMarket, open_market
from outsample.workflows._pipeline import gather_inputs
from outsample.workflows._prepared_strategy import PreparedStrategy
from outsample.workflows._result import FromSummary, Result, VerdictName, delivered, summary_of, verdict_summary
from outsample.workflows._strategy import StrategyRunner
from outsample.workflows._study import PathLike, Study
from outsample.workflows._trial import CountedRun, count_trials, counted_run
from outsample.workflows._unused import unused_settings


@dataclass(frozen=True, repr=False)
class BacktestResult(Result):
    """The result of `backtest`, or of `reveal` for a strategy.

    It also has everything that `Result` has.

    Attributes
    ----------
    verdict : {"skill", "in doubt", "no skill"}
        The outcome of the skill test before the holdout, at a bar that allows for the ledger's trials.
    skill_detected : bool
        Whether the verdict is "skill".
    doubts : list of str
        What may explain a result that passed the test, by name.
    bar : float or None
        The t that was needed. It is None if the sample is too short to test.
    p_value : float or None
        The chance that the best of everything tried does as well without skill.
    sharpe : float or None
        The yearly Sharpe ratio after costs.
    returns : DataFrame
        For each `date`: `ret`, after costs, and what was traded.

    Examples
    --------
    >>> import outsample
    >>> market = outsample.synthetic.simulate_market(names=30, years=9)
    >>> strategy = outsample.Strategy(kind="momentum", holdings=5, same_close=True, nulls=20)
    >>> study = outsample.Study(returns=market.returns, factors=market.factors, strategy=strategy)
    >>> "ret" in outsample.backtest(study).returns.columns
    True
    """

    returns: pl.DataFrame = field(kw_only=True)

    verdict = FromSummary[VerdictName]()
    skill_detected = FromSummary[bool]()
    doubts = FromSummary[list[str]]()
    bar = FromSummary[float | None]()
    p_value = FromSummary[float | None]()
    sharpe = FromSummary[float | None]()
    _KEY_FIGURES = ("verdict", "sharpe", "trials")


@dataclass(frozen=True)
class BacktestRecord:
    """What is stored under the best variant's tag."""

    identity: Identity
    build: str
    months: Span
    backtest: Backtest

    @classmethod
    def of(cls, prepared: PreparedStrategy, months: Span, progress: Progress) -> "BacktestRecord":
        study = prepared.study
        backtest = backtest_variants(prepared.variants, prepared.test, study.cpcv, study.model, progress)
        return cls(prepared.identity(backtest.best), build(), months, backtest)

    @property
    def kind(self) -> str:
        """Cross-validation picks among all variants, so the same tag in another grid has other numbers."""
        return "backtest-" + digest({"variants": self.backtest.variants["variant"].to_list()})[:8]


def backtest(
    study: Study | PathLike,
    out: PathLike | None = None,
    *,
    golden: bool = False,
    force: bool = False,
    progress: Progress = silent,
) -> BacktestResult:
    """Trade the study's strategy before the holdout, and set it beside random strategies.

    Every variant of a grid counts as a trial in the ledger.

    Parameters
    ----------
    study : Study or path
        The study, or its file.
    out : path, optional
        The folder for the report and tables; by default `runs/TAG/backtest` beside the study file. For a study made
        in memory, that default is written only when the result's `folder` is read.
    golden : bool, default False
        Pin this trial as the baseline against which later ones are checked for drift.
    force : bool, default False
        Allow development on sealed months, which spends that holdout for good.
    progress : callable, optional
        Is called with the name of a stage, the steps that are done, and the steps in all.

    Returns
    -------
    BacktestResult
        For a grid, that of the variant with the best Sharpe ratio.

    Examples
    --------
    >>> import outsample
    >>> market = outsample.synthetic.simulate_market(names=30, years=9)
    >>> strategy = outsample.Strategy(kind="momentum", holdings=5, same_close=True, nulls=20)
    >>> study = outsample.Study(returns=market.returns, factors=market.factors, strategy=strategy)
    >>> outsample.backtest(study).verdict
    'no skill'
    """
    study = Study.of(study)
    return delivered(unwritten_backtest(study, out, golden, force, progress), study, out)


def unwritten_backtest(
    study: Study, out: PathLike | None, golden: bool, force: bool, progress: Progress
) -> BacktestResult:
    loaded, facts = backtest_trial(study, force, golden, progress)
    folder = result_folder(out, facts.tag, "backtest", study.folder)
    return report_backtest(study, facts, folder, [loaded.advice])


def backtest_trial(study: Study, force: bool, golden: bool, progress: Progress) -> tuple[LoadedMarket, BacktestFacts]:
    loaded = open_market(study, force, progress)
    run = None
    if study.strategy and study.strategy.kind == "model":
        inputs = gather_inputs(study, loaded.market_data, progress)
        run = counted_run(study, loaded, inputs, progress, force, golden and study.is_the_runs_book)
    prepared = StrategyRunner(study, loaded.market_data).prepare(study, run.record if run else None)
    return loaded, counted_backtest(loaded, prepared, run, force=force, golden=golden, progress=progress)


def counted_backtest(
    loaded: LoadedMarket,
    prepared: PreparedStrategy,
    run: CountedRun | None,
    *,
    force: bool,
    golden: bool,
    progress: Progress,
) -> BacktestFacts:
    """`run` is the model's, if the strategy trades its forecasts."""
    study = prepared.study
    record = BacktestRecord.of(prepared, loaded.months, progress)
    backtest = record.backtest
    if run and study.is_the_runs_book:
        identity = run.record.identity
        market = run.market
        tries = run.model_tries[0]
        drift = run.warnings
        backtest = _with_the_runs_test(backtest, run.record.findings)
    else:
        identity = record.identity
        market, search, _, drift = count_trials(loaded, prepared.trials(loaded), force, golden)
        # The model's columns may have been picked from a table, which raises the bar for any book on it.
        tries = max(search.trials, run.model_tries[0] if run else 1.0)
        store(identity.tag, record.kind, record)
    holdout = loaded.market_data.holdout
    scores = backtest.development
    verdict = verdict_on(scores, prepared.flaws, study, market.count, tries)
    figures = figures_of(scores, verdict, study, backtest.periods_per_year)
    unused = unused_settings(study, "backtest", loaded.market_data)
    return BacktestFacts(
        tag=identity.tag,
        found=backtest,
        verdict=verdict,
        figures=figures | _by_family(backtest, study, market) | _cpcv_percentiles(backtest),
        settings=identity.settings,
        flaws=prepared.flaws,
        model=study.model,
        warnings=[*drift, *prepared.warnings, *backtest.warnings, *unused],
        holdout=holdout,
        spent=HoldoutState(market).why_spent(holdout, identity.tag) if holdout else None,
        cut_short=loaded.cut_short(round(12 * scores.returns.height / backtest.periods_per_year)),
        is_the_runs_book=study.is_the_runs_book,
    )


def _with_the_runs_test(backtest: Backtest, findings: Findings) -> Backtest:
    """One trial has one verdict, so a book that `run` has tested keeps that test."""
    evidence = findings.evidence
    per_year = findings.periods_per_year
    yearly = replace(evidence, alpha=per_year * evidence.alpha, error=per_year * evidence.error)
    return replace(backtest, development=replace(backtest.development, evidence=yearly))


def verdict_on(scores: StrategyScores, flaws: Collection[str], study: Study, trials: int, tries: float) -> Verdict:
    """A strategy that loses money has no skill, whatever it had before costs."""
    verdict = judge(scores.evidence, flaws, study.model, trials, tries)
    if (scores.returns["ret"].to_numpy() + 1).prod() > 1:
        return verdict
    return replace(verdict, verdict="no skill", skill_detected=False, doubts=[])


def figures_of(scores: StrategyScores, verdict: Verdict, study: Study, periods_per_year: float) -> dict[str, Any]:
    """The summary of one window."""
    sample = stats.SharpeSample.of(scores.returns["ret"], autocorrelated=True)
    figures = {name: value for name, value in vars(scores).items() if isinstance(value, str | float)}
    return {
        **figures,
        **verdict_summary(verdict, scores.evidence),
        "z": scores.z,
        "alpha": scores.evidence.alpha,
        "ic": scores.evidence.ic,
        "counted_trials": verdict.trials,
        "sharpe_percentile": percentile(scores.sharpe, scores.nulls["sharpe"]),
        "hedged_percentile": percentile(scores.hedged_sharpe, scores.nulls["hedged_sharpe"]),
        "probabilistic_sharpe": sample.probability(),
        "deflated_sharpe": sample.deflated(verdict.trials, study.cpcv.trial_variance).probability,
        "min_track_record_years": sample.track_record() / periods_per_year,
    }


def percentile(value: float, nulls: pl.Series) -> float:
    """Ties count half."""
    if math.isnan(value):
        return value
    values = nulls.to_numpy()
    return float(((values < value).mean() + (values <= value).mean()) / 2)


def _by_family(backtest: Backtest, study: Study, market: MarketRecord) -> dict[str, Any]:
    families = len(market.families()) + market.declared
    sample = stats.SharpeSample.of(backtest.development.returns["ret"], autocorrelated=True)
    deflated = sample.deflated(families, study.cpcv.trial_variance)
    return {"families": families, "deflated_sharpe_by_family": deflated.probability}


def _cpcv_percentiles(backtest: Backtest) -> dict[str, float | None]:
    """Where the figures of cross-validation lie among those of the nulls."""
    cpcv = backtest.cpcv
    nulls = backtest.development.nulls
    return {
        f"{name}_percentile": percentile(cpcv.figures[name], nulls[name]) if cpcv else None
        for name in ("split_pbo", "correlation")
    }


def report_backtest(study: Study, facts: BacktestFacts, folder: Path, notices: list[str]) -> BacktestResult:
    backtest = facts.found
    best = (study.strategy or Strategy()).variants()[backtest.best]
    page = backtest_page(facts, backtest_methods(facts, best, study.cpcv, study.costs))
    parts = {
        "best": backtest.best,
        "variants": backtest.variants.to_dicts(),
        "pbo": backtest.pbo,
        "sharpe_without_membership": backtest.without_membership,
        "cpcv": backtest.cpcv and backtest.cpcv.figures | {"splits": backtest.cpcv.splits.to_dicts()},
        "why_no_cpcv": backtest.why_no_cpcv,
        "periods_per_year": backtest.periods_per_year,
        "fill": backtest.fill,
        "sealed": facts.holdout and {"months": list(map(month_label, facts.holdout)), "spent": facts.spent is not None},
        "settings": facts.settings,
        "methods": page.methods,
    }
    returns = backtest.development.returns.with_columns(role=pl.lit("development"))
    if facts.revealed:
        parts["holdout"] = facts.revealed.figures
        returns = pl.concat([returns, facts.revealed.scores.returns.with_columns(role=pl.lit("holdout"))])
    summary = summary_of(page, facts.tag, facts.verdict.trials) | plain(facts.figures | parts)
    # The same column as in a run's returns, whose `ret` is hedged.
    returns = returns.with_columns(ret_unhedged="ret")
    tables = {"returns.parquet": returns}
    if backtest.cpcv:
        tables["paths.parquet"] = backtest.cpcv.paths
    files = ResultFolder.of(folder, page, summary, tables, study.input_files())
    return BacktestResult(summary, page, files, list(filter(None, notices)), returns=returns)
