"""Where long columns are kept: in memory while they fit, and then in a file."""

import mmap
import tempfile
import threading
import weakref
from typing import IO, Any, TypeAlias

import numpy as np

from outsample._core.arrays import Ints
from outsample._core.folders import cache_folder

MEMORY_BYTES = 10**9
# Blocks of this size go back to the system when they are freed, which single columns often do not.
_BLOCK_BYTES = 1 << 26
_ALIGNMENT = 64


class ArrayFile:
    """Arrays end to end in an open file, which closes once nothing reads from it."""

    def __init__(self, handle: IO[bytes]) -> None:
        self.handle = handle
        weakref.finalize(self, handle.close)

    def append(self, values: np.ndarray) -> "OnDisk":
        self.handle.write(bytes(-self.handle.tell() % _ALIGNMENT))
        stored = OnDisk(self, self.handle.tell(), values.dtype.str, len(values))
        self.handle.write(np.ascontiguousarray(values).data)
        self.handle.flush()
        return stored


class OnDisk:
    """A column of which only the rows that are asked for come into memory."""

    def __init__(self, file: ArrayFile, offset: int, dtype: str, length: int) -> None:
        self._file, self.offset, self.dtype, self._length = file, offset, np.dtype(dtype), length
        self.nbytes = length * self.dtype.itemsize

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, rows: slice | Ints) -> np.ndarray:
        if not self._length:
            return np.empty(0, self.dtype)
        lead = self.offset % mmap.ALLOCATIONGRANULARITY
        mapped = mmap.mmap(
            self._file.handle.fileno(), lead + self.nbytes, access=mmap.ACCESS_READ, offset=self.offset - lead
        )
        # A copy lets the mapping go at once, so that its pages never add up.
        return np.frombuffer(mapped, self.dtype, self._length, lead)[rows].copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self[:],)


Column: TypeAlias = np.ndarray | OnDisk
"""Read by `column[rows]`, or whole by `column[:]`."""


class Shelf:
    """Takes columns from any thread. Its file has no name, so not even a killed run leaves it behind."""

    def __init__(self) -> None:
        self._room, self._block = MEMORY_BYTES, np.empty(0, np.uint8)
        self._file: ArrayFile | None = None
        self._lock = threading.Lock()
        # The system's temporary folder is often memory itself.
        self._folder = cache_folder()

    def put(self, values: np.ndarray) -> Column:
        size = values.nbytes + -values.nbytes % _ALIGNMENT
        with self._lock:
            if size > self._room:
                if self._file is None:
                    self._folder.mkdir(parents=True, exist_ok=True)
                    self._file = ArrayFile(tempfile.TemporaryFile(dir=self._folder))  # noqa: SIM115
                return self._file.append(values)
            if size > len(self._block):
                self._block = np.empty(max(_BLOCK_BYTES // size, 1) * size + size, np.uint8)
            kept, self._block = self._block[: values.nbytes].view(values.dtype), self._block[size:]
            self._room -= size
        kept[:] = values
        return kept
