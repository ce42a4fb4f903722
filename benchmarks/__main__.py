"""Run workloads beside their peers, record the results, and rewrite docs/performance.md."""

import argparse
import fnmatch
import os
import re
from importlib import metadata
from pathlib import Path

import psutil
from threadpoolctl import threadpool_info

from benchmarks import pages, results
from benchmarks.chart import draw_chart
from benchmarks.referee import Referee
from benchmarks.workload import module_names, workloads_in


def hardware() -> str:
    processors = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores, memory = len(os.sched_getaffinity(0)), psutil.virtual_memory().total / 2**30
    return f"{cores} cores of {(processors or ['a processor'])[0]}, {memory:.0f} GiB, {blas()}"


def blas() -> str:
    found = next(info for info in threadpool_info() if info["user_api"] == "blas")
    return f"{found['internal_api']} with its {found.get('architecture', 'usual')} kernel"


def versions() -> dict[str, str]:
    peers = Path(__file__).with_name("requirements.txt").read_text().splitlines()
    wanted = {"linsep", "numba", "numpy", "polars", "scikit-learn", "scipy", *peers}
    installed = {d.name.replace("_", "-"): d.version for d in metadata.distributions()}
    return {name: installed[name] for name in sorted(wanted & installed.keys())}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="workloads, or patterns such as 'fit-*'; with none, list them")
    add("--only", action="append", default=[], help="part of a contender's name; records nothing")
    add("--dry", action="store_true", help="run every contender, but record nothing")
    add("--first-call", action="store_true", help="also time linsep with nothing compiled")
    options = parser.parse_args()

    # Every contender gets the BLAS kernel that suits the processor. NumPy is not yet loaded.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
    found = {name: (m, w) for m in module_names() for name, w in workloads_in(m).items()}
    if unknown := [name for name in options.names if not fnmatch.filter(found, name)]:
        parser.error(f"no workload is called {unknown[0]}; run without names for a list")
    if not options.names:
        print("\n".join(f"{name:40}{workload.title}" for name, (_, workload) in found.items()))
    for name in (name for pattern in options.names for name in fnmatch.filter(found, pattern)):
        module, workload = found[name]
        print(f"{name}: {workload.title}", flush=True)
        referee = Referee(module, workload)
        entries = referee.run(options.only)
        result = {"name": name, "title": workload.title, "contenders": entries}
        if options.first_call:
            result["first_call_seconds"] = referee.first_call()
            print(f"  first call: {results.duration(result['first_call_seconds'])}")
        peer = results.fastest_peer(result)
        for ours in (entry for entry in entries if entry["ours"]):
            print(f"  => {ours['name']}: {results.outcome(ours)}, {results.ratio(ours, peer)}")
        if not options.only and not options.dry:
            result |= {"hardware": hardware(), "versions": versions()}
            results.record(result | ({"cell": workload.cell} if workload.cell else {}))
    if options.names and not options.only and not options.dry:
        pages.write()
        draw_chart()


if __name__ == "__main__":
    main()
