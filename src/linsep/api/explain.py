"""Why a row got its score: each feature's share of it (SLP 5.7)."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from linsep.base.errors import InputError
from linsep.base.notices import Notice, warn
from linsep.classifiers.naive_bayes import NaiveBayesRule
from linsep.classifiers.rules import LinearRule, Rule
from linsep.data.designs import Array, Design
from linsep.data.readers.svmlight import SPARSE_ROWS
from linsep.features.columns import SparseVector
from linsep.features.recipe import Recipe
from linsep.features.text.column import ngram_mask
from linsep.inference.table import INTERCEPT

if TYPE_CHECKING:
    from linsep.api.model import Model

# Up to this many cells, a dense copy is quicker than importing SciPy.
_FEW_CELLS = 2**20


def explain(model: "Model", data: Any, **options: Any) -> pl.DataFrame:
    """Return the columns row, class, term, value and contribution.

    The contributions of one row and class add up to its score. The intercept comes first, and
    then the largest. See `Explanations` for the options.
    """
    explanations = Explanations(model, data, **options)
    shares = pl.concat([batch.shares for batch in explanations])
    warn(explanations.notices)
    return shares


def strongest(model: "Model", n: int = 10) -> pl.DataFrame:
    """Return the columns class, term and estimate: the largest coefficients in each one's favour.

    Among more than two classes, an estimate is measured from their mean. If there are n-grams,
    only they are ranked, since other columns have units.
    """
    _check_count(n, "n")
    coef, recipe = _linear_part(model.rule).coef, model.recipe
    is_binary = len(coef) == 1
    estimates = np.repeat(coef, 2, axis=0) if is_binary else coef - coef.mean(axis=0)
    ngrams = ngram_mask(recipe.texts, recipe.n_columns)
    rows = []
    for k, name in enumerate(recipe.target.class_names):
        favour = -estimates[k] if is_binary and k == 0 else estimates[k]
        columns = np.flatnonzero((favour > 0) & (ngrams if ngrams.any() else True))
        columns = columns[pl.Series(favour[columns]).arg_sort(descending=True)[:n].to_numpy()]
        rows += [(name, recipe.names[j], estimates[k, j]) for j in columns.tolist()]
    schema = {"class": pl.String, "term": pl.String, "estimate": pl.Float64}
    return pl.DataFrame(rows, schema, orient="row")


@dataclass(frozen=True)
class Explained:
    """A batch of rows, of which the first has the number `start`."""

    start: int
    frame: pl.DataFrame
    proba: Array
    shares: pl.DataFrame


class Explanations:
    """Explains a table one batch at a time. `notices` is whole after the last.

    Parameters
    ----------
    top : int, optional
        List this many features for each score, and sum the others into one line.
    contrast : bool
        Give each row one score: that of its predicted class, less that of the runner-up, which
        is named in the column `against`.
    centre : bool
        Measure numeric columns from their training means, which then go into the intercept.
    """

    def __init__(
        self,
        model: "Model",
        data: Any,
        top: int | None = None,
        contrast: bool = False,
        centre: bool = False,
        **options: Any,
    ) -> None:
        if top is not None:
            _check_count(top, "top")
        self.model, self.top, self.contrast = model, top, contrast
        self.linear = _linear_part(model.rule)
        self.origin = _means(model) if centre else np.zeros(model.recipe.n_columns)
        self.predictions = model.predictions(data, **options)

    @property
    def notices(self) -> list[Notice]:
        return self.predictions.notices

    def __iter__(self) -> Iterator[Explained]:
        start = 0
        for frame, design, offset in self.predictions.designs():
            proba = self.predictions.proba(design, offset)
            shares = self._named(self._largest(self._shares(design, offset, proba)), frame)
            yield Explained(start, frame, proba, shares.with_columns(pl.col("row") + start))
            start += frame.height

    def _shares(self, design: Design, offset: Array | None, proba: Array) -> pl.DataFrame:
        """The intercept has the column -2, and the offset -1."""
        linear, origin = self.linear, self.origin
        rows, columns, values, terms = _terms(self.model.rule, linear, design.centred(origin))
        values = values + origin[columns]
        n_rows, n_scores = design.shape[0], terms.shape[1]
        constants = {-2: np.tile(linear.intercept + linear.coef @ origin, (n_rows, 1))}
        if offset is not None:
            constants[-1] = np.broadcast_to(offset.reshape(n_rows, -1), (n_rows, n_scores))
        rows = np.concatenate([np.tile(np.arange(n_rows), len(constants)), rows])
        columns = np.concatenate([np.repeat(list(constants), n_rows), columns])
        values = np.concatenate([np.full(n_rows * len(constants), np.nan), values])
        terms = np.concatenate([*constants.values(), terms])
        if n_scores > 1 and self.model.settings.model == "naive-bayes":
            # What all classes share is the row's own likelihood, which favours none of them.
            terms -= terms.mean(axis=1, keepdims=True)
        if n_scores == 1:
            terms = terms * [0.0, 1.0] if self.contrast else terms
        entries = pl.DataFrame({"row": rows, "column": columns, "value": values}, nan_to_null=True)

        if self.contrast:
            predicted = self.model.decide(proba)
            rival = np.where(np.arange(proba.shape[1]) == predicted[:, None], -1, proba).argmax(1)
            each, predicted, rival = np.arange(len(rows)), predicted[rows], rival[rows]
            gap = terms[each, predicted] - terms[each, rival]
            parts = [{"class": predicted, "against": rival, "contribution": gap}]
        else:
            codes = [1] if n_scores == 1 else range(n_scores)
            pairs = zip(codes, terms.T, strict=True)
            parts = [{"class": np.full(len(rows), k), "contribution": share} for k, share in pairs]
        shares = pl.concat(entries.hstack(pl.DataFrame(part)) for part in parts)
        return shares.filter((pl.col("contribution") != 0) | (pl.col("column") < 0))

    def _largest(self, shares: pl.DataFrame) -> pl.DataFrame:
        """Order the shares. A line for those beyond the top has their count in `n_others`."""
        score = [name for name in ("row", "class", "against") if name in shares]
        column, size = pl.col("column"), pl.col("contribution").abs()
        # Few and narrow keys sort fastest. A row has only one score if there is an "against".
        number = (pl.col("row") * len(self.model.classes) + pl.col("class")).cast(pl.UInt32)
        size = pl.when(column < 0).then(np.inf).otherwise(size)
        shares = shares.sort(number, -size, column.cast(pl.Int32))
        shares = shares.with_columns(n_others=pl.lit(None, pl.UInt32))
        if self.top is None:
            return shares
        is_beyond = shares.select((column >= 0).cum_sum().over(score) > self.top).to_series()
        totals = pl.col("contribution").sum(), pl.len().alias("n_others")
        others = shares.filter(is_beyond).group_by(score).agg(*totals)
        joined = pl.concat([shares.filter(~is_beyond), others], how="diagonal")
        return joined.sort(score, maintain_order=True)

    def _named(self, shares: pl.DataFrame, frame: pl.DataFrame) -> pl.DataFrame:
        recipe = self.model.recipe
        columns = shares["column"].drop_nulls().unique().sort()
        constants = "(Intercept at the means)" if self.origin.any() else INTERCEPT, "(offset)"
        n_constants = columns.search_sorted(0)
        names = [constants[j] for j in columns[:n_constants]]
        names += _names(recipe, columns[n_constants:].to_numpy())
        term = shares["column"].replace_strict(columns, pl.Series(names, dtype=pl.String))
        hashed = {
            (row, start + column): name
            for start, text in recipe.texts.items()
            for (row, column), name in text.hashed_names(frame[text.name]).items()
        }
        if hashed:
            places = shares.select("row", "column").iter_rows()
            term = pl.Series([hashed.get(at, name) for at, name in zip(places, term, strict=True)])
        classes = pl.Series(recipe.target.class_names)
        return shares.select(
            "row",
            *(classes.gather(shares[c]).alias(c) for c in ("class", "against") if c in shares),
            pl.coalesce(term.cast(pl.String), pl.format("({} more)", "n_others")).alias("term"),
            "value",
            "contribution",
        )


def _names(recipe: Recipe, columns: Array) -> list[str]:
    """Name columns that are in increasing order. A text's are far quicker all at once."""
    names: list[str] = []
    for start, text in recipe.texts.items():
        names += [recipe.names[j] for j in columns[len(names) : columns.searchsorted(start)]]
        names += text.ngram_names(columns - start)
    return names + [recipe.names[j] for j in columns[len(names) :]]


def _terms(rule: Rule, linear: LinearRule, design: Design) -> tuple[Array, Array, Array, Array]:
    """Return the row, column and value of each feature that is present, and its term by score."""
    if design.shape[0] * design.shape[1] <= _FEW_CELLS:
        dense = design.to_dense()
        rows, columns = np.nonzero(dense)
        values = dense[rows, columns]
    else:
        entries = design.to_sparse().tocoo()
        rows, columns, values = entries.row, entries.col, entries.data
    terms = values[:, np.newaxis] * linear.coef.T[columns]
    if not isinstance(rule, NaiveBayesRule):
        return rows, columns, values, terms

    # A Gaussian's term is not a product, and a value of 0 has one too.
    numbers = design.take_columns(rule.numeric)
    alone = LinearRule(linear.coef[:, rule.numeric], linear.intercept)
    gaussians = NaiveBayesRule(alone, np.arange(len(rule.numeric)), rule.mean, rule.variance)
    others, n_rows = ~np.isin(columns, rule.numeric), design.shape[0]
    return (
        np.concatenate([rows[others], np.arange(n_rows).repeat(len(rule.numeric))]),
        np.concatenate([columns[others], np.tile(rule.numeric, n_rows)]),
        np.concatenate([values[others], numbers.to_dense().ravel()]),
        np.concatenate(
            [terms[others], gaussians.contributions(numbers).reshape(-1, terms.shape[1])]
        ),
    )


def _means(model: "Model") -> Array:
    """Return the numeric features of a row whose numbers are all filled in, and 0 for the rest."""
    recipe = model.recipe
    is_numeric = recipe.standardised
    for start, text in recipe.texts.items():
        is_numeric[start : start + text.n_columns] = False
    if isinstance(model.rule, NaiveBayesRule) or not is_numeric.any():
        return np.zeros(recipe.n_columns)
    nothing = pl.DataFrame({name: [None] for name in recipe.inputs})
    for column in recipe.columns:
        if isinstance(column, SparseVector):  # it has no means, so it is measured from 0
            nothing = nothing.with_columns(pl.Series(column.name, [[]], SPARSE_ROWS))
    return np.where(is_numeric, recipe.design(nothing).to_dense()[0], 0)


def _linear_part(rule: Rule) -> LinearRule:
    linear = rule.linear if isinstance(rule, NaiveBayesRule) else rule
    if not isinstance(linear, LinearRule):
        raise InputError(
            "QDA's scores multiply features with each other, so they do not split into one share "
            "for each. Fit model='lda' or 'naive-bayes' for scores that do."
        )
    return linear


def _check_count(count: Any, name: str) -> None:
    if not isinstance(count, Integral) or int(count) < 1:
        raise InputError(f"{name} must be a whole number of at least 1, not {count!r}.")
