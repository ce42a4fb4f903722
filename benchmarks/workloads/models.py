"""The moments models and the online learners, against scikit-learn's fastest way to each."""

import warnings
from dataclasses import replace
from functools import partial
from importlib import import_module

import numpy as np

from benchmarks import datasets
from benchmarks.workload import Contender, Workload, unchanged

_PEER_MODULES = {"NB": "naive_bayes", "Analysis": "discriminant_analysis", "": "linear_model"}
EPOCHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
ALPHA = 1e-4
PERCEPTRON_ERROR = 0.18


def fit(module, name, settings, data, epochs=None):
    if epochs is not None:
        settings = {**settings, "max_iter": epochs, "tol": None}
    with warnings.catch_warnings(action="ignore"):
        return getattr(import_module(module), name)(**settings).fit(*data)


def ours(name, ladder=(), **settings):
    label = "linsep, by epochs" if ladder else "linsep"
    return Contender(label, partial(fit, "linsep", name, settings), ladder)


def theirs(name, label="", ladder=(), **settings):
    module = next(module for ending, module in _PEER_MODULES.items() if name.endswith(ending))
    run = partial(fit, f"sklearn.{module}", name, settings)
    return Contender(f"scikit-learn {label}".strip(), run, ladder)


def accuracy(data, model):
    return f"training accuracy {model.score(*data):.3f}"


def penalised_log_loss(data, model):
    X, y = data
    margin = np.where(y == model.classes_[1], 1, -1) * model.decision_function(X)
    return np.logaddexp(0, -margin).mean() + ALPHA / 2 * np.square(model.coef_).sum()


def log_loss_down_to_a_half(data, model):
    X, y = data
    own = model.predict_proba(X)[np.arange(len(y)), y]
    return max(-np.log(np.maximum(own, 1e-15)).mean(), 0.5)


def error_down_to_the_goal(data, model):
    return max(1 - model.score(*data), PERCEPTRON_ERROR)


def plain(name, title, load, *contenders):
    """Warm up on all rows: a few would have singular covariances, which peers refuse."""
    return Workload(name, title, load, contenders, note=accuracy, warm_up=unchanged)


def descent(name, title, load, objective=penalised_log_loss):
    """The ladder counts epochs. With two classes, both minimise the same objective."""
    settings = {"loss": "log_loss", "random_state": 0, "n_jobs": -1}
    peer = partial(theirs, "SGDClassifier", ladder=EPOCHS, **settings)
    contenders = [
        ours("SGDClassifier"),
        ours("SGDClassifier", EPOCHS),
        peer("averaged, constant rate", average=True, learning_rate="constant"),
        peer("constant rate", learning_rate="constant"),
        peer(""),
    ]
    return Workload(name, title, load, contenders, objective, accuracy=0.01, cap=6.0)


LDA, QDA = "LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"
FIVE_EPOCHS = {"max_iter": 5, "tol": None}
AVERAGED_PERCEPTRON = {
    "loss": "perceptron",
    "penalty": None,
    "learning_rate": "constant",
    "eta0": 1.0,
    "average": True,
}

WORKLOADS = [
    plain(
        "lda",
        "LDA on Fashion-MNIST, 60,000 x 784",
        datasets.fashion_mnist,
        ours(LDA),
        theirs(LDA, "lsqr", solver="lsqr"),
        theirs(LDA, "eigen", solver="eigen"),
        theirs(LDA, "svd"),
    ),
    plain(
        "least-squares",
        "Least squares on Fashion-MNIST",
        datasets.fashion_mnist,
        ours("LeastSquaresClassifier", alpha=1.0),
        theirs("RidgeClassifier", "cholesky", solver="cholesky"),
    ),
    plain(
        "qda",
        "QDA on Fashion-MNIST, shrinkage 0.1",
        datasets.fashion_mnist,
        ours(QDA, shrinkage=0.1),
        theirs(QDA, "eigen", solver="eigen", shrinkage=0.1),
        theirs(QDA, "svd", reg_param=0.01),
    ),
    plain(
        "gaussian-nb",
        "Gaussian naive Bayes on Fashion-MNIST",
        datasets.fashion_mnist,
        ours("GaussianNB"),
        theirs("GaussianNB"),
    ),
    plain(
        "multinomial-nb",
        "Multinomial naive Bayes on IMDB word counts",
        datasets.imdb_counts,
        ours("MultinomialNB"),
        theirs("MultinomialNB"),
    ),
    plain(
        "bernoulli-nb",
        "Bernoulli naive Bayes on IMDB word counts",
        datasets.imdb_counts,
        ours("BernoulliNB"),
        theirs("BernoulliNB"),
    ),
    Workload(
        "perceptron",
        "The perceptron to a training accuracy of 0.82 on Fashion-MNIST",
        datasets.fashion_mnist,
        [
            ours("Perceptron", EPOCHS),
            replace(ours("Perceptron", EPOCHS, average=True), name="linsep, averaged, by epochs"),
            theirs("Perceptron", "on all cores", EPOCHS, n_jobs=-1),
            theirs("SGDClassifier", "averaged", EPOCHS, n_jobs=-1, **AVERAGED_PERCEPTRON),
        ],
        error_down_to_the_goal,
        goal=PERCEPTRON_ERROR,
        note=accuracy,
    ),
    descent("sgd-tall", "SGD to within 1% of the least loss, 1,000,000 x 100", datasets.tall_easy),
    descent("sgd-text", "SGD to within 1% of the least loss, IMDB tf-idf", datasets.imdb_tfidf),
    descent(
        "sgd-images",
        "SGD to a log loss of 0.5 on Fashion-MNIST",
        datasets.fashion_mnist,
        log_loss_down_to_a_half,
    ),
]
