"""How long a report and the lessons keep a user waiting. They have no peers."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import datasets
from benchmarks.workload import Contender, Workload


def flights_and_a_million_more():
    flights = datasets.flights()
    return flights, flights.sample(1_000_000, with_replacement=True, seed=0)


def fitted(data):
    import linsep

    options = {"categorical": datasets.FLIGHT_CATEGORIES, "purpose": "effects"}
    return linsep.fit(data[0], target="late", **options), data[1]


def report_bytes(prepared):
    model, rows = prepared
    with tempfile.TemporaryDirectory() as folder:
        model.report(path := Path(folder) / "report.html", rows)
        return path.stat().st_size


def lesson_seconds(_):
    from linsep.lessons import LESSONS

    seconds, command = {}, Path(sys.executable).with_name("linsep")
    for name in LESSONS:
        with tempfile.TemporaryDirectory() as folder:
            start, settings = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": folder}
            subprocess.run(
                [command, "lesson", name], cwd=folder, env=settings, check=True, capture_output=True
            )
            seconds[name] = time.perf_counter() - start
    return seconds


def slowest(_, seconds):
    name = max(seconds, key=seconds.get)
    return f"the slowest is {name}, {seconds[name]:.1f} s"


WORKLOADS = [
    Workload(
        "report",
        "An HTML report on 1,000,000 flights, from a fitted model",
        flights_and_a_million_more,
        [Contender("linsep", report_bytes, prepare=fitted)],
        note=lambda _, size: f"a page of {size / 1e3:.0f} kB",
        warm_up=None,
    ),
    Workload(
        "lessons",
        "All 11 lessons, each a whole process with nothing compiled beforehand",
        lambda: None,
        [Contender("linsep", lesson_seconds)],
        note=slowest,
        warm_up=None,
        cap=90,
        memory=False,
    ),
]
