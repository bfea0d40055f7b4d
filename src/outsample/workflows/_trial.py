"""Counting runs as trials, and watching them against the golden run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from outsample._core.arrays import Floats, Ints
from outsample._core.errors import listing
from outsample._core.progress import Progress
from outsample.record import Event, HoldoutState, MarketRecord, Trial, load, open_ledger, store, stored_table
from outsample.report import number, plain
from outsample.workflows._opening import Opened, open_market
from outsample.workflows._pipeline import Inputs, RunRecord, fit, gather_inputs
from outsample.workflows._study import Study


class Tried(NamedTuple):
    trial: Trial
    days: Ints
    returns: Floats


@dataclass(frozen=True)
class Counted:
    opened: Opened
    record: RunRecord
    market: MarketRecord
    """As the ledger stood once this trial was in it."""
    warnings: list[str]


def run_trial(study: Study, force: bool, golden: bool, progress: Progress) -> Counted:
    """The run's numbers, stored or new. They are in the ledger before anyone can see them."""
    opened = open_market(study, force, progress)
    return counted_run(study, opened, gather_inputs(study, opened.prices, progress), progress, force, golden)


def counted_run(
    study: Study,
    opened: Opened,
    inputs: Inputs,
    progress: Progress,
    force: bool = False,
    golden: bool = False,
    fitted: RunRecord | None = None,
) -> Counted:
    audit, identity = inputs.built.audit, inputs.identity
    if record := load(identity.tag, "run", RunRecord):
        # The files may have been renamed or saved anew since.
        record = replace(record, audit=replace(audit, funnel=pl.concat([audit.funnel, record.audit.funnel.tail(1)])))
    else:
        record = fitted or fit(study, inputs, progress, advice=opened.advice)
    scores = {key: getattr(record.findings.development, key) for key in ("alpha_t", "ic", "decile_spread")}
    scores |= {f"{name}_net": record.trading.development.book(name).mean for name in ("plain", "kelly")}
    quoted, trial = (
        record.findings.months.filter(role="development"),
        Trial(identity.tag, identity, opened.months, plain(scores)),
    )
    market, drift = count_trials(
        opened, [Tried(trial, quoted["date"].to_physical().to_numpy(), quoted["book"].to_numpy())], force, golden
    )
    store(identity.tag, "run", record)
    return Counted(opened, record, market, drift)


def is_stored(inputs: Inputs) -> bool:
    return stored_table(inputs.identity.tag, "run", "findings.months").exists()


def count_trials(opened: Opened, tried: Sequence[Tried], force: bool, golden: bool) -> tuple[MarketRecord, list[str]]:
    """Record them all at once. The last is the one that is pinned, or set against the golden run."""
    shown = tried[-1].trial
    with open_ledger(write=True) as ledger:
        events = HoldoutState(ledger.market(opened.sample)).develop(opened.months, opened.prices.holdout, force)
        if golden:
            events.append(Event("pin", shown.tag, details={"command": shown.identity.command, "scores": shown.scores}))
        for event in events:
            ledger.add_event(opened.sample, event)
        for each in tried:
            ledger.add_trial(opened.sample, *each)
        market = ledger.market(opened.sample)
    return market, _drift(market, shown)


def _drift(market: MarketRecord, trial: Trial) -> list[str]:
    if (pin := market.golden(trial.identity.command)) is None:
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
