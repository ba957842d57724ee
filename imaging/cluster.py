"""Sending joblib's tasks, which are image tiles and validation folds, to a Dask cluster.

Joblib's own Dask backend leaves large arguments on one worker, and they are lost if it dies. Here
every task carries its inputs, so the scheduler can always run it again elsewhere.
"""

import logging
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib import metadata
from typing import Any

from joblib import ParallelBackendBase, parallel_config
from threadpoolctl import threadpool_limits

from ..spectra import MargentError


class ClusterError(MargentError):
    """The cluster cannot be reached, or cannot do the work."""


@contextmanager
def on_cluster(address: str, patience_s: float = 30) -> Iterator[None]:
    """Within the block, parallel work runs on the cluster whose scheduler is at `address`.

    It gives up after `patience_s` without a worker.
    """
    try:
        import distributed
        from distributed.comm.core import CommClosedError
    except ImportError as error:
        raise ClusterError("Dask is not installed. Run: pip install 'dask[distributed]'") from error
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=patience_s / 3, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, and give "
            "the address that it prints."
        ) from error
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        _check_workers(client, patience_s)
        backend = _Backend(client)
        threading.Thread(target=backend.watch, args=(patience_s,), daemon=True).start()
        try:
            with parallel_config(backend=backend):
                yield
        except (
            distributed.KilledWorker,
            CancelledError,
            CommClosedError,
        ) as error:
            raise ClusterError(
                f"The cluster at {address} lost its workers or its scheduler. Check their logs and "
                "memory, and run again."
            ) from error
        finally:
            backend.finished.set()


def _check_workers(client: Any, patience_s: float) -> None:
    try:
        client.wait_for_workers(1, timeout=patience_s)
    except TimeoutError as error:
        raise ClusterError(
            f"The cluster has no workers. Start some with `dask worker {client.scheduler.address}`."
        ) from error
    ours = metadata.version("margent")
    for worker, theirs in client.run(metadata.version, "margent", on_error="return").items():
        if theirs != ours and not isinstance(theirs, OSError):  # it may just have died
            raise ClusterError(f"The worker {worker} lacks margent {ours}. Install it there.")


def _single_threaded(task: Callable[[], Any]) -> Any:
    threadpool_limits(1)  # as in a local run, so that sums are rounded alike
    return task()


class _Backend(ParallelBackendBase):
    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__(nesting_level=0)
        self.client, self.pending, self.finished = client, set(), threading.Event()

    def effective_n_jobs(self, n_jobs: int) -> Any:
        return max(2, sum(self.client.nthreads().values()))  # with 1, joblib would stay here

    def submit(self, func: Callable, callback: Callable | None = None) -> Any:
        future = self.client.submit(_single_threaded, func, pure=False)
        self.pending.add(future)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        try:
            return out.result()
        finally:
            self.pending.discard(out)
            out.release()

    def watch(self, patience_s: float) -> None:
        """Dask would wait for ever for a new worker."""
        idle = 0
        while not self.finished.wait(patience_s / 10):
            try:
                idle = 0 if self.client.nthreads() else idle + 1
                if idle >= 10:
                    self.client.cancel(list(self.pending))
            except (OSError, RuntimeError, CancelledError):
                return  # the client has lost its scheduler, and cancels everything itself
