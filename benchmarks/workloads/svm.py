"""Linear support vector machines, with C=1. LIBLINEAR's dual solvers have no free intercept."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.logistic import CORES, PATIENCE, by_rows
from benchmarks.workload import Contender, Workload, decades

POWERS = {"squared_hinge": 2, "hinge": 1}


def objective(loss: str, data: Any, coef: Any) -> float:
    X, y = data
    return (np.maximum(1 - (2 * y - 1) * (X @ coef), 0) ** POWERS[loss]).sum() + coef @ coef / 2


def ours(loss: str) -> Contender:
    def run(data: Any) -> Any:
        from linsep import LinearSVC

        return LinearSVC(loss=loss, fit_intercept=False).fit(*data).coef_[0]

    return Contender("linsep", run)


def liblinear(solver: int, ladder: Sequence[float], threads: int = CORES) -> Contender:
    """Solvers 1 and 3 are dual, and 2 is Newton's method."""

    def run(data: Any, tol: float) -> Any:
        from liblinear.liblinearutil import train

        X, y = data
        model = train(y, X, f"-s {solver} -e {tol} -q" + (f" -m {threads}" if threads > 1 else ""))
        return np.ctypeslib.as_array(model.w, (X.shape[1],)) * (1 if model.label[0] == 1 else -1)

    name = (
        f"LIBLINEAR {'primal' if solver == 2 else 'dual'}{', one thread' if threads == 1 else ''}"
    )
    return Contender(name, run, ladder, by_rows)


def sklearn_hinge(ladder: Sequence[float]) -> Contender:
    """Its copy of LIBLINEAR can be told to go on, where the original stops after 300 epochs."""

    def run(data: Any, tol: float) -> Any:
        from sklearn.svm import LinearSVC

        settings = {"tol": tol, "max_iter": 100 * PATIENCE, "random_state": 0}
        return LinearSVC(loss="hinge", fit_intercept=False, **settings).fit(*data).coef_[0]

    return Contender("scikit-learn", run, ladder)


def workload(
    name: str, title: str, load: Callable[[], Any], loss: str, *peers: Contender
) -> Workload:
    title = f"SVM on {title}, {loss.replace('_', ' ')}, no intercept"
    return Workload(name, title, load, [ours(loss), *peers], partial(objective, loss), cap=8)


TEXT = "IMDB tf-idf 1-2-grams, 25,000 x 438,654"

WORKLOADS = [
    workload(
        "svm-dense",
        "200,000 x 100, independent normal",
        partial(datasets.synthetic, 200_000, 100),
        "squared_hinge",
        liblinear(2, decades(1, 6)),
    ),
    workload(
        "svm-dense-hinge",
        "10,000 x 50, independent normal",
        partial(datasets.synthetic, 10_000, 50),
        "hinge",
        sklearn_hinge(decades(1, 5)),
        liblinear(3, decades(2, 3), threads=1),
    ),
    workload(
        "svm-text",
        TEXT,
        datasets.imdb_tfidf,
        "squared_hinge",
        liblinear(1, (0.1, 0.03, 0.01, 0.003)),
        liblinear(1, (0.1, 0.03, 0.01, 0.003), threads=1),
        liblinear(2, decades(2, 6)),
    ),
    workload(
        "svm-text-hinge",
        TEXT,
        datasets.imdb_tfidf,
        "hinge",
        liblinear(3, (1e-3, 3e-4, 1e-4, 3e-5, 1e-5)),
        liblinear(3, (1e-3, 3e-4, 1e-4, 3e-5, 1e-5), threads=1),
    ),
]
