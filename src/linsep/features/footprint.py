"""The memory that a frame's rows take as a design and as scores, known before either is made."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from math import ceil, prod

import numpy as np
import polars as pl

from linsep.base.slices import around_sets, even_slices
from linsep.features.frames import read_column
from linsep.features.text.options import planned_ngrams
from linsep.model.recipe.columns import Vector
from linsep.model.recipe.products import WIDEST_DENSE
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import Indicators, Term, Values
from linsep.model.settings import TextOptions
from linsep.model.text.column import TextColumn
from linsep.model.text.ngrams import LONGEST_NGRAM, NGrams
from linsep.sources.source import score_bytes

_SINGLE, _DOUBLE, _SPARSE_ENTRY = 4, 8, 12  # bytes
_BYTES_OF_A_WORD = 4  # with its space; on the short side
_FREE_COPIES = 20  # for which the size of any batch leaves room in the budget
_SAMPLED_CELLS = 200
_JOINED_SHARE = 8  # of the budget, for the rows of matched sets that may come in any order
# The most that a byte of text becomes: an n-gram of each length, of words and of characters.
_MOST_PER_BYTE = 2 * _SPARSE_ENTRY * LONGEST_NGRAM
_SLACK = 1.1  # so that a slice of ordinary rows needs no second cut


@dataclass(frozen=True)
class Footprint:
    """Estimates what a recipe makes of a frame.

    Attributes
    ----------
    copies : int
        How many arrays as large as the design the caller holds. With more than one, a row
        without a known level counts as a value for every level.
    built : names
        Text columns whose design exists already.
    """

    recipe: Recipe
    copies: int = 1
    built: Collection[str] = ()

    @property
    def _weight(self) -> int:
        return ceil(self.copies / _FREE_COPIES)

    def of(self, frame: pl.DataFrame) -> int:
        design = sum(self._of_term(term, frame) for term in self.recipe.terms)
        scores = score_bytes(frame.height, len(self.recipe.target.classes))
        return self._weight * design + scores

    def fits(self, frame: pl.DataFrame, n_bytes: int) -> bool:
        # The size of a full design bounds it, and spares a few rows the look at their cells.
        full = self._weight * _SPARSE_ENTRY * frame.height * self.recipe.n_columns
        scores = score_bytes(frame.height, len(self.recipe.target.classes))
        return full + scores <= n_bytes or self.of(frame) <= n_bytes

    def slices(self, frame: pl.DataFrame, n_bytes: int, start: int = 0) -> Iterator[slice]:
        """Cut the rows so that each slice takes at most `n_bytes`, or is a single row or set."""
        if frame.height <= 1 or self.fits(frame, n_bytes):
            yield slice(start, start + frame.height)
            return
        # Long documents and unknown levels may lie together, so each slice is measured again.
        cuts = even_slices(frame.height, ceil(_SLACK * self.of(frame) / n_bytes))
        if columns := self.recipe.target.sets:
            from linsep.features.matched_sets import sets_to_cut_by

            if len(cuts := around_sets(cuts, sets_to_cut_by(frame, columns))) == 1:
                yield slice(start, start + frame.height)
                return
        for rows in cuts:
            yield from self.slices(frame[rows], n_bytes, start + rows.start)

    def batches(self, frame: pl.DataFrame, n_bytes: int) -> Iterator[pl.DataFrame]:
        slices = list(self.slices(frame, n_bytes))
        return iter([frame]) if len(slices) == 1 else (frame[rows] for rows in slices)

    def recut(
        self, frames: Iterable[pl.DataFrame], n_bytes: int, budget: int
    ) -> Iterator[pl.DataFrame]:
        """Cut a table's batches further. Those that part a matched set are joined first."""
        if columns := self.recipe.target.sets:
            from linsep.features.matched_sets import whole_sets

            frames = whole_sets(frames, columns, budget // _JOINED_SHARE)
        return (batch for frame in frames for batch in self.batches(frame, n_bytes))

    def _of_term(self, term: Term, frame: pl.DataFrame) -> int:
        if term.whole is not None:
            return 0 if term.whole in self.built else self._of_whole(frame[term.whole])
        if term.is_local:  # a row has at most two entries in each factor
            return frame.height * _SPARSE_ENTRY * 2 ** len(term.factors)
        numbers = [factor for factor in term.factors if isinstance(factor, Values)]
        levels = [factor for factor in term.factors if isinstance(factor, Indicators)]
        width = prod(len(factor.names) for factor in numbers)
        if not levels:
            is_single = term.label in frame and frame[term.label].dtype == pl.Float32
            return frame.height * width * (_SINGLE if is_single else _DOUBLE)
        n_columns = width * prod(len(factor.levels) for factor in levels)
        if not numbers:
            stored = _SINGLE
        else:
            stored = max(_SPARSE_ENTRY * width, _DOUBLE * min(n_columns, WIDEST_DENSE))
        if term.cells is not None or (len(term.factors) == 1 and self.copies == 1):
            return frame.height * stored
        return frame.height * stored + _SPARSE_ENTRY * self._n_averaged(levels, width, frame)

    def _n_averaged(self, levels: list[Indicators], width: int, frame: pl.DataFrame) -> int:
        """Count the entries of rows without a known level, which hold a share of every level."""
        entries = np.ones(frame.height)
        for factor in levels:
            column = self.recipe.column(factor.column)
            entries[read_column(column, frame[factor.column]) < 0] *= len(factor.levels)
        return width * int(entries.sum() - frame.height)

    def _of_whole(self, cells: pl.Series) -> int:
        column = self.recipe.column(cells.name)
        if isinstance(column, Vector):
            is_single = getattr(cells.dtype, "inner", None) == pl.Float32
            return len(cells) * column.n_columns * (_SINGLE if is_single else _DOUBLE)
        size = int(cells.estimated_size())
        if not isinstance(column, TextColumn):
            return size
        ngrams = [view.bag.ngrams for view in column.views]
        return _ngram_bytes(size, ngrams) + _DOUBLE * len(cells) * len(column.designed)


def text_fits(
    frame: pl.DataFrame, named: Collection[str], options: TextOptions, n_bytes: int
) -> bool:
    """Whether the columns that are `named` as text, or look like it, give so small a design."""
    if frame.estimated_size() * _MOST_PER_BYTE <= n_bytes:
        return True
    texts = (cells for cells in frame if cells.name in named or _is_prose(cells))
    sizes = (int(cells.estimated_size()) for cells in texts)
    plans = ((size, planned_ngrams(options, size)) for size in sizes)
    return sum(_ngram_bytes(size, ngrams.values()) for size, ngrams in plans) <= n_bytes


def _is_prose(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return cells.dtype == pl.List(pl.String)
    sample = cells.gather_every(len(cells) // _SAMPLED_CELLS + 1).drop_nulls()
    return 2 * sample.unique().str.contains(r"\s|[^\x00-\x7f]").sum() > len(sample)


def _ngram_bytes(text_bytes: int, views: Iterable[NGrams]) -> int:
    n_entries = 0
    for ngrams in views:
        n_tokens = text_bytes if ngrams.unit.startswith("char") else text_bytes // _BYTES_OF_A_WORD
        n_entries += n_tokens * (ngrams.longest - ngrams.shortest + 1)
    return _SPARSE_ENTRY * n_entries
