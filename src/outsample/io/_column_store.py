"""Where long columns are kept: in memory while they are few, and then in a file."""

import os
import tempfile
import threading
import weakref
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from outsample._core.arrays import Flags, Ints
from outsample._core.folders import cache_folder

# Little, since the system keeps a file in memory too for as long as there is room.
MEMORY_BYTES = 1 << 27


class ArrayFile:
    """Arrays end to end in an open file, for any thread. It closes once nothing reads from it.

    The file is unbuffered, so that a write that fails leaves the earlier arrays readable.
    """

    def __init__(self, handle: Any) -> None:
        self._lock = threading.Lock()
        self.use(handle)

    def use(self, handle: Any) -> None:
        self.handle = handle
        weakref.finalize(self, handle.close)

    def append(self, values: np.ndarray) -> "OnDisk":
        with self._lock:
            offset = self.handle.seek(0, os.SEEK_END)
            left = np.ascontiguousarray(values).view(np.uint8)
            while len(left):
                left = left[self.handle.write(left.data) :]
        return OnDisk(self, offset, values.dtype.str, len(values))

    def read(self, offset: int, into: np.ndarray) -> np.ndarray:
        with self._lock:
            self.handle.seek(offset)
            if self.handle.readinto(into.data) != into.nbytes:
                raise OSError(0, "A file of the cache was cut short while it was in use", str(cache_folder()))
        return into


class OnDisk:
    """A column of which only the stretch that is asked for comes into memory."""

    def __init__(self, file: ArrayFile, offset: int, dtype: str, length: int) -> None:
        self._file = file
        self.offset = offset
        self.dtype = np.dtype(dtype)
        self._length = length

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, rows: slice | Ints | Flags) -> np.ndarray:
        if not isinstance(rows, slice):
            if rows.dtype == bool:
                return self[:][rows]
            first = int(rows.min(initial=self._length))
            return self[first : rows.max(initial=0) + 1][rows - first]
        first, stop, _ = rows.indices(self._length)
        return self._file.read(self.offset + first * self.dtype.itemsize, np.empty(max(stop - first, 0), self.dtype))

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self[:],)


Column: TypeAlias = np.ndarray | OnDisk
"""Read by `column[rows]`, or whole by `column[:]`."""


class ColumnStore:
    """Its file has no name, so not even a killed run leaves it behind."""

    def __init__(self) -> None:
        self._room = MEMORY_BYTES
        self._file: ArrayFile | None = None

    def put(self, values: np.ndarray, on_disk: OnDisk | None = None) -> Column:
        """`on_disk` is a copy that some file has already."""
        if values.nbytes <= self._room:
            self._room -= values.nbytes
            return values
        if on_disk is not None:
            return on_disk
        if self._file is None:
            # The system's temporary folder is often memory itself, so it comes second.
            with suppress(OSError):
                cache_folder().mkdir(parents=True, exist_ok=True)
            folder = cache_folder() if cache_folder().is_dir() and os.access(cache_folder(), os.W_OK) else None
            self._file = ArrayFile(tempfile.TemporaryFile(buffering=0, dir=folder))  # noqa: SIM115
        return self._file.append(values)
