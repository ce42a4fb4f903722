"""Whether the parts of a model that came from a file fit together."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from linsep.classifiers.catalogue import MODELS
from linsep.classifiers.rules import LinearRule
from linsep.data.designs import Categorical, Sparse
from linsep.features.columns import Categories, Numeric, SparseVector, Vector
from linsep.features.errors import RowError
from linsep.features.recipe import Column, Recipe
from linsep.features.terms import Indicators, Term, Whole

if TYPE_CHECKING:
    from linsep.api.model import Model


def check_model(model: Model, n_bytes: int) -> None:
    """Raise ValueError if they do not. Each design column takes up some of the `n_bytes`."""
    recipe, rule, n_classes = model.recipe, model.rule, len(model.classes)
    _require(model.settings.model in MODELS, "the kind of model is unknown")
    _require(2 <= n_classes == len({*recipe.target.class_names}), "classes repeat or are too few")
    _require(len(model.training.class_weights) == n_classes, "the classes' weights are amiss")
    _require(len(model.reading.columns) == len(model.reading.types), "columns lack their types")
    if (route := model.route) and route.is_penalised:
        _require(route.penalty in ("l2", "l1", "elasticnet") and route.C, "the penalty is amiss")
    threshold = model.threshold
    _require(threshold is None or (n_classes == 2 and 0 <= threshold <= 1), "a threshold is amiss")
    _require(all(_suits(term, recipe) for term in recipe.terms), "a term does not suit its column")
    _require(recipe.n_columns <= n_bytes, "it claims more features than it holds")
    if isinstance(rule, LinearRule):
        n_scores = len(rule.intercept)
        _require(rule.coef.shape == (n_scores, recipe.n_columns), "its coefficients are amiss")
        _require(np.isfinite(rule.parameters).all(), "its coefficients are not finite")
    if model.estimates is not None:
        model.coefficients()
    if recipe.texts and isinstance(rule, LinearRule):
        _require(len(rule.intercept) == n_classes - (n_classes == 2), "its scores are amiss")
        return
    try:
        rows = recipe.build_rows({column.name: _typical(column) for column in recipe.columns}, 1)
    except RowError:
        return  # A formula's function need not be defined at the mean.
    proba = rule.proba(*rows)
    _require(proba.shape == (1, n_classes) and np.isfinite(proba).all(), "its scores are amiss")


def _suits(term: Term, recipe: Recipe) -> bool:
    for factor in term.factors:
        columns = [recipe.column(name) for name in factor.variables]
        if isinstance(factor, Indicators):
            suits = factor.first in (0, 1) and factor.levels == columns[0].levels
        elif isinstance(factor, Whole):
            suits = len(term.factors) == 1 and not isinstance(columns[0], Numeric | Categories)
        else:
            suits = bool(columns) and all(isinstance(c, Numeric | Vector) for c in columns)
        if not suits:
            return False
    return bool(term.factors)


def _typical(column: Column) -> Any:
    """What a column might read in one row."""
    if isinstance(column, Numeric | Vector):
        return np.array([column.fill])
    if isinstance(column, Categories):
        return np.zeros(1, np.int32)
    if isinstance(column, SparseVector):
        _require(column.indices.min() >= 0, "an index is negative")
    return Sparse(Categorical(np.full(1, -1), column.n_columns).to_sparse())


def _require(holds: Any, complaint: str) -> None:
    if not holds:
        raise ValueError(complaint)
