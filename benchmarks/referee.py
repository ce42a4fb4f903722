"""Find each contender's time to the same accuracy."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from benchmarks.process import SET_UP_SECONDS, Worker, started
from benchmarks.table import describe
from benchmarks.workload import Contender, Workload

REPEAT_BELOW_SECONDS = 2.5
REPEAT_FOR_SECONDS = 2.0
REPEAT_CELLS_FOR_SECONDS = 0.3  # there are hundreds
MOST_REPEATS = 2000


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
            except TimeoutError:
                entry["over"] = limit
            except RuntimeError as error:
                entry["failed"] = str(error)
            self.entries.append(entry)
            print(f"  {contender.name}: {describe(self.judged(entry))}", flush=True)
        return [self.judged(entry) for entry in self.entries]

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
            return self.workload.cap
        peers = [self.judged(entry) for entry in self.entries if not entry["ours"]]
        fastest = min((peer.get("seconds", math.inf) for peer in peers), default=math.inf)
        return min(self.workload.cap, 1.25 * fastest + 0.5)

    def climb(self, worker: Worker, contender: Contender, runs: list, limit: float) -> None:
        # Our default comes first: it gives an objective for the ladders to aim at.
        if contender.is_ours or not contender.ladder:
            runs.append(self.measure(worker, (), limit))
        for tol in contender.ladder:
            runs.append(self.measure(worker, (tol,), limit))
            if self.is_accurate(runs[-1]):
                return

    def measure(self, worker: Worker, arguments: tuple, limit: float) -> dict[str, Any]:
        run = {"tol": arguments[0] if arguments else None} | worker.attempt(arguments, limit)
        if run["objective"] is not None:
            self.best = min(self.best, run["objective"])
        budget = REPEAT_CELLS_FOR_SECONDS if self.workload.cell else REPEAT_FOR_SECONDS
        # Twice over, since a first run that loaded compiled code overstates the time.
        for _ in range(2):
            if self.is_accurate(run) and run["seconds"] < REPEAT_BELOW_SECONDS:
                n_runs = min(math.ceil(budget / run["seconds"]), MOST_REPEATS)
                before, again = run["seconds"], worker.fastest_of(n_runs, arguments)
                run["seconds"] = min(before, again)
                if again > 0.8 * before:
                    break
        return run

    def gap(self, run: dict[str, Any]) -> float:
        return 0.0 if run["objective"] is None else (run["objective"] - self.best) / abs(self.best)

    def is_accurate(self, run: dict[str, Any]) -> bool:
        return self.gap(run) <= self.workload.accuracy

    def judged(self, entry: dict[str, Any]) -> dict[str, Any]:
        """Add the fastest run that is accurate by the best objective known so far."""
        runs = entry["runs"]
        accurate = [run for run in runs if self.is_accurate(run)]
        if not accurate:
            return entry | ({"gap": min(map(self.gap, runs))} if runs else {})
        fastest = min(accurate, key=lambda run: run["seconds"])
        has_default = entry["ours"] and runs[0] in accurate
        return entry | fastest | ({"default_seconds": runs[0]["seconds"]} if has_default else {})
