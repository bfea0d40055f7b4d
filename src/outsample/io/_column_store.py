"""Where long columns are kept: in memory while they are few, and then in a file."""

import os
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

import numpy as np

from outsample._core.folders import cache_folder
from outsample.io._arrow_file import ArrowWriter, OnDisk, OpenFile

# Little, since the system keeps a file in memory too for as long as there is room.
MEMORY_BYTES = 1 << 27

Column: TypeAlias = np.ndarray | OnDisk
"""Read by `column[rows]`, or whole by `column[:]`."""


class ColumnStore:
    """Keeps columns for any thread. Its file has no name, so not even a killed run leaves it behind."""

    def __init__(self) -> None:
        self._free_bytes = MEMORY_BYTES
        self._writer: ArrowWriter | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type["ColumnStore"], tuple[()]]:
        """Another process starts with an empty store. Columns travel by themselves."""
        return ColumnStore, ()

    def put(self, values: np.ndarray, on_disk: OnDisk | None = None) -> Column:
        """Keep `values`. `on_disk` is a copy that some file has already. If no disk has room, they stay in memory."""
        with self._lock:
            if values.nbytes <= self._free_bytes:
                self._free_bytes -= values.nbytes
                return values
            if on_disk is not None:
                return on_disk
            try:
                if self._writer is None:
                    handle = tempfile.TemporaryFile(buffering=0, dir=_spill_folder())  # noqa: SIM115
                    self._writer = ArrowWriter(OpenFile(handle))
                return self._writer.add("", values)
            except OSError:
                return values


def _spill_folder() -> Path | None:
    """The cache's folder if it can be written. None means the system's temporary one, which is often memory itself."""
    folder = cache_folder()
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if folder.is_dir() and os.access(folder, os.W_OK) else None
