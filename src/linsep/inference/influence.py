"""How much single rows sway a fit."""

from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.features.responses import Response
from linsep.model.covariance import Covariance
from linsep.model.rules import LinearRule
from linsep.objective.families import LIKELIHOODS, family_of
from linsep.objective.information import as_contrasts, class_scores
from linsep.sources.source import Block


def residuals(block: Block, rule: LinearRule) -> Array:
    """Return `RowTerms.residual` alone, which is much quicker with many classes."""
    family, scores = class_scores(block, family_of(rule), as_contrasts(rule.parameters))
    return family.residuals(scores, block.label)


class RowTerms(NamedTuple):
    """Derivatives of each row's log-likelihood by its scores against the first class."""

    log_lik: Array
    residual: Array  # t - p, for the logit
    curvature: Array  # expected; diag(p) - p pᵀ, for the logit

    @classmethod
    def of(cls, block: Block, rule: LinearRule) -> "RowTerms":
        if rule.link not in LIKELIHOODS:
            raise InputError(
                f"The {family_of(rule).name} model has no leverages, which diagnostics and "
                "cov='hc3' need."
            )
        contrasts = as_contrasts(rule.parameters)
        n_scores = contrasts.shape[1]
        family, scores = class_scores(block, LIKELIHOODS[rule.link], contrasts)
        terms, proba = family.terms(scores, block.label), rule.inverse_link.proba(scores)[:, 1:]
        diagonal = family.expected_curvature(scores, terms)
        curvature = -proba[:, :, np.newaxis] * proba[:, np.newaxis]
        curvature[:, range(n_scores), range(n_scores)] = diagonal[:, -n_scores:]
        return cls(-terms.loss, -terms.slope[:, -n_scores:], curvature)

    def weighted(self, weight: Array) -> "RowTerms":
        return RowTerms(*((values.T * weight).T for values in self))

    def deleted_residual(self, variance: Array) -> Array:
        """Return r / (1 - h), the residual from a fit without the row; NaN if h is 1.

        `variance` is the covariance of each row's scores.
        """
        rest = np.eye(variance.shape[1]) - self.curvature @ variance
        if variance.shape[1] == 1:
            return self.residual / np.where(rest[:, 0] > 1e-8, rest[:, 0], np.nan)
        alone = np.linalg.det(rest) <= 1e-12
        rest[alone] = np.eye(variance.shape[1])
        residual = np.linalg.solve(rest, self.residual[:, :, np.newaxis])[:, :, 0]
        return np.where(alone[:, np.newaxis], np.nan, residual)


def row_influence(
    block: Block, rule: LinearRule, covariance: Covariance, n_parameters: int, response: Response
) -> dict[str, Array]:
    """Return leverages, Cook's distances and deviance residuals, as R defines them.

    The cases of one row count as one, and its deviance is measured from their own shares.
    """
    by_case = RowTerms.of(block, rule).weighted(block.weights)
    log_lik, residual, curvature = (response.by_row(values).sum(axis=1) for values in by_case)
    counts = response.by_row(block.weights)
    shares = np.where(counts > 0, counts / counts.sum(axis=1, keepdims=True), 1)
    terms = RowTerms(log_lik - (counts * np.log(shares)).sum(axis=1), residual, curvature)
    variance = response.by_row(covariance.of_scores(block.design))[:, 0]
    deleted = terms.deleted_residual(variance)
    sign = np.sign(terms.residual[:, 0]) if len(rule.coef) == 1 else 1
    return {
        "leverage": np.einsum("ist,its->i", terms.curvature, variance),
        "cooks_distance": np.einsum("is,ist,it->i", deleted, variance, deleted) / n_parameters,
        "deviance_residual": sign * np.sqrt(np.maximum(-2 * terms.log_lik, 0)),
    }
