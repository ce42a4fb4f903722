"""The average training row, which explanations are measured from."""

from dataclasses import dataclass

import numpy as np

from linsep.base.arrays import Array
from linsep.model.recipe.columns import SparseVector
from linsep.model.recipe.recipe import Recipe
from linsep.model.text.column import TextColumn


@dataclass(frozen=True)
class AverageRow:
    """Weighted statistics of the training design.

    Attributes
    ----------
    mean, deviation, known : array
        For each column outside the `bags`: the mean and standard deviation of its values, and
        the part of the weight that has a value: 1, unless the model skips missing values.
    bag_scores : array
        What each bag adds to each score, on average. A mean for each of its columns would make
        a text model's file much larger.
    offset : float
        The mean offset.
    importance : array or None
        The mean absolute contribution of each term to each score, if the recipe has local bases.
    """

    mean: Array
    deviation: Array
    known: Array
    bag_scores: Array
    offset: float = 0.0
    importance: Array | None = None

    def by_column(self, recipe: Recipe) -> Array:
        """Return the mean, deviation and known part of every column. In bags: 0, 1 and 1."""
        table = np.ones((3, recipe.n_columns))
        table[0] = 0
        table[:, outside_bags(recipe)] = self.mean, self.deviation, self.known
        return table


def bags(recipe: Recipe) -> dict[str, slice]:
    """The many sparse columns without units: each text's n-grams, and wide svmlight rows."""
    found = {}
    for term, span in recipe.placed_terms:
        column = None if term.whole is None else recipe.column(term.whole)
        if isinstance(column, TextColumn):
            found[column.name] = slice(span.start, span.start + column.edges[-1])
        elif isinstance(column, SparseVector) and not column.standardised.any():
            found[column.name] = span
    return found


def outside_bags(recipe: Recipe) -> Array:
    mask = np.ones(recipe.n_columns, bool)
    for span in bags(recipe).values():
        mask[span] = False
    return mask
