"""Laplace's approximation to the posterior of a ridge fit (PRML 4.4 and 4.5).

A ridge is a Gaussian prior, and the fit is the posterior's mode. The approximation is the Gaussian
at that mode whose precision is the Hessian of the penalised objective.
"""

import math
from dataclasses import replace

import numpy as np

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.classifiers.glm.problem import GlmProblem
from linsep.model.covariance import Covariance
from linsep.model.fitted import Fitted
from linsep.model.rules import LinearRule
from linsep.objective.information import as_contrasts, inverse_root
from linsep.sources.source import Source

# More would take over a second.
MOST_PARAMETERS = 2000
# A fit computes the posterior unasked only up to this size, which adds 0.5 MB to a model file,
_MOST_SAVED = 250
# and if the Hessian takes about 20 ms at most: so many values read, and so many products.
_QUICK_VALUES, _QUICK_PRODUCTS = 2 * 10**6, 2 * 10**8


def is_quick(source: Source) -> bool:
    """Whether the posterior adds little to the time of a fit."""
    n_classes, n_values = source.n_classes, source.totals.n_values
    if (source.n_columns + 1) * (1 if n_classes == 2 else n_classes) > _MOST_SAVED:
        return False
    # Each pair of classes has a Gram matrix, in which a value meets the others of its row.
    n_read = n_classes * (n_classes - 1) / 2 * n_values
    return n_read <= _QUICK_VALUES and n_read * n_values / source.n_rows <= _QUICK_PRODUCTS


def has_posterior(model: Fitted) -> bool:
    """Only a ridge at its optimum has one, on independent rows that each count once."""
    choice, rule, settings = model.route, model.rule, model.settings
    if choice is None or not choice.is_penalised or choice.l1_ratio or settings.bounds:
        return False
    if model.recalibration is not None or model.is_multilabel:
        return False
    if type(rule) is not LinearRule or rule.link is None or math.prod(rule.shape) > MOST_PARAMETERS:
        return False
    is_sampled = model.recipe.weights is not None and model.training.weight_type != "counts"
    if is_sampled or settings.class_weight or settings.error_cluster or settings.strata:
        return False
    return all(notice.kind != "convergence" for notice in model.notices)


@serial_blas()
def laplace_covariance(problem: GlmProblem, C: float, rule: LinearRule) -> Covariance:
    """Return the covariance of `rule.parameters`. Those of a softmax are less their mean."""
    objective = problem.objective(C)
    hessian = objective.evaluate(problem.parameters(rule), with_hessian=True).hessian
    assert hessian is not None
    height, n_scores = objective.shape
    axes = _identified_axes(n_scores)
    blocks = hessian.reshape(n_scores, height, n_scores, height)
    projected = np.tensordot(axes, np.tensordot(blocks, axes, (2, 0)), (0, 0))
    root = inverse_root(projected.transpose(0, 1, 3, 2).reshape(height * axes.shape[1], -1))[0]
    factor = np.einsum("ka,ajq->jkq", axes, root.reshape(axes.shape[1], height, -1), order="C")
    factor, extra = np.split(factor, [height - problem.family.n_extra])
    # Solvers see centred columns, so their intercept is the score at the centre.
    factor[0] -= np.tensordot(problem.centre, factor[1:], 1)
    if not problem.fit_intercept:
        factor[0] = 0
    return Covariance(factor, np.zeros(len(factor)), None if rule.spacings is None else extra[:, 0])


def of_contrasts(posterior: Covariance) -> Covariance:
    """Return the covariance of each class's parameters against the first's."""
    return replace(posterior, factor=as_contrasts(posterior.factor))


def _identified_axes(n_scores: int) -> Array:
    """Return orthonormal columns that sum to 0, since no row tells of a shift of all classes."""
    if n_scores == 1:
        return np.ones((1, 1))
    return np.linalg.qr(np.eye(n_scores)[:, 1:] - 1 / n_scores)[0]
