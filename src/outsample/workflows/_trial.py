"""Counting a run as a trial, and watching it against the golden run."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from outsample._core.errors import listing
from outsample._core.progress import Progress
from outsample.record import Event, HoldoutState, Identity, MarketRecord, Trial, load, open_ledger, store
from outsample.report import number, plain
from outsample.workflows._opening import Opened, open_market
from outsample.workflows._pipeline import RunRecord, fit, gather_inputs
from outsample.workflows._study import Study

_WATCHED = {"alpha_t": ".2f", "ic": ".4f", "decile_spread": ".3%"}


@dataclass(frozen=True)
class Counted:
    opened: Opened
    record: RunRecord
    market: MarketRecord
    """As the ledger stood once this trial was in it."""
    warnings: list[str]


def run_trial(study: Study, force: bool, golden: bool, progress: Progress) -> Counted:
    """The run's numbers, stored or new. They are in the ledger before anyone can see them."""
    progress("Reading returns", 0, 1)
    opened = open_market(study, force)
    progress("Reading returns", 1, 1)
    inputs = gather_inputs(study, opened.prices, progress)
    built, identity = inputs.built, inputs.identity
    if record := load(identity.tag, "run", RunRecord):
        # The files may have been renamed or saved anew since.
        funnel = pl.concat([built.audit.funnel, record.audit.funnel.tail(1)])
        record = replace(record, audit=replace(built.audit, funnel=funnel))
    else:
        record = fit(study, inputs, progress, advice=opened.advice)
    scores = plain({key: getattr(record.findings.development, key) for key in _WATCHED})
    quoted = record.findings.months.filter(role="development")
    with open_ledger(write=True) as ledger:
        before = ledger.market(opened.sample)
        events = HoldoutState(before).develop(opened.months, opened.prices.holdout, force)
        if golden:
            events.append(Event("pin", identity.tag, details={"command": identity.command, "scores": scores}))
        for event in events:
            ledger.add_event(opened.sample, event)
        trial = Trial(identity.tag, identity, opened.months, scores)
        ledger.add_trial(opened.sample, trial, quoted["date"].to_physical().to_numpy(), quoted["book"].to_numpy())
        market = ledger.market(opened.sample)
    store(identity.tag, "run", record)
    return Counted(opened, record, market, _drift(market, identity, scores))


def _drift(market: MarketRecord, identity: Identity, scores: dict[str, Any]) -> list[str]:
    if (pin := market.golden(identity.command)) is None:
        return []
    pinned = pin.details["scores"]
    moved = [
        f"{key} from {number(pinned[key], spec)} to {number(scores[key], spec)}"
        for key, spec in _WATCHED.items()
        if abs((pinned[key] or 0) - (scores[key] or 0)) > 1e-8
    ]
    if not moved:
        return []
    baseline = next(trial.identity for trial in market.trials if trial.tag == pin.tag)
    cause = listing(baseline.differences(identity)) or "the version of outsample"
    return [
        f"This has drifted from the golden run {pin.tag}: {listing(moved)}. What changed: {cause}. Pin it with "
        "--golden if that is intended."
    ]
