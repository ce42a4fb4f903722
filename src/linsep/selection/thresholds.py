"""The probability above which each label is predicted, chosen on held-out rows.

A rare label has too few held-out rows for a threshold of its own, and the penalty shrinks its
scores most. So all labels share a line: in log odds, a threshold is offset + slope * log(the
label's frequency / the commonest's). The line with the highest sum of micro and macro F1 is taken.
"""

import numpy as np

from linsep.base.arrays import Array, ratio
from linsep.model.links import sigmoid
from linsep.model.rules import LinearRule
from linsep.sources.label_sets import has_labels
from linsep.sources.source import Block

# Scores are counted in bins of this width, from minus this reach to the reach.
_WIDTH, _REACH = 0.125, 16
N_BINS = int(2 * _REACH / _WIDTH)
_OFFSETS, _SLOPES = np.arange(-4, 2.01, _WIDTH), np.arange(0, 1.01, 0.05)
# A score counts as a logistic spread of this scale, so that a line keeps its distance from the
# held-out scores, and no single row moves it.
_BLUR = 0.2
# Among lines as good as each other, this cost of moving thresholds picks the nearest to 1/2.
_COST_OF_MOVING = 1e-4


def count_scores(block: Block, labels: Array, rule: LinearRule) -> Array:
    """Return the weight in each bin, by label, for rows without it and with it."""
    bins = ((rule.scores(block.design) + _REACH) / _WIDTH).clip(0, N_BINS - 1).astype(np.intp)
    bins += N_BINS * (2 * np.arange(len(labels)) + has_labels(block.label, labels))
    counts = np.bincount(bins.ravel(), block.weights.repeat(len(labels)), 2 * len(labels) * N_BINS)
    return counts.reshape(len(labels), 2, N_BINS)


def best_thresholds(counts: Array, frequency: Array) -> Array:
    """Return a probability for each label, given its `count_scores` and its training weight."""
    actual = counts[:, 1].sum(axis=1)
    if not actual.any():
        return np.full(len(frequency), 0.5)
    edges = np.arange(N_BINS + 1) * _WIDTH - _REACH
    is_above = sigmoid((edges[:-1, np.newaxis] + _WIDTH / 2 - edges) / _BLUR)
    false_alarms, hits = counts[:, 0] @ is_above, counts[:, 1] @ is_above
    # F1 is twice the hits over this: the rows that have a label, plus those predicted to.
    sizes = actual[:, np.newaxis] + hits + false_alarms
    rarity, labels = np.log(frequency / frequency.max()), np.arange(len(frequency))

    def merits(slope: float) -> Array:
        lines = _OFFSETS[:, np.newaxis] + slope * rarity
        places = np.rint((lines + _REACH) / _WIDTH).clip(0, N_BINS).astype(np.intp)
        found, size = 2 * hits[labels, places], sizes[labels, places]
        macro = ratio(found, size)[:, actual > 0].mean(axis=1)
        micro = found.sum(axis=1) / size.sum(axis=1)
        return micro + macro - _COST_OF_MOVING * (np.abs(_OFFSETS) + slope)

    table = np.array([merits(slope) for slope in _SLOPES])
    slope, offset = np.unravel_index(table.argmax(), table.shape)
    return sigmoid((_OFFSETS[offset] + _SLOPES[slope] * rarity).clip(-_REACH))
