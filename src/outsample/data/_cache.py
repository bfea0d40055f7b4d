"""Keeping what files were parsed into. An entry holds nothing from the holdout."""

import json
import os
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
from outsample.data._files import files_in
from outsample.data._shelf import ArrayFile, Column, OnDisk

_MOST_BYTES = 20 * 10**9
_LENGTH_BYTES = 8
_DRAFT_SECONDS = 86_400


class Entry:
    """Arrays and some facts, valid while its files, its `key` and this package are unchanged.

    The file holds the arrays, then the facts and the arrays' places as JSON, then the length of that.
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
        # As in make, the entry's own time says which state of the files it was made from. A hash
        # of their bytes would store something that depends on the holdout.
        newest = max(max(stat.st_mtime_ns, stat.st_ctime_ns) for stat in map(Path.stat, files))
        self._stamp = newest - newest % 100  # Windows keeps times to 100 ns.

    def load(self) -> tuple[dict[str, Column], dict[str, Any]] | None:
        with suppress(OSError, ValueError):
            if self._path and self._path.stat().st_mtime_ns == self._stamp:
                file = ArrayFile(self._path.open("rb", 0))
                end = file.handle.seek(-_LENGTH_BYTES, os.SEEK_END)
                file.handle.seek(end - (length := int.from_bytes(file.handle.read())))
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
                self._draft.append(np.frombuffer(index + len(index).to_bytes(_LENGTH_BYTES), np.uint8))
                self._draft.become(self._path, self._stamp)
                _evict(self._path.parent)


class _Draft(ArrayFile):
    """It is removed if it never becomes an entry; after a kill, a day later."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"draft-{uuid.uuid4().hex}.arrays"
        super().__init__(self._path.open("x+b", 0))
        weakref.finalize(self, _discard, self.handle, self._path)

    def become(self, path: Path, stamp: int) -> None:
        self.handle.close()  # Windows cannot rename an open file.
        try:
            os.utime(self._path, ns=(stamp, stamp))
            self._path = self._path.replace(path)
        finally:
            self.use(self._path.open("rb", 0))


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
