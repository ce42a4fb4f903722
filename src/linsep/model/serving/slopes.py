"""Many columns of plain numbers, read and weighed in a few calls for all of them."""

import struct
from collections import Counter
from operator import itemgetter

import numpy as np

from linsep.base.arrays import Array
from linsep.model.fitted import Fitted
from linsep.model.recipe.expressions import variables_in
from linsep.model.recipe.terms import IsMissing, Values
from linsep.model.serving.cells import Row, plain_range

# With fewer columns, a loop in Python is quicker.
FEWEST_SLOPES = 12


def plain_slopes(model: Fitted) -> dict[str, int]:
    """Return the design column of each number that, when it is present, has only a slope."""
    recipe, codes = model.recipe, model.reading.missing_numbers
    terms = [
        (term, span)
        for term, span in recipe.placed_terms
        if not (len(term.factors) == 1 and isinstance(term.factors[0], IsMissing))
    ]
    uses = Counter(name for term, _ in terms for name in term.variables)
    for expression in (recipe.offset or 0.0, *(each.expression for each in recipe.derived)):
        uses.update(variables_in(expression))
    found = {}
    for term, span in terms:
        match term.factors:
            case (Values(expressions=(str(name),)),) if recipe.column(name).kind == "numeric":
                low, high = plain_range(recipe.column(name))
                if uses[name] == 1 and not any(low <= code <= high for code in codes):
                    found[name] = span.start
    return found


class Slopes:
    def __init__(self, model: Fitted, places: dict[str, int], by_feature: Array) -> None:
        self._cells, self._pack = itemgetter(*places), struct.Struct(f"{len(places)}d").pack
        ranges = [plain_range(model.recipe.column(name)) for name in places]
        self._lows, self._highs = np.array(ranges).T.copy()
        self._weights = by_feature[list(places.values())].astype(float, order="C")

    def scores(self, row: Row) -> Array | None:
        """Return None unless every cell is a number in its usual range."""
        try:
            content = self._pack(*self._cells(row))
        except (struct.error, OverflowError, TypeError):
            return None
        # Clipping changes the bytes of a NaN, and of any number beyond the range.
        numbers = np.fmin(np.fmax(np.frombuffer(content), self._lows), self._highs)
        return numbers.dot(self._weights) if numbers.tobytes() == content else None
