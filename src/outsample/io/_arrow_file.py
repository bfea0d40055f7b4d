"""Arrays in an Arrow IPC file, of which any rows can be read without the rest.

The arrays of one file differ in type and length, and Arrow gives a file one schema. So the file has one column of
bytes, and each array is a record batch whose metadata gives its name and NumPy type. The metadata of a last, empty
batch holds the facts, as JSON.

pyarrow writes the file, and says where each array lies in it. Rows are then fetched by plain reads, since the pages
of a memory map would count as the process's own memory.
"""

import io
import json
import mmap
import os
import threading
import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from outsample._core.arrays import Flags, Ints
from outsample._core.folders import cache_folder

_SCHEMA = pa.schema([pa.field("bytes", pa.uint8(), nullable=False)])
_BLOCK_BYTES = 1 << 20


class OpenFile:
    """One unbuffered handle that any thread may use. It closes once nothing refers to it.

    Since the handle stays open, the file can be read even after another process has deleted or replaced it.
    """

    def __init__(self, handle: io.FileIO) -> None:
        self._lock = threading.Lock()
        self.use(handle)

    def use(self, handle: io.FileIO) -> None:
        """Go on with another handle on the same bytes."""
        self.handle = handle
        weakref.finalize(self, handle.close)

    def append(self, content: memoryview) -> int:
        """Write at the end of the file, and return where `content` starts."""
        with self._lock:
            offset = self.handle.seek(0, os.SEEK_END)
            while len(content):
                content = content[self.handle.write(content) :]
        return offset

    def read(self, offset: int, into: np.ndarray) -> np.ndarray:
        with self._lock:
            self.handle.seek(offset)
            if self.handle.readinto(into.data) != into.nbytes:
                raise OSError(0, "A file of the cache was cut short while it was in use", str(cache_folder()))
        return into

    def checksum(self) -> int:
        """A hash of every byte of the file."""
        size = os.fstat(self.handle.fileno()).st_size
        state = xxhash.xxh3_64()
        block = np.empty(_BLOCK_BYTES, np.uint8)
        for offset in range(0, size, _BLOCK_BYTES):
            state.update(self.read(offset, block[: size - offset]).data)
        return state.intdigest()


class OnDisk:
    """A column of which only the stretch that is asked for comes into memory."""

    def __init__(self, file: OpenFile, offset: int, dtype: np.dtype, length: int) -> None:
        self.dtype = dtype
        self._file = file
        self._offset = offset
        self._length = length

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, rows: slice | Ints | Flags) -> np.ndarray:
        if isinstance(rows, slice):
            first, stop, _ = rows.indices(self._length)
            values = np.empty(max(stop - first, 0), self.dtype)
            return self._file.read(self._offset + first * self.dtype.itemsize, values)
        if rows.dtype == bool:
            return self[:][rows]
        first = int(rows.min(initial=self._length))
        return self[first : rows.max(initial=0) + 1][rows - first]

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process cannot use the handle, so it gets the values."""
        return np.asarray, (self[:],)


class ArrowWriter:
    """Adds arrays to an empty file, from any thread. Each can be read as soon as it has been added.

    A write that fails raises OSError, as does every later one. The earlier arrays stay readable.
    """

    def __init__(self, file: OpenFile) -> None:
        self._file = file
        self._sink = _Sink(file)
        self._writer = pa.ipc.new_file(self._sink, _SCHEMA)
        self._lock = threading.Lock()

    def add(self, name: str, values: np.ndarray) -> OnDisk:
        offset = self._write(values, {"array": json.dumps([name, values.dtype.str])})
        return OnDisk(self._file, offset, values.dtype, len(values))

    def finish(self, facts: Mapping[str, Any]) -> int:
        """Write the facts and Arrow's footer, and return the file's checksum."""
        self._write(np.empty(0, np.uint8), {"facts": json.dumps(facts)})
        with self._lock:
            self._writer.close()
            return self._sink.checksum.intdigest()

    def _write(self, values: np.ndarray, metadata: dict[str, str]) -> int:
        """Write one record batch, and return where its values start."""
        buffer = pa.py_buffer(np.ascontiguousarray(values).view(np.uint8))
        column = pa.Array.from_buffers(pa.uint8(), buffer.size, [None, buffer])
        batch = pa.RecordBatch.from_arrays([column], schema=_SCHEMA)
        with self._lock:
            self._sink.offsets.clear()
            self._writer.write_batch(batch, custom_metadata=metadata)
            if not buffer.size:
                return 0
            if buffer.address not in self._sink.offsets:
                raise OSError("pyarrow wrote a copy of the array, so its place in the file is unknown.")
            return self._sink.offsets[buffer.address]


class _Sink:
    """What pyarrow writes to. It hashes the bytes, and notes where each of Arrow's buffers lands."""

    closed = False

    def __init__(self, file: OpenFile) -> None:
        self.checksum = xxhash.xxh3_64()
        self.offsets: dict[int, int] = {}
        """From a buffer's address in memory to its offset in the file."""
        self._file = file
        self._failed = False

    def write(self, content: Any) -> None:
        if self._failed:
            raise OSError("An earlier write to this file failed.")
        try:
            offset = self._file.append(memoryview(content))
        except OSError:
            self._failed = True
            raise
        self.checksum.update(content)
        if isinstance(content, pa.Buffer):
            self.offsets[content.address] = offset


def read_arrays(file: OpenFile) -> tuple[dict[str, OnDisk], dict[str, Any]]:
    """The arrays and the facts of a finished file, which must be undamaged. No array is read yet."""
    # The map lasts for this call only, and pyarrow touches nothing in it but the metadata.
    mapped = pa.py_buffer(mmap.mmap(file.handle.fileno(), 0, access=mmap.ACCESS_READ))
    reader = pa.ipc.open_file(mapped)
    *batches, last = map(reader.get_batch_with_custom_metadata, range(reader.num_record_batches))
    arrays = {}
    for batch, metadata in batches:
        name, type_name = json.loads(metadata["array"])
        dtype = np.dtype(type_name)
        offset = batch.column(0).buffers()[1].address - mapped.address if batch.num_rows else 0
        if not 0 <= offset < mapped.size:
            raise OSError("pyarrow read a copy of the array, so its place in the file is unknown.")
        arrays[name] = OnDisk(file, offset, dtype, batch.num_rows // dtype.itemsize)
    return arrays, json.loads(last.custom_metadata["facts"])
