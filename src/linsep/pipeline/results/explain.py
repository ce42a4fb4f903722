"""Why a row got its score: each feature's share of it (SLP 5.7)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.checks import check_number
from linsep.base.errors import InputError
from linsep.base.notices import Notice, warn
from linsep.classifiers.catalogue import spec_named
from linsep.features.kinds import find_level
from linsep.features.text.documents import documents_in
from linsep.inference.average_row import average_row_of
from linsep.inference.table import INTERCEPT
from linsep.model.fitted import Fitted
from linsep.model.gaussian_rules import linear_part
from linsep.model.recipe.recipe import Recipe
from linsep.pipeline.results.prediction import Predictions
from linsep.pipeline.results.shares import Centring, Shares, shares_from_zero

# The numbers that stand for these two among the design's columns.
_INTERCEPT, _OFFSET = -2, -1
# A line of the table takes about this many times the memory of the level that it explains.
_COPIES_PER_SCORE = 40
# Of more classes than the first, so many are explained for each row.
_MOST_CLASSES, _USUAL_CLASSES = 20, 3


def explain(model: Fitted, data: Any, **options: Any) -> pl.DataFrame:
    """Return the columns row, class, term, value and contribution.

    The contributions of one row and class add up to its score. The intercept comes first, and
    then the largest. See `Explanations` for the options.
    """
    explanations = Explanations(model, data, **options)
    shares = pl.concat([batch.shares for batch in explanations])
    warn(explanations.notices)
    return shares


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
        Measure from the average training row, whose score is then the intercept, and not from 0.
    classes : int, list or "all", optional
        Explain each row's so many likeliest classes, or those that are named. By default all of up
        to 20 classes, and the 3 likeliest of more; of a multilabel model, the labels that it
        predicts, or else the likeliest.
    """

    def __init__(
        self,
        model: Fitted,
        data: Any,
        top: int | None = None,
        contrast: bool = False,
        centre: bool = True,
        classes: Any = None,
        **options: Any,
    ) -> None:
        if top is not None:
            check_number(top, "top", 1, whole=True)
        if contrast and len(linear_part(model.rule).coef) == 1 and len(model.classes) > 2:
            raise InputError(
                "Ordered classes share one decision value, so there is no contrast of two."
            )
        if contrast:
            model.require_single_label("contrast")
        if classes is not None and (contrast or len(linear_part(model.rule).coef) == 1):
            raise InputError("Each row has one decision value, so there are no classes to choose.")
        self.model, self.top, self.contrast = model, top, contrast
        self.choose_classes = _class_chooser(model, classes)
        self.intercept, self.mean_offset = linear_part(model.rule).intercept, 0.0
        self.intercept_name = "(Intercept at the means)" if centre else INTERCEPT
        self.centring = None
        if centre:
            average = average_row_of(model)
            self.centring = Centring(model.recipe, model.rule, average)
            self.mean_offset = average.offset
            self.intercept = self.intercept + self.centring.total + average.offset
        elif model.recipe.has_local_bases:  # whose columns still make one line for each term
            average = average_row_of(model)
            zero = replace(average, mean=0 * average.mean, bag_scores=0 * average.bag_scores)
            self.centring = Centring(model.recipe, model.rule, zero)
            self.centring.transfers.clear()
        self.predictions = Predictions(model, data, **options)

    @property
    def notices(self) -> list[Notice]:
        return self.predictions.notices

    def __iter__(self) -> Iterator[Explained]:
        start, copies = 0, _COPIES_PER_SCORE * len(self.intercept)
        for frame, read, design, offset in self.predictions.read_batches(copies):
            proba = self.predictions.proba(design, offset)
            parts = [shares_from_zero(self.model.rule, design)]
            names: list[str] = []
            if self.centring is not None:
                parts, names = self.centring.centre(parts[0], read, frame.height)
            shares = Shares.joined(*self._constants(frame.height, offset), *parts)
            table = self._named(self._largest(self._by_class(shares, proba)), frame, names)
            yield Explained(start, frame, proba, table.with_columns(pl.col("row") + start))
            start += frame.height

    def _constants(self, n_rows: int, offset: Array | None) -> Iterator[Shares]:
        amounts = {_INTERCEPT: np.tile(self.intercept, (n_rows, 1))}
        if offset is not None:
            amounts[_OFFSET] = offset.reshape(n_rows, 1) - self.mean_offset
        for column, amount in amounts.items():
            yield Shares(
                np.arange(n_rows), np.full(n_rows, column), np.full(n_rows, np.nan), amount
            )

    def _by_class(self, shares: Shares, proba: Array) -> pl.DataFrame:
        rows, columns, values, terms = shares
        n_scores = terms.shape[1]
        if n_scores > 1 and spec_named(self.model.settings.model).has_independent_columns:
            # What all classes share is the row's own likelihood, which favours none of them.
            terms -= terms.mean(axis=1, keepdims=True)
        if n_scores == 1 and self.contrast:
            terms = terms * [0.0, 1.0]
        entries = pl.DataFrame({"row": rows, "column": columns, "value": values}, nan_to_null=True)

        if self.contrast:
            predicted = self.model.decide(proba)
            rival = np.where(np.arange(proba.shape[1]) == predicted[:, None], -1, proba).argmax(1)
            each, predicted, rival = np.arange(len(rows)), predicted[rows], rival[rows]
            lead = terms[each, predicted] - terms[each, rival]
            part = {"class": predicted, "against": rival, "contribution": lead}
        elif n_scores == 1:
            last = np.full(len(rows), len(self.model.classes) - 1)
            part = {"class": last, "contribution": terms[:, 0]}
        else:
            each, codes = np.nonzero(self.choose_classes(proba)[rows])
            entries, part = entries[each], {"class": codes, "contribution": terms[each, codes]}
        table = entries.hstack(pl.DataFrame(part))
        return table.filter((pl.col("contribution") != 0) | (pl.col("column") < 0))

    def _largest(self, shares: pl.DataFrame) -> pl.DataFrame:
        """Order the shares. A line for those beyond the top has their count in `n_others`."""
        score = [name for name in ("row", "class", "against") if name in shares]
        column, size = pl.col("column"), pl.col("contribution").abs()
        # Few and narrow keys sort fastest. A row has only one score if there is an "against".
        number = (pl.col("row") * len(self.model.classes) + pl.col("class")).cast(pl.UInt32)
        size = pl.when(column < 0).then(np.inf).otherwise(size)
        if self.centring is not None and self.centring.remainders:
            # A remainder is much the same in every row, so it explains least.
            first = self.model.recipe.n_columns
            is_remainder = column.is_between(first, first + len(self.centring.remainders), "left")
            size = pl.when(is_remainder).then(0.0).otherwise(size)
        shares = shares.sort(number, -size, column.cast(pl.Int32))
        shares = shares.with_columns(n_others=pl.lit(None, pl.UInt32))
        if self.top is None:
            return shares
        is_beyond = shares.select((column >= 0).cum_sum().over(score) > self.top).to_series()
        totals = pl.col("contribution").sum(), pl.len().alias("n_others")
        others = shares.filter(is_beyond).group_by(score).agg(*totals)
        joined = pl.concat([shares.filter(~is_beyond), others], how="diagonal")
        return joined.sort(score, maintain_order=True)

    def _named(self, shares: pl.DataFrame, frame: pl.DataFrame, beyond: list[str]) -> pl.DataFrame:
        """`beyond` names the columns that are past the design's."""
        recipe = self.model.recipe
        columns = shares["column"].drop_nulls().unique().sort()
        constants = {_INTERCEPT: self.intercept_name, _OFFSET: "(offset)"}
        first, end = columns.to_numpy().searchsorted([0, recipe.n_columns]).tolist()
        names = [constants[j] for j in columns[:first]]
        names += _names(recipe, columns[first:end].to_numpy(), frame)
        names += [beyond[j - recipe.n_columns] for j in columns[end:]]
        term = shares["column"].replace_strict(columns, pl.Series(names, dtype=pl.String))
        hashed = {
            (row, start + column): name
            for start, text in recipe.texts.items()
            for (row, column), name in text.hashed_names(
                documents_in(frame[text.name], text)
            ).items()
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


def _class_chooser(model: Fitted, classes: Any) -> Callable[[Array], Array]:
    """Return a function that marks, for each row of probabilities, the classes to explain."""
    names = model.recipe.target.class_names
    if classes is None and model.is_multilabel:
        likeliest = _class_chooser(model, 1)
        return lambda p: (given := model.decide(p)) | (likeliest(p) & ~given.any(1, keepdims=True))
    if classes is None:
        classes = "all" if len(names) <= _MOST_CLASSES else _USUAL_CLASSES
    if isinstance(classes, str | Integral):
        k = check_number(classes, "classes", 1, whole=True, or_else=("all",))
        if k == "all":
            return lambda proba: np.ones(proba.shape, bool)

        def mark(proba: Array) -> Array:
            marks = np.zeros(proba.shape, bool)
            np.put_along_axis(marks, model.top_classes(proba, k), True, axis=1)
            return marks

        return mark
    wanted = [find_level(c, names, model.recipe.target.name, "One of classes") for c in classes]
    if not wanted:
        raise InputError("classes names no class.")
    return lambda proba: np.broadcast_to(np.isin(names, wanted), proba.shape)


def _names(recipe: Recipe, columns: Array, frame: pl.DataFrame) -> list[str]:
    """Name columns that are in increasing order. A text's are far quicker all at once."""
    names: list[str] = []
    for start, text in recipe.texts.items():
        names += [recipe.names[j] for j in columns[len(names) : columns.searchsorted(start)]]
        names += text.ngram_names(columns - start, documents_in(frame[text.name], text))
    return names + [recipe.names[j] for j in columns[len(names) :]]
