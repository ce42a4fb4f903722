"""Ten times the rows, the columns or the classes, to see time and memory grow."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.workload import Contender, Workload, few_rows, workloads_in

N_ROWS, N_COLUMNS, N_CLASSES, N_LEVELS = 10_000, 10, 3, 6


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


def table(n_columns: int, n_classes: int) -> Any:
    """Labels follow a softmax model of normal columns, a fifth of which are cut into levels."""
    import polars as pl

    X, y = datasets.synthetic(N_ROWS, n_columns, n_classes=n_classes)
    numbers = pl.DataFrame(X)
    band = pl.col(numbers.columns[::5]).rank("ordinal") * N_LEVELS // (N_ROWS + 1)
    return numbers.with_columns(band.cast(pl.String).str.replace("^", "level "), y=y)


def fit_table(model: str, frame: Any) -> Any:
    import linsep

    return linsep.fit(frame, "y", model=model)


def growing(model: str) -> list[Workload]:
    """A default fit of a table, then of one with ten times the columns, or the classes."""
    usual = Workload(
        f"table-{model}",
        f"A default {model} fit of {N_ROWS:,} x {N_COLUMNS} with {N_CLASSES} classes",
        partial(table, N_COLUMNS, N_CLASSES),
        [Contender("linsep", partial(fit_table, model))],
    )
    shapes = {"columns": (10 * N_COLUMNS, N_CLASSES), "classes": (N_COLUMNS, 10 * N_CLASSES)}
    return [usual] + [
        replace(
            usual,
            name=f"{usual.name}-tenfold-{what}",
            title=f"{usual.name}, with ten times the {what}",
            load=partial(table, *shape),
        )
        for what, shape in shapes.items()
    ]


WORKLOADS = [
    tenfold("engine", "tall-raw"),
    tenfold("models", "lda"),
    tenfold("tables", "flights-summary"),
    tenfold("text", "text-end-to-end"),
    *growing("logistic"),
    *growing("svm"),
    *growing("additive"),
]
