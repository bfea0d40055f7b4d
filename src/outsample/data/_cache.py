"""Keeping what files were parsed into. An entry holds nothing from the holdout."""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

import xxhash

from outsample._core.folders import cache_folder
from outsample._core.version import build
from outsample.data._files import files_in
from outsample.data._shelf import ArrayFile, Column, OnDisk

_MOST_BYTES = 20 * 10**9
_LENGTH_BYTES = 8


class Entry:
    """Arrays and some facts, valid while its files, its `key` and this package are unchanged.

    The file holds the arrays, then the facts and the arrays' places as JSON, then the length of that.
    """

    def __init__(self, locations: list[Any], folder: Path, key: object) -> None:
        self._path: Path | None = None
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
                file = ArrayFile(self._path.open("rb"))
                end = file.handle.seek(-_LENGTH_BYTES, os.SEEK_END)
                file.handle.seek(end - (length := int.from_bytes(file.handle.read())))
                places, facts = json.loads(file.handle.read(length))
                return {name: OnDisk(file, *place) for name, place in places.items()}, facts
        return None

    def save(self, arrays: Mapping[str, Column], facts: Mapping[str, Any]) -> None:
        if self._path is None or sum(each.nbytes for each in arrays.values()) > _MOST_BYTES:
            return
        # A cache that cannot be written costs only time.
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._path.parent) as scratch:
                with (draft := Path(scratch, "entry")).open("wb") as handle:
                    file = ArrayFile(handle)
                    stored = {name: file.append(values[:]) for name, values in arrays.items()}
                    places = {name: (each.offset, each.dtype.str, len(each)) for name, each in stored.items()}
                    index = json.dumps([places, facts]).encode()
                    handle.write(index + len(index).to_bytes(_LENGTH_BYTES))
                os.utime(draft, ns=(self._stamp, self._stamp))
                draft.replace(self._path)
            _evict(self._path.parent)


def _flatten(locations: Any) -> Iterator[Any]:
    for item in locations:
        if isinstance(item, list | tuple):
            yield from _flatten(item)
        elif item is not None:
            yield item


def _evict(folder: Path) -> None:
    entries = sorted(((file.stat(), file) for file in folder.glob("*.arrays")), key=lambda e: -e[0].st_ctime)
    held = 0
    for stat, file in entries:
        held += stat.st_size
        if held > _MOST_BYTES:
            file.unlink()
