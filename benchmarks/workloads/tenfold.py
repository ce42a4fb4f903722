"""Headline workloads with their rows repeated ten times, to see time and memory grow."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.workload import Workload, few_rows, workloads_in


def repeated(load: Any) -> Any:
    data = load()
    if isinstance(data, Path):
        header, _, rows = data.read_bytes().partition(b"\n")
        text = header + b"\n" + rows * 10
        return datasets.cached_path(f"ten-{data.name}", lambda path: path.write_bytes(text))
    X, y = data
    return X * 10 if isinstance(X, list) else np.tile(X, (10, 1)), np.tile(y, 10)


def tenfold(module: str, name: str) -> Workload:
    usual = workloads_in(f"{__package__}.{module}")[name]
    return replace(
        usual,
        name=f"{name}-tenfold",
        title=f"{name}, with its rows repeated ten times",
        load=partial(repeated, usual.load),
        contenders=usual.contenders[:1],
        warm_up=usual.warm_up and few_rows,
    )


WORKLOADS = [
    tenfold("engine", "tall-raw"),
    tenfold("models", "lda"),
    tenfold("tables", "flights-summary"),
    tenfold("text", "text-end-to-end"),
]
