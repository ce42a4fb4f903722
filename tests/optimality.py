"""The penalised objective and its optimality conditions, straight from their definitions."""

import numpy as np
from scipy.special import log_softmax

from linsep.sources.source import Source


def log_proba(X, coef, intercept, offset=0.0):
    scores = X @ coef.T + intercept + (np.reshape(offset, (-1, 1)) if len(coef) == 1 else offset)
    if len(coef) == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    return log_softmax(scores, axis=1)


def objective(X, y, model, C):
    own = log_proba(X, model.coef_, model.intercept_)[np.arange(len(y)), y]
    return np.abs(model.coef_).sum() - C * own.sum()


def violation(
    X,
    y,
    coef,
    intercept,
    *,
    C,
    l1_ratio=1.0,
    penalty_factor=1.0,
    fit_intercept=True,
    sample_weight=1.0,
    offset=0.0,
):
    """Return how far 0 lies from the objective's subgradients, in the worst coordinate."""
    proba = np.exp(log_proba(X, coef, intercept, offset))
    errors = proba - (y[:, None] == np.unique(y))
    errors = (C * np.reshape(sample_weight, (-1, 1)) * errors)[:, -len(coef) :]
    slope = (X.T @ errors).T + (1 - l1_ratio) * penalty_factor * coef
    l1 = l1_ratio * penalty_factor
    distance = np.where(coef == 0, np.abs(slope) - l1, np.abs(slope + l1 * np.sign(coef)))
    return max(distance.max(), fit_intercept * np.abs(errors.sum(axis=0)).max())


class Streamed(Source):
    """Like files or a cluster, it adds up blocks but never hands over all its rows."""

    def __init__(self, inner):
        self.inner, self.classes, self.names = inner, inner.classes, inner.names
        self.n_rows, self.n_columns = inner.n_rows, inner.n_columns

    def sum_over(self, function, *arguments):
        return self.inner.sum_over(function, *arguments)

    def map(self, transform, *arguments, names=None):
        return Streamed(self.inner.map(transform, *arguments, names=names))

    def blocks(self):
        return self.inner.blocks()

    def derive(self, function, *arguments):
        return Streamed(self.inner.derive(function, *arguments))
