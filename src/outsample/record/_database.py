"""The ledger's SQLite file: creating it, and refusing one that cannot be trusted."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from outsample._core.errors import InputError
from outsample._core.folders import staged

FORMAT = 2
_APPLICATION = 0x4F534D50
_WAIT_SECONDS = 120

# Rows are only ever added, under keys that are the same in every ledger, so merging is a union.
_FORMAT_1 = f"""
PRAGMA application_id = {_APPLICATION};
CREATE TABLE samples (id TEXT PRIMARY KEY, first INTEGER, last INTEGER, content BLOB);
CREATE TABLE links (a TEXT, b TEXT, PRIMARY KEY (a, b));
CREATE TABLE trials (
    tag TEXT PRIMARY KEY, sample TEXT, created TEXT, command TEXT, settings TEXT, digests TEXT,
    first INTEGER, last INTEGER, scores TEXT, returns BLOB
);
CREATE TABLE events (
    id TEXT PRIMARY KEY, sample TEXT, created TEXT, kind TEXT, tag TEXT,
    first INTEGER, last INTEGER, forced INTEGER, details TEXT
);
"""
_ADDED_IN_FORMAT_2 = (
    "tested (tag TEXT PRIMARY KEY, same_as TEXT, description TEXT, source TEXT, size REAL, start INTEGER, series BLOB)",
    "shown (id TEXT PRIMARY KEY, sample TEXT, created TEXT, name TEXT, t REAL, made_of TEXT, "
    "first INTEGER, returns BLOB)",
)
_UPGRADE = [
    *(f"CREATE TABLE {table}" for table in _ADDED_IN_FORMAT_2),
    "CREATE INDEX by_size ON tested (size)",
    f"PRAGMA user_version = {FORMAT}",
]
_SCHEMA = _FORMAT_1 + "".join(f"{statement};" for statement in _UPGRADE)


@contextmanager
def connect(path: Path, write: bool) -> Iterator[sqlite3.Connection]:
    """One transaction. Writers take turns, and write all or nothing. To a reader, no ledger is an empty one."""
    try:
        if write and not path.exists():
            _create(path)
        exists = path.exists()
        with closing(
            sqlite3.connect(path if exists else ":memory:", timeout=_WAIT_SECONDS, isolation_level=None)
        ) as database:
            if exists:
                _check(database, path)
            else:
                database.executescript(_SCHEMA)
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if database.execute("PRAGMA user_version").fetchone()[0] < FORMAT:
                # A reader leaves the file as it is. A writer upgrades it in the same transaction as its own rows.
                temporary = [f"CREATE TEMP TABLE {table}" for table in _ADDED_IN_FORMAT_2]
                for statement in _UPGRADE if write else temporary:
                    database.execute(statement)
            yield database
            database.execute("COMMIT")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname == "SQLITE_ERROR":
            raise _damaged(path, str(error)) from None
        raise InputError(
            f"{path}: the ledger cannot be used ({error}), and is as it was. Check that the disk has "
            "room and the folder can be written, or set OUTSAMPLE_HOME."
        ) from None
    except sqlite3.DatabaseError as error:
        raise _damaged(path, str(error)) from None


def _create(path: Path) -> None:
    """The file appears complete, so an empty one is always damage and never a fresh start."""
    with staged(path, replace=False) as draft, closing(sqlite3.connect(draft)) as database:
        database.executescript(f"BEGIN; {_SCHEMA} COMMIT;")


def _check(database: sqlite3.Connection, path: Path) -> None:
    def pragma(name: str) -> object:
        return database.execute(f"PRAGMA {name}").fetchone()[0]

    if pragma("application_id") != _APPLICATION:
        raise _damaged(path, "it is not an outsample ledger")
    if (version := pragma("user_version")) not in range(1, FORMAT + 1):
        raise InputError(
            f"{path}: the ledger has format {version}, from a newer outsample; this one reads format "
            f"{FORMAT}. It has not been changed. Upgrade outsample."
        )
    if (problem := pragma("quick_check(1)")) != "ok":
        raise _damaged(path, str(problem).splitlines()[-1])


def _damaged(path: Path, reason: str) -> InputError:
    return InputError(
        f"{path}: the ledger is damaged ({reason}). It has not been changed. Restore it from a "
        "backup, or move it away and declare your earlier trials in the new one."
    )
