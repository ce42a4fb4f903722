"""What a model gains by giving no answer where it is unsure (PRML 1.5.3)."""

from collections.abc import Iterable

import numpy as np

from linsep.base.errors import InputError
from linsep.metrics.cases import Cases
from linsep.metrics.ranking import Ranking
from linsep.model.links import sigmoid
from linsep.sources.source import add_up

_MOST_SCORES = 2**22
_ROUNDING = 1e-12


def answered(batches: Iterable[Cases], least: float) -> tuple[float, float]:
    """Return the share of cases that reach a probability, and their accuracy."""
    total = given = right = 0.0
    for cases in batches:
        weight = cases.weights * (sigmoid(cases.confidence) >= least)
        total, given = total + cases.weights.sum(), given + weight.sum()
        right += weight @ (cases.label == cases.predicted)
    return float(given / total), float(right / given) if given else np.nan


def lowest_threshold(batches: Iterable[Cases], precision: float) -> float:
    """Return the probability from which the most cases are answered with this precision."""
    ranking = add_up(
        Ranking.of(sigmoid(c.confidence), c.label == c.predicted, c.weight, _MOST_SCORES)
        for c in batches
    )
    (right, wrong), falling = ranking.above, ranking.score[::-1]
    reached = right / (right + wrong)
    if not len(enough := np.flatnonzero(reached >= precision - _ROUNDING)):
        raise InputError(
            f"No threshold gives a precision of {precision:g} on these rows; the best is "
            f"{reached.max():.3g}. Ask for less, or look at evaluate(data).mistakes()."
        )
    last = int(enough[-1])
    # Halfway to the next case, so that rounding moves neither across it.
    return 0.0 if last == len(falling) - 1 else float(falling[last : last + 2].mean())
