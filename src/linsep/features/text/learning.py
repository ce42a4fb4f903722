"""Learning a text column's vocabulary: from all its rows at once, or batch by batch."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.progress import report_progress
from linsep.designs import Design
from linsep.features.text.bags import Limits, count_documents, learn_bag
from linsep.features.text.documents import documents_in, holds_tokens
from linsep.features.text.options import WEIGHTINGS, planned_min_df, planned_ngrams
from linsep.features.text.privacy import find_records, may_be_spelt, merge_records, text_hashes
from linsep.model.settings import TextOptions
from linsep.model.text.bag import Bag
from linsep.model.text.column import NgramView, TextColumn
from linsep.model.text.documents import Documents
from linsep.model.text.vocabulary import Vocabulary
from linsep.model.text.weights import Weights

# About what one n-gram costs while summaries merge, and what one column costs a solver.
_BYTES_EACH = 160
_MOST_BUCKETS = 2**22


_shared: ContextVar[dict[tuple[str, bool], Any] | None] = ContextVar("shared", default=None)


@contextmanager
def sharing_ngrams() -> Iterator[None]:
    """Meanwhile, fits to the same rows count their n-grams only once."""
    token = _shared.set({})
    try:
        yield
    finally:
        _shared.reset(token)


def learn_text_column(
    series: pl.Series,
    options: TextOptions,
    weight: Array | None = None,
    n_jobs: int | None = None,
    counts: bool = False,
) -> tuple[TextColumn, Design]:
    """Return the column and its rows' design, which is unweighted: see `learn_weighting`."""
    if (shared := _shared.get()) is None:
        return _learn(series, options, weight, n_jobs, counts)
    key = series.name, counts
    if key in shared:
        cells, their_options, their_weight, learnt = shared[key]
        is_alike = options == their_options and np.array_equal(cast(Any, weight), their_weight)
        if is_alike and series.equals(cells):
            return learnt
    shared[key] = series, options, weight, _learn(series, options, weight, n_jobs, counts)
    return shared[key][-1]


def _learn(
    series: pl.Series, options: TextOptions, weight: Array | None, n_jobs: int | None, counts: bool
) -> tuple[TextColumn, Design]:
    report_progress(f"Counting the n-grams of {series.name!r}")
    plan, documents, repeats, hashes = _prepare(series, options, weight)
    bags, matrices = {}, []
    for view, ngrams in planned_ngrams(plan.options, plan.amount).items():
        texts, frequency = documents.view(view), plan.weighting(view, counts)[0]
        if options.n_features:
            bags[view] = Bag(ngrams, frequency, None, options.n_features)
            matrix = bags[view].matrix(texts, n_jobs)
        else:
            limits = Limits(plan.min_df)
            bags[view], matrix = learn_bag(
                texts, ngrams, frequency, limits, repeats, n_jobs, hashes
            )
        matrices.append(matrix)
    column = plan.column(bags, counts)
    return column, column.join(matrices, documents, n_jobs)


def summarise_text(
    series: pl.Series,
    options: TextOptions,
    weight: Array | None = None,
    budget: int | None = None,
) -> "TextSummary":
    """Count one batch's n-grams. A vocabulary of more than `budget` bytes gives way to hashing."""
    plan, documents, repeats, hashes = _prepare(series, options, weight)
    if options.n_features:
        return TextSummary(plan, budget, None)
    found = {}
    for view, ngrams in planned_ngrams(plan.options, plan.amount).items():
        counter, chunks = count_documents(documents.view(view), ngrams, 1, repeats, None)
        vocabulary, numbers = counter.named()
        records = find_records(chunks, hashes, counter.size)
        counts = counter.frequencies()
        found[view] = _Frequencies(vocabulary, counts[numbers], records[numbers], len(series))
    return TextSummary(plan, budget, found).within_budget()


@dataclass(frozen=True)
class _Plan:
    """The options, with the choices that depend on the `amount` of text, in characters."""

    name: str
    options: TextOptions
    amount: int

    @property
    def min_df(self) -> int:
        return planned_min_df(self.options, self.amount)

    def weighting(self, view: str, counts: bool) -> tuple[str, str, str]:
        if view == "templates":
            return WEIGHTINGS["binary"]
        plain = counts and self.options.weighting != "binary"
        return WEIGHTINGS["counts" if plain else self.options.weighting]

    def column(self, bags: dict[str, Bag], counts: bool) -> TextColumn:
        options = self.options
        if not options.designed and not any(bag.n_columns for bag in bags.values()):
            remedy = "Lower min_df, or ignore" if self.min_df > 1 else "Ignore"
            raise InputError(f"The text in {self.name!r} gives no n-gram. {remedy} the column.")
        views = tuple(
            NgramView(view, bag, Weights(*self.weighting(view, counts)[1:]))
            for view, bag in bags.items()
        )
        reading = options.tokenizer, options.templates, options.lexicons
        return TextColumn(self.name, views, options.designed, *reading, counts)


@dataclass(frozen=True)
class _Frequencies:
    """How many documents have each n-gram, and its record (see `privacy`)."""

    vocabulary: Vocabulary
    counts: Array
    records: Array
    n_rows: int

    def __add__(self, other: "_Frequencies") -> "_Frequencies":
        places = other.vocabulary.find(self.vocabulary.keys)
        shared = places >= 0
        counts, records = self.counts.copy(), self.records.copy()
        counts[shared] += other.counts[places[shared]]
        records[shared] = merge_records(records[shared], other.records[places[shared]])
        is_new = np.ones(len(other.counts), bool)
        is_new[places[shared]] = False
        new = other.vocabulary.take(np.flatnonzero(is_new))
        vocabulary = Vocabulary(
            np.concatenate([self.vocabulary.keys, new.keys]),
            np.concatenate([self.vocabulary.spelling, new.spelling]),
        )
        counts = np.concatenate([counts, other.counts[is_new]])
        records = np.concatenate([records, other.records[is_new]])
        return _Frequencies(vocabulary, counts, records, self.n_rows + other.n_rows)

    def frequent(self, min_df: int) -> Vocabulary:
        kept = np.flatnonzero(self.counts >= min_df)
        order = kept[self.vocabulary.take(kept).alphabetical_order()]
        return self.vocabulary.take(order, may_be_spelt(self.records[order], self.n_rows))


@dataclass(frozen=True)
class TextSummary:
    """What some batches hold. They add up to what `learn_text_column` finds in all the rows."""

    plan: _Plan
    budget: int | None
    found: dict[str, _Frequencies] | None  # None once it is hashing

    def __add__(self, other: "TextSummary") -> "TextSummary":
        plan = replace(self.plan, amount=self.plan.amount + other.plan.amount)
        if self.found is None or other.found is None:
            return TextSummary(plan, self.budget, None)
        found = {
            view: self.found[view] + other.found[view]
            for view in planned_ngrams(plan.options, plan.amount)
        }
        return TextSummary(plan, self.budget, found).within_budget()

    @property
    def outgrew_budget(self) -> bool:
        return self.found is None and not self.plan.options.n_features

    def within_budget(self) -> "TextSummary":
        size = sum(len(found.counts) for found in (self.found or {}).values()) * _BYTES_EACH
        return replace(self, found=None) if self.budget and size > self.budget else self

    def column(self, counts: bool = False) -> TextColumn:
        plan, bags = self.plan, {}
        affordable = 1 << ((self.budget or 0) // _BYTES_EACH).bit_length() >> 1
        n_buckets = plan.options.n_features or min(max(affordable, 2**12), _MOST_BUCKETS)
        for view, ngrams in planned_ngrams(plan.options, plan.amount).items():
            frequency = plan.weighting(view, counts)[0]
            if self.found is None:
                bags[view] = Bag(ngrams, frequency, None, n_buckets)
            else:
                bags[view] = Bag(ngrams, frequency, self.found[view].frequent(plan.min_df))
        return plan.column(bags, counts)


def _prepare(
    series: pl.Series, options: TextOptions, weight: Array | None
) -> tuple[_Plan, Documents, Array, Array]:
    """A whole-number weight counts as so many documents, and a weight below 1 as one."""
    if holds_tokens(series):
        options = replace(options, tokenizer="whitespace")
    documents = documents_in(series, options)
    weight = np.ones(len(series)) if weight is None else weight
    repeats = np.where(weight > 0, weight.clip(1, 2**31), 0).astype(np.int64)
    amount = int(np.fromiter(map(len, documents.texts), np.float64) @ repeats)
    hashes = text_hashes(series if series.dtype == pl.String else documents.texts)
    return _Plan(str(series.name), options, amount), documents, repeats, hashes
