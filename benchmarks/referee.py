"""Find each contender's time to the same accuracy."""

import math
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from benchmarks.process import SET_UP_SECONDS, Worker, started
from benchmarks.results import describe
from benchmarks.workload import Contender, Workload

REPEAT_BELOW_SECONDS = 30.0
FEWEST_REPEATS, MOST_REPEATS = 3, 500
REPEAT_FOR_SECONDS = 1.5
REPEAT_CELLS_FOR_SECONDS = 0.2  # there are hundreds

Run = dict[str, Any]


@dataclass
class Referee:
    module: str
    workload: Workload
    best: float = math.inf
    entries: list[dict[str, Any]] = field(default_factory=list)

    def run(self, only: Sequence[str]) -> list[dict[str, Any]]:
        for position, contender in enumerate(self.workload.contenders):
            if only and not any(word in contender.name for word in only):
                continue
            entry = {"name": contender.name, "ours": contender.is_ours, "runs": []}
            limit = self.limit(contender)
            try:
                with started(self.module, self.workload, position) as worker:
                    self.climb(worker, contender, entry["runs"], limit)
                    self.repeat(worker, entry["runs"])
            except TimeoutError:
                entry["over"] = limit
            except RuntimeError as error:
                entry["failed"] = str(error)
            self.entries.append(entry)
            print(f"  {contender.name}: {describe(self.judged(entry))}", flush=True)
        return with_equal_repeats([self.judged(entry) for entry in self.entries])

    def first_call(self) -> float:
        """Time our first contender with nothing compiled and nothing imported."""
        with (
            tempfile.TemporaryDirectory() as cache,
            started(self.module, self.workload, 0, cache) as worker,
        ):
            return worker.attempt((), SET_UP_SECONDS)["seconds"]

    def limit(self, contender: Contender) -> float:
        """Return the time past which a peer is clearly not the fastest."""
        if contender.is_ours:
            return SET_UP_SECONDS  # its first large run may compile
        peers = [self.judged(entry) for entry in self.entries if not entry["ours"]]
        fastest = min((peer.get("seconds", math.inf) for peer in peers), default=math.inf)
        return min(self.workload.cap, 1.25 * fastest + 0.5)

    def climb(self, worker: Worker, contender: Contender, runs: list[Run], limit: float) -> None:
        """Try each rung, loosest first, and then halfway back from the first that is enough."""
        looser = None
        for tol in contender.ladder or [None]:
            runs.append(self.attempt(worker, tol, limit))
            if self.is_accurate(runs[-1]):
                break
            looser = tol
        else:
            return
        if looser and looser >= 9 * tol and runs[-1]["seconds"] < REPEAT_BELOW_SECONDS:
            runs.append(self.attempt(worker, 3 * tol, SET_UP_SECONDS))

    def attempt(self, worker: Worker, tol: float | None, limit: float) -> Run:
        run = {"tol": tol} | worker.attempt(_arguments(tol), limit)
        if run["objective"] is not None:
            self.best = min(self.best, run["objective"])
        return run | {"times": [run["seconds"]]}

    def repeat(self, worker: Worker, runs: list[Run]) -> None:
        run = self.fastest_accurate(runs)
        if run is None or run["seconds"] >= REPEAT_BELOW_SECONDS:
            return
        budget = REPEAT_CELLS_FOR_SECONDS if self.workload.cell else REPEAT_FOR_SECONDS
        times = run["times"]
        times += worker.times(FEWEST_REPEATS - 1, _arguments(run["tol"]))
        n_more = min(int(budget / min(times)), MOST_REPEATS) - len(times)
        if n_more > 0:
            times += worker.times(n_more, _arguments(run["tol"]))
        run["seconds"] = min(times)

    def gap(self, run: Run) -> float:
        best = min(self.best, self.workload.goal)
        return 0.0 if run["objective"] is None else (run["objective"] - best) / abs(best)

    def is_accurate(self, run: Run) -> bool:
        return self.gap(run) <= self.workload.accuracy

    def fastest_accurate(self, runs: list[Run]) -> Run | None:
        return min(filter(self.is_accurate, runs), key=lambda run: run["seconds"], default=None)

    def judged(self, entry: dict[str, Any]) -> dict[str, Any]:
        """Add the fastest run that is accurate by the best objective known so far."""
        runs = entry["runs"]
        shown = [{key: run[key] for key in ("tol", "seconds", "objective")} for run in runs]
        outcome = self.fastest_accurate(runs) or ({"gap": min(map(self.gap, runs))} if runs else {})
        return entry | outcome | {"runs": shown}


def _arguments(tol: float | None) -> tuple[float, ...]:
    return () if tol is None else (tol,)


def with_equal_repeats(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Count as many runs of linsep as of the fastest peer, since more runs find a lower minimum.

    Beside a peer that is too slow to repeat, linsep's median counts.
    """
    timed = [entry for entry in entries if "times" in entry]
    peers = sorted((entry for entry in timed if not entry["ours"]), key=lambda e: e["seconds"])
    racing = [entry for entry in timed if entry["ours"]] + peers[:1]
    n_repeats = min((len(entry["times"]) for entry in racing), default=0)
    for entry in timed:
        times = entry.pop("times")
        counted = times if n_repeats == 1 else times[:n_repeats]
        seconds = statistics.median(counted) if n_repeats == 1 else min(counted)
        entry |= {"seconds": seconds, "repeats": len(counted)}
    return entries
