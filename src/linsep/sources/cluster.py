"""The few things that linsep asks of a Dask cluster."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any
from uuid import uuid4

from linsep.base.errors import InputError, import_extra
from linsep.base.progress import report_progress
from linsep.base.threads import thread_count
from linsep.sources.source import add_up

# No task adds up more results than this, and neither does the client.
_FAN_IN = 16
_PATIENCE = 10  # seconds


def current_client() -> Any:
    """The client that the user has started, if there is one."""
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


@contextmanager
def connected(scheduler: Any, n_jobs: int | None = None) -> Iterator[Any]:
    """Yield a client for an address, for "local", or for a client or cluster of the user's."""
    with ExitStack() as stack:
        if isinstance(scheduler, str) and scheduler == "local":
            from linsep.sources.local_cluster import local_scheduler

            scheduler = stack.enter_context(local_scheduler(thread_count(n_jobs)))
        distributed = import_extra("distributed", "dask")
        from distributed.client import ClosedClientError

        client = scheduler
        if not isinstance(scheduler, distributed.Client):
            client = stack.enter_context(_client_of(distributed, scheduler))
        address = client.scheduler.address
        try:
            _wait_for_a_worker(client)
            yield client
        except distributed.KilledWorker:
            raise InputError(
                f"Workers of the scheduler at {address} died again and again on the same rows. If "
                "they ran out of memory, give them more, or split the data into smaller files."
            ) from None
        except (CancelledError, distributed.comm.CommClosedError, ClosedClientError):
            raise InputError(
                f"The scheduler at {address} was lost, or cancelled the fit. See its log."
            ) from None


def _wait_for_a_worker(client: Any) -> None:
    """An adaptive cluster starts workers only when it has tasks, so give it one."""
    if client.nthreads():
        return
    report_progress("Waiting for a Dask worker")
    demand = client.submit(int, pure=False)
    # Workers that a cluster has asked for may wait long in a batch queue.
    cluster = client.cluster
    will_come = getattr(cluster, "_adaptive", None) or getattr(cluster, "plan", None)
    try:
        demand.result(timeout=None if will_come else _PATIENCE)
    except TimeoutError:
        address = client.scheduler.address
        raise InputError(
            f"The scheduler at {address} has no workers. Start some: dask worker {address}"
        ) from None


def _client_of(distributed: Any, scheduler: Any) -> Any:
    try:
        return distributed.Client(scheduler, timeout=_PATIENCE, set_as_default=False)
    except (OSError, TypeError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {scheduler!r}. Give an address such as "
            "'tcp://127.0.0.1:8786', or 'local' to start one."
        ) from None


def run_each(client: Any, function: Callable[..., Any], *columns: Sequence, shared: Any) -> list:
    """Start `function(*row, shared)` for each row of the columns, and return the futures.

    Nothing is scattered, so Dask can compute again whatever a lost worker held.
    """
    # Each round is a group of its own. Dask would take a large group on a few partitions for
    # tasks that load data, and run them on any worker, to which it would copy the partitions.
    group = f"{function.__name__}-{uuid4().hex}"
    keys = [(group, index) for index in range(len(columns[0]))]
    if len(keys) > _FAN_IN:
        # As a task of its own it reaches each worker once, and not once for each task.
        shared = client.submit(_Bound(_itself, shared), pure=False)
        return client.map(function, *columns, [shared] * len(keys), key=keys)
    return client.map(_Bound(function, shared), *columns, key=keys)


def gather_sum(client: Any, futures: list) -> Any:
    """Add up results in a tree of fixed shape, so that the sum is the same on every run."""
    while len(futures) > _FAN_IN:
        groups = [futures[start : start + _FAN_IN] for start in range(0, len(futures), _FAN_IN)]
        futures = client.map(add_up, groups, pure=False)
    # Waiting in order names the same bad file on every run, and keeps Ctrl-C out of `gather`,
    # which would log tracebacks.
    for future in futures:
        if future.exception() is not None:
            future.result()
    return add_up(client.gather(futures))


def _itself(value: Any) -> Any:
    return value


class _Bound:
    """Hides a function's last argument from Dask, which would search it for tasks."""

    def __init__(self, function: Callable[..., Any], last: Any) -> None:
        self.function, self.last = function, last

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments, self.last)
