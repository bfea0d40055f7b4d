"""What the ledger holds on a market: its trials and its events."""

import datetime as dt
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from outsample._core.dates import Span
from outsample._core.errors import InputError, listing
from outsample.record._tags import Identity

EventKind = Literal["seal", "develop", "reveal", "reading", "declare", "pin", "forecast", "memo"]


def _now() -> str:
    return dt.datetime.now(dt.UTC).isoformat(timespec="microseconds")


@dataclass(frozen=True)
class Trial:
    """One model or strategy that was tested on a market."""

    tag: str
    identity: Identity
    developed: Span
    """The months whose outcomes it saw."""
    scores: dict[str, Any]
    created: str = field(default_factory=_now)
    description: str = ""
    """Of a user's own model or strategy: a line that says which, and then its source."""
    source: str = ""
    """The name of its file of returns."""
    same_as: str | None = None
    """The tag of an earlier trial that tested the same returns. The two count as one."""


@dataclass(frozen=True)
class Event:
    """Anything but a trial that the ledger records, such as the sealing or reading of a holdout."""

    kind: EventKind
    tag: str | None = None
    months: Span | None = None
    forced: bool = False
    details: dict[str, Any] = field(default_factory=dict)
    created: str = field(default_factory=_now)


@dataclass(frozen=True)
class MarketRecord:
    """All that the ledger holds on one market, oldest first."""

    trials: list[Trial]
    events: list[Event]

    def of_kind(self, kind: EventKind) -> list[Event]:
        return [event for event in self.events if event.kind == kind]

    @property
    def declared(self) -> int:
        return sum(event.details["trials"] for event in self.of_kind("declare"))

    @property
    def count(self) -> int:
        """The raw count. `Search` says how many independent tries it amounts to."""
        return len(self.distinct) + self.declared

    @cached_property
    def distinct(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.same_as is None]

    @cached_property
    def _same_as(self) -> dict[str, str]:
        return {trial.tag: trial.same_as for trial in self.trials if trial.same_as}

    def first_tag(self, tag: str) -> str:
        """The tag that a trial is counted under."""
        while tag in self._same_as:
            tag = self._same_as[tag]
        return tag

    def families(self) -> Counter[str]:
        """Trials, by the set of things in which they differ from the first of their command."""
        first: dict[str, Identity] = {}
        counts: Counter[str] = Counter()
        for trial in self.distinct:
            identity = trial.identity
            varied = first.setdefault(identity.command, identity).differences(identity)
            names = ", ".join(f"{change.name} data" if change.kind == "data" else change.name for change in varied)
            counts[f"{identity.command}: {names or 'the first trial'}"] += 1
        return counts

    def trial(self, tag: str) -> Trial:
        """The one trial whose tag starts with `tag`."""
        matches = [trial for trial in self.trials if trial.tag.startswith(tag.lower())]
        if len(matches) != 1:
            latest = listing(trial.tag for trial in reversed(matches or self.trials)) or "none"
            problem = "matches several trials" if matches else "is not a trial"
            raise InputError(f"'{tag}' {problem} on this study's market. `outsample ledger` lists them: {latest}.")
        return matches[0]

    def golden(self, command: str) -> Event | None:
        """The latest pin of a baseline for this command."""
        return next((pin for pin in reversed(self.of_kind("pin")) if pin.details["command"] == command), None)
