"""Counting runs as trials, and watching them against the golden run."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import polars as pl

from outsample._core.arrays import Floats, Ints
from outsample._core.errors import listing
from outsample._core.progress import Progress
from outsample.evaluation import Signals, Verdict, judge
from outsample.models import Model
from outsample.record import (
    Event,
    HoldoutState,
    MarketRecord,
    Search,
    Series,
    Shown,
    Trial,
    load,
    open_ledger,
    store,
    stored_folder,
)
from outsample.report import number, plain
from outsample.workflows._code import describe_code, describe_model
from outsample.workflows._opening import LoadedMarket, open_market
from outsample.workflows._pipeline import RunInputs, RunRecord, fit_and_score, gather_inputs
from outsample.workflows._study import Study


class TrialReturns(NamedTuple):
    trial: Trial
    days: Ints
    returns: Floats
    tested: Series
    """What the skill test was made on."""


class LedgerState(NamedTuple):
    """The ledger, once some trials are in it."""

    market: MarketRecord
    search: Search
    shown: list[Shown]
    """The signals of the trial's own table."""
    warnings: list[str]


@dataclass(frozen=True)
class CountedRun:
    loaded: LoadedMarket
    record: RunRecord
    market: MarketRecord
    """As the ledger stood once this trial was in it."""
    search: Search
    shown: list[Shown]
    warnings: list[str]

    @cached_property
    def model_tries(self) -> tuple[float, int]:
        """The tries that the model's bar allows for, and `picked_from`."""
        trial = self.market.trial(self.market.first_tag(self.record.identity.tag))
        return self.search.of_model(trial.tag, trial.created, self.shown)

    @property
    def picked_from(self) -> int:
        """From how many shown signals the model's columns were picked; zero if they were not."""
        return self.model_tries[1]

    def verdict(self, settings: Model) -> Verdict:
        """On the development years, at today's bar."""
        record = self.record
        return judge(record.findings.evidence, record.audit.flaws, settings, self.market.count, self.model_tries[0])


def run_trial(study: Study, force: bool, golden: bool, progress: Progress) -> CountedRun:
    """The run's numbers, stored or new. They are in the ledger before anyone can see them."""
    loaded = open_market(study, force, progress)
    return counted_run(study, loaded, gather_inputs(study, loaded.market_data, progress), progress, force, golden)


def counted_run(
    study: Study,
    loaded: LoadedMarket,
    inputs: RunInputs,
    progress: Progress,
    force: bool = False,
    golden: bool = False,
    fitted: RunRecord | None = None,
) -> CountedRun:
    """Record a run in the ledger and the store. `fitted` is its result, if the caller has that already."""
    record = fitted or developed_run(study, loaded, inputs, progress)
    tried = tried_run(study, loaded, inputs, record)
    assert record.signals is not None
    formulas = {name: origin.inputs.keys() for name, origin in inputs.built.origins.items()}
    shown = shown_in(record.signals, tried.trial.created)
    state = count_trials(loaded, [tried], force, golden, signals=shown, formulas=formulas)
    store(record.identity.tag, "run", record)
    return CountedRun(loaded, record, **state._asdict())


def developed_run(study: Study, loaded: LoadedMarket, inputs: RunInputs, progress: Progress) -> RunRecord:
    """What this build stored, or else a new fit. A user's own model is always run again."""
    record = load(inputs.identity.tag, "run", RunRecord) if is_stored(study, inputs) else None
    if record is None or record.checks_digest != inputs.universe.market.checks_digest:
        return fit_and_score(study, inputs, progress, advice=loaded.advice)
    # The files may have been renamed or saved anew since.
    audit = inputs.built.audit
    return replace(record, audit=replace(audit, funnel=pl.concat([audit.funnel, record.audit.funnel.tail(1)])))


def tried_run(study: Study, loaded: LoadedMarket, inputs: RunInputs, record: RunRecord) -> TrialReturns:
    findings = record.findings
    scores = {key: getattr(findings.development, key) for key in ("alpha_t", "ic", "decile_spread")}
    scores |= {f"{name}_net": record.trading.development.book(name).mean for name in ("plain", "kelly")}
    trial = Trial(
        record.identity.tag,
        record.identity,
        loaded.months,
        plain(scores),
        description=_description(study.model, inputs),
        source=loaded.market_data.readings[0].name,
    )
    quoted = findings.periods.filter(role="development")
    tested = Series.of(findings.adjusted["month"].to_numpy(), findings.adjusted["value"].to_numpy())
    return TrialReturns(trial, quoted["date"].to_physical().to_numpy(), quoted["book"].to_numpy(), tested)


def _description(settings: Model, inputs: RunInputs) -> str:
    if inputs.make_estimator:
        return describe_model(inputs.make_estimator)
    return describe_code(type(settings.kind)) if settings.is_users_code else ""


def shown_in(signals: Signals, created: str) -> list[Shown]:
    months = signals.months["month"].to_numpy()
    return [
        Shown.new(name, Series.of(months, signals.adjusted[name].to_numpy()), evidence.t, created)
        for name, evidence in zip(signals.names, signals.evidence, strict=True)
    ]


def is_stored(study: Study, inputs: RunInputs) -> bool:
    return not study.model.is_users_code and stored_folder(inputs.identity.tag, "run").exists()


def count_trials(
    loaded: LoadedMarket,
    tried: Sequence[TrialReturns],
    force: bool,
    golden: bool,
    signals: Sequence[Shown] = (),
    formulas: Mapping[str, Collection[str]] = {},
) -> LedgerState:
    """Record them all at once, with the table of `signals` that comes with them and the inputs of its `formulas`.

    The last trial is the one that is pinned, or set against the golden run.
    """
    last = tried[-1].trial
    with open_ledger(write=True) as ledger:
        events = HoldoutState(ledger.market(loaded.sample)).develop(loaded.months, loaded.market_data.holdout, force)
        if golden:
            events.append(Event("pin", last.tag, details={"command": last.identity.command, "scores": last.scores}))
        for event in events:
            ledger.add_event(loaded.sample, event)
        for trial, days, returns, tested in tried:
            ledger.add_trial(loaded.sample, trial, days, returns, tested)
        shown = ledger.add_shown(loaded.sample, signals, formulas) if signals else []
        market = ledger.market(loaded.sample)
        search = ledger.search(loaded.sample, market.declared)
    return LedgerState(market, search, shown, _drift(market, last))


def _drift(market: MarketRecord, trial: Trial) -> list[str]:
    """A warning, if a trial's scores are not those of the golden run."""
    pin = market.golden(trial.identity.command)
    if pin is None:
        return []
    moved = [
        f"{key} from {number(pinned, '.4g')} to {number(trial.scores[key], '.4g')}"
        for key, pinned in pin.details["scores"].items()
        if key in trial.scores and abs((pinned or 0) - (trial.scores[key] or 0)) > 1e-8
    ]
    if not moved:
        return []
    cause = listing(market.trial(str(pin.tag)).identity.differences(trial.identity)) or "the version of outsample"
    return [
        f"This has drifted from the golden run {pin.tag}: {listing(moved)}. What changed: {cause}. Pin it with "
        "--golden if that is intended."
    ]
