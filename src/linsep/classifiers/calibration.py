"""Probabilities for classifiers whose scores are not log-odds."""

from collections.abc import Sequence

import numpy as np

from linsep.base.arrays import Array
from linsep.model.links import LOGIT
from linsep.model.rules import Rule
from linsep.sources.source import Block, Source

_MOST_SCORES = 2**21


def stride_for(source: Source) -> int:
    return source.n_rows * source.n_classes // _MOST_SCORES + 1


def spaced_scores(block: Block, rules: Sequence[Rule], stride: int) -> list[tuple[Array, ...]]:
    """Return the labels, the weights and each rule's scores, of spaced rows of some weight."""
    rows = np.arange(-block.start % stride, block.n_rows, stride)
    rows = rows[block.weights[rows] > 0]
    scores = (rule.scores(block.design)[rows] for rule in rules)
    return [(block.label[rows], stride * block.weights[rows], *scores)]


def best_sharpness(label: Array, weight: Array, scores: Array, base: Array | float = 0.0) -> float:
    """Return the β for which softmax(base + β scores) has the least log loss.

    As in Platt's method, a label counts as wrong once in N + 2 times, which keeps β finite when
    every row is classified correctly.
    """
    if scores.shape[1] == 1:
        scores, base = scores * [0.0, 1.0], base * np.array([0.0, 1.0])
    n_classes = scores.shape[1]
    scores = np.asfortranarray(scores - scores.mean(axis=1, keepdims=True))
    unit = 1 / (np.abs(scores).max() or 1)
    doubt = 1 / (max(weight.sum(), len(weight)) + 2)
    observed = weight @ scores[np.arange(len(label)), label]
    observed *= 1 - doubt * n_classes / (n_classes - 1)

    # The loss is convex in the sharpness. Newton's method, kept within a bracket, finds its zero.
    sharpness, low, high = 0.0, 0.0, np.inf
    for _ in range(100):
        weighted = LOGIT.proba(sharpness * scores + base) * scores
        expected = weighted.sum(axis=1)
        slope = weight @ expected - observed
        curvature = weight @ ((weighted * scores).sum(axis=1) - np.square(expected))
        if abs(slope) <= 1e-10 * max(curvature, 0) * sharpness:
            break
        low, high = (sharpness, high) if slope < 0 else (low, sharpness)
        if high == 0:  # the scores are no better than chance
            break
        # Where probabilities are near 0 and 1 the loss is straight, and Newton's step is endless.
        reach = 10 * (sharpness + unit)
        sharpness -= slope / max(curvature, abs(slope) / reach)
        if not low <= sharpness <= high:
            sharpness = (low + high) / 2
    return float(max(sharpness, 1e-6 * unit))  # which still ranks the classes as the scores do
