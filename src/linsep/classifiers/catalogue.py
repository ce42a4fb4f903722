"""The models of `linsep.fit` by name, each with the settings that suit a table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed
from linsep.classifiers.calibration import calibrate
from linsep.classifiers.column_groups import ColumnGroup, columns_of
from linsep.classifiers.gaussian.fisher import fit_fisher
from linsep.classifiers.gaussian.gaussians import Diagonal, Shrinkage
from linsep.classifiers.gaussian.lda import fit_lda
from linsep.classifiers.gaussian.least_squares import fit_least_squares
from linsep.classifiers.gaussian.qda import fit_qda
from linsep.classifiers.naive_bayes.likelihoods import fit_naive_bayes
from linsep.classifiers.online.perceptron import fit_perceptron
from linsep.classifiers.online.sgd import Stopping
from linsep.classifiers.rules import Fit, LinearRule
from linsep.moments.by_class import ratio
from linsep.moments.scaling import column_scaling
from linsep.objective.families import LOGISTIC
from linsep.objective.penalty import Penalty
from linsep.solvers.stochastic.learner import Learner
from linsep.solvers.stochastic.schedules import RowStatistics, Schedule
from linsep.sources.source import Source

TITLES = {
    "logistic": "Logistic regression",
    "lda": "Linear discriminant analysis",
    "qda": "Quadratic discriminant analysis",
    "fisher": "Fisher's linear discriminant",
    "least-squares": "Least squares",
    "perceptron": "Perceptron",
    "naive-bayes": "Naive Bayes",
}
MODELS = tuple(TITLES)
# The options that only some models take.
TAKEN_BY = {
    "max_iter": ("logistic", "perceptron"),
    "shrinkage": ("lda", "qda", "fisher"),
    "priors": ("lda", "qda", "naive-bayes"),
    "unpenalised": ("logistic",),
}

# The perceptron may visit this many values without making fewer mistakes before it gives up.
_PERCEPTRON_PATIENCE = 10**8

_OVERCONFIDENT = Notice(
    "probabilities",
    (),
    "A text's terms overlap, and this model counts their evidence many times, so its probabilities "
    "are far too near 0 and 1. Logistic regression gives ones that can be trusted.",
)


def fit_model(
    name: str,
    source: Source,
    *,
    groups: Sequence[ColumnGroup] = (),
    penalty: str = "auto",
    C: float | None = None,
    seed: int = 0,
    max_iter: int | None = None,
    shrinkage: Shrinkage = None,
    priors: Array | None = None,
) -> Fit:
    """Fit any model but logistic regression. Without `groups`, every column is numeric."""
    _check_request(name, source, penalty, C)
    groups = groups or [ColumnGroup("numeric", 0, source.n_columns)]
    has_text = any(group.kind == "text" for group in groups)
    if name == "naive-bayes":
        fit = fit_naive_bayes(source, groups, priors=priors, steadies_spikes=penalty != "none")
        return Fit(fit.rule, fit.notices + has_text * (_OVERCONFIDENT,))
    if name == "perceptron":
        return _with_probabilities(name, _perceptron(source, groups, seed, max_iter), source)

    regularise = is_crowded(source, groups) and penalty == "auto" and shrinkage is None
    if name == "least-squares":
        fit = _least_squares(source, groups, C or (1.0 if regularise or penalty == "l2" else None))
        regularise = regularise and C is None
    else:
        texts = [slice(start, stop) for kind, start, stop in groups if kind == "text"]
        options: dict[str, Any] = {"shrinkage": Diagonal(texts) if regularise else shrinkage}
        if name != "fisher" and penalty != "none" and shrinkage is None:
            options["groups"] = groups
        if priors is not None:
            options["priors"] = priors
        fit = {"lda": fit_lda, "qda": fit_qda, "fisher": fit_fisher}[name](  # type: ignore[operator]
            source, **options
        )
    notices = (*fit.notices, _regularised(name, source)) if regularise else fit.notices
    if name in ("lda", "qda"):
        return Fit(fit.rule, notices + has_text * (_OVERCONFIDENT,))
    return _with_probabilities(name, Fit(fit.rule, notices), source)


def is_crowded(source: Source, groups: Sequence[ColumnGroup]) -> bool:
    """Whether there are columns enough to fit any labels, or thousands with few rows each."""
    n_rows, n_columns = source.n_rows, source.n_columns
    has_text = any(group.kind == "text" for group in groups)
    return has_text or n_columns > min(n_rows - source.n_classes, max(n_rows / 10, 2000))


def _check_request(name: str, source: Source, penalty: str, C: float | None) -> None:
    if name not in MODELS[1:]:
        raise InputError(f"There is no model {name!r}. The models are {listed(MODELS)}.")
    takes_ridge = name == "least-squares" and penalty != "none"
    if penalty not in ("auto", "none", "l2" if takes_ridge else "none"):
        raise InputError(f"Model {name!r} takes no {penalty!r} penalty. Use model='logistic'.")
    if C is not None and not takes_ridge:
        raise InputError(f"Model {name!r} has no penalty for C to set. Use model='logistic'.")
    if source.n_columns == 0:
        raise InputError(f"Model {name!r} needs at least one feature.")


def _least_squares(source: Source, groups: Sequence[ColumnGroup], C: float | None) -> Fit:
    """The penalty, 1 / C, acts on standardised numeric columns."""
    if C is None:
        return fit_least_squares(source)
    alpha: Array | float = 1 / C
    if (numeric := columns_of("numeric", groups)).any():
        alpha = np.where(numeric, np.square(column_scaling(source).spread), 1) / C
    # With a ridge, the objective's excess is of the order of the residual's square.
    return fit_least_squares(source, alpha=alpha, tol=1e-7)


def _perceptron(
    source: Source, groups: Sequence[ColumnGroup], seed: int, max_iter: int | None
) -> Fit:
    """Learn on standardised numeric columns. If that never ends, average the weights."""
    scaling, numeric = RowStatistics.of(source).scaling, columns_of("numeric", groups)
    gain = np.where(numeric, ratio(np.ones(1), np.square(scaling.spread)), 1)
    learner = Learner(
        np.zeros((source.n_columns + 1, LOGISTIC.for_classes(source.n_classes).n_scores)),
        Schedule(1.0, centre=scaling.mean * numeric, gain=gain),
        Penalty.none(source.n_columns),
        is_perceptron=True,
        seed=seed,
        average_from=0,
    )
    epoch_cost = (source.census.n_values + 30 * source.n_rows) * learner.parameters.shape[1]
    patience = max(_PERCEPTRON_PATIENCE // epoch_cost, 3)
    stopping = Stopping(tol=1e-3 / patience, patience=patience)
    fit = fit_perceptron(learner, source, replace(stopping, max_iter=max_iter or stopping.max_iter))
    if not fit.converged:
        message = (
            f"The perceptron did not converge in {len(fit.history):,} epochs, so probably no "
            "hyperplane separates the classes. The model holds the average of its weights."
        )
        return Fit(fit.rule, (Notice("convergence", (), message),))
    rule = LinearRule.from_parameters(learner.parameters)
    # A score of exactly 0 is positive to the perceptron; this keeps it so wherever it is computed.
    nudge = 1e-9 * np.abs(rule.coef) @ scaling.spread * (source.n_classes == 2)
    return Fit(replace(rule, intercept=rule.intercept + nudge))


def _regularised(name: str, source: Source) -> Notice:
    remedy = (
        "a ridge penalty with C=1 was added"
        if name == "least-squares"
        else "covariances were shrunk towards their diagonal"
    )
    return Notice(
        "shrinkage",
        (),
        f"{source.n_rows:,} rows are too few to weigh {source.n_columns:,} columns against each "
        f"other, so {remedy}. penalty='none' turns this off.",
    )


def _with_probabilities(name: str, fit: Fit, source: Source) -> Fit:
    assert isinstance(fit.rule, LinearRule)
    rule = calibrate(fit.rule, source)
    return Fit(rule, (*fit.notices, sharpness_notice(name, rule.sharpness, "the training")))


def sharpness_notice(name: str, factor: float, which_rows: str) -> Notice:
    message = (
        f"The scores of model {name!r} are not log-odds. Its probabilities treat them as such "
        f"after multiplying by {factor:.4g}, the factor that best fits {which_rows} rows."
    )
    return Notice("probabilities", (), message)
