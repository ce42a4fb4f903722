"""Measuring the average training row, or making it up for a file that has none."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.base.errors import InputError
from linsep.designs import Categorical, Design, placed_parts
from linsep.model.average_row import AverageRow, bags, outside_bags
from linsep.model.fitted import Fitted
from linsep.model.gaussian_rules import NaiveBayesRule, linear_part
from linsep.model.recipe.columns import UNSEEN, Categories, Numeric, Vector
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import Indicators, IsMissing, Term, Values
from linsep.model.rules import LinearRule, Rule
from linsep.moments.by_class import ColumnMoments, column_moments_skipping_nan
from linsep.moments.scaling import Scaling, block_scaling
from linsep.objective.families import family_of
from linsep.sources.sampling import PREVIEW_ROWS
from linsep.sources.source import Block, Source

_MANY_ROWS = 5 * PREVIEW_ROWS


def average_row_of(model: Fitted) -> AverageRow:
    """A file without an average row still has the mean of each number and the share of each level.

    Their terms are measured from the row that those make, and texts from an empty one.
    """
    if model.training.average_row is not None:
        return model.training.average_row
    recipe, rule, training = model.recipe, model.rule, model.training
    mean, deviation = _typical_row(recipe), np.ones(recipe.n_columns)
    for term, span in recipe.placed_terms:
        if isinstance(factor := term.factors[0], IsMissing):
            mean[span] = training.n_missing.get(factor.column, 0) / max(training.n_rows, 1)
    if isinstance(rule, NaiveBayesRule):
        prior = np.array(training.class_weights) / sum(training.class_weights)
        mean[rule.numeric] = overall = prior @ rule.mean
        deviation[rule.numeric] = np.sqrt(prior @ (rule.variance + np.square(rule.mean - overall)))
    kept = outside_bags(recipe)
    bag_scores = np.zeros((len(bags(recipe)), len(linear_part(rule).coef)))
    return AverageRow(mean[kept], deviation[kept], np.ones(np.count_nonzero(kept)), bag_scores)


def _typical_row(recipe: Recipe) -> Array:
    """Return the features of a row with each number at its mean and each level at its share."""
    row, is_built, terms = np.zeros(recipe.n_columns), np.zeros(recipe.n_columns, bool), []
    for term, span in recipe.placed_terms:
        if term.whole is None and term.factors != (Values((term.label,), (term.label,)),):
            is_built[span] = True
            terms.append(term)
        elif isinstance(column := recipe.column(term.whole or term.label), Numeric | Vector):
            row[span] = column.fill
    if terms:
        names = {name for term in terms for name in term.variables}
        unknown = {
            name: np.array([UNSEEN if isinstance(recipe.column(name), Categories) else np.nan])
            for name in names
        }
        with suppress(InputError):  # a function may be undefined at the mean
            design = replace(recipe, terms=tuple(terms), missing="impute").build(unknown)
            row[is_built] = design.to_dense()[0]
    return row


def _is_plain(term: Term) -> bool:
    """Whether a term is a number or a set of levels as it is, whose mean the recipe holds."""
    factor, *others = term.factors
    is_number = isinstance(factor, Values) and factor.expressions == factor.variables
    return not others and (is_number or isinstance(factor, Indicators))


def log_likelihood(block: Block, rule: Rule) -> float:
    if block.sets is not None and isinstance(rule, LinearRule):
        return -family_of(rule).derivatives(block, rule.parameters, with_hessian=False).value
    log_proba = rule.log_proba(block.design, block.offset)
    return float(block.weights @ log_proba[np.arange(block.n_rows), block.label])


@serial_blas()
def measure_training_rows(
    source: Source,
    recipe: Recipe,
    rule: Rule,
    previewed: Callable[[], Scaling],
    known_log_likelihood: float | None = None,
) -> tuple[float, AverageRow | None]:
    """Return the rule's log-likelihood and the average row, from one pass, or two for curves."""
    is_plain = recipe.offset is None and all(map(_is_plain, recipe.terms))
    is_large = source.sample is not None or source.n_rows > _MANY_ROWS
    if is_large and is_plain and isinstance(rule, LinearRule) and recipe.missing != "keep":
        # Deviations only rank features, which is not worth a pass over many rows.
        mean, deviation = _typical_row(recipe), previewed().std
        if known_log_likelihood is None:
            known_log_likelihood = source.sum_over(log_likelihood, rule)
        shares = mean[levels := ~recipe.standardised]
        deviation[levels] = np.sqrt(shares * (1 - shares))
        no_bags = np.empty((0, len(linear_part(rule).coef)))
        return known_log_likelihood, AverageRow(mean, deviation, np.ones(len(mean)), no_bags)
    if not isinstance(rule, LinearRule | NaiveBayesRule):
        return source.sum_over(log_likelihood, rule), None
    scored = rule if known_log_likelihood is None else None
    spans, skips_missing = list(bags(recipe).values()), recipe.missing == "keep"
    total, offset, likelihood, moments, bag_sums = source.sum_over(
        _measure, scored, linear_part(rule), spans, outside_bags(recipe), skips_missing
    )
    deviation = np.sqrt(np.nan_to_num(moments.variance[0]))  # squares of huge values overflow
    known = moments.count[0] / total
    average = AverageRow(moments.mean[0], deviation, known, bag_sums / total, offset / total)
    if recipe.has_local_bases:
        coef = linear_part(rule).coef
        means = term_means(recipe, coef, average)
        sums = source.sum_over(_absolute_contributions, recipe.spans, coef, means)
        average = replace(average, importance=sums / total)
    return likelihood if known_log_likelihood is None else known_log_likelihood, average


def term_means(recipe: Recipe, coef: Array, average: AverageRow) -> Array:
    """Return what each term adds to each score, on average."""
    mean = average.by_column(recipe)[0]
    in_bags = dict(zip(bags(recipe), average.bag_scores, strict=True))
    placed = recipe.placed_terms
    means = [coef[:, span] @ mean[span] + in_bags.get(term.whole or "", 0) for term, span in placed]
    return np.reshape(means, (len(means), len(coef)))


def term_scores(design: Design, spans: list[slice], coef: Array) -> Iterator[Array]:
    """Yield what each term adds to each row's scores."""
    parts = {(span.start, span.stop): part for part, span in placed_parts(design)}
    for span in spans:
        part = parts.get((span.start, span.stop))
        own = part or design.take_columns(np.arange(span.start, span.stop))
        yield own.matvec(coef[:, span].T)


def _absolute_contributions(block: Block, spans: list[slice], coef: Array, means: Array) -> Array:
    pairs = zip(term_scores(block.design, spans, coef), means, strict=True)
    return np.array([block.weights @ np.abs(scores - mean) for scores, mean in pairs])


def _measure(
    block: Block,
    scored: Rule | None,
    linear: LinearRule,
    spans: list[slice],
    is_measured: Array,
    skips_missing: bool,
) -> tuple[float, float, float, ColumnMoments, Array]:
    sums, moments = np.zeros(len(is_measured)), np.zeros((3, 1, np.count_nonzero(is_measured)))
    start = 0
    for part, span in placed_parts(block.design):
        columns = np.flatnonzero(is_measured[span])
        is_whole = len(columns) == part.shape[1]
        if not is_whole:
            sums[span] = part.rmatvec(block.weights)
        if len(columns):
            own = replace(block, design=part if is_whole else part.take_columns(columns))
            found = _moments(own, skips_missing)
            for array, values in zip(moments, found, strict=True):
                array[:, start : start + len(columns)] = values
            start += len(columns)
    bag_sums = np.array([linear.coef[:, span] @ sums[span] for span in spans])
    return (
        float(block.weights.sum()),
        0.0 if block.offset is None else float(block.weights @ block.offset),
        0.0 if scored is None else log_likelihood(block, scored),
        ColumnMoments(*moments),
        bag_sums.reshape(len(spans), len(linear.coef)),
    )


def _moments(block: Block, skips_missing: bool) -> tuple[Array | float, Array, Array]:
    """Return each column's weight, mean and summed squared deviations."""
    if isinstance(block.design, Categorical):
        total, counts = block.weights.sum(), block.design.rmatvec(block.weights)
        shares = counts / (total or 1)
        return total, shares, counts * np.maximum(1 - shares, 0)
    scaling = block_scaling(block)
    if skips_missing and np.isnan(scaling.mean).any():
        moments = column_moments_skipping_nan(replace(block, label=np.zeros_like(block.label)), 1)
        return moments.count, moments.mean, moments.scatter
    return scaling.total, scaling.mean, scaling.scatter
