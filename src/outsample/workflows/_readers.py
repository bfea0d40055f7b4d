"""Scoring a model or a strategy on the holdout. `reveal` decides whether that may be done, and shown."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from outsample import stats
from outsample._core.dates import Span, month_of
from outsample._core.errors import counted
from outsample._core.progress import Progress
from outsample.backtesting import Strategy, StrategyScores, score_strategy
from outsample.evaluation import Verdict, detectable, is_below, judge
from outsample.market import MarketData
from outsample.record import Series
from outsample.report import BacktestFacts, Revealed, RunFacts
from outsample.workflows._backtest import counted_backtest, figures_of, report_backtest, verdict_on
from outsample.workflows._opening import LoadedMarket, read_market
from outsample.workflows._pipeline import RunInputs, RunRecord, fit_and_score, gather_inputs
from outsample.workflows._prepared_strategy import PreparedStrategy
from outsample.workflows._result import Result
from outsample.workflows._run import facts_of, report_run, scores_summary
from outsample.workflows._strategy import StrategyRunner
from outsample.workflows._study import Study
from outsample.workflows._trial import TrialReturns, counted_run, developed_run, tried_run


class Scored(NamedTuple):
    record: Any
    """A dataclass of the reader's `shape`, to be stored."""
    book: Series
    """What the book earned in the holdout, by which the same reading is known again."""


class Reader(Protocol):
    """One study's way through the holdout. Making one runs its development years, and records nothing."""

    shape: type
    tried: TrialReturns

    def count(self) -> None:
        """Put the development run in the ledger."""

    def power(self, months: Span) -> str:
        """What so short a block can detect, from the development years alone."""

    def inputs(self, months: Span) -> str | None:
        """A hash of all that a reading depends on; None if only running it can tell."""

    def score(self, months: Span) -> Scored: ...

    def summary(self, record: Any, months: Span, spent: str | None) -> dict[str, Any]: ...

    def report(self, record: Any, stored: Path, months: Span, spent: str | None, folder: Path) -> Result: ...


class ModelReader:
    shape: type = RunRecord

    def __init__(self, study: Study, loaded: LoadedMarket, force: bool, progress: Progress) -> None:
        self._study = study
        self._loaded = loaded
        self._force = force
        self._progress = progress
        self._development = gather_inputs(study, loaded.market_data, progress)
        self._record = developed_run(study, loaded, self._development, progress)
        self.tried = tried_run(study, loaded, self._development, self._record)
        self._sealed: dict[Span, RunInputs] = {}

    @cached_property
    def _facts(self) -> RunFacts:
        run = counted_run(
            self._study, self._loaded, self._development, self._progress, self._force, fitted=self._record
        )
        return facts_of(self._study, run)

    def count(self) -> None:
        _ = self._facts

    def _ic_error(self, months: Span) -> float:
        ic = self._record.findings.periods.filter(role="development")["ic"].to_numpy()
        periods = (months[1] - months[0] + 1) * self._record.findings.periods_per_year / 12
        return float(ic.std()) / math.sqrt(periods)

    def power(self, months: Span) -> str:
        return _what_it_can_detect("an IC", ".3f", self._ic_error(months), self._study, months)

    def _through(self, months: Span) -> RunInputs:
        if months not in self._sealed:
            self._sealed = {months: gather_inputs(self._study, _market_through(self._study, months), self._progress)}
        return self._sealed[months]

    def inputs(self, months: Span) -> str | None:
        return None if self._study.model.is_users_code else self._through(months).identity.tag

    def score(self, months: Span) -> Scored:
        record = fit_and_score(self._study, self._through(months), self._progress, months[0])
        held = record.findings.periods.filter(role="holdout")
        return Scored(record, Series.of(held["month"].to_numpy(), held["book"].to_numpy()))

    def _verdict(self, record: RunRecord, spent: str | None) -> Verdict:
        assert record.findings.holdout_evidence is not None
        tries = _tries(self._facts.verdict, spent)
        return judge(record.findings.holdout_evidence, record.audit.flaws, self._study.model, *tries)

    def summary(self, record: RunRecord, months: Span, spent: str | None) -> dict[str, Any]:
        findings = record.findings
        books = record.trading.holdout
        assert findings.holdout is not None
        assert findings.holdout_evidence is not None
        assert findings.holdout_change is not None
        assert books is not None
        scores = scores_summary(findings.holdout, findings.holdout_evidence, self._verdict(record, spent), books)
        against = _against_development(findings.holdout_change, spent)
        return scores | against | {"ic_standard_error": self._ic_error(months)}

    def report(self, record: RunRecord, stored: Path, months: Span, spent: str | None, folder: Path) -> Result:
        facts = replace(
            self._facts,
            found=replace(record.findings, columns=self._facts.found.columns),
            trading=record.trading,
            audit=replace(record.audit, flaws=self._facts.audit.flaws | record.audit.flaws),
            spent=spent,
            revealed=self._verdict(record, spent),
            power=self.power(months),
        )
        more = {"holdout": self.summary(record, months, spent)}
        return report_run(self._study, facts, stored, folder, self._progress, more_summary=more)


@dataclass(frozen=True)
class StrategyRecord:
    """What is stored of a strategy's holdout."""

    scores: StrategyScores
    change: stats.Estimate
    flaws: dict[str, str]


class StrategyReader:
    shape: type = StrategyRecord

    def __init__(self, study: Study, loaded: LoadedMarket, force: bool, progress: Progress) -> None:
        self._study = study
        self._loaded = loaded
        self._force = force
        self._progress = progress
        self._model_inputs: RunInputs | None = None
        self._model_record: RunRecord | None = None
        if study.strategy and study.strategy.kind == "model":
            self._model_inputs = gather_inputs(study, loaded.market_data, progress)
            self._model_record = developed_run(study, loaded, self._model_inputs, progress)
        self._prepared = StrategyRunner(study, loaded.market_data).prepare(study, self._model_record)
        # The variant that was best in development is the only one that the holdout sees.
        self.tried = self._prepared.trials(loaded)[-1]
        best = (study.strategy or Strategy()).variants()[self._prepared.variants.best]
        self._chosen = study.model_copy(update={"strategy": best})
        self._sealed: dict[Span, PreparedStrategy] = {}

    @cached_property
    def _facts(self) -> BacktestFacts:
        run = None
        if self._model_inputs:
            run = counted_run(
                self._study, self._loaded, self._model_inputs, self._progress, self._force, fitted=self._model_record
            )
        return counted_backtest(
            self._loaded, self._prepared, run, force=self._force, golden=False, progress=self._progress
        )

    def count(self) -> None:
        _ = self._facts

    def power(self, months: Span) -> str:
        error = math.sqrt(12 / (months[1] - months[0] + 1))
        return _what_it_can_detect("a hedged Sharpe ratio", ".2f", error, self._study, months)

    def _through(self, months: Span) -> PreparedStrategy:
        if months not in self._sealed:
            study = self._chosen
            market_data = _market_through(study, months)
            run = None
            if self._model_inputs:
                run = fit_and_score(study, gather_inputs(study, market_data, self._progress), self._progress, months[0])
            self._sealed = {months: StrategyRunner(study, market_data).prepare(study, run)}
        return self._sealed[months]

    def inputs(self, months: Span) -> str | None:
        prepared = self._through(months)
        return prepared.identity(prepared.variants.best).tag

    def score(self, months: Span) -> Scored:
        prepared = self._through(months)
        variants = prepared.variants
        test = prepared.test
        month = month_of(variants.market.days)
        holdout = month >= months[0]
        scores = score_strategy(variants, test, holdout, self._study.model, progress=self._progress)
        # A holdout is too short to fit the controls' slopes, so both windows share them.
        both = holdout.copy()
        both[np.flatnonzero(self._prepared.variants.scored)] = True
        adjusted = test.periods_per_year * test.alpha(variants.books[variants.best].performance, both).adjusted
        later = test.periods_of(holdout)[test.periods_of(both)]
        record = StrategyRecord(scores, stats.change_in_mean(adjusted[~later], adjusted[later]), prepared.flaws)
        return Scored(record, Series.of(month[holdout], np.asarray(scores.returns["gross"])))

    def _verdict(self, record: StrategyRecord, spent: str | None) -> Verdict:
        return verdict_on(record.scores, record.flaws, self._study, *_tries(self._facts.verdict, spent))

    def summary(self, record: StrategyRecord, months: Span, spent: str | None) -> dict[str, Any]:
        figures = figures_of(
            record.scores, self._verdict(record, spent), self._study, self._facts.found.periods_per_year
        )
        return figures | _against_development(record.change, spent)

    def report(self, record: StrategyRecord, stored: Path, months: Span, spent: str | None, folder: Path) -> Result:
        revealed = Revealed(
            record.scores, self._verdict(record, spent), self.summary(record, months, spent), record.change
        )
        flaws = self._facts.flaws | record.flaws
        facts = replace(self._facts, spent=spent, revealed=revealed, power=self.power(months), flaws=flaws)
        return report_backtest(self._study, facts, folder, [])


def _market_through(study: Study, months: Span) -> MarketData:
    first_unread = months[1] + 1
    return read_market(study, (first_unread, first_unread))


def _tries(development: Verdict, spent: str | None) -> tuple[int, float]:
    """A clean holdout is one try, however many were made in development."""
    return (development.trials, development.effective_trials) if spent else (1, 1.0)


def _against_development(change: stats.Estimate, spent: str | None) -> dict[str, Any]:
    return {
        "spent": spent is not None,
        "below_development": is_below(change),
        "alpha_change": change.value,
        "alpha_change_t": change.t,
    }


def _what_it_can_detect(figure: str, spec: str, error: float, study: Study, months: Span) -> str:
    length = months[1] - months[0] + 1
    bar = stats.critical_t(study.model.skill_level, max(length - 1, 1))
    return (
        f"Over {counted(length, 'month')} {figure} has a standard error near {error:{spec}}, so this holdout can "
        f"detect a true {figure.partition(' ')[2]} of about {detectable(error, bar):{spec}} four times in five. A "
        "weaker one will usually pass unseen."
    )
