"""Every estimator on inputs of every shape, for finding the worst gap."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import datasets
from benchmarks.logistic import Problem
from benchmarks.workload import Contender, Workload, decades, unchanged
from benchmarks.workloads.models import FIVE_EPOCHS, LDA, QDA, ours, theirs

IRIS = Path(__file__).resolve().parents[2] / "examples" / "iris.csv"


def iris() -> datasets.Data:
    cells = np.loadtxt(IRIS, str, delimiter=",", skiprows=1)
    return cells[:, :4].astype(float), np.unique(cells[:, 4], return_inverse=True)[1]


class Input(NamedTuple):
    name: str
    label: str
    load: Callable[[], datasets.Data]
    is_binary: bool = False
    is_wide: bool = False
    is_sparse: bool = False


made_up = partial(datasets.synthetic, correlation=0.5, seed=7)
INPUTS = [
    Input("iris", "150 x 4, 3 classes", iris),
    Input("small", "3,000 x 30", partial(made_up, 3000, 30, raw=True), is_binary=True),
    Input("tall", "200,000 x 40, 5 classes", partial(made_up, 200_000, 40, n_classes=5)),
    Input("narrow", "2,000,000 x 5", partial(made_up, 2_000_000, 5, raw=True), is_binary=True),
    Input(
        "wide",
        "400 x 6,000, 3 classes",
        partial(made_up, 400, 6000, n_classes=3, n_active=30),
        is_wide=True,
    ),
    Input("sentences", "8,530 sentences", datasets.sentence_counts, True, True, True),
    Input("baskets", "200,000 sparse rows, 6 classes", datasets.baskets, False, True, True),
]


def as_codes(load: Callable[[], datasets.Data]) -> datasets.Data:
    """Turn measurements into whole numbers from 0, for the models that count."""
    X, y = load()
    return np.clip(3 + 2 * (X - X.mean(axis=0)) / X.std(axis=0), 0, 7).astype(np.int64), y


def logistic_peers(problem: Problem, given: Input) -> list[Contender]:
    if problem.l1_ratio:
        if not given.is_binary:
            return [problem.cyanure(), problem.sklearn("saga", decades(2, 8))]
        threads = 1 if given.name == "small" else 2
        dense = [] if given.is_sparse else [problem.glum()]
        return [*dense, problem.liblinear(threads=threads), problem.skglm()]
    peers = [problem.sklearn("newton-cg"), problem.sklearn("lbfgs", decades(4, 10))]
    if not given.is_wide:
        peers.insert(0, problem.sklearn("newton-cholesky"))
    if given.is_binary:
        peers.append(problem.liblinear(threads=1 if given.name == "small" else 2))
    return peers if given.is_sparse else [*peers, problem.intelex(ladder=decades(3, 10))]


def contests(given: Input) -> Iterator[tuple[str, Any, list[Contender]]]:
    """Yield the name, the data and the contenders of each model that has a peer for this input."""
    load, codes = given.load, given.load if given.is_sparse else partial(as_codes, given.load)

    def mirrored(name: str, **settings: Any) -> list[Contender]:
        """The peer has the same name; one that takes n_jobs also runs on all cores."""
        peers = [theirs(name, **settings)]
        if "max_iter" in settings and not given.is_binary:
            peers.append(theirs(name, "on all cores", n_jobs=-1, **settings))
        return [ours(name, **settings), *peers]

    yield "SGD", load, mirrored("SGDClassifier", loss="log_loss", **FIVE_EPOCHS)
    yield "perceptron", load, mirrored("Perceptron", **FIVE_EPOCHS)
    # The peer's iterative solve stops at 1e-4, so ours may too.
    ridge = ours("LeastSquaresClassifier", alpha=1.0, tol=1e-4)
    yield "least squares", load, [ridge, theirs("RidgeClassifier")]
    yield "multinomial NB", codes, mirrored("MultinomialNB")
    yield "Bernoulli NB", codes, mirrored("BernoulliNB")
    if given.is_sparse:
        return
    yield "categorical NB", codes, mirrored("CategoricalNB")
    yield "Gaussian NB", load, mirrored("GaussianNB")
    solvers = ["svd"] if given.is_wide else ["lsqr", "eigen", "svd"]
    yield "LDA", load, [ours(LDA), *(theirs(LDA, name, solver=name) for name in solvers)]
    projections = [theirs(LDA, name, solver=name) for name in solvers if name != "lsqr"]
    yield "Fisher", load, [ours("FisherDiscriminant"), *projections]
    if not given.is_wide:
        yield "QDA", load, [ours(QDA), *(theirs(QDA, name, solver=name) for name in solvers[1:])]


def predicting(contender: Contender) -> Contender:
    def prepare(data: datasets.Data) -> Any:
        model = contender.run(data)
        return getattr(model, "predict_proba", model.predict), data[0]

    return replace(contender, run=lambda prepared: prepared[0](prepared[1]), prepare=prepare)


def cell(grid: str, model: str, given: Input, load: Any, *arguments: Any) -> Workload:
    name = f"{grid.split()[0]}-{model.replace(' ', '-')}-{given.name}".lower()
    title = f"{grid}: {model}, {given.label}"
    return Workload(
        name, title, load, *arguments, warm_up=unchanged, cap=5, cell=(grid, model, given.label)
    )


def workloads_for(given: Input) -> Iterator[Workload]:
    fit, predict = "Fit an estimator", "Predict with an estimator"
    for model, problem in ("logistic", Problem()), ("lasso", Problem(C=0.1, l1_ratio=1)):
        contenders = [problem.linsep(), *logistic_peers(problem, given)]
        yield replace(
            cell(fit, model, given, given.load, contenders, problem.objective),
            warm_up=Workload.warm_up,
        )
    logistic = [ours("LogisticRegression"), theirs("LogisticRegression", max_iter=5)]
    yield cell(predict, "logistic", given, given.load, [*map(predicting, logistic)])
    for model, load, contenders in contests(given):
        yield cell(fit, model, given, load, contenders)
        yield cell(predict, model, given, load, [*map(predicting, contenders[:2])])


WORKLOADS = [workload for given in INPUTS for workload in workloads_for(given)]
