"""Where outsample keeps things between runs, and how a folder of results appears whole."""

import os
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import platformdirs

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
    with tempfile.TemporaryDirectory(prefix="outsample-", ignore_cleanup_errors=True) as folder:
        token = _home.set(Path(folder))
        try:
            yield Path(folder)
        finally:
            _home.reset(token)


def _chosen_home() -> Path | None:
    named = os.environ.get("OUTSAMPLE_HOME")
    return _home.get() or (Path(named).expanduser() if named else None)


@contextmanager
def staged(folder: Path, replace: bool = True) -> Iterator[Path]:
    """An empty folder whose files move to `folder` together, or not at all.

    If `folder` exists by then, its other files stay; without `replace`, it stays as it is.
    """
    folder = folder.absolute()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(20, "It is a file, where a folder is needed", str(nearest))
    with tempfile.TemporaryDirectory(prefix=".outsample-", dir=nearest) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        yield draft
        with _uninterrupted():
            folder.parent.mkdir(parents=True, exist_ok=True)
            try:
                if nearest != folder:
                    draft.rename(folder)
                    return
            except OSError:
                if not folder.is_dir():  # Otherwise another run got there first.
                    raise
            for file in sorted(draft.rglob("*")) if replace else ():
                if file.is_dir():
                    (folder / file.relative_to(draft)).mkdir(exist_ok=True)
                else:
                    file.replace(folder / file.relative_to(draft))


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the block is done."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    pressed = []
    before = signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
    if pressed:
        raise KeyboardInterrupt
