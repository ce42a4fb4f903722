"""The likelihood of matched sets, given how many cases each has (Breslow and Day, 1980, 7.2).

Of all the ways to pick so many of a set's rows, each has a chance in proportion to the exponential
of their summed scores.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Dense, Rows
from linsep.sources.source import Block, narrow_chunks

# Terms below exp(-42) of a sum change none of its digits.
_NEGLIGIBLE = 42.0
# The expected number of cases need only be this near the number seen.
_NEAR_ENOUGH = 0.25
_MOST_BISECTIONS = 60


class Runs:
    """Sets whose rows are adjacent. Rows lie along the last axis of all values."""

    def __init__(self, sizes: Array) -> None:
        self.sizes, self.starts = sizes, np.cumsum(sizes) - sizes

    @classmethod
    def of(cls, sets: Array) -> "Runs":
        ends = np.flatnonzero(sets[1:] != sets[:-1]) + 1
        return cls(np.diff(ends, prepend=0, append=len(sets)) if len(sets) else ends)

    def sum(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts, axis=-1)

    def spread(self, by_set: Array) -> Array:
        return by_set.repeat(self.sizes, axis=-1)


class OneCase:
    """Sets with one case each, in which a row's chance is the softmax of the scores."""

    def __init__(self, runs: Runs, scores: Array, label: Array) -> None:
        self.runs, cases = runs, np.flatnonzero(label)
        shifted = scores - runs.spread(np.maximum.reduceat(scores, runs.starts))
        odds = np.exp(shifted)
        # The controls are summed apart, so that a well-fitted set's tiny loss keeps its digits.
        own, odds[cases] = odds[cases], 0
        others = runs.sum(odds)
        odds[cases], total = own, own + others
        self.loss = np.log1p(others + (own - 1)) - shifted[cases]
        self._chance = odds / runs.spread(total)
        self.slope = self._chance.copy()
        self.slope[cases] = -others / total

    def hessian(self, columns: Array, weight: Array) -> Array:
        """Return the covariance of the case's columns, summed over the sets."""
        centred = columns - self.runs.spread(self.runs.sum(columns * self._chance))
        centred *= np.sqrt(weight * self._chance)
        return centred @ centred.T


class ManyCases:
    """Sets with several cases each. The time is linear in their rows, however many those are.

    Make each row a case by itself, with the chance σ(score + shift). The chance of so many cases in
    all is then a Fourier coefficient of Π(q + p exp(iω)) (Fernández and Williams, 2010), and the
    derivatives are sums over the same frequencies ω.
    """

    def __init__(self, runs: Runs, scores: Array, label: Array) -> None:
        self.runs, n_cases = runs, runs.sum(label)
        scores = _balanced(runs, scores, n_cases)
        log_p, log_q = -np.logaddexp(0, -scores), -np.logaddexp(0, scores)
        p, q = np.exp(log_p), np.exp(log_q)
        frequencies, multiples = _frequencies(runs.sum(p * q), n_cases, runs.sizes)
        turned = p * runs.spread(np.exp(1j * frequencies))
        factors = q + turned
        terms = np.multiply.reduceat(factors, runs.starts, axis=1)
        terms *= multiples * np.exp(-1j * frequencies * n_cases)
        total = terms.real.sum(axis=0)
        loss = np.log(total) - runs.sum(np.where(label, log_p, log_q))
        self.loss = np.maximum(loss, 0)
        # At each frequency, rows behave as independent cases with complex chances.
        self._shares = terms / total
        self._excess = np.where(label, -q, turned) / factors
        self._variance = self._mean(q * turned / np.square(factors))
        self.slope = self._mean(self._excess)

    def hessian(self, columns: Array, weight: Array) -> Array:
        """Return the covariance of the cases' summed columns, by the law of total variance."""
        runs = self.runs
        centred = columns - runs.spread(runs.sum(columns) / runs.sizes)
        result = (centred * (weight * self._variance)) @ centred.T
        for share, excess in zip(self._shares, self._excess, strict=True):
            means = runs.sum(centred * (excess - self.slope))
            result += ((means * (share * weight[runs.starts])) @ means.T).real
        return result

    def _mean(self, values: Array) -> Array:
        return (self.runs.spread(self._shares) * values).real.sum(axis=0)


def _balanced(runs: Runs, scores: Array, n_cases: Array) -> Array:
    """Shift each set's scores so that it expects as many cases as it has, which is then likely."""
    in_order = scores[np.lexsort((-scores, runs.spread(runs.starts)))]
    last = runs.starts + n_cases - 1
    scores = scores - runs.spread(in_order[last] / 2 + in_order[last + 1] / 2)
    # From between the rows that would be the last case and the first control, this is far enough.
    shift, reach = np.zeros(len(last)), np.log(runs.sizes / _NEAR_ENOUGH)
    for _ in range(_MOST_BISECTIONS):
        excess = runs.sum(1 + np.tanh((scores + runs.spread(shift)) / 2)) / 2 - n_cases
        if not (is_off := np.abs(excess) > _NEAR_ENOUGH).any():
            break
        reach /= 2
        shift -= is_off * np.sign(excess) * reach
    return scores + runs.spread(shift)


def _frequencies(variance: Array, n_cases: Array, sizes: Array) -> tuple[Array, Array]:
    """Return the frequencies that matter, 40 at most, and the multiple of each; a column to a set.

    N even steps round the circle confuse only counts of cases that are N apart, which Bernstein's
    inequality rules out. A term is below exp(-variance (1 - cos ω)). With N odd, no factor is 0.
    """
    reach = _NEGLIGIBLE / 3 + np.sqrt(_NEGLIGIBLE**2 / 9 + 2 * _NEGLIGIBLE * variance)
    count = (np.fmin(np.maximum(n_cases, sizes - n_cases), reach).astype(np.intp) + 1) | 1
    widest = np.arccos(1 - _NEGLIGIBLE / np.fmax(variance, _NEGLIGIBLE / 2))
    last = np.minimum(np.ceil(widest * count / (2 * np.pi)), count // 2)
    steps = np.arange(last.max() + 1)[:, np.newaxis]
    # Those below 0 give the conjugates of those above.
    multiples = np.where(steps == 0, 1, 2) * (steps <= last) / count
    return 2 * np.pi * np.minimum(steps, last) / count, multiples


def informative_sets(sets: Array, label: Array) -> Iterator[tuple[Rows, Runs, bool]]:
    """Yield the rows of the sets with one case, set by set, then those of the sets with more.

    A set of cases alone, or of controls alone, can be picked in one way only, and tells nothing.
    """
    order = _by_set(sets)
    runs = Runs.of(sets[order])
    n_cases = runs.sum(label[order])
    for has_one, chosen in (True, n_cases == 1), (False, n_cases > 1):
        chosen &= n_cases < runs.sizes
        if chosen.any() and chosen.all():
            yield order, runs, has_one
        elif chosen.any():
            rows = np.arange(len(sets))[order][runs.spread(chosen)]
            yield rows, Runs(runs.sizes[chosen]), has_one


def informative_chunks(block: Block) -> Iterator[tuple[Block, Runs, bool]]:
    """Yield the same as blocks, each small enough to be made dense."""
    assert block.sets is not None
    for chunk in narrow_chunks(block.take(_by_set(block.sets)), 2 * block.design.shape[1]):
        assert chunk.sets is not None
        for rows, runs, has_one in informative_sets(chunk.sets, chunk.label):
            yield chunk.take(rows), runs, has_one


def within_sets(block: Block) -> Iterator[Block]:
    """Yield the informative rows less their sets' means, which is all that a fit can learn from."""
    for chunk, runs, _ in informative_chunks(block):
        columns = chunk.design.to_dense().T
        # Subtracting a row first leaves exact zeros in a column that is constant within the set.
        columns = columns - runs.spread(columns[:, runs.starts])
        columns -= runs.spread(runs.sum(columns) / runs.sizes)
        yield replace(chunk, design=Dense(columns.T), sets=None)


def _by_set(sets: Array) -> Rows:
    return slice(None) if (sets[1:] >= sets[:-1]).all() else np.argsort(sets, kind="stable")
