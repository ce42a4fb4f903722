"""The process in which one contender runs. It times what the referee asks for."""

import re
import sys
import time
import traceback
import warnings
from multiprocessing.connection import Connection
from pathlib import Path

from benchmarks.workload import workloads_in


def resident_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def reset_peak_memory() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def serve(referee: Connection) -> None:
    warnings.simplefilter("ignore")  # loose tolerances make peers warn, by design
    try:
        _serve(referee, *referee.recv())
    except EOFError:
        pass
    except Exception as error:
        traceback.print_exc()
        referee.send(RuntimeError(type(error).__name__))


def _serve(referee: Connection, module: str, name: str, position: int, warm: bool) -> None:
    workload = workloads_in(module)[name]
    contender = workload.contenders[position]
    data = workload.load()
    if warm and workload.warm_up:
        contender.run(contender.prepare(workload.warm_up(data)), *contender.ladder[:1])
    if warm and contender.is_ours and workload.memory:
        import numba

        numba.njit(lambda: 0)()  # a small warm-up may not load it, and its memory is not the fit's
    prepared = contender.prepare(data)
    baseline = resident_bytes("VmRSS")
    referee.send("ready")
    while True:
        arguments, n_runs, judge = referee.recv()
        seconds = []
        reset_peak_memory()
        for _ in range(n_runs):
            result = None  # so that two results never add up in the peak
            start = time.perf_counter()
            result = contender.run(prepared, *arguments)
            seconds.append(time.perf_counter() - start)
        extra = max(0, resident_bytes("VmHWM") - baseline)
        referee.send(seconds)
        if judge:
            objective = float(workload.objective(data, result)) if workload.objective else None
            note = workload.note(data, result) if workload.note else ""
            memory = extra if workload.memory else None
            referee.send({"objective": objective, "note": note, "extra_bytes": memory})


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
