"""What a workload is, and where workloads are found."""

import math
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from benchmarks import workloads

WARM_UP_ROWS = 1000


def decades(loosest: int, tightest: int) -> tuple[float, ...]:
    """Return the tolerances from 10**-loosest to 10**-tightest."""
    return tuple(10.0**-digits for digits in range(loosest, tightest + 1))


def few_rows(data: Any) -> Any:
    """Take evenly spaced rows of an array, frame or list, or of each one in a tuple."""
    if isinstance(data, tuple):
        return tuple(few_rows(part) for part in data)
    if isinstance(data, list) or getattr(data, "shape", ()):
        n_rows = len(data) if isinstance(data, list) else data.shape[0]
        rows = data[:: max(1, n_rows // WARM_UP_ROWS)]
        return rows.copy(order="K") if hasattr(rows, "strides") else rows
    return data


def unchanged(data: Any) -> Any:
    return data


@dataclass(frozen=True)
class Contender:
    """One way to do a workload. Ours are those whose name starts with "linsep".

    `run` is timed. It is called as `run(data, tol)` for each `tol` of the ladder, loosest first,
    or as `run(data)` if there is no ladder. Ours has a ladder only in a race that counts epochs.
    `prepare` turns the workload's data into what `run` takes, and is not timed.
    `python` names an environment variable that holds another interpreter to run in.
    """

    name: str
    run: Callable[..., Any]
    ladder: Sequence[Any] = ()
    prepare: Callable[[Any], Any] = unchanged
    python: str | None = None

    @property
    def is_ours(self) -> bool:
        return self.name.startswith("linsep")


@dataclass(frozen=True)
class Workload:
    """A job, and those who compete at it: ours first, then the peers, the likely fastest first.

    With an `objective(data, result)`, a run counts only if it comes within `accuracy` (relative)
    of the lowest value that anyone reached, or of `goal` if that is lower.
    `note(data, result)` is shown beside the time.
    `warm_up` makes the data for an untimed first run (None: no such run). No peer may take over
    `cap` seconds. Turn `memory` off where the work happens in other processes. A workload with a
    `cell` (a grid's title, a row and a column) is shown there, and not in the list.
    """

    name: str
    title: str
    load: Callable[[], Any]
    contenders: Sequence[Contender]
    objective: Callable[[Any, Any], float] | None = None
    accuracy: float = 1e-6
    goal: float = math.inf
    note: Callable[[Any, Any], str] | None = None
    warm_up: Callable[[Any], Any] | None = few_rows
    cap: float = 30.0
    memory: bool = True
    cell: tuple[str, str, str] | None = None


def module_names() -> list[str]:
    return [f"{workloads.__name__}.{m.name}" for m in pkgutil.iter_modules(workloads.__path__)]


def workloads_in(module: str) -> dict[str, Workload]:
    return {workload.name: workload for workload in import_module(module).WORKLOADS}
