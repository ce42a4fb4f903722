"""The bins that a model keeps of its training rows' columns and scores, to measure drift by."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Design
from linsep.features.sketch import MOST_VALUES, spread_rows
from linsep.features.table_summary import TableSummary
from linsep.model.average_row import bags
from linsep.model.fitted import Fitted
from linsep.model.recipe.columns import Numeric
from linsep.model.record import SCORE, Bins
from linsep.model.rules import LinearRule
from linsep.sources.source import Block, Source

N_BINS = 10
_SCORED_ROWS = MOST_VALUES // 2
_WORTH_COPYING = 1 / 4  # beyond this share, scoring all rows takes less than picking some
_MOST_SCORES = 5  # of the commonest classes
# A feature of a text is common if it occurs in so many of the scored rows.
_COMMON_ROWS, _MOST_COMMON = 20, 500
_ROUNDING = 1e-12  # the relative error between the scores of equal rows
_OFF_ROUND = 0.7  # how far an edge lies from a round number, in units of its last digit


def with_bins(model: Fitted, summary: TableSummary, source: Source) -> Fitted:
    """`summary` is of all labelled rows, and `source` is the one that was fitted."""
    recipe = model.recipe
    found = [summary.summaries[column.name] for column in recipe.columns]
    named = [
        (column.name, sketch.values)
        for column, each in zip(recipe.columns, found, strict=True)
        if isinstance(column, Numeric) and (sketch := getattr(each, "sketch", None))
    ]
    rows = source.sample or source
    share = _SCORED_ROWS / rows.n_rows
    blocks = rows.sum_over(_thinned, 1 if share > _WORTH_COPYING and not bags(recipe) else share)
    common = common_features(model, [block.design for block in blocks])
    scores = [score_parts(model, block.design, block.offset, common) for block in blocks]
    weight = None
    if any(block.weight is not None for block in blocks):
        weight = np.concatenate([block.weights for block in blocks])
    picked = spread_rows(sum(block.n_rows for block in blocks), weight, MOST_VALUES)
    for parts in zip(*scores, strict=True):
        named.append((parts[0][0], np.concatenate([values for _, values in parts])[picked]))
    missing = np.array([each.n_missing / max(each.n_rows, 1) for each in found], float)
    names, samples = zip(*named, strict=True)
    bins = Bins(names, *deciles(samples), missing, common)
    return replace(model, training=replace(model.training, bins=bins))


def _thinned(block: Block, share: float) -> list[Block]:
    rows = spread_rows(block.n_rows, None, int(np.ceil(share * block.n_rows)))
    return [block if isinstance(rows, slice) else block.take(rows)]


def common_features(model: Fitted, designs: Sequence[Design]) -> Array:
    """Return the design columns of bags that many of these rows have."""
    found = [np.empty(0, np.int32)]
    for span in bags(model.recipe).values():
        own = (_columns(design, span) for design in designs)
        counts = np.bincount(np.concatenate([each.to_sparse().indices for each in own]))
        common = np.flatnonzero(counts >= _COMMON_ROWS)
        common = common[np.argsort(-counts[common], kind="stable")[:_MOST_COMMON]]
        found.append((span.start + np.sort(common)).astype(np.int32))
    return np.concatenate(found)


def score_parts(
    model: Fitted, design: Design, offset: Array | None, common: Array
) -> list[tuple[str, Array]]:
    """Return what each text or vector adds to the scores, and the scores, with their names.

    A text's rare features fit the very rows that they occur in, which makes the training scores
    unlike those of any new rows. So only its `common` ones count.
    """
    recipe, rule, chosen = model.recipe, model.rule, [0]
    linear = getattr(rule, "linear", rule)
    if len(linear.coef if isinstance(linear, LinearRule) else model.classes[1:]) > 1:
        by_weight = np.argsort(-np.array(model.training.class_weights), kind="stable")
        chosen = by_weight[:_MOST_SCORES].tolist()
    if isinstance(rule, LinearRule) and len(chosen) < len(rule.coef):
        scores = LinearRule(rule.coef[chosen], rule.intercept[chosen]).scores(design)
    else:
        scores = rule.scores(design, offset)[:, chosen]
    parts, in_bags = [], bags(recipe)
    for term, span in zip(recipe.terms, recipe.spans, strict=True):
        if term.whole is None:
            continue
        own = _columns(design, span)
        coef = np.zeros((own.shape[1], len(chosen)))
        if isinstance(linear, LinearRule):
            coef = linear.coef[chosen, span].T.astype(float)
        if bag := in_bags.get(term.whole):
            rare = coef.copy()
            rare[bag.stop - span.start :] = 0
            rare[common[(common >= span.start) & (common < span.stop)] - span.start] = 0
            scores, coef = scores - own.matvec(rare), coef - rare
        elif not coef.any():  # a vector that adds no linear term is told by its sum
            coef = np.ones((len(coef), 1))
        parts += [(term.whole, values) for values in own.matvec(coef).T]
    return parts + [(SCORE, values) for values in scores.T]


def _columns(design: Design, span: slice) -> Design:
    if span.stop - span.start == design.shape[1]:
        return design
    return design.take_columns(np.arange(span.start, span.stop))


@np.errstate(over="ignore")
def deciles(samples: Sequence[Array]) -> tuple[Array, Array]:
    """Return the edges of each sample's bins, and its share in each. NaN does not count.

    An edge lies between round numbers beside a decile, so it spells out no row's value and parts no
    equal values. A value that holds several deciles gets an edge on each side.
    """
    table = np.full((len(samples), max(1, *map(len, samples))), np.nan)
    for row, values in zip(table, samples, strict=True):
        row[: len(values)] = values
    table.sort(axis=1)
    sizes = np.array([row.searchsorted(np.nan) for row in table])[:, np.newaxis]
    places = np.maximum(sizes - 1, 0) * np.arange(N_BINS + 1) // N_BINS
    marks = table[np.arange(len(table))[:, np.newaxis], places]
    marks[sizes[:, 0] == 0] = 0
    steps = marks[:, 1:] - marks[:, :-1]
    typical = np.abs(marks[:, 1:-1]).max(axis=1, keepdims=True)
    is_step = steps > _ROUNDING * typical + np.finfo(float).tiny / _ROUNDING
    least = np.where(is_step, steps, np.inf).min(axis=1, keepdims=True)
    least = np.where(least < np.inf, least, np.maximum(typical, 1) * _ROUNDING**0.5)
    unit = 10 ** (np.floor(np.log10(least)) - 2)
    starts_run = ~is_step[:, 1:]
    starts_run[:, 1:] &= is_step[:, 1:-1]
    edges = (np.round(marks[:, 1:-1] / unit) + np.where(starts_run, -1, 1) * _OFF_ROUND) * unit
    edges = np.sort(np.where(np.isfinite(edges), edges, marks[:, 1:-1]), axis=1)
    below = [row.searchsorted(own) for row, own in zip(table, edges, strict=True)]
    return edges, np.diff(np.hstack([0 * sizes, below, sizes])) / np.maximum(sizes, 1)
