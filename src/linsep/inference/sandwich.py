"""Covariances that hold if the model is wrong: V (Σ u uᵀ) V."""

import numpy as np

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.base.errors import InputError
from linsep.designs import Categorical
from linsep.inference.influence import RowTerms, residuals
from linsep.model.covariance import Covariance
from linsep.model.rules import LinearRule, linear_scores
from linsep.moments.weights import CaseCounts
from linsep.sources.source import Block, Source, narrow_chunks

ROBUST = ("hc0", "hc1", "hc3")
_PROBES = 16


@serial_blas()
def robust_covariance(
    source: Source, rule: LinearRule, covariance: Covariance, weights: CaseCounts, kind: str
) -> Covariance:
    """HC0; HC1, which is n / (n - k) times that; or HC3, which approximates the jackknife."""
    bread = as_bread(covariance)
    meat = source.sum_over(_meat, rule, bread, weights.are_counts, kind == "hc3")
    if kind == "hc1":
        if weights.n_obs <= len(meat):
            raise InputError("cov='hc1' needs more rows than coefficients.")
        meat *= weights.n_obs / (weights.n_obs - len(meat))
    return sandwich(bread, meat)


@serial_blas()
def effective_parameters(source: Source, rule: LinearRule, covariance: Covariance) -> float:
    """Takeuchi's trace: the number of parameters if the model is right. Weights are counts."""
    bread = as_bread(covariance)
    if (rank := bread.factor.shape[2]) > _PROBES:  # Hutchinson's estimate of a trace
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (rank, _PROBES))
        bread = bread.rotated(signs / np.sqrt(_PROBES))
    return float(np.trace(source.sum_over(_meat, rule, bread, True, False)))


def _meat(block: Block, rule: LinearRule, bread: Covariance, counts: bool, deleted: bool) -> Array:
    meat = np.zeros((bread.factor.shape[2],) * 2)
    for chunk in narrow_chunks(block, bread.factor[0].size):
        # A count stands for so many rows, each with a score of its own.
        weight = chunk.weights > 0 if counts else chunk.weights
        if not deleted:
            residual = residuals(chunk, rule) * weight[:, np.newaxis]
        else:
            terms = RowTerms.of(chunk, rule).weighted(weight)
            residual = terms.deleted_residual(bread.of_scores(chunk.design))
            if np.isnan(residual).any():
                raise InputError(
                    "cov='hc3' is not defined here, because one row alone determines a "
                    "coefficient (its leverage is 1). Use cov='hc1'."
                )
        if counts:
            residual = residual * np.sqrt(chunk.weights)[:, np.newaxis]
        scores = whitened_scores(chunk, residual, bread)
        if chunk.sets is not None:  # it is the sets that are independent
            present, sets = np.unique(chunk.sets, return_inverse=True)
            scores = Categorical(sets, len(present)).rmatvec(scores)
        meat += scores.T @ scores
    return meat


def whitened_scores(block: Block, residual: Array, bread: Covariance) -> Array:
    """Return each row's Fᵀu, whose sums of squares are well conditioned whatever the columns."""
    height, n_scores, rank = bread.factor.shape
    projected = linear_scores(block.design, bread.factor.reshape(height, -1))
    if bread.extra is not None:
        # A residual for each threshold: the score moves all, and a spacing those after it.
        onwards = np.cumsum(residual[:, ::-1], axis=1)[:, ::-1]
        return onwards[:, :1] * projected - onwards[:, 1:] @ bread.extra
    return np.einsum("si,sqi->qi", residual.T, projected.T.reshape(n_scores, rank, block.n_rows)).T


def as_bread(covariance: Covariance) -> Covariance:
    return covariance.dense("A robust covariance")


def sandwich(bread: Covariance, meat: Array) -> Covariance:
    sizes, vectors = np.linalg.eigh(meat)
    root = vectors * np.sqrt(np.where(sizes > 1e-14 * sizes.max(initial=0), sizes, 0))
    return bread.rotated(root)
