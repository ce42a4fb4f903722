"""The exact search for directions along which a logistic likelihood rises for ever.

A *pair* is a row and one of the classes that it does not have. Its margin, the row's own score
minus that class's, is linear in the parameters. Data is separated if some direction makes no
margin negative and at least one positive (Albert and Anderson, 1984). Pairs whose margin is 0
in every such direction are *tied*: they are the overlap between the classes.

The problem is solved for a small working set of pairs. A pass over all rows then checks the
answer, and brings back pairs that contradict it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.progress import report_progress
from linsep.linalg.roots import bracketed_newton
from linsep.model.covariance import qr_triangle
from linsep.model.rules import linear_scores
from linsep.moments.scaling import Scaling, robust_scaling
from linsep.sources.source import Block, Source, centre_block

# Margins below this, in units of the columns' typical spread, are rounding errors.
_TIE = 1e-9
# A separated fit may have run so far that a step of one margin would be lost in its rounding.
_LONGEST_START = 1e6


class Cone(NamedTuple):
    """The separating directions."""

    direction: Array  # contrasts that give every pair that is not tied a positive margin
    undetermined: Array  # a mask of the contrasts that change along some direction
    tied: Array  # the number of tied pairs, by the row's class and the other class


def separating_cone(source: Source, contrasts: Array, free: Array) -> Cone | None:
    """Find the separating directions, if there are any, starting from a fit."""
    mean, scale = robust_scaling(source, is_centred=free[0])
    centre = Scaling(1.0, mean, np.square(scale)).safe_centre
    if centre.any():
        source = source.map(centre_block, centre)
    axes = _Axes(mean - centre, scale, free, contrasts.shape[1])

    standardised = np.vstack([contrasts[0] + mean @ contrasts[1:], (contrasts[1:].T * scale).T])
    direction = standardised[free].ravel()
    direction /= max(np.linalg.norm(direction) / _LONGEST_START, 1)
    span = np.eye(len(direction))
    pairs = np.empty((0, len(direction)))
    rng = np.random.default_rng(0)
    while True:
        report_progress(f"checking for separation, with {len(pairs):,} rows in hand")
        # A pair is tied if random directions within the span leave its margin at 0.
        inside = span @ _unit(rng.standard_normal((span.shape[1], 2)))
        anywhere = _unit(rng.standard_normal(len(direction)))
        probes = [axes.contrasts(vector) for vector in (_unit(direction), *inside.T, anywhere)]
        tied, failing, close = source.sum_over(_check, np.dstack(probes), axes, len(pairs))
        contradicting = axes.pairs(failing)
        if not (np.linalg.norm(contradicting @ span, axis=1) > _TIE).any():
            break
        pairs = np.vstack([pairs, contradicting, axes.pairs(close)])
        span, direction, pairs = _narrow(pairs, span, direction)
        if not span.size:
            return None
    if not len(close.priority):  # the directions that remain change no margin
        return None

    directions = np.dstack([axes.placed(vector) for vector in span.T])
    directions[np.linalg.norm(directions, axis=2) < 100 * _TIE] = 0
    distance = mean / axes.scale
    noise = 100 * _TIE * (1 + np.tensordot(np.abs(distance), np.abs(directions[1:]), 1))
    directions[0] -= np.tensordot(distance, directions[1:], 1)
    directions[0] *= np.abs(directions[0]) > noise
    return Cone(axes.contrasts(direction), np.count_nonzero(directions, axis=2) > 0, tied)


def pair_margins(scores: Array, label: Array) -> Array:
    """Turn scores (rows, classes - 1, ...) into margins against the other classes, in order."""
    if scores.shape[1] == 1:
        return (scores.T * (2.0 * label - 1)).T
    scores = np.concatenate([np.zeros_like(scores[:, :1]), scores], axis=1)
    rows = np.arange(len(label))[:, np.newaxis]
    return scores[rows, label[:, np.newaxis]] - scores[rows, _rivals(label, scores.shape[1])]


def _rivals(label: Array, n_classes: int) -> Array:
    places = np.arange(n_classes - 1)
    return places + (places >= label[:, np.newaxis])


@dataclass(frozen=True)
class _Picked:
    """The pairs of lowest priority so far: their rows' values, and their two classes."""

    most: int
    priority: Array
    values: Array
    classes: Array

    @classmethod
    def of(cls, block: Block, chosen: Array, priority: Array, most: int) -> "_Picked":
        places = np.flatnonzero(chosen)
        places = places[_lowest(priority.ravel()[places], most)]
        rows, other = np.divmod(places, chosen.shape[1])
        own = block.label[rows]
        classes = np.column_stack([own, other + (other >= own)])
        return cls(most, priority.ravel()[places], block.design.take_rows(rows).to_dense(), classes)

    def __add__(self, other: "_Picked") -> "_Picked":
        priority = np.concatenate([self.priority, other.priority])
        kept = _lowest(priority, self.most)
        values, classes = np.vstack([self.values, other.values]), [self.classes, other.classes]
        return _Picked(self.most, priority[kept], values[kept], np.vstack(classes)[kept])


def _lowest(values: Array, count: int) -> Array:
    return np.argpartition(values, count)[:count] if len(values) > count else np.arange(len(values))


@dataclass(frozen=True)
class _Axes:
    """Coordinates in which one tolerance fits all: the free parameters of standardised columns."""

    mean: Array
    scale: Array
    free: Array
    n_scores: int

    def placed(self, vector: Array) -> Array:
        result = np.zeros((len(self.free), self.n_scores))
        result[self.free] = vector.reshape(-1, self.n_scores)
        return result

    def contrasts(self, vector: Array) -> Array:
        result = self.placed(vector)
        result[1:] /= self.scale[:, np.newaxis]
        result[0] -= self.mean @ result[1:]
        return result

    def pairs(self, picked: _Picked) -> Array:
        """Return the unit vector along which each pair's margin grows."""
        standardised = (picked.values - self.mean) / self.scale
        values = np.column_stack([np.ones(len(standardised)), standardised])[:, self.free]
        codes = np.eye(self.n_scores + 1)[:, 1:]
        signs = codes[picked.classes[:, 0]] - codes[picked.classes[:, 1]]
        pairs = values[:, :, np.newaxis] * signs[:, np.newaxis]
        return _unit(pairs.reshape(len(values), values.shape[1] * self.n_scores).T).T


def _check(block: Block, probes: Array, axes: _Axes, seed: int) -> tuple[Array, _Picked, _Picked]:
    """Count tied pairs; of the others pick some that fail the first probe, and some that pass."""
    height, n_scores, n_probes = probes.shape
    scores = linear_scores(block.design, probes.reshape(height, -1))
    margins = pair_margins(scores.reshape(block.n_rows, n_scores, n_probes), block.label)
    margin, first, second, anywhere = np.moveaxis(margins, 2, 0)
    noise = _TIE * (1 + np.abs(anywhere))
    counted = (block.weights > 0)[:, np.newaxis]
    live = counted & (np.maximum(np.abs(first), np.abs(second)) > noise)
    passes = margin > noise / 1000

    n_classes = n_scores + 1
    cells = n_classes * block.label[:, np.newaxis].astype(np.intp) + _rivals(block.label, n_classes)
    tied = np.bincount(cells[counted & ~live], minlength=n_classes**2).reshape(n_classes, -1)
    # Chance keeps copies of one row from filling the working set.
    chance = np.random.default_rng([seed, block.start]).random(margin.shape)
    most = 5 * n_scores * int(axes.free.sum()) + 200
    failing = _Picked.of(block, live & ~passes, chance, most)
    return tied, failing, _Picked.of(block, live & passes, chance * margin, most)


def _narrow(pairs: Array, span: Array, direction: Array) -> tuple[Array, Array, Array]:
    """Shrink the span until a direction in it gives all pairs that are not tied a margin.

    Return that span and direction, and those pairs.
    """
    while True:
        reduced = pairs @ span
        live = np.linalg.norm(reduced, axis=1) > _TIE
        pairs, reduced = pairs[live], reduced[live]
        position, overlap = _least_shortfall(reduced, direction @ span)
        direction = span @ position
        if not overlap.any():
            return span, direction, pairs
        _, sizes, vectors = np.linalg.svd(qr_triangle(reduced[overlap]))
        rank = max(1, np.count_nonzero(sizes > _TIE))
        span = span @ vectors[rank:].T


def _least_shortfall(pairs: Array, position: Array) -> tuple[Array, Array]:
    """Minimise the squared shortfalls of the margins below 1, by Newton's method.

    At the minimum the shortfalls weigh the pairs so that they sum to 0. No direction can then
    raise the margin of a pair that falls short without lowering another's: they are all tied.
    Return the position and those pairs, or no pairs as soon as every margin is positive.
    """
    shortfall = 1 - pairs @ position
    for _ in range(500):
        if (shortfall < 1 - _TIE * np.linalg.norm(position)).all():
            return position, np.zeros(len(pairs), bool)
        short = shortfall > -_TIE
        step = np.linalg.lstsq(pairs[short], shortfall[short], rcond=_TIE / 100)[0]
        gain = pairs @ step
        if np.linalg.norm(gain[short]) < 1e-6:
            break
        position = position + _best_length(shortfall, gain) * step
        shortfall = 1 - pairs @ position
    # Any minimum but 0 has a shortfall of 1 or more, so small ones can wait for a later round.
    return position, shortfall > 1e-3


def _best_length(shortfall: Array, gain: Array) -> float:
    """Minimise along a step, where the derivative is piecewise linear."""

    def step_at(length: float) -> float:
        short = shortfall > length * gain
        curvature = gain[short] @ gain[short]
        return gain[short] @ shortfall[short] / curvature - length if curvature else 0.0

    return bracketed_newton(step_at, 1.0, rtol=1e-12).value


def _unit(vectors: Array) -> Array:
    """Scale a vector, or each column of a matrix, to length 1; zeros stay."""
    lengths = np.linalg.norm(vectors, axis=0)
    return vectors / np.where(lengths > 0, lengths, 1)
