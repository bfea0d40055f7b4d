"""A joblib backend for a Dask cluster.

joblib's own waits for ever on a task that keeps killing its worker, and loses data that was scattered to a worker that
dies. Here every large array is a task of its own, named by its content: it travels once, and can be made again.
"""

import pickle
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

import cloudpickle
import numpy as np
import xxhash
from distributed import Client, Future, KilledWorker
from joblib import ParallelBackendBase

from outsample._core.errors import InputError
from outsample._core.threads import on_a_worker
from outsample._core.version import build

_CONNECT_SECONDS = 4
_WORKER_SECONDS = 20
_LARGE_BYTES = 1 << 14


class DaskBackend(ParallelBackendBase):  # type: ignore[misc]
    supports_retrieve_callback = True

    def __init__(self, client: Client, address: str, threads: int) -> None:
        super().__init__(nesting_level=0)
        self._client = client
        self._address = address
        self._threads = threads
        self._sent: dict[str, Future[Any]] = {}

    def effective_n_jobs(self, n_jobs: int) -> int:
        return max(self._threads, 2)  # With one, joblib would stay on this machine.

    def submit(self, func: Callable[[], Any], callback: Callable[[Any], None]) -> "Future[Any]":
        arrays: list[Future[Any]] = []

        def keeps_inline(buffer: pickle.PickleBuffer) -> bool:
            content = buffer.raw()
            if content.nbytes < _LARGE_BYTES:
                return True
            key = f"outsample-data-{xxhash.xxh3_128_hexdigest(content)}"
            if key not in self._sent:
                self._sent[key] = self._client.submit(_writable, bytes(content), key=key)
            arrays.append(self._sent[key])
            return False

        task = cloudpickle.dumps(func, protocol=5, buffer_callback=keeps_inline)
        future: Future[Any] = self._client.submit(_carry_out, task, *arrays, pure=False)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: "Future[Any]") -> Any:
        try:
            return future.result()
        except KilledWorker:
            problem = "one task killed several workers in turn. Give them more memory"
        except (CancelledError, OSError) as error:
            problem = f"the connection was lost ({type(error).__name__}). Start it again"
        raise InputError(f"The cluster at {self._address} failed: {problem}, and repeat the command.")


@contextmanager
def connected(address: str) -> Iterator[DaskBackend]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, or correct the "
                "address."
            ) from None
        with client:
            try:
                client.wait_for_workers(1, _WORKER_SECONDS)
            except TimeoutError:
                raise InputError(
                    f"The scheduler at {address} has no worker. Start one with `dask worker {address}`."
                ) from None
            yield DaskBackend(client, address, _check_workers_and_count_threads(client))


def _check_workers_and_count_threads(client: Client) -> int:
    def their_build() -> str:  # Travels as code, so that it runs where outsample is missing too.
        try:
            from outsample._core.version import build
        except ImportError:
            return "none"
        return build()

    for worker, worker_build in client.run(their_build).items():
        if worker_build != build():
            raise InputError(
                f"The worker at {worker} has outsample {worker_build}, and this is {build()}. "
                "Install the same one on every worker."
            )
    return int(sum(client.nthreads().values()))


def _writable(content: bytes) -> np.ndarray:
    """Read-only arrays would make every kernel compile a second form."""
    return np.frombuffer(content, np.uint8).copy()


def _carry_out(task: bytes, *arrays: np.ndarray) -> Any:
    on_a_worker.set(True)
    return pickle.loads(task, buffers=arrays)()
