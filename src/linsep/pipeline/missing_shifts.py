"""Predicting incomplete rows, for a model that was fitted without them.

That a value is missing often says something about the outcome. So the rows that were left out
fit one shift of each score for each column's missing values, with the coefficients held fixed.
"""

from dataclasses import replace

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.classifiers.glm.fit import fit_glm
from linsep.designs import Dense
from linsep.features.builder import missing_indicator
from linsep.model.fitted import Fitted
from linsep.model.rules import LinearRule
from linsep.moments.weights import divide_weights
from linsep.objective.families import family_of
from linsep.pipeline.training import Prepared
from linsep.present.text import number
from linsep.sources.source import Block, Source

# The variance of a shift's prior. It keeps the shift of a few rows with one outcome moderate.
_PRIOR_VARIANCE = 1.0
_MOST_NAMED = 8


def with_missing_shifts(model: Fitted, prepared: Prepared) -> Fitted:
    """Return the model with a last term for each column whose missing values were left out."""
    recipe, rule = model.recipe, model.rule
    used = {name for term in recipe.terms for name in term.variables}
    names = [name for name in prepared.builder.missing_counts if name in used]
    if recipe.missing != "drop" or not names or not isinstance(rule, LinearRule):
        return model
    shifted = replace(recipe, terms=(*recipe.terms, *map(missing_indicator, names)))
    try:
        source = prepared.rows.source(replace(shifted, missing="impute"))
    except InputError as error:
        message = f"Nothing was learned from the rows with missing values. {error}"
        return replace(model, notices=(*model.notices, Notice("missing", tuple(names), message)))
    source = source.map(divide_weights, prepared.mean_case_weight)
    # Classes are weighted as in the fit, or the shifts would undo `class_weight` and `priors`.
    for transform in prepared.class_balance():
        source = source.map(transform)
    shifts = _fit_shifts(source, rule.tempered(), names)

    training = model.training
    if average := training.average_row:
        zeros = np.zeros(len(names))
        mean, deviation = np.r_[average.mean, zeros], np.r_[average.deviation, zeros]
        known = np.r_[average.known, zeros + 1]
        average = replace(average, mean=mean, deviation=deviation, known=known)
        if average.importance is not None:  # no row of the fit had a shift
            average = replace(
                average, importance=np.pad(average.importance, [(0, len(names)), (0, 0)])
            )
    return replace(
        model,
        recipe=shifted,
        rule=replace(rule, coef=np.hstack([rule.coef, shifts / rule.inverse_temperature])),
        training=replace(training, average_row=average),
        notices=(*model.notices, _notice(names, shifts)),
    )


def _fit_shifts(source: Source, rule: LinearRule, names: list[str]) -> Array:
    held = replace(rule, coef=np.pad(rule.coef, [(0, 0), (0, len(names))]))
    rows = source.map(_indicators_and_offsets, held, len(names), names=names).derive(
        _incomplete_rows
    )
    family = family_of(rule)
    return fit_glm(rows, family, C=_PRIOR_VARIANCE, fit_intercept=False, tol=1e-12).rule.coef


def _indicators_and_offsets(block: Block, held: LinearRule, n_shifts: int) -> Block:
    n_columns = block.design.shape[1]
    missing = block.design.take_columns(np.arange(n_columns - n_shifts, n_columns))
    scores = held.scores(block.design, block.offset)
    offset = scores[:, 0] if scores.shape[1] == 1 else scores
    return replace(block, design=Dense(missing.to_dense()), offset=offset)


def _incomplete_rows(block: Block) -> Block:
    is_incomplete = block.design.to_dense().any(axis=1)
    if block.sets is not None:  # a row is compared with the rest of its set
        is_incomplete = np.isin(block.sets, block.sets[is_incomplete])
    return block.take(np.flatnonzero(is_incomplete))


def _notice(names: list[str], shifts: Array) -> Notice:
    message = "In prediction, a missing value adds a shift that was learnt from the rows left out"
    if len(shifts) == 1 and len(names) <= _MOST_NAMED:
        pairs = zip(names, shifts[0], strict=True)
        message += ": " + ", ".join(f"{number(shift)} for {name!r}" for name, shift in pairs)
    return Notice("gap-shifts", tuple(names), f"{message}.")
