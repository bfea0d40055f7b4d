"""Every trial and every decision about a holdout, pooled by market."""

import datetime as dt
import json
import sqlite3
import uuid
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from outsample._core.arrays import Floats, Ints
from outsample._core.dates import Span, month_of
from outsample._core.errors import InputError, listing
from outsample._core.folders import home_folder, staged
from outsample.record._bar import Search
from outsample.record._database import connect
from outsample.record._market import Sample
from outsample.record._series import ROUNDED_DATA, ROUNDING, Ancestry, Series, Shown
from outsample.record._tags import Identity

EventKind = Literal["seal", "develop", "reveal", "reading", "declare", "pin", "forecast", "memo"]
_OF_THE_POOL = "WHERE sample IN (SELECT value FROM json_each(?)) ORDER BY created"


def _now() -> str:
    return dt.datetime.now(dt.UTC).isoformat(timespec="microseconds")


@dataclass(frozen=True)
class Trial:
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
            names = ", ".join(each.name + " data" * (each.kind == "data") for each in varied)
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
        return next((pin for pin in reversed(self.of_kind("pin")) if pin.details["command"] == command), None)


@contextmanager
def open_ledger(write: bool = False) -> Iterator["Ledger"]:
    """The user's ledger as one transaction. Writers take turns, and write all or nothing."""
    with connect(home_folder() / "ledger.sqlite", write) as database:
        yield Ledger(database)


class Ledger:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def market(self, sample: Sample) -> MarketRecord:
        return self._market(self._pool(sample))

    def markets(self) -> list[tuple[Sample, MarketRecord]]:
        """Every market, with the first sample that was seen of it."""
        found, done = [], set[str]()
        for (id,) in self._database.execute("SELECT id FROM samples ORDER BY rowid").fetchall():
            if id not in done:
                done |= (pool := self._linked({id}))
                row = self._database.execute("SELECT first, last, content FROM samples WHERE id = ?", [id]).fetchone()
                found.append((Sample.from_bytes(row[:2], row[2]), self._market(pool)))
        return found

    def _market(self, samples: set[str]) -> MarketRecord:
        pool = json.dumps(sorted(samples))
        parse = cache(json.loads)  # Thousands of trials share the same few sets of data.
        trials = self._database.execute(
            "SELECT tag, command, settings, digests, first, last, scores, created, ifnull(description, ''), "
            f"ifnull(source, ''), same_as FROM trials LEFT JOIN tested USING (tag) {_OF_THE_POOL}",
            [pool],
        )
        events = self._database.execute(
            f"SELECT kind, tag, first, last, forced, details, created FROM events {_OF_THE_POOL}", [pool]
        )
        return MarketRecord(
            [
                Trial(
                    tag,
                    Identity(command, json.loads(settings), parse(digests)),
                    (first, last),
                    json.loads(scores),
                    *rest,
                )
                for tag, command, settings, digests, first, last, scores, *rest in trials
            ],
            [
                Event(kind, tag, None if first is None else (first, last), bool(forced), json.loads(details), created)
                for kind, tag, first, last, forced, details, created in events
            ],
        )

    def search(self, sample: Sample, declared: int) -> Search:
        """The return series of everything that was looked at on a market, with so many `declared` trials."""
        rows = self._database.execute(
            "SELECT tag, start, series, iif(start IS NULL AND command = 'run', returns, NULL), same_as "
            f"FROM trials LEFT JOIN tested USING (tag) {_OF_THE_POOL}",
            [json.dumps(sorted(self._pool(sample)))],
        )
        tested, unknown = {}, declared
        for tag, first, content, dated, same_as in rows:
            if same_as:
                continue
            if content is not None:
                tested[tag] = Series.from_bytes(first, content)
            elif dated:  # A run in format 1 kept its hedged book. A backtest kept only its net returns.
                days, returns = np.frombuffer(dated, "<f8").reshape(2, -1)
                tested[tag] = Series.of(month_of(days.astype(np.int64)), returns)
            else:
                unknown += 1
        return Search(tested, unknown, self._shown(sample))

    def _shown(self, sample: Sample) -> list[Shown]:
        rows = self._database.execute(
            f"SELECT name, first, returns, t, created, made_of, id FROM shown {_OF_THE_POOL}",
            [json.dumps(sorted(self._pool(sample)))],
        )
        return [
            Shown(name, Series.from_bytes(first, content), t or 0.0, created, tuple(json.loads(made_of)), id)
            for name, first, content, t, created, made_of, id in rows
        ]

    def add_shown(self, sample: Sample, table: Sequence[Shown], inputs: Mapping[str, Collection[str]]) -> list[Shown]:
        """Record a table of signals, and return it as the ledger has it. `inputs` are those of its derived columns."""
        before, own = self._shown(sample), self._add_sample(sample)
        known, ancestry = {each.id: each for each in before}, Ancestry(before, table)
        for place, each in enumerate(table):
            if each.id not in known:
                known[each.id] = new = replace(each, made_of=ancestry.made_of(place, inputs.get(each.name, ())))
                described = [new.id, own, new.created, new.name, new.t, json.dumps(new.made_of)]
                self._database.execute(
                    "INSERT OR IGNORE INTO shown VALUES (?,?,?,?,?,?,?,?)",
                    [*described, new.series.first, new.series.to_bytes()],
                )
        return [known[each.id] for each in table]

    def find(self, sample: Sample, trial: Trial, tested: Series) -> str | None:
        """The tag that a trial is counted under, if the ledger has it or one that tested the same returns."""
        if self._has_trial(trial):
            return self.market(sample).first_tag(trial.tag)
        return next(self._twins(self._pool(sample), trial.identity, tested), None)

    def _twins(self, pool: set[str], identity: Identity, tested: Series) -> Iterator[str]:
        rows = self._database.execute(
            "SELECT tag, sample, settings, digests, start, series FROM tested JOIN trials USING (tag) "
            "WHERE size BETWEEN ? AND ? AND same_as IS NULL AND command = ? ORDER BY created",
            [tested.size * (1 - ROUNDED_DATA), tested.size * (1 + ROUNDED_DATA), identity.command],
        )
        for tag, sample, settings, digests, start, series in rows.fetchall():
            other = Series.from_bytes(start, series)
            if sample in pool and tested.agrees_with(other, ROUNDED_DATA):
                # Near copies of a setting are trials of their own. The same study on data with other digits is not.
                earlier = Identity(identity.command, json.loads(settings), json.loads(digests)).but_for_code()
                saved_again = earlier.settings == identity.settings and earlier != identity.but_for_code()
                if saved_again or tested.agrees_with(other, ROUNDING):
                    yield tag

    def add_trial(self, sample: Sample, trial: Trial, days: Ints, returns: Floats, tested: Series) -> None:
        """With its out-of-sample `returns`, their `days`, and the series that its skill was `tested` on.

        A tag that is there already stays.
        """
        identity, own = trial.identity, self._add_sample(sample)
        same_as = None if self._has_trial(trial) else next(self._twins(self._linked({own}), identity, tested), None)
        row = [trial.tag, own, trial.created, identity.command]
        described = [
            json.dumps(identity.settings),
            json.dumps(identity.digests),
            *trial.developed,
            json.dumps(trial.scores),
        ]
        series = np.array([days, returns], "<f8").tobytes()
        self._database.execute("INSERT OR IGNORE INTO trials VALUES (?,?,?,?,?,?,?,?,?,?)", [*row, *described, series])
        self._database.execute(
            "INSERT OR IGNORE INTO tested VALUES (?,?,?,?,?,?,?)",
            [trial.tag, same_as, trial.description, trial.source, tested.size, tested.first, tested.to_bytes()],
        )

    def add_event(self, sample: Sample, event: Event) -> None:
        row = [uuid.uuid4().hex, self._add_sample(sample), event.created, event.kind, event.tag]
        rest = [*(event.months or (None, None)), event.forced, json.dumps(event.details)]
        self._database.execute("INSERT INTO events VALUES (?,?,?,?,?,?,?,?,?)", row + rest)

    def export(self, path: Path) -> None:
        if path.exists():
            raise InputError(f"{path} exists already. Name a new file for the export.")
        with staged(path, replace=False) as draft, closing(sqlite3.connect(draft)) as copy:
            self._database.backup(copy)

    def merge(self, path: Path) -> int:
        """Add what another ledger holds, and say how many of its trials are new."""
        if not path.is_file():
            raise InputError(f"{path}: there is no such file. Name a ledger made with --export.")
        ours, before = self._tags(), self._size()
        with connect(path, write=False) as other:
            theirs = Ledger(other)._tags()
            for first, last, content in other.execute("SELECT first, last, content FROM samples"):
                self._add_sample(Sample.from_bytes((first, last), content))
            for table, width in (("trials", 10), ("events", 9), ("tested", 7), ("shown", 8)):
                rows = other.execute(f"SELECT * FROM {table}")
                if table == "tested":  # A trial that is counted here stays counted.
                    rows = other.execute(
                        "SELECT tag, iif(tag IN (SELECT value FROM json_each(?)), NULL, same_as), description, source, "
                        "size, start, series FROM tested",
                        [json.dumps(sorted(ours))],
                    )
                self._database.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({','.join('?' * width)})", rows)
        self._join_twins(theirs - ours, ours - theirs)
        return self._size() - before

    def _join_twins(self, new: set[str], old: set[str]) -> None:
        """Two people may have made the same trial under different tags. Each old one takes one twin at most."""
        rows = self._database.execute(
            "SELECT tag, sample, command, settings, digests, start, series FROM tested JOIN trials USING (tag) "
            "WHERE same_as IS NULL AND tag IN (SELECT value FROM json_each(?))",
            [json.dumps(sorted(new) if old else [])],
        )
        for tag, sample, command, settings, digests, start, series in rows.fetchall():
            identity = Identity(command, json.loads(settings), json.loads(digests))
            twins = self._twins(self._linked({sample}), identity, Series.from_bytes(start, series))
            if twin := next((each for each in twins if each in old), None):
                self._database.execute("UPDATE tested SET same_as = ? WHERE tag = ?", [twin, tag])
                old.remove(twin)

    def _has_trial(self, trial: Trial) -> bool:
        return bool(self._database.execute("SELECT 1 FROM trials WHERE tag = ?", [trial.tag]).fetchone())

    def _tags(self) -> set[str]:
        return {tag for (tag,) in self._database.execute("SELECT tag FROM trials")}

    def _size(self) -> int:
        query = "SELECT count(*) FROM trials LEFT JOIN tested USING (tag) WHERE same_as IS NULL"
        return int(self._database.execute(query).fetchone()[0])

    def _has(self, sample_id: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM samples WHERE id = ?", [sample_id]).fetchone())

    def _alike(self, sample: Sample) -> list[str]:
        overlapping = self._database.execute(
            "SELECT id, first, last, content FROM samples WHERE last >= ? AND first <= ?", sample.span
        )
        return [
            id for id, first, last, content in overlapping if sample.is_like(Sample.from_bytes((first, last), content))
        ]

    def _add_sample(self, sample: Sample) -> str:
        if not self._has(own := sample.id):
            self._database.executemany("INSERT INTO links VALUES (?,?)", [(own, id) for id in self._alike(sample)])
            self._database.execute("INSERT INTO samples VALUES (?,?,?,?)", [own, *sample.span, sample.to_bytes()])
        return own

    def _pool(self, sample: Sample) -> set[str]:
        return self._linked({sample.id} if self._has(sample.id) else set(self._alike(sample)))

    def _linked(self, pool: set[str]) -> set[str]:
        """Likeness chains, so that dropping a few names at a time never starts a new count."""
        links = self._database.execute("SELECT a, b FROM links").fetchall()
        while more := {end for link in links if not pool.isdisjoint(link) for end in link} - pool:
            pool |= more
        return pool
