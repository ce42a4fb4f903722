"""The families' losses of one row, for kernels that visit the rows one at a time.

Each function replaces the row's scores by the loss's slopes, and returns the loss.
"""

import numpy as np
from numba.extending import register_jitable

from linsep.base.arrays import Array
from linsep.base.compiled import OPTIONS
from linsep.objective.families.family import RowLoss
from linsep.objective.fused import logistic_terms  # that module lets kernels call it

# Compiled as part of a kernel, and still plain functions for when its loop is interpreted.
inlined = register_jitable(**OPTIONS, _nrt=False)

_PERCEPTRON, _HINGE = RowLoss.PERCEPTRON.value, RowLoss.HINGE.value


@inlined
def row_slopes(loss: int, scores: Array, label: int) -> float:
    """`loss` is the value of a family's `row_loss`."""
    if loss == _PERCEPTRON:
        return _perceptron(scores, label)
    if loss == _HINGE:
        return _hinge(scores, label)
    return _cross_entropy(scores, label)


@inlined
def softmax(scores: Array, proba: Array) -> float:
    """Fill in `proba`, which may be the same array. Return log Σ exp(score)."""
    top, total = scores[0], 0.0
    for k in range(len(scores)):
        top = max(top, scores[k])
    for k in range(len(scores)):
        proba[k] = np.exp(scores[k] - top)
        total += proba[k]
    for k in range(len(scores)):
        proba[k] /= total
    return top + np.log(total)


@inlined
def _cross_entropy(scores: Array, label: int) -> float:
    if len(scores) == 1:
        target = 2.0 * label - 1.0
        loss, miss, _ = logistic_terms(target * scores[0])
        scores[0] = -target * miss
        return loss
    own = scores[label]
    loss = softmax(scores, scores) - own
    scores[label] -= 1
    return loss


@inlined
def _perceptron(scores: Array, label: int) -> float:
    if len(scores) == 1:
        scores[0] = (1 if scores[0] >= 0 else 0) - label
        return abs(scores[0])
    predicted = 0
    for k in range(len(scores)):
        if scores[k] > scores[predicted]:
            predicted = k
    for k in range(len(scores)):
        scores[k] = int(k == predicted) - int(k == label)
    return -scores[label]


@inlined
def _hinge(scores: Array, label: int) -> float:
    own, loss = label - 1 if len(scores) == 1 else label, 0.0
    for k in range(len(scores)):
        target = 1.0 if k == own else -1.0
        shortfall = 1 - target * scores[k]
        loss += 0.0 if shortfall <= 0 else shortfall  # which keeps a NaN
        scores[k] = -target if shortfall > 0 else 0.0
    return loss
