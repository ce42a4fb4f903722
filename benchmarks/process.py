"""Start a contender's process, talk to it, and end it."""

import multiprocessing
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from benchmarks import worker
from benchmarks.workload import Workload

SET_UP_SECONDS = 300


@dataclass
class Worker:
    connection: Connection

    def receive(self, limit: float) -> Any:
        if not self.connection.poll(limit):
            raise TimeoutError
        try:
            answer = self.connection.recv()
        except EOFError:
            raise RuntimeError("its process died") from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def attempt(self, arguments: tuple, limit: float) -> dict[str, Any]:
        """Run once, and return the time, the memory and the quality of the result."""
        self.connection.send((arguments, 1, True))
        (seconds,) = self.receive(limit)
        return {"seconds": seconds} | self.receive(SET_UP_SECONDS)

    def times(self, n_runs: int, arguments: tuple) -> list[float]:
        self.connection.send((arguments, n_runs, False))
        return self.receive(SET_UP_SECONDS)


@contextmanager
def started(
    module: str, workload: Workload, position: int, empty_cache: str | None = None
) -> Iterator[Worker]:
    """Yield a warmed-up worker, or a cold one that compiles into the folder `empty_cache`."""
    variable = workload.contenders[position].python
    if variable and variable not in os.environ:
        raise RuntimeError(f"{variable} is not set")
    ours, theirs = multiprocessing.Pipe()
    if variable or empty_cache:
        python = os.environ[variable] if variable else sys.executable
        pid = subprocess.Popen(
            [python, "-m", worker.__name__, str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            cwd=Path(__file__).parents[1],
            env=os.environ | ({"NUMBA_CACHE_DIR": empty_cache} if empty_cache else {}),
        ).pid
    else:
        # Nearly every contender imports scikit-learn, which takes longer than most fits.
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["sklearn.linear_model"])
        child = context.Process(target=worker.serve, args=(theirs,))
        child.start()
        pid = child.pid
    process = psutil.Process(pid)
    theirs.close()
    try:
        ours.send((module, workload.name, position, not empty_cache))
        contender = Worker(ours)
        contender.receive(SET_UP_SECONDS)
        yield contender
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        ours.close()
