"""Learning the text columns' weights from a source, and applying them to its blocks.

Some weights come from the labels. So cross-validation learns them again for each fold, from the
term frequencies that the source holds, and nothing is tokenised twice.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linsep.designs import Design, SideBySide, Sparse, parts_of
from linsep.model.text.column import NgramView, TextColumn
from linsep.model.text.weights import count_presence
from linsep.sources.source import Block, Source

Texts = Mapping[int, TextColumn]  # by the position of each one's first design column


@dataclass(frozen=True)
class Weighting:
    """Turns a block's term frequencies into the features of `columns`."""

    columns: Texts

    def __call__(self, block: Block) -> Block:
        parts = parts_of(block.design)
        for view, span in _weighted_views(self.columns):
            number, within = _locate(parts, span)
            parts[number] = Sparse(view.weights.apply(parts[number].to_sparse(), within.start))
        return replace(block, design=parts[0] if len(parts) == 1 else SideBySide(parts))


def learn_weighting(texts: Texts, source: Source) -> Weighting:
    """Rows of weight 0 leave no trace in the result."""
    spans = [span for _, span in _weighted_views(texts)]
    if not spans:
        return Weighting(texts)
    # The idf needs no table of every n-gram by every class.
    schemes = {view.weights.scheme for view, _ in _weighted_views(texts)}
    reads_labels = source.n_classes == 2 or any(scheme.endswith("ratio") for scheme in schemes)
    n_classes = source.n_classes if reads_labels else 1
    total_weight, *presences = source.sum_over(_block_presence, spans, n_classes)

    def learnt(view: NgramView) -> NgramView:
        if not _is_weighted(view):
            return view
        return replace(view, weights=view.weights.learn(presences.pop(0), total_weight))

    return Weighting(
        {at: replace(text, views=tuple(map(learnt, text.views))) for at, text in texts.items()}
    )


def _block_presence(block: Block, spans: list[slice], n_classes: int) -> tuple[Any, ...]:
    parts = parts_of(block.design)
    label = block.class_codes if n_classes > 1 else np.zeros(block.n_rows, np.intp)
    presences = [
        count_presence(parts[number].to_sparse(), label, block.weights, n_classes, within)
        for number, within in (_locate(parts, span) for span in spans)
    ]
    return block.weights.sum(), *presences


def _is_weighted(view: NgramView) -> bool:
    return view.weights.scheme != "none" and view.bag.n_columns > 0


def _weighted_views(texts: Texts) -> Iterator[tuple[NgramView, slice]]:
    for start, text in texts.items():
        for view, edge in zip(text.views, text.edges, strict=False):
            if _is_weighted(view):
                yield view, slice(start + edge, start + edge + view.bag.n_columns)


def _locate(parts: list[Design], span: slice) -> tuple[int, slice]:
    """Return which part holds some columns, and where in that part they are."""
    number = start = 0
    while start + parts[number].shape[1] < span.stop:
        start += parts[number].shape[1]
        number += 1
    return number, slice(span.start - start, span.stop - start)
