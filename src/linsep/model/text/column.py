"""A table's text column, as a recipe holds it."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, ClassVar

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Dense, Design, Sparse, as_design, side_by_side
from linsep.model.text.bag import Bag
from linsep.model.text.designed import Designed, designed_values
from linsep.model.text.documents import VIEWS, Documents
from linsep.model.text.weights import Weights

_AROUND_NGRAMS = {"words": ("[", "]"), "chars": (".chars[", "]"), "templates": (".", "")}


@dataclass(frozen=True)
class NgramView:
    """The n-grams of one view of the documents: "words", "chars" or "templates"."""

    name: str
    bag: Bag
    weights: Weights

    def __post_init__(self) -> None:
        if self.name not in VIEWS:
            raise ValueError(f"{self.name!r} is not a view of a text")
        if self.weights.scale is not None and self.weights.scale.shape != (self.bag.n_columns,):
            raise ValueError("there must be one weight for each n-gram")

    def terms(self, column: str, ngrams: Iterable[str]) -> list[str]:
        before, after = _AROUND_NGRAMS[self.name]
        return [f"{column}{before}{ngram}{after}" for ngram in ngrams]

    def describe(self) -> str:
        kind = {"words": "word n-grams", "chars": "character n-grams"}.get(self.name)
        hashed = "hashed " if self.bag.vocabulary is None else ""
        return f"{self.bag.n_columns:,} {hashed}{kind or 'template features'}"


@dataclass(frozen=True)
class TextColumn:
    """Its design has each view's columns and then the designed features.

    With `counts`, for naive Bayes, those are stored like the n-grams' counts.
    """

    name: str
    views: tuple[NgramView, ...]
    designed: tuple[Designed, ...] = ()
    tokenizer: str = "unicode"
    templates: tuple[str, ...] = ()
    lexicons: dict[str, tuple[str, ...]] = field(default_factory=dict)
    counts: bool = False
    kind: ClassVar[str] = "text"

    @cached_property
    def edges(self) -> list[int]:
        """Where each view's columns begin, and then the designed features."""
        return [0, *accumulate(view.bag.n_columns for view in self.views)]

    @property
    def n_columns(self) -> int:
        return self.edges[-1] + len(self.designed)

    @property
    def names(self) -> Sequence[str]:
        return _Names(self)

    @property
    def standardised(self) -> Array:
        """Which columns a penalty should standardise. N-grams have their own weights."""
        return np.arange(self.n_columns) >= self.edges[-1]

    def describe(self) -> str:
        designed = [f"{len(self.designed)} designed"] if self.designed else []
        return ", ".join([*(view.describe() for view in self.views), *designed])

    def design(self, documents: Documents, n_jobs: int | None = None) -> Design:
        matrices = [f.bag.matrix(documents.view(f.name), n_jobs) for f in self.views]
        return self.join(matrices, documents, n_jobs)

    def join(self, matrices: Sequence[Any], documents: Documents, n_jobs: int | None) -> Design:
        """Return the design, given each view's term frequencies, which it overwrites."""
        pairs = zip(self.views, matrices, strict=True)
        parts: list[Design] = [
            Sparse(f.weights.apply(matrix, overwrite=True)) for f, matrix in pairs
        ]
        if self.designed:
            values = Dense(
                designed_values(self.designed, documents.texts, documents.matcher, n_jobs)
            )
            parts.append(as_design(values.to_sparse()) if self.counts else values)
        return side_by_side(parts)

    @property
    def is_unnamed(self) -> Array:
        """Mark, among the n-grams, those that were too rare to spell out."""
        return np.concatenate([np.empty(0, bool), *(f.bag.is_unnamed for f in self.views)])

    def ngram_names(self, columns: Array, documents: Documents) -> list[str]:
        """Name n-grams of these documents, given their columns in increasing order."""
        names = []
        for view, (start, stop) in zip(self.views, pairwise(self.edges), strict=True):
            own = columns[(columns >= start) & (columns < stop)] - start
            texts = documents.view(view.name) if view.bag.is_unnamed[own].any() else []
            names += view.terms(self.name, view.bag.names(own, texts))
        return names

    def hashed_names(self, documents: Documents) -> dict[tuple[int, int], str]:
        """By row and column, the names of the n-grams that went into a hashed column."""
        return {
            (row, start + bucket): view.terms(self.name, [ngram])[0]
            for view, start in zip(self.views, self.edges, strict=False)
            if view.bag.vocabulary is None
            for row, document in enumerate(documents.view(view.name))
            for bucket, ngram in view.bag.names_in(document).items()
        }


def ngram_mask(texts: Mapping[int, TextColumn], n_columns: int) -> Array:
    """Mark a design's n-grams, given its text columns by the position of their first."""
    mask = np.zeros(n_columns, bool)
    for start, text in texts.items():
        mask[start : start + text.edges[-1]] = True
    return mask


class _Names(Sequence[str]):
    """There may be millions, so each is made only when it is asked for."""

    def __init__(self, column: TextColumn) -> None:
        self.column = column

    def __len__(self) -> int:
        return self.column.n_columns

    def __getitem__(self, position: Any) -> Any:
        column, position = self.column, range(len(self))[position]
        if isinstance(position, range):
            return [self[each] for each in position]
        number = bisect_right(column.edges, position) - 1
        position -= column.edges[number]
        if number == len(column.views):
            return f"{column.name}.{column.designed[position].name}"
        view = column.views[number]
        return view.terms(column.name, [view.bag.name(position)])[0]

    def __iter__(self) -> Iterator[str]:
        for view in self.column.views:
            yield from view.terms(self.column.name, view.bag.names())
        yield from self[self.column.edges[-1] :]
