"""Bayes' theorem, which every generative classifier shares (PRML 4.2).

p(C_k | x) = softmax(a)_k,   a_k = log p(x | C_k) + log p(C_k)
"""

from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.model.gaussian_rules import as_log_odds
from linsep.model.rules import LinearRule

# Stands for log 0. Its exponential is 0 too, but it can be multiplied by 0, subtracted and saved.
IMPOSSIBLE = -1e6


def class_priors(count: Array, given: Any = None) -> Array:
    """Return p(C_k): each class's share of the rows, unless the caller gives them."""
    if given is None:
        return count / count.sum()
    priors = np.asarray(given, np.float64)
    if priors.shape != count.shape:
        raise InputError(
            f"Number of priors must match number of classes: give {len(count)}, in the order of "
            f"the classes, not {priors.size}."
        )
    if not (np.isfinite(priors).all() and (priors >= 0).all() and priors[count > 0].sum() > 0):
        raise InputError(f"Priors must be non-negative, and not all 0, but they are {given}.")
    return priors / priors.sum()


def log_priors(priors: Array, count: Array) -> Array:
    """A class without rows so far has no likelihood, and is never predicted."""
    return np.where((priors > 0) & (count > 0), take_logs(priors.copy()), -1e100)


def take_logs(probability: Array) -> Array:
    """Replace probabilities by their logarithms, in place."""
    with np.errstate(divide="ignore"):
        np.log(probability, out=probability)
    probability[probability < IMPOSSIBLE] = IMPOSSIBLE
    return probability


def linear_rule(coef: Array, intercept: Array) -> LinearRule:
    """Make the rule for a_k = coef[k] · x + intercept[k]."""
    coef = coef[1:] - coef[:1] if len(coef) == 2 else np.ascontiguousarray(coef)
    return LinearRule(coef, as_log_odds(intercept))
