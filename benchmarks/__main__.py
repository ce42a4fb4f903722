"""Run workloads beside their peers, record the results, and rewrite docs/performance.md."""

import argparse
import json
import os
import re
from importlib import metadata
from pathlib import Path

import psutil

from benchmarks import table
from benchmarks.referee import Referee
from benchmarks.workload import module_names, workloads_in


def hardware() -> str:
    processors = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores, memory = len(os.sched_getaffinity(0)), psutil.virtual_memory().total / 2**30
    return f"{cores} cores of {(processors or ['a processor'])[0]}, {memory:.0f} GiB"


def versions() -> dict[str, str]:
    peers = Path(__file__).with_name("requirements.txt").read_text().splitlines()
    wanted = {"linsep", "numba", "numpy", "polars", "scikit-learn", "scipy", *peers}
    installed = {d.name.replace("_", "-"): d.version for d in metadata.distributions()}
    return {name: installed[name] for name in sorted(wanted & installed.keys())}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="workloads to run; with none, list them and rewrite the page")
    add("--only", action="append", default=[], help="part of a contender's name; records nothing")
    add("--dry", action="store_true", help="run every contender, but record nothing")
    add("--first-call", action="store_true", help="also time linsep with nothing compiled")
    options = parser.parse_args()

    found = {name: (m, w) for m in module_names() for name, w in workloads_in(m).items()}
    if unknown := [name for name in options.names if name not in found]:
        parser.error(f"no workload is called {unknown[0]}; there are {', '.join(found)}")
    if not options.names:
        print("\n".join(f"{name:24}{workload.title}" for name, (_, workload) in found.items()))
        table.write_page()
    for name in options.names:
        module, workload = found[name]
        print(f"{name}: {workload.title}", flush=True)
        referee = Referee(module, workload)
        entries = referee.run(options.only)
        result = {"name": name, "title": workload.title, "contenders": entries}
        if options.first_call:
            result["first_call_seconds"] = referee.first_call()
            print(f"  first call: {table.duration(result['first_call_seconds'])}")
        print("\n".join(table.summary_rows(result)))
        if not options.only and not options.dry:
            result |= {"hardware": hardware(), "versions": versions()}
            (table.RESULTS / f"{name}.json").write_text(json.dumps(result, indent=1) + "\n")
            table.write_page()


if __name__ == "__main__":
    main()
