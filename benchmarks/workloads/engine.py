"""Logistic and softmax regression with an L2 penalty, and prediction."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.logistic import Problem
from benchmarks.workload import Contender, Workload, decades

ridge = Problem()
text = Problem(C=10, fit_intercept=False)
text_with_intercept = Problem(C=10)


def sorted_by_label() -> Any:
    X, y = datasets.tall_raw()
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


def stored_as(**storage: Any) -> Any:
    X, y = datasets.tall_easy()
    return np.array(X, **storage), y


def rare_class() -> Any:
    X, _ = datasets.tall_easy()
    rng = np.random.default_rng(1)
    scores = X @ rng.normal(0, 0.1, X.shape[1]) + rng.logistic(size=len(X))
    return X, (scores > np.quantile(scores, 0.999)).astype(int)


@datasets.cached
def sorted_rare(seed: int = 0, rarest: float = 1e-4, spread: float = 1.0) -> Any:
    """120 correlated log-normal columns, 60 flags from 1 in 20 to the `rarest`, and a 2% class."""
    rng, n_rows = np.random.default_rng(seed), 400_000
    logs = 0.8 * rng.standard_normal((n_rows, 120)) + 0.6 * rng.standard_normal((n_rows, 1))
    amounts = np.exp(spread * logs)
    flags = rng.random((n_rows, 60)) < np.geomspace(0.05, rarest, 60)
    scores = amounts @ rng.normal(0, 0.15, 120) / amounts.std() + flags @ rng.normal(0, 1, 60)
    scores += rng.logistic(size=n_rows)
    y = (scores > np.quantile(scores, 0.98)).astype(int)
    order = np.argsort(y, kind="stable")
    return np.hstack([amounts * np.geomspace(0.1, 1000, 120), flags])[order], y[order]


def ridge_workload(name: str, title: str, load: Any, *peers: Contender, **options: Any) -> Workload:
    return Workload(name, title, load, [ridge.linsep(), *peers], ridge.objective, **options)


def predictions(name: str, title: str, n_rows: int, n_calls: int) -> Workload:
    def contender(library: str) -> Contender:
        def prepare(data: Any) -> Any:
            if library == "linsep":
                from linsep import LogisticRegression
            else:
                from sklearn.linear_model import LogisticRegression
            X, y = data
            return LogisticRegression().fit(X[:1000], y[:1000]), np.array(X[:n_rows])

        def run(prepared: Any) -> None:
            model, X = prepared
            for _ in range(n_calls):
                model.predict_proba(X)

        return Contender(library, run, prepare=prepare)

    return Workload(name, title, datasets.tall_easy, [*map(contender, ["linsep", "scikit-learn"])])


EASY_PEERS = (ridge.intelex(ladder=decades(3, 8)), ridge.sklearn("lbfgs"))
RAW_PEERS = (ridge.sklearn("newton-cholesky"), ridge.glum(decades(2, 9)))

WORKLOADS = [
    ridge_workload(
        "tall-easy",
        "Logistic, 1,000,000 x 100, independent normal",
        datasets.tall_easy,
        *EASY_PEERS,
    ),
    ridge_workload(
        "tall-float32", "tall-easy in float32", partial(stored_as, dtype=np.float32), *EASY_PEERS
    ),
    ridge_workload(
        "tall-fortran", "tall-easy in Fortran order", partial(stored_as, order="F"), *EASY_PEERS
    ),
    ridge_workload("tall-rare", "tall-easy, one class 1 in 1,000", rare_class, *EASY_PEERS),
    ridge_workload(
        "tall-raw",
        "Logistic, 1,000,000 x 100, correlated, unscaled and uncentred",
        datasets.tall_raw,
        *RAW_PEERS,
        ridge.intelex(),
    ),
    ridge_workload("tall-sorted", "tall-raw, sorted by label", sorted_by_label, *RAW_PEERS),
    ridge_workload(
        "sorted-rare",
        "Logistic, 400,000 x 180, log-normal columns and rare flags, a 2% class, sorted by label",
        sorted_rare,
        *RAW_PEERS,
    ),
    ridge_workload(
        "small",
        "Logistic, 1,000 x 10, correlated and unscaled",
        datasets.small,
        ridge.liblinear(threads=1),
        *RAW_PEERS,
        ridge.intelex(),
    ),
    ridge_workload(
        "flights",
        "Logistic, 327,346 flights, 5 categories one-hot in CSR, and 2 numbers",
        datasets.flights_one_hot,
        *RAW_PEERS,
        ridge.liblinear(),
    ),
    ridge_workload(
        "dense-2000",
        "20,000 x 2,000, independent normal",
        partial(datasets.synthetic, 20_000, 2000),
        *EASY_PEERS,
        ridge.sklearn("newton-cg"),
    ),
    ridge_workload(
        "softmax",
        "Softmax on Fashion-MNIST, 60,000 x 784, 10 classes",
        datasets.fashion_mnist,
        ridge.sklearn("newton-cg", decades(5, 8)),
        cap=100,
    ),
    ridge_workload(
        "embeddings",
        "50,000 x 768 embeddings, 100 classes",
        datasets.embeddings,
        ridge.sklearn("lbfgs", decades(5, 9)),
        ridge.sklearn("newton-cg", decades(5, 9)),
        ridge.intelex(ladder=decades(5, 9)),
    ),
    Workload(
        "text-l2",
        "Logistic on IMDB tf-idf 1-2-grams, 25,000 x 438,654, C=10, no intercept",
        datasets.imdb_tfidf,
        [
            text.linsep(),
            text.liblinear(dual=True),
            text.sklearn("liblinear", decades(0, 6), dual=True),
            text.snapml(),
            text.liblinear(),
        ],
        text.objective,
    ),
    Workload(
        "text-l2-intercept",
        "text-l2 with a free intercept",
        datasets.imdb_tfidf,
        [
            text_with_intercept.linsep(),
            text_with_intercept.liblinear(),
            text_with_intercept.sklearn("newton-cg"),
            text_with_intercept.sklearn("sag"),
        ],
        text_with_intercept.objective,
    ),
    Workload(
        "text-softmax",
        "IMDB tf-idf, 20 classes, C=10",
        datasets.imdb_topics,
        [
            text_with_intercept.linsep(),
            text_with_intercept.sklearn("newton-cg", decades(5, 9)),
            text_with_intercept.sklearn("sag", decades(2, 6)),
            text_with_intercept.sklearn("lbfgs", decades(5, 9)),
        ],
        text_with_intercept.objective,
    ),
    predictions("predict", "predict_proba, 1,000,000 x 100", 1_000_000, 1),
    predictions("predict-row", "predict_proba of one row, 1,000 times", 1, 1000),
]
