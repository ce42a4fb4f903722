"""The probabilities of one row, at a cost that follows its own features."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from operator import mul
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError, NotFiniteError
from linsep.base.notices import Notice
from linsep.base.row_errors import RowError
from linsep.designs import Dense
from linsep.model.fitted import Fitted
from linsep.model.gaussian_rules import NaiveBayesRule, QuadraticRule, as_log_odds, linear_part
from linsep.model.links import LOGIT, WithinSet
from linsep.model.recipe.columns import UNSEEN, Vector
from linsep.model.recipe.expressions import variables_in
from linsep.model.recipe.products import filled
from linsep.model.serving.cells import Row, RowReader, Unusual
from linsep.model.serving.factors import one_row
from linsep.model.serving.slopes import FEWEST_SLOPES, Slopes, plain_slopes
from linsep.model.serving.terms import RowTerms
from linsep.model.serving.text import DocumentFeatures, Entries
from linsep.model.text.column import TextColumn
from linsep.model.text.documents import Matcher
from linsep.model.unusual import unusual_notice

# Gives the entries of a span of a text or vector column, from what the span reads.
Part = tuple[Callable[[Any], Entries], slice]
Adder = Callable[[Any, Array], None]

_FIRST_DOCUMENT = "[[Café]]"  # beyond ASCII, and marked as templates need


class RowScorer:
    """With `compiled`, Numba scores n-grams, and has compiled by the time that this is made.

    Without a `matcher`, regular expressions are refused.
    """

    def __init__(
        self, model: Fitted, compiled: bool = False, matcher: Matcher | None = None
    ) -> None:
        self._matcher = matcher
        self._recipe, self._rule = recipe, rule = model.recipe, model.rule
        self._reader, self._terms = RowReader(recipe, model.reading), RowTerms(recipe)
        self._link, self._notice = rule.inverse_link, cache(partial(unusual_notice, recipe))
        self._sources = tuple({n for d in recipe.derived for n in variables_in(d.expression)})
        # Each text or vector column, the function that gives what its parts read, and those parts.
        self._wholes = [
            (term.whole, *self._parts_of(recipe.column(term.whole), span))
            for term, span in recipe.placed_terms
            if term.whole is not None
        ]
        self._scores: Callable[[RowTerms, dict[str, Any], bool], Any] = self._linear_scores
        # A product with ones is the quickest sum.
        self._ones = np.ones(_n_scores(model))
        self._slopes: Slopes | None = None
        if isinstance(rule, QuadraticRule):
            self._scores = partial(self._quadratic_scores, rule)
            return
        linear = linear_part(rule)
        self._by_feature, self._intercept = linear.coef.T, linear.intercept.astype(float)
        self._averages = {
            start: shares @ self._by_feature[start : start + len(shares)]
            for start, shares in self._terms.averages.items()
        }
        if isinstance(rule, NaiveBayesRule):
            self._gaussian_of = {place: j for j, place in enumerate(rule.numeric.tolist())}
            self._scores = partial(self._naive_bayes_scores, rule)
            return
        self._adders = [
            (name, views, self._adders_of(recipe.column(name), parts, compiled))
            for name, views, parts in self._wholes
        ]
        if len(places := plain_slopes(model)) >= FEWEST_SLOPES:
            self._slopes = Slopes(model, places, self._by_feature)
            self._others = RowReader(recipe, model.reading, places), RowTerms(recipe, places.keys())
        if len(self._intercept) == 1 and not self._wholes:
            # One score of a few terms is summed in less time than NumPy takes to make an array.
            self._weight_at = np.ascontiguousarray(linear.coef[0], float).data.__getitem__
            self._scores = self._single_score

    def proba(self, row: Row, unusual: Unusual) -> Array:
        """Add what is unusual about the row to the empty list `unusual`."""
        if self._recipe.target.sets:
            return self.proba_of_each([row], unusual)[0]
        scores = self.scores(row, unusual)
        if type(scores) is float or len(scores) == 1:
            return self._link.of_score(scores if type(scores) is float else scores.item())
        if self._link is LOGIT:
            # `Logit.proba` in place, in half the time.
            scores -= scores.item(scores.argmax())
            np.exp(scores, scores)
            scores /= scores.dot(self._ones)
            return scores
        return self._link.proba(scores[np.newaxis])[0]

    def proba_of_each(self, rows: Sequence[Row], unusual: Unusual) -> Array:
        if not self._recipe.target.sets:
            proba = np.array(_each(self.proba, rows, unusual))
            return proba.reshape(len(rows), len(self._recipe.target.classes))
        numbers: dict[tuple[str, ...], int] = {}
        keys = _each(self._reader.set_of, rows, unusual)
        sets = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)
        return WithinSet.chances(np.reshape(_each(self.scores, rows, unusual), (-1, 1)), sets)

    def notices(self, unusual: Unusual) -> list[Notice]:
        return [notice for each in dict.fromkeys(unusual) if (notice := self._notice(*each))]

    def scores(self, row: Row, unusual: Unusual) -> Any:
        """Return what goes into the link: an array, or a float in place of an array of one."""
        recipe, of_slopes = self._recipe, self._slopes.scores(row) if self._slopes else None
        reader, terms = (self._reader, self._terms) if of_slopes is None else self._others
        values = reader.read(row, unusual)
        if recipe.derived:
            self._derive(values, unusual)
        scores = self._scores(terms, values, bool(unusual))
        if of_slopes is not None:
            scores += of_slopes.item() if type(scores) is float else of_slopes
        if recipe.offset is not None:
            offsets: Any = recipe.offsets(one_row(values, variables_in(recipe.offset)))
            scores += offsets.item()
        if self._rule.inverse_temperature != 1:
            scores *= self._rule.inverse_temperature
        if not math.isfinite(scores if type(scores) is float else scores.dot(self._ones)):
            raise NotFiniteError
        return scores

    def warm_up(self) -> None:
        """Do now what a first row would wait for: build tables, and compile patterns."""
        for name, views, parts in self._wholes:
            if isinstance(self._recipe.column(name), TextColumn):
                for (entries, _), view in zip(parts, views(_FIRST_DOCUMENT), strict=True):
                    entries(view)
        with suppress(InputError):
            self.scores(dict.fromkeys(self._recipe.prediction_inputs), [])

    def _derive(self, values: dict[str, Any], unusual: Unusual) -> None:
        for name, codes in self._recipe.derive(one_row(values, self._sources)).items():
            values[name] = code = codes.item()
            if code == self._recipe.column(name).code(None):
                unusual.append(("missing", name))
            elif code == UNSEEN:
                unusual.append(("unseen-level", name))

    def _single_score(self, terms: RowTerms, values: dict[str, Any], is_unusual: bool) -> Any:
        if terms.is_empty:
            return self._intercept.item()
        places, amounts, averaged = terms.entries(values, is_unusual)
        score = sum(map(mul, amounts, map(self._weight_at, places)), self._intercept.item())
        for start in averaged:
            score += self._averages[start].item()
        return score

    def _linear_scores(self, terms: RowTerms, values: dict[str, Any], is_unusual: bool) -> Any:
        if not terms.is_empty:
            places, amounts, averaged = terms.entries(values, is_unusual)
            scores = np.array(amounts, float).dot(_rows_at(self._by_feature, np.array(places, int)))
            scores += self._intercept
            for start in averaged:
                scores += self._averages[start]
        else:
            scores = self._intercept.copy()
        for name, views, adders in self._adders:
            for add, view in zip(adders, views(values[name]), strict=False):
                add(view, scores)
        return scores

    def _naive_bayes_scores(
        self, rule: NaiveBayesRule, terms: RowTerms, values: dict[str, Any], is_unusual: bool
    ) -> Array:
        places, amounts, averaged = self._entries(terms, values, is_unusual)
        numbers = np.zeros((1, len(rule.numeric)))
        for at, place in enumerate(places):
            if place in self._gaussian_of:
                numbers[0, self._gaussian_of[place]], amounts[at] = amounts[at], 0.0
        linear = np.array(amounts, float).dot(_rows_at(self._by_feature, np.array(places, int)))
        for start in averaged:
            linear += self._averages[start]
        with np.errstate(over="ignore", invalid="ignore"):
            return as_log_odds(rule.log_densities(Dense(numbers)))[0] + linear + self._intercept

    def _quadratic_scores(
        self, rule: QuadraticRule, terms: RowTerms, values: dict[str, Any], is_unusual: bool
    ) -> Array:
        """Every feature counts here, since each is measured from its class's mean."""
        places, amounts, averaged = self._entries(terms, values, is_unusual)
        features = np.zeros(self._recipe.n_columns)
        np.add.at(features, np.array(places, int), amounts)
        for start in averaged:
            shares = terms.averages[start]
            features[start : start + len(shares)] = shares
        with np.errstate(over="ignore", invalid="ignore"):
            return rule.scores(Dense(features[np.newaxis]))[0]

    def _entries(
        self, terms: RowTerms, values: dict[str, Any], is_unusual: bool
    ) -> tuple[list[int], list[float], list[int]]:
        """Return those of `RowTerms`, and those of text and vectors after them."""
        places, amounts, averaged = terms.entries(values, is_unusual)
        for name, views, parts in self._wholes:
            for (entries, span), view in zip(parts, views(values[name]), strict=True):
                columns, numbers = entries(view)
                places += (columns + span.start).tolist()
                amounts += numbers.tolist()
        return places, amounts, averaged

    def _parts_of(self, column: Any, span: slice) -> tuple[Callable[[Any], list], list[Part]]:
        if isinstance(column, TextColumn):
            features = DocumentFeatures(column, self._matcher)
            edges = [span.start + edge for edge in (*column.edges, column.n_columns)]
            spans = map(slice, edges, edges[1:])
            return features.views, list(zip(features.parts, spans, strict=False))
        if isinstance(column, Vector):
            fill = np.nan if self._recipe.missing == "keep" else column.fill
            everywhere = np.arange(column.n_columns)
            return _alone, [(lambda numbers: (everywhere, filled(numbers, fill)), span)]
        return _alone, [(lambda entries: entries, span)]

    def _adders_of(self, column: Any, parts: list[Part], compiled: bool) -> list[Adder]:
        tables = [self._by_feature[span] for _, span in parts]
        adders: list[Adder] = [
            partial(_add_entries, entries, table)
            for (entries, _), table in zip(parts, tables, strict=True)
        ]
        if compiled and isinstance(column, TextColumn):
            from linsep.model.serving.text_kernel import view_scorer

            for place, view in enumerate(column.views):
                if not view.bag.ngrams.stop_words:
                    adders[place] = view_scorer(view, np.ascontiguousarray(tables[place]))
        return adders


def _n_scores(model: Fitted) -> int:
    if isinstance(model.rule, QuadraticRule):
        return 1 if len(model.classes) == 2 else len(model.classes)
    return len(linear_part(model.rule).intercept)


def _each(function: Callable[[Row, Unusual], Any], rows: Sequence[Row], unusual: Unusual) -> list:
    results = []
    for place, row in enumerate(rows):
        own: Unusual = []
        try:
            results.append(function(row, own))
        except RowError as error:
            raise RowError(place, error.problem) from None
        unusual += own
    return results


def _alone(value: Any) -> list:
    return [value]


def _add_entries(entries: Callable[[Any], Entries], table: Array, view: Any, scores: Array) -> None:
    columns, values = entries(view)
    scores += values.dot(_rows_at(table, columns))


def _rows_at(table: Array, places: Array) -> Array:
    """`take` is the quicker, but first copies an array that is not in C order."""
    return table.take(places, 0) if table.flags.c_contiguous else table[places]
