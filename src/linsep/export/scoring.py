"""A recipe and a rule, folded into arithmetic on the raw columns."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, reduce
from itertools import product
from typing import cast

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.export.arithmetic import Curve, Lookup, Match, Node, Points, Scoring, Sum, apply
from linsep.export.inputs import Input
from linsep.export.links import class_scores
from linsep.export.local_terms import LocalTerms
from linsep.export.translation import Translator
from linsep.inference.scorecard import Scorecard, reason_names
from linsep.model.fitted import Fitted
from linsep.model.gaussian_rules import NaiveBayesRule, QuadraticRule
from linsep.model.links import CONDITIONAL_LINK, MULTILABEL_LINK, logit
from linsep.model.reading import ColumnType
from linsep.model.recipe.columns import MISSING_LEVEL, Categories, Numeric, Vector
from linsep.model.recipe.expressions import Call, Expression, Piecewise, variables_in
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import Factor, Indicators, IsMissing, LocalBasis, Term, Values, Whole
from linsep.model.rules import LinearRule, Rule
from linsep.readers import Reading

# A feature of exp(-230) = 1e-100 adds nothing to a score, and PostgreSQL raises an error when a
# product of smaller ones underflows.
_LEAST_EXPONENT = -230.0
_MOST_QUADRATIC_WEIGHTS = 100_000
_LARGEST_WHOLE_DOUBLE = 2**53
_GIVE_LOG_ODDS = ("logit", CONDITIONAL_LINK, MULTILABEL_LINK)
_NO_FILE = "the data"


def scoring_of(model: Fitted, card: Scorecard | None = None, n_reasons: int = 0) -> Scoring:
    recipe, threshold = model.recipe, model.threshold
    inputs = tuple(_inputs(recipe, model.reading, model.training.origin != _NO_FILE))
    features = _Features(recipe)
    scores = _scores(features, model.rule)
    if len(recipe.target.classes) == 2 and not model.is_multilabel:
        scores = [0.0, scores[0] if len(scores) == 1 else apply("-", scores[1], scores[0])]
    points = None if card is None else _points(features, card, n_reasons)
    cut = 0.0 if threshold is None else math.log(threshold / (1 - threshold))
    # A cell that is infinite or unreadable must not hide behind a cap or a weight of 0.
    cells = (node for each in inputs for node in features.cells_of(each.name))
    guards = tuple(node for node in (*cells, *features.guards) if node not in features.summands)
    stages = [tuple(map(features.code, features.derived)), *features.local.stages]
    if isinstance(model.rule, LinearRule) and model.rule.link not in _GIVE_LOG_ODDS:
        linear = scores[-1]
        stages.append((linear,))
        scores, guards = class_scores(model.rule, linear), (*guards, linear)
    thresholds = model.label_thresholds
    label_cuts = None if thresholds is None else tuple(logit(thresholds).tolist())
    return Scoring(
        inputs,
        recipe.target,
        tuple(scores),
        guards,
        cut,
        tuple(filter(None, stages)),
        points,
        label_cuts,
        model.abstain_below,
    )


def _inputs(recipe: Recipe, reading: Reading, is_from_file: bool) -> Iterator[Input]:
    factors = (factor for term in recipe.terms for factor in term.factors)
    tested = {
        name for f in factors if not isinstance(f, Indicators | LocalBasis) for name in f.variables
    }
    for expression in (recipe.offset or 0.0, *(each.expression for each in recipe.derived)):
        tested.update(variables_in(expression))
    types = reading.column_types
    for column in recipe.columns:
        if not isinstance(column, Numeric | Categories | Vector):
            raise InputError(
                f"SQL and ONNX cannot express the {column.kind} column {column.name!r}. "
                "Export the model as JSON, or predict with linsep."
            )
        has_level = isinstance(column, Categories) and MISSING_LEVEL in column.levels
        stored = types.get(column.name, ColumnType("text"))
        yield Input(column, stored, reading, is_from_file, has_level or column.name in tested)


class _Features(Translator):
    """The recipe's design columns as nodes."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        # If one of these is not finite, neither is a score.
        self.summands: set[Node] = set()
        self.numbers = cache(self._numbers)
        self.local = LocalTerms(self)

    def linear(self, coef: Array, constant: float) -> Sum:
        """Return coef · design + constant."""
        pairs = [
            pair
            for position, span in enumerate(self.recipe.spans)
            for pair in self._weighted(position, coef[span])
        ]
        self.summands.update(node for _, node in pairs)
        return Sum(constant, _with_curves_added(pairs))

    def _weighted(self, position: int, coef: Array) -> Iterator[tuple[float, Node]]:
        """Split a term by its numeric factors: each product of those has a table over levels."""
        if self.recipe.terms[position].cells is not None:
            yield 1.0, self._by_cell(self.recipe.terms[position], coef)
            return
        factors = self.recipe.terms[position].factors
        if self.recipe.terms[position].is_local:
            yield from ((1.0, node) for node in self.local.summands(factors, coef))
            return
        levelled = [factor for factor in factors if isinstance(factor, Indicators)]
        tables = coef.reshape([self._width(factor) for factor in factors], order="F")
        axes = [axis for axis, factor in enumerate(factors) if isinstance(factor, Indicators)]
        tables = np.moveaxis(tables, axes, range(len(axes)))
        for axis, factor in enumerate(levelled):
            tables = self.with_every_level(tables, axis, factor)
        tables = tables.reshape(*tables.shape[: len(axes)], -1)
        codes = tuple(self.code(factor.column) for factor in levelled)
        for place, number in enumerate(self.numbers(position)):
            if not (table := tables[..., place]).any():
                continue
            if codes:
                yield 1.0, _product([Lookup(codes, table), *number])
            else:
                yield float(table), _product(number)

    def _by_cell(self, term: Term, coef: Array) -> Node:
        """Number the combinations of codes, which include those of unseen and missing levels."""
        digits, keys, stride = [], np.zeros(len(coef)), 1.0
        factors = cast(tuple[Indicators, ...], term.factors)
        for factor, places in zip(factors, term.cell_places(), strict=True):
            digits.append((stride, self.code(factor.column)))
            keys += stride * (places + factor.first)
            stride *= len(factor.levels) + 2
        if stride > _LARGEST_WHOLE_DOUBLE:
            raise InputError(f"SQL and ONNX cannot number the combinations of {term.label}.")
        return Match(Sum(0.0, digits), dict(zip(keys.tolist(), coef.tolist(), strict=True)), 0.0)

    def _width(self, factor: Factor) -> int:
        if not isinstance(factor, Whole):
            return len(factor.names)
        return len(self.recipe.column(factor.column).fill)

    def _numbers(self, position: int) -> list[tuple[Node, ...]]:
        """Each product of a term's numeric factors: none, or one node."""
        factors = [f for f in self.recipe.terms[position].factors if not isinstance(f, Indicators)]
        products = product(*map(self._factor, factors))
        return [(_product(parts),) if parts else () for parts in products]

    def _factor(self, factor: Factor) -> list[Node]:
        if isinstance(factor, Values):
            return [self.computed(_above_underflow(each)) for each in factor.expressions]
        assert not isinstance(factor, LocalBasis)
        column = self.recipe.column(factor.column)
        indices = range(column.n_columns if isinstance(column, Vector) else 1)
        if isinstance(factor, IsMissing):
            missing = [(1.0, self.is_missing(factor.column, i)) for i in indices]
            return [missing[0][1] if len(missing) == 1 else apply("min", Sum(0.0, missing), 1.0)]
        return [self.filled(factor.column, index) for index in indices]

    def unless_missing(self, column: int) -> tuple[Node, Sequence[Node]]:
        """Return a numeric design column, and whether each of its cells is left missing."""
        position = next(i for i, span in enumerate(self.recipe.spans) if column < span.stop)
        term = self.recipe.terms[position]
        place = column - self.recipe.spans[position].start
        missing = [
            self.is_missing(name, 0 if term.whole is None else place) for name in term.variables
        ]
        return self.numbers(position)[place][0], missing if self.recipe.missing == "keep" else ()


def _scores(features: _Features, rule: Rule) -> list[Node]:
    if isinstance(rule, QuadraticRule):
        return _quadratic(features, rule)
    if isinstance(rule, NaiveBayesRule):
        return _naive_bayes(features, rule)
    assert isinstance(rule, LinearRule)
    rule, offset = rule.tempered(), features.recipe.offset
    scores = map(features.linear, rule.coef, rule.intercept)
    return [s if offset is None else apply("+", s, features.computed(offset)) for s in scores]


def _points(features: _Features, card: Scorecard, n_reasons: int) -> Points:
    terms = []
    for term, table in zip(card.recipe.terms, card.points, strict=True):
        places = [
            features.is_missing(f.column)
            if isinstance(f, IsMissing)
            else features.local.choices(f)[0].place
            for f in term.factors
        ]
        # A card has one bin for unseen levels and missing values, which have a code each.
        padding = [(0, int(isinstance(factor, Indicators))) for factor in term.factors]
        terms.append((term.label, Lookup(tuple(places), np.pad(table, padding, "edge"))))
    return Points(card.base, terms, reason_names(n_reasons))


def _quadratic(features: _Features, rule: QuadraticRule) -> list[Node]:
    if rule.precision is not None or sum(f.size for f in rule.factors) > _MOST_QUADRATIC_WEIGHTS:
        raise InputError(
            "SQL and ONNX cannot express QDA with this many features for its rows and classes. "
            "Export the model as JSON, or fit model='lda'."
        )
    return [
        Sum(constant, [(-0.5, _square(features.linear(axis, -mean @ axis))) for axis in factor.T])
        for mean, factor, constant in zip(rule.mean, rule.factors, rule.constant, strict=True)
    ]


def _naive_bayes(features: _Features, rule: NaiveBayesRule) -> list[Node]:
    numbers = [features.unless_missing(column) for column in rule.numeric]
    linear = _scores(features, rule.linear)
    scores: list[Node] = []
    for k, score in enumerate([0.0, *linear] if len(linear) == 1 else linear):
        pairs = [(1.0, score)]
        for (x, missing), mean, variance in zip(
            numbers, rule.mean[k], rule.variance[k], strict=True
        ):
            if variance > 0:
                distance = [(1 / variance, _square(apply("-", x, mean)))]
                term: Node = Sum(math.log(2 * math.pi * variance), distance)
                for is_missing in missing:
                    term = apply("*", apply("-", 1.0, is_missing), term)
                pairs.append((-0.5, term))
        scores.append(Sum(0.0, pairs))
    return scores


def _with_curves_added(pairs: Sequence[tuple[float, Node]]) -> list[tuple[float, Node]]:
    """The weighted columns of a spline add up to one curve on the same knots."""
    others: list[tuple[float, Node]] = []
    curves = defaultdict(list)
    for weight, node in pairs:
        if isinstance(node, Curve):
            key = node.argument, node.shape.knots, len(node.shape.pieces[0])
            curves[key].append(weight * np.array(node.shape.pieces))
        else:
            others.append((weight, node))
    for (argument, knots, _), tables in curves.items():
        pieces = tuple(map(tuple, np.sum(tables, axis=0).tolist()))
        others.append((1.0, Curve(argument, Piecewise(0.0, knots, pieces))))
    return others


def _above_underflow(expression: Expression) -> Expression:
    if isinstance(expression, Call) and expression.function == "exp":
        return Call("exp", (Call("max", (*expression.arguments, _LEAST_EXPONENT)),))
    return expression


def _product(parts: Sequence[Node]) -> Node:
    return reduce(lambda a, b: apply("*", a, b), parts)


def _square(x: Node) -> Node:
    return apply("^", x, 2.0)
