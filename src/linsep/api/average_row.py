"""The average training row, which explanations are measured from."""

from dataclasses import dataclass, replace

import numpy as np

from linsep.classifiers.naive_bayes import NaiveBayesRule
from linsep.classifiers.rules import LinearRule, Rule
from linsep.data.designs import Array, Dense, placed_parts
from linsep.data.sources import Block, Source
from linsep.features.columns import SparseVector
from linsep.features.recipe import Recipe
from linsep.features.text import TextColumn
from linsep.objective.moments import ColumnMoments, column_moments_with_gaps
from linsep.objective.scaling import block_scaling


@dataclass(frozen=True)
class AverageRow:
    """Weighted statistics of the training design.

    Attributes
    ----------
    mean, deviation, known : array
        For each column outside the `bags`: the mean and standard deviation of its values, and
        the part of the weight that has a value. That is 1 unless the model skips gaps.
    bag_scores : array
        What each bag adds to each score, on average. A mean for each of its columns would make
        a text model's file much larger.
    """

    mean: Array
    deviation: Array
    known: Array
    bag_scores: Array


def bags(recipe: Recipe) -> dict[str, slice]:
    """The many sparse columns without units: each text's n-grams, and wide svmlight rows."""
    found = {}
    for term, span in zip(recipe.terms, recipe.spans, strict=True):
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


def linear_part(rule: Rule) -> LinearRule | None:
    linear = rule.linear if isinstance(rule, NaiveBayesRule) else rule
    return linear if isinstance(linear, LinearRule) else None


def log_likelihood(block: Block, rule: Rule) -> float:
    log_proba = rule.log_proba(block.design, block.offset)
    return float(block.weights @ log_proba[np.arange(block.n_rows), block.label])


def measure_training_rows(
    source: Source, recipe: Recipe, rule: Rule, known_log_likelihood: float | None = None
) -> tuple[float, AverageRow | None]:
    """Return the rule's log-likelihood and the average row, from one pass over the source."""
    linear = linear_part(rule)
    if linear is None:
        return source.sum_over(log_likelihood, rule), None
    scored = rule if known_log_likelihood is None else None
    spans, skips_gaps = list(bags(recipe).values()), recipe.missing == "keep"
    total, likelihood, moments, bag_sums = source.sum_over(
        _measure, scored, linear, spans, outside_bags(recipe), skips_gaps
    )
    deviation = np.sqrt(np.nan_to_num(moments.variance[0]))  # squares of huge values overflow
    average = AverageRow(moments.mean[0], deviation, moments.count[0] / total, bag_sums / total)
    return likelihood if known_log_likelihood is None else known_log_likelihood, average


def _measure(
    block: Block,
    scored: Rule | None,
    linear: LinearRule,
    spans: list[slice],
    is_measured: Array,
    skips_gaps: bool,
) -> tuple[float, float, ColumnMoments, Array]:
    sums, moments = np.zeros(len(is_measured)), np.zeros((3, 1, np.count_nonzero(is_measured)))
    start = 0
    for part, span in placed_parts(block.design):
        columns = np.flatnonzero(is_measured[span])
        is_whole = len(columns) == part.shape[1]
        if not is_whole:
            sums[span] = part.rmatvec(block.weights)
        if len(columns):
            own = replace(block, design=part if is_whole else part.take_columns(columns))
            found = _moments(own, skips_gaps)
            for array, values in zip(moments, found, strict=True):
                array[:, start : start + len(columns)] = values
            start += len(columns)
    bag_sums = np.array([linear.coef[:, span] @ sums[span] for span in spans])
    return (
        float(block.weights.sum()),
        0.0 if scored is None else log_likelihood(block, scored),
        ColumnMoments(*moments),
        bag_sums.reshape(len(spans), len(linear.coef)),
    )


def _moments(block: Block, skips_gaps: bool) -> tuple[Array | float, Array, Array]:
    """Return each column's weight, mean and summed squared deviations."""
    if skips_gaps and isinstance(block.design, Dense):
        moments = column_moments_with_gaps(replace(block, label=np.zeros_like(block.label)), 1)
        return moments.count, moments.mean, moments.scatter
    scaling = block_scaling(block)
    return scaling.total, scaling.mean, scaling.scatter
