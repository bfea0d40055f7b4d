"""Every trial and every decision about a holdout, pooled by market."""

import json
import sqlite3
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from outsample._core.arrays import Floats, Ints
from outsample._core.dates import month_of
from outsample._core.errors import InputError
from outsample._core.folders import home_folder, staged
from outsample.record._bar import Search
from outsample.record._database import connect
from outsample.record._entries import Event, MarketRecord, Trial
from outsample.record._market import Sample
from outsample.record._series import ROUNDED_DATA, ROUNDING, Ancestry, Series, Shown
from outsample.record._tags import Identity

_IN_POOL_OLDEST_FIRST = "WHERE sample IN (SELECT value FROM json_each(?)) ORDER BY created"


@contextmanager
def open_ledger(write: bool = False) -> Iterator["Ledger"]:
    """The user's ledger as one transaction. Writers take turns, and write all or nothing."""
    with connect(home_folder() / "ledger.sqlite", write) as database:
        yield Ledger(database)


class Ledger:
    """One transaction on the ledger. A market is a pool of samples that are linked by their likeness."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def market(self, sample: Sample) -> MarketRecord:
        return self._market(self._pool(sample))

    def markets(self) -> list[tuple[Sample, MarketRecord]]:
        """Every market, with the first sample that was seen of it."""
        markets = []
        done: set[str] = set()
        for (id,) in self._database.execute("SELECT id FROM samples ORDER BY rowid").fetchall():
            if id not in done:
                pool = self._linked({id})
                done |= pool
                row = self._database.execute("SELECT first, last, content FROM samples WHERE id = ?", [id]).fetchone()
                markets.append((Sample.from_bytes(row[:2], row[2]), self._market(pool)))
        return markets

    def _market(self, samples: set[str]) -> MarketRecord:
        pool = json.dumps(sorted(samples))
        parse = cache(json.loads)  # Thousands of trials share the same few sets of data.
        rows = self._database.execute(
            "SELECT tag, command, settings, digests, first, last, scores, created, ifnull(description, ''), "
            f"ifnull(source, ''), same_as FROM trials LEFT JOIN tested USING (tag) {_IN_POOL_OLDEST_FIRST}",
            [pool],
        )
        events = self._database.execute(
            f"SELECT kind, tag, first, last, forced, details, created FROM events {_IN_POOL_OLDEST_FIRST}", [pool]
        )
        return MarketRecord(
            trials=[
                Trial(
                    tag=tag,
                    identity=Identity(command, json.loads(settings), parse(digests)),
                    developed=(first, last),
                    scores=json.loads(scores),
                    created=created,
                    description=description,
                    source=source,
                    same_as=same_as,
                )
                for tag, command, settings, digests, first, last, scores, created, description, source, same_as in rows
            ],
            events=[
                Event(
                    kind=kind,
                    tag=tag,
                    months=None if first is None else (first, last),
                    forced=bool(forced),
                    details=json.loads(details),
                    created=created,
                )
                for kind, tag, first, last, forced, details, created in events
            ],
        )

    def search(self, sample: Sample, declared: int) -> Search:
        """The return series of everything that was looked at on a market, with so many `declared` trials."""
        rows = self._database.execute(
            "SELECT tag, start, series, iif(start IS NULL AND command = 'run', returns, NULL), same_as "
            f"FROM trials LEFT JOIN tested USING (tag) {_IN_POOL_OLDEST_FIRST}",
            [json.dumps(sorted(self._pool(sample)))],
        )
        tested = {}
        unknown = declared
        for tag, first, content, old_returns, same_as in rows:
            if same_as:
                continue
            if content is not None:
                tested[tag] = Series.from_bytes(first, content)
            elif old_returns:  # A run in format 1 kept its hedged book. A backtest kept only its net returns.
                days, returns = np.frombuffer(old_returns, "<f8").reshape(2, -1)
                tested[tag] = Series.of(month_of(days.astype(np.int64)), returns)
            else:
                unknown += 1
        return Search(tested, unknown, self._shown(sample))

    def _shown(self, sample: Sample) -> list[Shown]:
        rows = self._database.execute(
            f"SELECT name, first, returns, t, created, made_of, id FROM shown {_IN_POOL_OLDEST_FIRST}",
            [json.dumps(sorted(self._pool(sample)))],
        )
        return [
            Shown(name, Series.from_bytes(first, content), t or 0.0, created, tuple(json.loads(made_of)), id)
            for name, first, content, t, created, made_of, id in rows
        ]

    def add_shown(self, sample: Sample, table: Sequence[Shown], inputs: Mapping[str, Collection[str]]) -> list[Shown]:
        """Record a table of signals, and return it as the ledger has it. `inputs` are those of its derived columns."""
        before = self._shown(sample)
        sample_id = self._add_sample(sample)
        known = {signal.id: signal for signal in before}
        ancestry = Ancestry(before, table)
        for place, signal in enumerate(table):
            if signal.id in known:
                continue
            made_of = ancestry.made_of(place, inputs.get(signal.name, ()))
            known[signal.id] = replace(signal, made_of=made_of)
            self._insert(
                "shown",
                id=signal.id,
                sample=sample_id,
                created=signal.created,
                name=signal.name,
                t=signal.t,
                made_of=json.dumps(made_of),
                first=signal.series.first,
                returns=signal.series.to_bytes(),
            )
        return [known[signal.id] for signal in table]

    def find(self, sample: Sample, trial: Trial, tested: Series) -> str | None:
        """The tag that a trial is counted under, if the ledger has it or one that tested the same returns."""
        if self._has_trial(trial):
            return self.market(sample).first_tag(trial.tag)
        return next(self._twins(self._pool(sample), trial.identity, tested), None)

    def _twins(self, pool: set[str], identity: Identity, tested: Series) -> Iterator[str]:
        """The tags of the counted trials that tested the same returns, the oldest first."""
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
        identity = trial.identity
        sample_id = self._add_sample(sample)
        same_as = None
        if not self._has_trial(trial):
            same_as = next(self._twins(self._linked({sample_id}), identity, tested), None)
        self._insert(
            "trials",
            tag=trial.tag,
            sample=sample_id,
            created=trial.created,
            command=identity.command,
            settings=json.dumps(identity.settings),
            digests=json.dumps(identity.digests),
            first=trial.developed[0],
            last=trial.developed[1],
            scores=json.dumps(trial.scores),
            returns=np.array([days, returns], "<f8").tobytes(),
        )
        self._insert(
            "tested",
            tag=trial.tag,
            same_as=same_as,
            description=trial.description,
            source=trial.source,
            size=tested.size,
            start=tested.first,
            series=tested.to_bytes(),
        )

    def add_event(self, sample: Sample, event: Event) -> None:
        first, last = event.months or (None, None)
        self._insert(
            "events",
            id=uuid.uuid4().hex,
            sample=self._add_sample(sample),
            created=event.created,
            kind=event.kind,
            tag=event.tag,
            first=first,
            last=last,
            forced=event.forced,
            details=json.dumps(event.details),
        )

    def _insert(self, table: str, **row: object) -> None:
        """Add a row, unless the table has one with its key."""
        marks = ", ".join("?" for _ in row)
        self._database.execute(f"INSERT OR IGNORE INTO {table} ({', '.join(row)}) VALUES ({marks})", list(row.values()))

    def export(self, path: Path) -> None:
        if path.exists():
            raise InputError(f"{path} exists already. Name a new file for the export.")
        with staged(path, replace=False) as draft, closing(sqlite3.connect(draft)) as copy:
            self._database.backup(copy)

    def merge(self, path: Path) -> int:
        """Add what another ledger holds, and say how many of its trials are new."""
        if not path.is_file():
            raise InputError(f"{path}: there is no such file. Name a ledger made with --export.")
        ours = self._tags()
        before = self._count_trials()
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
        return self._count_trials() - before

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
            if twin := next((other for other in twins if other in old), None):
                self._database.execute("UPDATE tested SET same_as = ? WHERE tag = ?", [twin, tag])
                old.remove(twin)

    def _has_trial(self, trial: Trial) -> bool:
        return bool(self._database.execute("SELECT 1 FROM trials WHERE tag = ?", [trial.tag]).fetchone())

    def _tags(self) -> set[str]:
        return {tag for (tag,) in self._database.execute("SELECT tag FROM trials")}

    def _count_trials(self) -> int:
        query = "SELECT count(*) FROM trials LEFT JOIN tested USING (tag) WHERE same_as IS NULL"
        return int(self._database.execute(query).fetchone()[0])

    def _has_sample(self, sample_id: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM samples WHERE id = ?", [sample_id]).fetchone())

    def _alike(self, sample: Sample) -> list[str]:
        overlapping = self._database.execute(
            "SELECT id, first, last, content FROM samples WHERE last >= ? AND first <= ?", sample.span
        )
        return [
            id for id, first, last, content in overlapping if sample.is_like(Sample.from_bytes((first, last), content))
        ]

    def _add_sample(self, sample: Sample) -> str:
        if not self._has_sample(sample.id):
            self._database.executemany(
                "INSERT INTO links VALUES (?,?)", [(sample.id, id) for id in self._alike(sample)]
            )
            self._database.execute("INSERT INTO samples VALUES (?,?,?,?)", [sample.id, *sample.span, sample.to_bytes()])
        return sample.id

    def _pool(self, sample: Sample) -> set[str]:
        return self._linked({sample.id} if self._has_sample(sample.id) else set(self._alike(sample)))

    def _linked(self, pool: set[str]) -> set[str]:
        """Likeness chains, so that dropping a few names at a time never starts a new count."""
        links = self._database.execute("SELECT a, b FROM links").fetchall()
        while more := {end for link in links if not pool.isdisjoint(link) for end in link} - pool:
            pool |= more
        return pool
