"""Rows that have any number of labels.

A block's `label` then has a row of bits for each row, as `np.packbits` makes them. The labels do
not part the rows into classes, so such a source has a single class.
"""

from dataclasses import replace

import numpy as np

from linsep.base.arrays import Array
from linsep.base.slices import narrow_slices
from linsep.sources.source import Block, Source


def unpacked(bits: Array, n_labels: int | None = None) -> Array:
    """Return a boolean for each row and label. Without `n_labels`, some spare ones follow."""
    return np.unpackbits(bits, axis=1, count=n_labels).view(bool)


def has_labels(bits: Array, labels: Array) -> Array:
    """Return a boolean for each row and each of some labels."""
    return bits[:, labels >> 3] & (128 >> (labels & 7)).astype(np.uint8) > 0


def label_totals(source: Source) -> Array:
    """Return the summed weight of each label's rows, and 0 for the spare bits."""
    return source.sum_over(_label_totals)


def _label_totals(block: Block) -> Array:
    weights = np.ascontiguousarray(block.weights)
    by_byte = np.array([np.bincount(column, weights, 256) for column in block.label.T], float)
    return (by_byte @ unpacked(np.arange(256, dtype=np.uint8)[:, np.newaxis])).ravel()


def with_labels(source: Source, labels: Array) -> Source:
    """Return the same rows with only some of the labels."""
    narrowed = source.map(_with_labels, labels)
    narrowed.totals = source.totals
    return narrowed


def _with_labels(block: Block, labels: Array) -> Block:
    return replace(block, label=np.packbits(has_labels(block.label, labels), axis=1))


def one_label(source: Source, label: int) -> Source:
    """Return the same rows in two classes: without the label, and with it."""
    binary = source.map(_one_label, label)
    binary.classes = (False, True)
    return binary


def _one_label(block: Block, label: int) -> Block:
    return replace(block, label=has_labels(block.label, np.array([label]))[:, 0].astype(np.intp))


def by_rarest_label(source: Source, least_rows: float) -> Source:
    """Return the same rows in classes that folds can be stratified by.

    A row's class is its rarest label. Classes of fewer than `least_rows` are pooled, except for the
    largest.
    """
    order = np.argsort(label_totals(source), kind="stable")
    sizes = source.sum_over(_count_by_rarest, order)
    is_kept = sizes >= least_rows
    is_kept[sizes.argmax()] = True
    if 0 < sizes[~is_kept].sum() < least_rows and is_kept.sum() > 1:  # the pool needs more too
        is_kept[np.where(is_kept, sizes, np.inf).argmin()] = False
    class_of = np.where(is_kept, np.cumsum(is_kept) - 1, is_kept.sum())
    strata = source.map(_by_rarest, order, class_of)
    strata.classes = range(class_of[sizes > 0].max() + 1)
    return strata


def _rarest(bits: Array, order: Array) -> Array:
    """Return the place in `order` of each row's first label, or the place after the last."""
    places = np.empty(len(bits), np.intp)
    for rows in narrow_slices(len(bits), len(order)):
        marks = has_labels(bits[rows], order)
        places[rows] = np.where(bits[rows].any(axis=1), marks.argmax(axis=1), len(order))
    return places


def _count_by_rarest(block: Block, order: Array) -> Array:
    return np.bincount(_rarest(block.label, order)[block.weights > 0], minlength=len(order) + 1)


def _by_rarest(block: Block, order: Array, class_of: Array) -> Block:
    # A row of no weight may be alone in its class, which then does not exist.
    return replace(block, label=class_of[_rarest(block.label, order)] * (block.weights > 0))
