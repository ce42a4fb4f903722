"""Dask workers on this machine, run by a process of their own.

Workers started here would run the user's script again, change this process's environment and
share its signals. That process ends when this one does, however it does.
"""

import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from linsep.base.errors import InputError, import_extra

_PATIENCE = 10  # seconds
_READY = "The scheduler is at "


def local_cluster(n_workers: int) -> Any:
    """Start worker processes that listen on loopback only."""
    return import_extra("distributed", "dask").LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )


@contextmanager
def local_scheduler(n_workers: int) -> Iterator[str]:
    """Yield the address of a new cluster, and end it afterwards."""
    config = import_extra("dask.config", "dask")
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(os.fspath, sys.path)),
        "DASK_INTERNAL_INHERIT_CONFIG": config.serialize(config.config),
    }
    server = subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({n_workers})"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
        text=True,
        start_new_session=True,
    )
    assert server.stdin and server.stdout
    try:
        import_extra("distributed", "dask")  # while the server does the same
        answer = server.stdout.readline().strip()
        if not answer.startswith(_READY):
            raise InputError(f"A local Dask cluster cannot start: {answer or 'its process died'}.")
        yield answer.removeprefix(_READY)
    finally:
        # A line, since a fork of this process would hold the pipe open.
        with suppress(OSError), server.stdin:
            server.stdin.write("\n")
        server.stdout.close()
        try:
            server.wait(_PATIENCE)
        except subprocess.TimeoutExpired:
            server.kill()  # its workers notice, and exit
            server.wait()


def serve(n_workers: int) -> None:
    """Run a cluster until a line, or the end, arrives on standard input."""
    answer = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # nobody reads what the workers print
    try:
        cluster = local_cluster(n_workers)
    except Exception as error:
        print(error.__cause__ or error, file=answer, flush=True)
        return
    with cluster:
        print(_READY + cluster.scheduler_address, file=answer, flush=True)
        sys.stdin.readline()
