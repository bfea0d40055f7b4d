"""Sharing work among cores without changing the answer."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar, cast

from threadpoolctl import ThreadpoolController

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Each thread holds a block of rows, so more threads would cost memory for little speed.
_MOST_THREADS = 8
_MEMORY_BYTES = 10**9
on_a_worker: ContextVar[bool] = ContextVar("on_a_worker", default=False)
"""Whether this is a task on a cluster, which has been given its share of the cores already."""


def thread_count() -> int:
    """The cores this process may use, or `OUTSAMPLE_THREADS`."""
    asked = os.environ.get("OUTSAMPLE_THREADS", "")
    if asked.isdigit():
        return max(1, int(asked))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


def in_threads(work: Callable[[_Item], _Result], items: Iterable[_Item], task_bytes: int = 0) -> Iterator[_Result]:
    """`map`, in order, running only a few items ahead so that memory stays bounded."""
    threads = min(thread_count(), max(2, _MEMORY_BYTES // max(task_bytes, 1)))
    pending: deque[Future[_Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def side_by_side(first: Callable[[], _Item], second: Callable[[], _Result]) -> tuple[_Item, _Result]:
    """Call both at once, and return both results."""
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(second)
        return first(), other.result()


def serial_blas() -> AbstractContextManager[Any]:
    """Keep each matrix product on one thread: our threads split tall products better."""
    return cast(AbstractContextManager[Any], _controller().limit(limits=1, user_api="blas"))


@cache
def _controller() -> Any:
    return ThreadpoolController()
