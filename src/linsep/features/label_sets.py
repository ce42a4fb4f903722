"""A target that gives each row a list of labels."""

import ast
import json
import re
from dataclasses import dataclass, replace
from typing import ClassVar, cast

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.row_errors import refuse_rows
from linsep.features.cells import factorise, is_words
from linsep.features.summaries import Levels, summarise_levels
from linsep.model.recipe.target import Target

MOST_LABELS = 10_000
_EMPTY = "[]", "()", "{}", "set()"
_QUOTED = r"""'(?:[^'\\]|\\.)*'|["](?:[^"\\]|\\.)*["]"""
_WORDS = rf"\s*(?:(?:{_QUOTED}|np\.str_\((?:{_QUOTED})\))[\s,]*)*"
_SPELT_LIST = re.compile(rf"\[{_WORDS}\]|\({_WORDS}\)|\{{{_WORDS}\}}|set\(\)")
_SPELT_NUMBERS = re.compile(r"\[ *(?:[0-9]++[ ,]*+)*+\]")


@dataclass(frozen=True, kw_only=True)
class LabelCounts(Levels):
    """Each label's weight, and that of all rows, which is not their sum."""

    total: float
    has_repeats: bool  # whether some list has a label twice
    holds: ClassVar[str] = "lists"

    def merged(self, other: Levels) -> Levels:
        assert isinstance(other, LabelCounts)
        # A batch of empty lists does not know the labels' type.
        if self.weights == {} or other.weights == {}:
            both = self if other.weights == {} else other
        else:
            both = cast(LabelCounts, super().merged(other))
        has_repeats = self.has_repeats or other.has_repeats
        return replace(both, total=self.total + other.total, has_repeats=has_repeats)


def label_pairs(cells: pl.Series) -> tuple[Array, pl.Series]:
    """Return the row and the value of each label. A cell that is no list is a single label."""
    if cells.dtype == pl.Object:  # Python's sets
        cells = pl.Series(cells.name, [c if c is None else list(c) for c in cells], strict=False)
    if is_words(cells):
        names, places = factorise(cells)
        cells = pl.Series(cells.name, list(map(_parsed, names)), pl.List(pl.String)).gather(places)
    if not isinstance(cells.dtype, pl.List | pl.Array):
        return np.arange(len(cells)), cells
    lists = cells.arr.to_list() if cells.dtype == pl.Array else cells
    rows = np.arange(len(lists)).repeat(lists.list.len().fill_null(0).to_numpy())
    labels = lists.explode(empty_as_null=False, keep_nulls=False)
    if labels.has_nulls():
        has_null = np.bincount(rows, labels.is_null().to_numpy(), len(cells)) > 0
        refuse_rows(has_null, f"the list in column {cells.name!r} has a null; remove it.")
    if labels.dtype.is_float():
        has_fraction = np.bincount(rows, labels.to_numpy() % 1 != 0, len(cells)) > 0
        refuse_rows(
            has_fraction, f"the list in column {cells.name!r} holds measurements, not labels."
        )
    if labels.dtype == pl.Categorical:
        labels = labels.cast(pl.String)
    if labels.dtype == pl.String:  # splitting an empty cell leaves "", which is no label
        is_label = labels != ""
        return rows[is_label.to_numpy()], labels.filter(is_label)
    return rows, labels


def spells_lists(names: list[str]) -> bool:
    """Whether cells are lists of quoted words or of whole numbers, as a CSV file holds them."""
    if names and all(name in _EMPTY for name in names):
        return True
    if any(name not in _EMPTY and _SPELT_LIST.fullmatch(name) for name in names):
        return True
    # Classes may be named for ranges, as in [0, 10], but then all have as many numbers.
    is_numbers = all(map(_SPELT_NUMBERS.fullmatch, names))
    return is_numbers and len({len(_parsed(name) or ()) for name in names}) > 1


def _parsed(cell: str | None) -> list[str] | None:
    """Read a list as JSON or Python spells it, or as NumPy does, without commas."""
    if cell is not None and _SPELT_NUMBERS.fullmatch(cell):
        return re.findall("[0-9]+", cell)
    if cell is None or not _SPELT_LIST.fullmatch(cell):
        return None if cell is None else [cell]
    try:
        return [_unquoted(word) for word in re.findall(_QUOTED, cell)]
    except (ValueError, SyntaxError):
        raise InputError(f"{cell!r:.60} is not a list of labels; check its backslashes.") from None


def _unquoted(word: str) -> str:
    if "\\" not in word:
        return word[1:-1]
    return json.loads(word) if word[0] == '"' else ast.literal_eval(word)


def count_labels(cells: pl.Series, weight: Array | None) -> LabelCounts:
    rows, labels = label_pairs(cells)
    names, places = factorise(labels)
    firsts = np.unique(rows * len(names) + places, return_index=True)[1]
    own = None if weight is None else weight[rows[firsts]]
    found = vars(summarise_levels(labels.gather(firsts), own, MOST_LABELS))
    found |= {"name": cells.name, "n_rows": len(cells), "n_missing": 0}
    return LabelCounts(
        **found,
        total=float(len(cells) if weight is None else weight.sum()),
        has_repeats=len(firsts) < len(rows),
    )


def with_labels(target: Target, counts: LabelCounts) -> Target:
    """Fix the labels, in their declared or else sorted order."""
    if counts.weights is None:
        raise InputError(f"{target.name!r} has over {MOST_LABELS:,} labels; keep the commonest.")
    names = counts.ordered()
    if counts.has_repeats and set(names) <= {"0", "1", "false", "true"}:
        raise InputError(
            f"{target.name!r} seems to hold a 0 or 1 for each label. List the labels that each row "
            "has instead, as in ['corn', 'wheat']."
        )
    if len(names) < 2 or min(counts.weights.values()) >= counts.total:
        raise InputError(
            f"The lists in {target.name!r} need two labels or more, and must differ between rows."
        )
    is_whole = counts.stored_as in (int, float) and all(abs(float(n)) < 2**53 for n in names)
    return replace(target, classes=tuple(map(int, names) if is_whole else names), multilabel=True)


def label_codes(target: Target, cells: pl.Series) -> tuple[Array, Array, list[str]]:
    """Return each label's row and its place among the target's labels, and then among any others.

    Also return the names of those others.
    """
    rows, labels = label_pairs(cells)
    names, places = factorise(labels)
    known = {name: code for code, name in enumerate(target.class_names)}
    is_used = np.bincount(places, minlength=len(names)) > 0
    others = [str(n) for n, used in zip(names, is_used, strict=True) if used and n not in known]
    known |= {name: code for code, name in enumerate(others, len(known))}
    return rows, np.array([known.get(str(name), 0) for name in names], np.intp)[places], others


def label_bits(target: Target, cells: pl.Series) -> Array:
    """Return a row of bits for each cell. Labels that the target lacks are left out."""
    rows, codes, _ = label_codes(target, cells)
    rows, codes = rows[is_known := codes < len(target.classes)], codes[is_known]
    bits = np.zeros((len(cells), -(-len(target.classes) // 8)), np.uint8)
    np.bitwise_or.at(bits, (rows, codes >> 3), (128 >> (codes & 7)).astype(np.uint8))
    return bits
