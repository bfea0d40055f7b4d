"""Keeping what files were parsed into. An entry holds nothing from the holdout."""

import io
import os
import threading
import uuid
import weakref
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import xxhash

from outsample._core.folders import cache_folder
from outsample._core.version import build
from outsample.io._arrow_file import ArrowWriter, OnDisk, OpenFile, read_arrays
from outsample.io._column_store import Column
from outsample.io.tables.containers import files_in

_MOST_BYTES = 20 * 10**9
_DRAFT_SECONDS = 86_400
# A stamp is a time from 1990 to 2020, in nanoseconds. Windows keeps times to 100 ns.
_FIRST_STAMP = 631 * 10**15
_STAMP_STEP = 100
_STAMP_COUNT = 946 * 10**13


class CacheEntry:
    """Arrays and some facts, valid while its source files, its `key` and this package are unchanged.

    The entry is an Arrow IPC file. Its modification time is a stamp: a hash of its own bytes, and of the size and times
    of each source file. So one comparison finds both damage and a changed source, and yet no byte of the entry depends
    on the sources' size, which would depend on the holdout.

    Frames are never cached: with one among the `locations`, the entry loads and saves nothing.
    """

    def __init__(self, locations: list[Any], folder: Path, key: object) -> None:
        self._path: Path | None = None
        self._draft: _Draft | None = None
        self._lock = threading.Lock()
        paths = list(_flatten(locations))
        if not all(isinstance(path, str | PurePath) for path in paths):
            return
        files = [file.resolve() for file in files_in(paths, folder)]
        name = xxhash.xxh3_128_hexdigest(repr((files, key, build())).encode(errors="replace"))
        self._path = cache_folder() / f"{name}.arrow"
        self._source_states = [
            (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino) for stat in map(Path.stat, files)
        ]

    def load(self) -> tuple[dict[str, Column], dict[str, Any]] | None:
        """The arrays and the facts. None if there is no entry for the files as they are, or it is damaged."""
        if self._path is None:
            return None
        with suppress(OSError, ValueError):
            file = OpenFile(io.FileIO(self._path))
            if os.fstat(file.handle.fileno()).st_mtime_ns == self._stamp(file.checksum()):
                arrays, facts = read_arrays(file)
                return dict(arrays), facts
        return None

    def add(self, name: str, values: np.ndarray) -> OnDisk | None:
        """Write one array of the entry. None if that cannot be done, which costs only time."""
        with self._lock:
            if self._path is None:
                return None
            try:
                if self._draft is None:
                    self._draft = _Draft(self._path.parent)
                return self._draft.writer.add(name, values)
            except OSError:
                self._path = None
                return None

    def save(self, arrays: Mapping[str, np.ndarray], facts: Mapping[str, Any]) -> None:
        """Add the last `arrays`. Only now can the entry be loaded."""
        for name, values in arrays.items():
            self.add(name, values)
        if self._path and self._draft:
            with suppress(OSError):
                checksum = self._draft.writer.finish(facts)
                self._draft.publish(self._path, self._stamp(checksum))
                _evict(self._path.parent)

    def _stamp(self, checksum: int) -> int:
        hashed = xxhash.xxh3_64_intdigest(repr((self._source_states, checksum)).encode())
        return _FIRST_STAMP + _STAMP_STEP * (hashed % _STAMP_COUNT)


class _Draft:
    """An entry while it is written. It is removed if it is never published; after a kill, a day later."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._path = folder / f"draft-{uuid.uuid4().hex}.arrow"
        self._file = OpenFile(io.FileIO(self._path, "x+"))
        # Columns may outlive the draft, so the file goes only when the last of them does.
        weakref.finalize(self._file, _discard, self._file.handle, self._path)
        self.writer = ArrowWriter(self._file)

    def publish(self, path: Path, stamp: int) -> None:
        self._file.handle.close()  # Windows cannot rename an open file.
        try:
            os.utime(self._path, ns=(stamp, stamp))
            self._path = self._path.replace(path)
        finally:
            self._file.use(io.FileIO(self._path))


def _discard(handle: io.FileIO, path: Path) -> None:
    with suppress(OSError):
        handle.close()
        path.unlink()


def _flatten(locations: Any) -> Iterator[Any]:
    for location in locations:
        if isinstance(location, list | tuple):
            yield from _flatten(location)
        elif location is not None:
            yield location


def _evict(folder: Path) -> None:
    """Remove abandoned drafts, and the oldest entries beyond the limit. The newest is in use, and stays."""
    # Earlier versions left `.arrays` files, which age out in the same way.
    stats = {file: file.stat() for pattern in ("*.arrow", "*.arrays") for file in folder.glob(pattern)}
    files = sorted(stats, key=lambda file: -stats[file].st_ctime)
    total_bytes = 0
    for file in files:
        total_bytes += stats[file].st_size
        age = stats[files[0]].st_ctime - stats[file].st_ctime
        abandoned = file.name.startswith("draft") and age > _DRAFT_SECONDS
        if file != files[0] and (abandoned or total_bytes > _MOST_BYTES):
            file.unlink()
