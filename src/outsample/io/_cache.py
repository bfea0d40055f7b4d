"""Keeping what files were parsed into. An entry holds nothing from the holdout."""

import json
import os
import threading
import uuid
import weakref
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import IO, Any

import numpy as np
import xxhash

from outsample._core.folders import cache_folder
from outsample._core.version import build
from outsample.io._column_store import ArrayFile, Column, OnDisk
from outsample.io.tables.containers import files_in

_MOST_BYTES = 20 * 10**9
_WORD_BYTES = 8
# Times from 1990 to 2020, in nanoseconds.
_FIRST_STAMP = 631 * 10**15
_STAMPS = 946 * 10**13
_BLOCK_BYTES = 1 << 20
_DRAFT_SECONDS = 86_400


class CacheEntry:
    """Arrays and some facts, valid while its files, its `key` and this package are unchanged.

    The file holds the arrays, then the facts and the arrays' places as JSON, then the length of that,
    and last a hash of all those bytes.
    """

    def __init__(self, locations: list[Any], folder: Path, key: object) -> None:
        self._path: Path | None = None
        self._draft: _Draft | None = None
        self._places: dict[str, tuple[int, str, int]] = {}
        named = list(_flatten(locations))
        if not all(isinstance(item, str | PurePath) for item in named):
            return
        files = [file.resolve() for file in files_in(named, folder)]
        name = xxhash.xxh3_128_hexdigest(repr((files, key, build())).encode(errors="replace"))
        self._path = cache_folder() / f"{name}.arrays"
        # The state of each file is hashed into the entry's own time, so that none of its bytes depends on the holdout.
        states = [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino) for stat in map(Path.stat, files)]
        steps = xxhash.xxh3_64_intdigest(repr(states).encode()) % _STAMPS
        self._stamp = _FIRST_STAMP + 100 * steps  # Windows keeps times to 100 ns.

    def load(self) -> tuple[dict[str, Column], dict[str, Any]] | None:
        """None if there is no entry for the files as they are, or it is damaged."""
        with suppress(OSError, ValueError):
            if self._path and self._path.stat().st_mtime_ns == self._stamp:
                file = ArrayFile(self._path.open("rb", 0))
                end = file.handle.seek(-2 * _WORD_BYTES, os.SEEK_END)
                length = int.from_bytes(file.handle.read(_WORD_BYTES))
                stored = file.handle.read()
                if _checksum(file, end + _WORD_BYTES) == stored:
                    file.handle.seek(end - length)
                    places, facts = json.loads(file.handle.read(length))
                    return {name: OnDisk(file, *place) for name, place in places.items()}, facts
        return None

    def add(self, name: str, values: np.ndarray) -> OnDisk | None:
        """Write one array of the entry. None if that cannot be done, which costs only time."""
        if self._path is None:
            return None
        try:
            if self._draft is None:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._draft = _Draft(self._path.parent)
            stored = self._draft.append(values)
        except OSError:
            self._path = None
            return None
        self._places[name] = stored.offset, stored.dtype.str, len(stored)
        return stored

    def save(self, arrays: Mapping[str, np.ndarray], facts: Mapping[str, Any]) -> None:
        """Add the last `arrays`. Only now can the entry be loaded."""
        for name, values in arrays.items():
            self.add(name, values)
        if self._path and self._draft:
            with suppress(OSError):
                index = json.dumps([self._places, facts]).encode()
                self._draft.append(np.frombuffer(index + len(index).to_bytes(_WORD_BYTES), np.uint8))
                self._draft.append(np.frombuffer(self._draft.checksum.digest(), np.uint8))
                self._draft.become(self._path, self._stamp)
                _evict(self._path.parent)


class _Draft(ArrayFile):
    """It is removed if it never becomes an entry; after a kill, a day later."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"draft-{uuid.uuid4().hex}.arrays"
        super().__init__(self._path.open("x+b", 0))
        weakref.finalize(self, _discard, self.handle, self._path)
        self.checksum = xxhash.xxh3_64()
        self._in_order = threading.Lock()

    def append(self, values: np.ndarray) -> OnDisk:
        with self._in_order:
            self.checksum.update(np.ascontiguousarray(values).view(np.uint8).data)
            return super().append(values)

    def become(self, path: Path, stamp: int) -> None:
        self.handle.close()  # Windows cannot rename an open file.
        try:
            os.utime(self._path, ns=(stamp, stamp))
            self._path = self._path.replace(path)
        finally:
            self.use(self._path.open("rb", 0))


def _checksum(file: ArrayFile, length: int) -> bytes:
    state = xxhash.xxh3_64()
    block = np.empty(_BLOCK_BYTES, np.uint8)
    for offset in range(0, length, _BLOCK_BYTES):
        state.update(file.read(offset, block[: length - offset]).data)
    return state.digest()


def _discard(handle: IO[bytes], path: Path) -> None:
    with suppress(OSError):
        handle.close()
        path.unlink()


def _flatten(locations: Any) -> Iterator[Any]:
    for item in locations:
        if isinstance(item, list | tuple):
            yield from _flatten(item)
        elif item is not None:
            yield item


def _evict(folder: Path) -> None:
    entries = sorted(((file.stat(), file) for file in folder.glob("*.arrays")), key=lambda e: -e[0].st_ctime)
    held = 0
    for stat, file in entries[1:]:  # The newest is in use.
        held += stat.st_size
        abandoned = file.name.startswith("draft") and stat.st_ctime < entries[0][0].st_ctime - _DRAFT_SECONDS
        if abandoned or held + entries[0][0].st_size > _MOST_BYTES:
            file.unlink()
