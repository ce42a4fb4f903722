"""Making a model's file small, by leaving out the weights of its bags that matter least.

A weight's importance is its square. Each weight, and each n-gram's place in the vocabulary, stays
only if its importance pays for its bytes, at the lowest price for which the file is small enough.
"""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from linsep.base.arrays import Array
from linsep.base.checks import check_size
from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.model.average_row import bags, outside_bags
from linsep.model.file.archive import model_bytes
from linsep.model.fitted import Fitted
from linsep.model.gaussian_rules import NaiveBayesRule, QuadraticRule, linear_part
from linsep.model.recipe.recipe import Recipe
from linsep.model.record import SCORE
from linsep.model.text.column import NgramView, TextColumn

# What the file spends on a weight, and on an n-gram: its key, its scale and its name.
_WEIGHT_BYTES, _NGRAM_BYTES = 3, 22
_LEAST_SIZE = 1000
_BISECTIONS = 12
# The search for the price spans so many powers of e below the greatest weight's.
_PRICE_RANGE = 30.0


def prune(model: Fitted, max_size: int | str) -> Fitted:
    limit = check_size(max_size, "max_size", _LEAST_SIZE, "2MB")
    if (size := len(model_bytes(model))) <= limit:
        return model
    if isinstance(model.rule, QuadraticRule) or not bags(model.recipe):
        raise InputError(
            f"The model takes {size:,} bytes, and only the linear weights of text and of wide "
            "svmlight rows can be pruned. Fit it on fewer columns or levels, or with penalty='l1'."
        )
    pruner = _Pruner(model, limit)
    # The highest price leaves no weight, which shows what the rest of the model takes.
    low, high = pruner.top_log_price - _PRICE_RANGE, pruner.top_log_price
    best = pruner.at(math.exp(high))
    if (least := len(model_bytes(best))) > limit:
        raise InputError(
            f"max_size is {limit:,} bytes, but this model takes {least:,} without the weights of "
            "its n-grams. Raise max_size."
        )
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if len(model_bytes(candidate := pruner.at(math.exp(middle)))) <= limit:
            best, high = candidate, middle
        else:
            low = middle
    return best


class _Pruner:
    def __init__(self, model: Fitted, limit: int) -> None:
        self._model = model = _without_inference(_centred(model))
        recipe, self._coef = model.recipe, linear_part(model.rule).coef
        self._outside = outside_bags(recipe)
        self._can_leave = np.zeros(recipe.n_columns, bool)
        for view, span in _views(recipe):
            self._can_leave[span] = view.bag.vocabulary is not None
        importance = np.square(self._coef, dtype=np.float32, order="C")
        importance[:, self._outside] = 0
        # No more weights than this can stay, so the search need not look at the others.
        n_kept = min(limit // _WEIGHT_BYTES, importance.size)
        least = np.partition(importance, -n_kept, axis=None)[-n_kept]
        self._rows, self._columns = np.nonzero((importance >= least) & (importance > 0))
        self._importance = importance[self._rows, self._columns]
        self.top_log_price = math.log(float(importance.max()) / _WEIGHT_BYTES or 1.0)

    def at(self, price: float) -> Fitted:
        """Return the model of what is worth this much importance to each byte."""
        model, coef = self._model, self._coef
        surplus = np.maximum(self._importance - price * _WEIGHT_BYTES, 0)
        worth = np.bincount(self._columns, surplus, coef.shape[1])
        stays = ~self._can_leave | (worth > price * _NGRAM_BYTES)
        for _, span in _views(model.recipe):
            stays[span.start + worth[span].argmax()] = True  # no vocabulary may be empty
        kept = (surplus > 0) & stays[self._columns]
        rows, columns, place = self._rows[kept], self._columns[kept], stays.cumsum() - 1
        pruned = np.zeros((place[-1] + 1, len(coef)), coef.dtype).T
        pruned[:, place[self._outside]] = coef[:, self._outside].astype(np.float32)
        pruned[rows, place[columns]] = _three_digits(coef[rows, columns])

        rule = replace(linear_part(model.rule), coef=pruned)
        message = (
            f"The model was pruned: it keeps {len(rows):,} of the "
            f"{len(coef) * np.count_nonzero(~self._outside):,} weights of its sparse features."
        )
        return replace(
            model,
            recipe=_with_columns(model.recipe, stays),
            rule=(
                replace(model.rule, linear=rule, numeric=place[model.rule.numeric])
                if isinstance(model.rule, NaiveBayesRule)
                else rule
            ),
            notices=(*model.notices, Notice("pruned", tuple(bags(model.recipe)), message)),
        )


def _views(recipe: Recipe) -> list[tuple[NgramView, slice]]:
    return [
        (view, slice(start + first, start + last))
        for start, text in recipe.texts.items()
        for view, (first, last) in zip(text.views, pairwise(text.edges), strict=True)
    ]


def _three_digits(weights: Array) -> Array:
    """Round to half precision, except where that would overflow."""
    with np.errstate(over="ignore"):
        halves = weights.astype(np.float16)
    return np.where(np.isfinite(halves), halves, weights)


def _centred(model: Fitted) -> Fitted:
    """A softmax ignores what all classes share. Naive Bayes's weights are mostly that."""
    rule, average = model.rule, model.training.average_row
    if not isinstance(rule, NaiveBayesRule) or len(rule.intercept) == 1:
        return model
    shared = rule.linear.coef.mean(axis=0) * ~outside_bags(model.recipe)
    linear = replace(rule.linear, coef=rule.linear.coef - shared)
    if average is not None:
        scores = average.bag_scores
        average = replace(average, bag_scores=scores - scores.mean(axis=1, keepdims=True))
    training = replace(model.training, average_row=average)
    return replace(model, rule=replace(rule, linear=linear), training=training)


def _without_inference(model: Fitted) -> Fitted:
    """Standard errors, the likelihood and the scores' bins belong to the fitted weights."""
    wholes = [term.whole for term in model.recipe.terms if term.whole]
    bins = model.training.bins and model.training.bins.without([SCORE, *wholes])
    return replace(
        model,
        training=replace(model.training, log_likelihood=math.nan, bins=bins),
        estimates=None,
        posterior=None,
        notices=tuple(notice for notice in model.notices if notice.kind != "pruned"),
    )


def _with_columns(recipe: Recipe, stays: Array) -> Recipe:
    narrowed = {id(view): _narrowed(view, stays[span]) for view, span in _views(recipe)}
    columns = (
        replace(column, views=tuple(narrowed[id(view)] for view in column.views))
        if isinstance(column, TextColumn)
        else column
        for column in recipe.columns
    )
    return replace(recipe, columns=tuple(columns))


def _narrowed(view: NgramView, stays: Array) -> NgramView:
    bag, weights = view.bag, view.weights
    if bag.vocabulary is not None:
        bag = replace(bag, vocabulary=bag.vocabulary.where(stays))
    if weights.scale is not None:
        weights = replace(weights, scale=weights.scale[stays].astype(np.float32))
    return replace(view, bag=bag, weights=weights)
