"""Keeping what slow files were parsed into. An entry holds nothing from the holdout."""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

import polars as pl
import xxhash

from outsample._core.folders import cache_folder
from outsample._core.version import build
from outsample.data._files import files_in

_MOST_BYTES = 20 * 10**9


class Entry:
    """A frame and some facts, valid while its files, its `key` and this package are unchanged."""

    def __init__(self, locations: list[Any], folder: Path, key: object) -> None:
        self._path: Path | None = None
        named = list(_flatten(locations))
        if not all(isinstance(item, str | PurePath) for item in named):
            return
        files = [file.resolve() for file in files_in(named, folder)]
        name = xxhash.xxh3_128_hexdigest(repr((files, key, build())).encode(errors="replace"))
        self._path = cache_folder() / f"{name}.parquet"
        # As in make, the entry's own time says which state of the files it was made from. A hash
        # of their bytes would store something that depends on the holdout.
        newest = max(max(stat.st_mtime_ns, stat.st_ctime_ns) for stat in map(Path.stat, files))
        self._stamp = newest - newest % 100  # Windows keeps times to 100 ns.

    def load(self) -> tuple[pl.LazyFrame, dict[str, Any]] | None:
        with suppress(OSError, KeyError, ValueError, pl.exceptions.PolarsError):
            if self._path and self._path.stat().st_mtime_ns == self._stamp:
                facts = json.loads(pl.read_parquet_metadata(self._path)["outsample"])
                return pl.scan_parquet(self._path, glob=False), facts
        return None

    def save(self, frame: pl.DataFrame, facts: Mapping[str, Any]) -> None:
        if self._path is None:
            return
        # A cache that cannot be written costs only time.
        with suppress(OSError, pl.exceptions.PolarsError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._path.parent) as scratch:
                draft = Path(scratch, "entry")
                metadata = {"outsample": json.dumps(facts)}
                frame.write_parquet(draft, compression="uncompressed", statistics=False, metadata=metadata)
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
    entries = sorted(((file.stat(), file) for file in folder.glob("*.parquet")), key=lambda e: -e[0].st_ctime)
    held = 0
    for stat, file in entries:
        held += stat.st_size
        if held > _MOST_BYTES:
            file.unlink()
