"""Whether the parts of a model that came from a file fit together."""

import math
from typing import Any

import numpy as np

from linsep.model.average_row import AverageRow, bags, outside_bags
from linsep.model.covariance import Covariance
from linsep.model.estimates import Estimates
from linsep.model.file.documents import UnknownPart
from linsep.model.fitted import Fitted
from linsep.model.gaussian_rules import NaiveBayesRule, QuadraticRule
from linsep.model.links import CONDITIONAL_LINK, LINKS, MULTILABEL_LINK, ORDINAL_LINK
from linsep.model.recipe.columns import (
    LARGEST_INDEX,
    MISSING_LEVEL,
    Categories,
    Numeric,
    SparseVector,
    Vector,
)
from linsep.model.recipe.expressions import Among, Expression, column_of, is_condition, operands_in
from linsep.model.recipe.local_bases import Pooled
from linsep.model.recipe.recipe import Column, Recipe
from linsep.model.recipe.terms import MOST_CELLS, Indicators, LocalBasis, Term, Values, Whole
from linsep.model.record import SCORE, Bins
from linsep.model.rules import LinearRule, Rule
from linsep.model.settings import Settings


def check_model(model: Fitted, n_bytes: int) -> None:
    """Raise ValueError if they do not. Each design column takes up some of the `n_bytes`."""
    recipe, n_classes = model.recipe, len(model.classes)
    _check_record(model)
    _check_settings(model.settings)
    _check_recipe(recipe)
    _require(recipe.n_columns <= n_bytes, "it claims more features than it holds")
    has_one_score = n_classes == 2 or getattr(model.rule, "link", None) == ORDINAL_LINK
    n_scores = 1 if has_one_score and not model.is_multilabel else n_classes
    _check_rule(model.rule, n_classes, n_scores, recipe.n_columns)
    _check_decisions(model)
    _check_link(model)
    if getattr(model.rule, "spacings", None) is not None:
        n_classes = 2  # as far as shapes go, since ordered classes share one score
    if model.training.average_row is not None:
        _check_average_row(model.training.average_row, recipe, n_scores)
    if model.training.bins is not None:
        _check_bins(model.training.bins, recipe)
    if (record := model.recalibration) is not None:
        fits = _is_finite(np.array(record.intercepts), n_scores) and 0 < record.slope < math.inf
        _require(fits and not (model.estimates or model.posterior), "its recalibration is amiss")
    if model.posterior is not None:
        _check_posterior(model.posterior, model.without_missing_shifts().rule)
    _check_random_terms(model)
    if model.estimates is not None:
        _require(type(model.rule) is LinearRule, "its scores have no standard errors")
        complete = model.without_missing_shifts()
        _check_estimates(model.estimates, n_classes, complete.recipe.n_columns)


def _check_random_terms(model: Fitted) -> None:
    marks = [term.is_random for term in model.without_missing_shifts().recipe.terms]
    estimates = model.estimates
    if estimates is None or (variances := estimates.variances) is None:
        is_updated = model.recalibration is not None and marks == sorted(marks)
        _require(is_updated or not any(marks), "its random intercepts lack their variances")
        return
    arrays = variances.std_dev, variances.std_error
    fits = all(_is_finite(array, sum(marks)) and (array >= 0).all() for array in arrays)
    fits &= any(marks) and marks == sorted(marks) and len(model.classes) == 2
    fits &= estimates.covariance is not None and bool((estimates.covariance.diagonal >= 0).all())
    _require(fits, "its random intercepts are amiss")


def _check_record(model: Fitted) -> None:
    n_classes, training, reading = len(model.classes), model.training, model.reading
    _require(len(training.class_weights) == n_classes, "the classes' weights are amiss")
    _require(np.isfinite(training.class_weights).all(), "the classes' weights are not finite")
    _require(len(reading.columns) == len(reading.types), "columns lack their types")
    _require(reading.decimal in (None, ".", ","), "the decimal mark is unknown")
    if (choice := model.route) and choice.is_penalised:
        _require(choice.penalty in ("l2", "l1", "elasticnet"), "the penalty is unknown")
        _require((choice.C or 0) > 0 and 0 <= choice.l1_ratio <= 1, "the penalty is amiss")
    threshold = model.threshold
    _require(threshold is None or (n_classes == 2 and 0 < threshold < 1), "a threshold is amiss")


def _check_settings(settings: Settings) -> None:
    """Only a refit reads them. Their words are left to it, since a later release may know more."""
    text = settings.text_options
    fits = all(count is None or 0 < count <= 2**31 for count in (text.min_df, text.n_features))
    fits &= all(len(ends or ()) in (0, 2) for ends in (text.ngram_range, text.char_ngram_range))
    _require(fits and settings.random_state >= 0, "its settings are amiss")


def _check_decisions(model: Fitted) -> None:
    rule, thresholds, least = model.rule, model.label_thresholds, model.abstain_below
    _require(least is None or 0 <= least <= 1, "the threshold of abstaining is amiss")
    has_labels = getattr(rule, "link", None) == MULTILABEL_LINK
    _require(type(rule) is LinearRule or not has_labels, "its labels are amiss")
    _require(model.is_multilabel == has_labels == (thresholds is not None), "its labels are amiss")
    if thresholds is not None:
        fits = _is_finite(thresholds, len(model.classes)) and (abs(thresholds - 0.5) < 0.5).all()
        others = least, model.threshold, model.estimates, model.posterior, model.recipe.offset
        _require(fits and all(other is None for other in others), "its thresholds are amiss")


def _check_recipe(recipe: Recipe) -> None:
    classes = recipe.target.classes
    _require(len({type(label) for label in classes}) == 1, "the classes are of different types")
    _require(2 <= len(classes) == len({*recipe.target.class_names}), "classes repeat or are few")
    _require(len(recipe.inputs) == len(recipe.columns), "a column is there twice")
    _require(all(map(_is_sound, recipe.columns)), "a column's numbers are amiss")
    _check_derived(recipe)
    _require(all(_suits(term, recipe) for term in recipe.terms), "a term does not suit its column")
    if recipe.offset is not None:
        _require(_is_numeric(recipe.offset, recipe), "the offset is amiss")


def _check_derived(recipe: Recipe) -> None:
    names = [*recipe.inputs, *(each.column.name for each in recipe.derived)]
    _require(len(names) == len(set(names)), "a column is there twice")
    for each in recipe.derived:
        column, expression = each.column, each.expression
        suits = column.boolean if is_condition(expression) else isinstance(expression, str)
        if each.bands:
            suits = not column.boolean and {*column.levels} <= {*each.bands, MISSING_LEVEL}
        _require(suits and _is_sound(column) and _is_numeric(expression, recipe), "a term is amiss")
    if (condition := recipe.target.condition) is not None:
        is_sound = is_condition(condition) and operands_in(condition) and not recipe.target.counts
        _require(is_sound, "the outcome is amiss")


def _is_sound(column: Column) -> bool:
    match column:
        case Numeric():
            return math.isfinite(column.fill)
        case Vector():
            return column.n_columns > 0 and _is_finite(column.fill, column.n_columns)
        case Categories():
            n_levels = len(set(column.levels))
            return n_levels > 0 and _is_finite(column.shares, n_levels)
        case SparseVector():
            return column.n_columns > 0 and _are_places(column.indices, LARGEST_INDEX + 1)
    for view in column.views:
        if view.bag.vocabulary is not None:
            view.bag.vocabulary.spelling.tobytes().decode()  # which must not fail later
    scales = (view.weights.scale for view in column.views)
    return column.n_columns > 0 and all(s is None or _is_finite(s, len(s)) for s in scales)


def _suits(term: Term, recipe: Recipe) -> bool:
    for factor in term.factors:
        if isinstance(factor, Values):
            suits = bool(factor.names) and all(_is_numeric(e, recipe) for e in factor.expressions)
        elif isinstance(factor, Indicators):
            suits = factor.first in (0, 1) and factor.levels == recipe.column(factor.column).levels
        elif isinstance(factor, Pooled):
            levels = recipe.column(factor.column).levels
            suits = factor.levels == tuple(levels[c] for c in factor.codes if c < len(levels))
            suits = suits and len(factor.codes) == len(factor.levels)
        elif isinstance(factor, LocalBasis):
            suits = _is_numeric(factor.expression, recipe) and len(term.factors) <= 2
            suits = suits and all(isinstance(recipe.column(n), Numeric) for n in factor.variables)
        elif isinstance(factor, Whole):
            is_plain = isinstance(recipe.column(factor.column), Numeric | Categories)
            suits = len(term.factors) == 1 and not is_plain
        else:
            suits = isinstance(recipe.column(factor.column), Numeric | Vector | Categories)
        if not suits:
            return False
    if term.cells is None:
        return bool(term.factors) and not term.is_random
    are_levels = bool(term.factors) and all(isinstance(f, Indicators) for f in term.factors)
    n_cells = math.prod(term.widths)
    is_numbered = n_cells <= MOST_CELLS and _are_places(term.cells, n_cells)
    return are_levels and is_numbered and len(term.cells) > 0


def _is_numeric(expression: Expression, recipe: Recipe) -> bool:
    operands = operands_in(expression)
    for operand in operands:
        column = recipe.column(column_of(operand))
        is_test = isinstance(column, Categories) and (column.boolean or isinstance(operand, Among))
        if not (is_test or isinstance(column, Numeric)) or column.name not in recipe.inputs:
            return False
    return bool(operands)


def _check_rule(rule: Rule, n_classes: int, n_scores: int, n_columns: int) -> None:
    """Compiled loops trust these shapes."""
    if isinstance(rule, LinearRule):
        if rule.link not in (None, ORDINAL_LINK, *LINKS):
            raise UnknownPart(f"the link {rule.link!r:.40}")
        fits = _is_finite(rule.coef, n_scores, n_columns) and _is_finite(rule.intercept, n_scores)
        fits = fits and math.isfinite(rule.inverse_temperature)
    elif isinstance(rule, NaiveBayesRule):
        _check_rule(rule.linear, n_classes, n_scores, n_columns)
        shape = n_classes, len(rule.numeric)
        fits = _is_finite(rule.mean, *shape) and _is_finite(rule.variance, *shape)
        fits = fits and _are_places(rule.numeric, n_columns) and bool((rule.variance >= 0).all())
    else:
        assert isinstance(rule, QuadraticRule)
        by_class = [rule.mean] if rule.precision is None else [rule.mean, rule.precision]
        fits = (
            all(_is_finite(array, n_classes, n_columns) for array in by_class)
            and _is_finite(rule.origin, n_columns)
            and _is_finite(rule.constant, n_classes)
            and len(rule.factors) == n_classes
            and all(_is_finite(factor, n_columns, factor.shape[-1]) for factor in rule.factors)
        )
    _require(fits, "its parameters are not finite, or do not fit its columns and classes")


def _check_link(model: Fitted) -> None:
    """Ordered classes and matched sets each need their link, and what goes with it."""
    rule, target, n_classes = model.rule, model.recipe.target, len(model.classes)
    link, spacings = (rule.link, rule.spacings) if isinstance(rule, LinearRule) else (None, None)
    fits = (link == ORDINAL_LINK) == (spacings is not None)
    if spacings is not None:
        fits = fits and _is_finite(spacings, n_classes - 2) and bool((spacings > 0).all())
    estimated = model.estimates.covariance if model.estimates else None
    for covariance in filter(None, [model.posterior, estimated]):
        extra, rank = covariance.extra, covariance.factor.shape[-1]
        fits = fits and (extra is None) == (spacings is None)
        fits = fits and (extra is None or _is_finite(extra, n_classes - 2, rank))
    _require(fits, "its thresholds are amiss")
    has_one_score = n_classes == 2 or spacings is not None
    _require(model.recipe.offset is None or has_one_score, "the offset is amiss")
    fits = (link == CONDITIONAL_LINK) == bool(target.sets)
    _require(fits and not (target.sets and (n_classes > 2 or target.counts)), "its sets are amiss")


def _check_average_row(average: AverageRow, recipe: Recipe, n_scores: int) -> None:
    n_columns = int(outside_bags(recipe).sum())
    fits = all(_is_finite(a, n_columns) for a in (average.mean, average.deviation, average.known))
    fits = fits and _is_finite(average.bag_scores, len(bags(recipe)), n_scores)
    if average.importance is not None:
        fits = fits and _is_finite(average.importance, len(recipe.terms), n_scores)
    _require(fits, "its average row is amiss")


def _check_estimates(estimates: Estimates, n_classes: int, n_columns: int) -> None:
    shape = n_columns + 1, n_classes - 1
    free, separated, covariance = estimates.free, estimates.separated, estimates.covariance
    tables = [separated, estimates.limits]
    if profile := estimates.profile:
        tables += [array for array in (profile.low, profile.high, profile.z) if array is not None]
    fits = free.dtype == separated.dtype == bool and free.shape == shape[:1]
    if estimates.at_bound is not None:
        fits &= estimates.at_bound.dtype == bool and estimates.at_bound.shape == shape[:1]
        fits &= n_classes == 2
    if covariance:
        fits &= _is_finite(covariance.factor, *shape, covariance.factor.shape[-1])
        fits &= _is_finite(covariance.diagonal, shape[0])
    statistics = estimates.statistics
    fits &= statistics.lr_p_value is None or None not in (statistics.lr_df, statistics.lr_statistic)
    fits &= estimates.df is None or 0 < estimates.df < 2**53
    _require(fits and all(t.shape == shape for t in tables), "its standard errors are amiss")


def _check_bins(bins: Bins, recipe: Recipe) -> None:
    n_rows, n_edges = len(bins.names), bins.edges.shape[-1] if bins.edges.ndim else 0
    fits = _is_finite(bins.edges, n_rows, n_edges) and _is_finite(bins.shares, n_rows, n_edges + 1)
    fits = fits and _is_finite(bins.missing, len(recipe.columns))
    fits = fits and all(((each >= 0) & (each <= 1)).all() for each in (bins.shares, bins.missing))
    fits = fits and bool((bins.edges[:, 1:] >= bins.edges[:, :-1]).all())
    fits = fits and _are_places(bins.common, recipe.n_columns)
    _require(fits and {SCORE, *recipe.inputs}.issuperset(bins.names), "its bins are amiss")


def _check_posterior(posterior: Covariance, rule: Rule) -> None:
    shape = rule.shape if type(rule) is LinearRule else ()
    fits = bool(shape) and _is_finite(posterior.factor, *shape, *posterior.factor.shape[2:3])
    diagonal = posterior.diagonal
    fits = fits and posterior.factor.ndim == 3 and diagonal.ndim in (1, 2)
    fits = fits and _is_finite(diagonal, *shape[: diagonal.ndim])
    _require(fits and bool((diagonal >= 0).all()), "its posterior is amiss")


def _is_finite(array: np.ndarray, *shape: int) -> bool:
    is_float = array.dtype in (np.float32, np.float64)
    return is_float and array.shape == shape and bool(np.isfinite(array).all())


def _are_places(array: np.ndarray, size: int) -> bool:
    """Whether these are rising indices below `size`."""
    is_indices = array.dtype.kind == "i" and array.ndim == 1
    return is_indices and bool((np.diff(array.astype(np.int64), prepend=-1, append=size) > 0).all())


def _require(holds: Any, complaint: str) -> None:
    if not holds:
        raise ValueError(complaint)
