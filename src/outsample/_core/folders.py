"""Where outsample keeps things between runs, and how a file or folder appears whole."""

import errno
import os
import shutil
import signal
import socket
import tempfile
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import platformdirs

_SCRATCH = ".outsample-"
_ABANDONED_SECONDS = 86_400

_home: ContextVar[Path | None] = ContextVar("home", default=None)


def home_folder() -> Path:
    """Holds the ledger and the stored runs."""
    return _chosen_home() or platformdirs.user_data_path("outsample")


def cache_folder() -> Path:
    home = _chosen_home()
    return home / "cache" if home else platformdirs.user_cache_path("outsample")


@contextmanager
def scratch_home() -> Iterator[Path]:
    """Work with an empty ledger and cache, which are gone afterwards."""
    with scratch_in(Path(tempfile.gettempdir())) as folder:
        token = _home.set(folder)
        try:
            yield folder
        finally:
            _home.reset(token)


def _chosen_home() -> Path | None:
    named = os.environ.get("OUTSAMPLE_HOME")
    return _home.get() or (Path(named).expanduser() if named else None)


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """A hidden folder for drafts. What a killed process left there is cleared first."""
    prefix = f"{_SCRATCH}{zlib.crc32(socket.gethostname().encode()):x}-"
    for old in folder.glob(f"{_SCRATCH}*"):
        with suppress(OSError):
            pid = old.name.removeprefix(prefix).partition("-")[0] if old.name.startswith(prefix) else ""
            if _has_ended(pid) or time.time() - old.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(old)
    with tempfile.TemporaryDirectory(
        prefix=f"{prefix}{os.getpid()}-", dir=folder, ignore_cleanup_errors=True
    ) as scratch:
        yield Path(scratch)


def _has_ended(pid: str) -> bool:
    if os.name != "posix" or not pid.isdigit():  # On Windows, asking would end the process.
        return False
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return True
    return False


def nearest_folder(folder: Path) -> Path:
    """The folder itself, or the closest above it that exists."""
    folder = folder.absolute()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(errno.ENOTDIR, "It is a file, where a folder is needed", str(nearest))
    return nearest


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Processes take turns in this block, where the system has locks. It leaves no file, and ends with a kill."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl

            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield


@contextmanager
def staged(target: Path, replace: bool = True) -> Iterator[Path]:
    """A path for a file or folder, which then appears as `target` whole or not at all.

    Without `replace`, a `target` that exists by then stays as it is.
    """
    with scratch_in(nearest_folder(target.parent)) as scratch:
        draft = scratch / target.name
        yield draft
        target.parent.mkdir(parents=True, exist_ok=True)
        with locked(target.parent):
            if replace or not target.exists():
                draft.replace(target)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the block is done."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    pressed = []
    previous_handler = signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    if pressed:
        raise KeyboardInterrupt
