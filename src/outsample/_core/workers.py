"""Independent tasks through joblib: on this machine's cores, or on a cluster that the user names."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal, TypeVar

from outsample._core.errors import InputError
from outsample._core.threads import on_a_worker, thread_count

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
# What the tasks that run at one time may copy between them.
_MEMORY_BYTES = 2 * 10**9

_cluster: ContextVar[Any] = ContextVar("cluster", default=None)


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Inside this block, grids, cells, placebos, nulls and your estimators run on the Dask scheduler at `address`.

    Its workers need the same outsample, but none of your files. Only this process writes results and the ledger.

    Parameters
    ----------
    address : str or None
        The scheduler's address, such as ``"tcp://scheduler:8786"``. With None the work stays on this machine.

    Returns
    -------
    contextlib.AbstractContextManager
        It connects on entry and disconnects on exit.

    Raises
    ------
    InputError
        If Dask is not installed, no scheduler answers, it has no worker, or a worker has another build of outsample.

    Examples
    --------
    >>> import outsample
    >>> with outsample.cluster("tcp://scheduler:8786"):  # doctest: +SKIP
    ...     result = outsample.run("study.toml")

    With None, the same program runs where there is no cluster.

    >>> with outsample.cluster(None):
    ...     print("on this machine")
    on this machine
    """
    if address is None:
        yield
        return
    try:
        from outsample._core.dask_backend import connected
    except ModuleNotFoundError as error:
        raise InputError(f'A cluster needs Dask ({error}). Install it with: pip install ".[cluster]"') from None
    with connected(address) as backend:
        token = _cluster.set(backend)
        try:
            yield
        finally:
            _cluster.reset(token)


def cluster_width() -> int:
    """How many tasks the cluster takes at once; 1 without one."""
    backend = _cluster.get()
    return int(backend.effective_n_jobs(-1)) if backend else 1


def spread(
    work: Callable[[_Item], _Result],
    items: Sequence[_Item],
    task_bytes: int = 0,
    locally: Literal["threading", "loky"] | None = "threading",
) -> Iterator[_Result]:
    """`map`, in order. `work` must change nothing that it shares, and needs about `task_bytes` of its own."""
    # A worker has been given its share of the cores already.
    cores = 1 if on_a_worker.get() or locally is None else thread_count()
    backend = locally
    jobs = min(cores, len(items), _MEMORY_BYTES // max(task_bytes, 1))
    batch_size = 1
    if _cluster.get() and len(items) > 1:
        backend = _cluster.get()
        jobs = -1
        batch_size = max(1, len(items) // (4 * cluster_width()))
    elif jobs <= 1:
        return map(work, items)
    from joblib import Parallel, delayed

    return Parallel(jobs, backend, batch_size=batch_size, return_as="generator")(map(delayed(work), items))
