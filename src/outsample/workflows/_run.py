"""`outsample run`: the residual model on every cut before the holdout."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from outsample import stats
from outsample._core.dates import month_label
from outsample._core.progress import Progress, silent
from outsample.evaluation import Evidence, Findings, Scores, Signals, Trading, Verdict, Window
from outsample.models import mark_columns
from outsample.record import HoldoutState, Search, Shown, stored_folder
from outsample.report import RunFacts, Section, SignalFacts, judged_parts, run_methods, run_page
from outsample.workflows._folder import Files, ResultFolder, report_files, result_folder
from outsample.workflows._result import FromSummary, Result, VerdictName, delivered, summary_of, verdict_summary
from outsample.workflows._study import PathLike, Study
from outsample.workflows._trial import CountedRun, run_trial
from outsample.workflows._unused import unused_settings

_TABLES = ("forecasts", "coefficients")


@dataclass(frozen=True, repr=False)
class RunResult(Result):
    """The result of `run`, of `demo`, or of `reveal` for a model.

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
    alpha_t : float or None
        The t of the skill test.
    ic : float or None
        The mean correlation of forecasts and residual returns.
    development : Scores
        Every score before the holdout. One that is undefined is NaN.
    forecasts : DataFrame
        For each formation `date` and `asset`: the `forecast`, the `residual` that followed, and the weights.
    returns : DataFrame
        For each `date` and `book`: `ret`, hedged and after costs.
    cuts : DataFrame
        One row for each fit of the model.
    coefficients : DataFrame
        For each fit and `column`: the coefficient, in percent a month for one standard deviation.
    signals : DataFrame
        Each characteristic alone, the strongest first.
    findings : Findings
        Every table of the forecasts.
    trading : Trading
        Every table of the books.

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
    >>> with outsample.config_context(output="pandas"):
    ...     list(outsample.run(study).forecasts.index.names)
    ['date', 'asset']
    """

    findings: Findings = field(kw_only=True)
    trading: Trading = field(kw_only=True)
    signals: pl.DataFrame = field(kw_only=True)

    verdict = FromSummary[VerdictName]("development")
    skill_detected = FromSummary[bool]("development")
    doubts = FromSummary[list[str]]("development")
    bar = FromSummary[float | None]("development")
    p_value = FromSummary[float | None]("development")
    alpha_t = FromSummary[float | None]("development")
    ic = FromSummary[float | None]("development")
    _KEY_FIGURES = ("verdict", "alpha_t", "bar", "ic", "trials")

    @property
    def development(self) -> Scores:
        return self.findings.development

    @property
    def cuts(self) -> pl.DataFrame:
        return self.findings.cuts

    @property
    def forecasts(self) -> pl.DataFrame:
        return self.findings.forecasts

    @property
    def coefficients(self) -> pl.DataFrame:
        return self.findings.coefficients

    @property
    def returns(self) -> pl.DataFrame:
        return _returns(self.trading)

    def lines(self) -> list[str]:
        return [*self.page.lines(), f"Tag {self.tag}, trial count {self.summary['trials']:,}."]


def run(
    study: Study | PathLike,
    out: PathLike | None = None,
    *,
    golden: bool = False,
    force: bool = False,
    progress: Progress = silent,
) -> RunResult:
    """Fit the model walking forward, test its forecasts for skill, and trade them after costs.

    The run counts as a trial in the ledger, and reads nothing of the holdout.

    Parameters
    ----------
    study : Study or path
        The study, or its file.
    out : path, optional
        The folder for the report and tables; by default `runs/TAG/run` beside the study file. For a study made in
        memory, that default is written only when the result's `folder` is read.
    golden : bool, default False
        Pin this trial as the baseline against which later ones are checked for drift.
    force : bool, default False
        Allow development on sealed months, which spends that holdout for good.
    progress : callable, optional
        Is called with the name of a stage, the steps that are done, and the steps in all.

    Returns
    -------
    RunResult
        The verdict, the report and every table behind it.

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
    >>> result = outsample.run(study)
    >>> result.verdict, result.trials
    ('no skill', 1)
    """
    study = Study.of(study)
    counted = run_trial(study, force=force, golden=golden, progress=progress)
    facts = facts_of(study, counted)
    folder = result_folder(out, facts.tag, "run", study.folder)
    result = report_run(
        study, facts, stored_folder(facts.tag, "run"), folder, progress, notices=[counted.loaded.advice]
    )
    return delivered(result, study, out)


def facts_of(study: Study, counted: CountedRun) -> RunFacts:
    """The stored numbers of a run, judged as the ledger stands now."""
    record = counted.record
    tag = record.identity.tag
    holdout = counted.loaded.market_data.holdout
    state = HoldoutState(counted.market)
    search = counted.search
    findings = record.findings
    if findings.is_elastic_net:
        # The columns may have been picked from any table that was shown.
        findings = replace(findings, columns=mark_columns(findings.columns, study.model, search.signals))
    signals = record.signals
    assert signals is not None
    tries = signal_tries(signals, counted.shown, search, study.model.skill_level)
    return RunFacts(
        tag=tag,
        found=findings,
        unit=findings.unit,
        signals=SignalFacts(
            signals=signals,
            factors=findings.factors.columns,
            model=study.model,
            flaws=record.audit.flaws,
            trials=counted.market.count,
            shown=len(search.shown),
            tries=tries,
            unit=findings.unit,
        ),
        trading=record.trading,
        revenue=record.revenue,
        audit=record.audit,
        model=study.model,
        book=study.book,
        settings=record.identity.settings,
        verdict=counted.verdict(study.model),
        picked_from=counted.picked_from,
        holdout=holdout,
        spent=state.why_spent(holdout, tag) if holdout else None,
        was_read=bool(holdout and state.was_read(holdout)),
        warnings=[*counted.warnings, *unused_settings(study, "run", counted.loaded.market_data)],
        cut_short=counted.loaded.cut_short(findings.development.months),
    )


def signal_tries(signals: Signals, shown: Sequence[Shown], search: Search, level: float) -> dict[str, float]:
    """For each signal, the tries that its bar allows for. Only one that passes the table's own can need more."""
    tries = dict.fromkeys(signals.names, search.signals)
    for signal, evidence in zip(shown, signals.evidence, strict=True):
        if abs(evidence.t) > stats.critical_t(level / 2, evidence.degrees, search.signals):
            tries[signal.name] = search.of_signal(signal)
    return tries


def methods_of(study: Study, facts: RunFacts) -> str:
    return run_methods(facts, study.universe, study.cuts, study.costs, study.derived)


def report_run(
    study: Study,
    facts: RunFacts,
    stored: Path,
    folder: Path,
    progress: Progress,
    notices: Sequence[str] = (),
    first_sections: Sequence[Section] = (),
    more_summary: Mapping[str, Any] = {},
    lasting_files: Callable[[], Files] = dict,
) -> RunResult:
    """Make the report and summary afresh from the numbers in `stored`. Nothing is drawn or written yet."""
    findings = facts.found
    page = run_page(facts, methods_of(study, facts), first_sections)
    sealed = None
    if facts.holdout:
        sealed = {"months": list(map(month_label, facts.holdout)), "spent": facts.spent is not None}
    development = scores_summary(findings.development, findings.evidence, facts.verdict, facts.trading.development)
    development |= findings.selection | facts.trading.risk
    development |= {"loadings": findings.book_loadings, "picked_from": facts.picked_from}
    parts = {
        "sealed": sealed,
        "development": development,
        "without_largest": asdict(findings.without_largest),
        "periods_per_year": findings.periods_per_year,
        "fill": findings.fill,
        "cuts": findings.cuts.to_dicts(),
        "columns": findings.columns.drop("tries", strict=False).to_dicts(),
        "signals": facts.signals.table.to_dicts(),
        "parts": judged_parts(findings.slices, facts.verdict).to_dicts(),
        "concentration": findings.slices.concentration,
        "methods": page.methods,
        "penalties": findings.penalties.to_dicts(),
        "costs": facts.trading.costs.to_dicts(),
        "capacity": facts.trading.capacity.to_dicts(),
        "funnel": facts.audit.funnel.to_dicts(),
        "settings": facts.settings,
    }
    summary = summary_of(page, facts.tag, facts.verdict.trials, **parts, **more_summary)

    def files() -> Files:
        progress("Writing the report", 0, 1)
        contents = report_files(page.html(), summary)
        for name in _TABLES:
            # Copying is faster than writing, but the store may be gone by the time that the folder is wanted.
            copy = stored / f"findings.{name}.parquet"
            contents[f"{name}.parquet"] = copy if copy.exists() else getattr(findings, name)
        progress("Writing the report", 1, 1)
        return contents | {"returns.parquet": _returns(facts.trading), "signal_table.csv": facts.signals.table}

    return RunResult(
        summary,
        page,
        ResultFolder(folder, files, study.input_files(), lasting_files),
        list(filter(None, notices)),
        findings=findings,
        trading=facts.trading,
        signals=facts.signals.table,
    )


def scores_summary(scores: Scores, evidence: Evidence, verdict: Verdict, window: Window) -> dict[str, Any]:
    tables = {"books": [asdict(book) for book in window.books]}
    areas: dict[str, float] = {}
    classifier = window.classifier
    if classifier:
        tables |= {name: getattr(classifier, name).to_dicts() for name in ("decisions", "calibration")}
        tables["classifier"] = classifier.auc.to_dicts()
        areas = dict(classifier.auc.filter(side="long").select("model", "auc").iter_rows())
    after_costs = {
        "decile_spread_net": window.book("deciles").mean,
        "break_even_bps": window.book("plain").break_even_bps,
        "auc": areas.get("full"),
        "auc_cost_only": areas.get("cost_only"),
        "classifier_lead_t": classifier.advantage_t if classifier else None,
    }
    return asdict(scores) | verdict_summary(verdict, evidence) | after_costs | tables


def _returns(trading: Trading) -> pl.DataFrame:
    return trading.returns.filter(pl.col("book") != "deciles").select(
        "date", "ret", "book", "ret_unhedged", "role", "gross", "traded", "long", "short"
    )
