"""What the tokeniser knows about each character.

Python's own tables change with its release, and a saved model must not. So linsep carries the
table of Unicode 14, which `tools/build_unicode_table.py` writes. A character added since then is
a token of its own, which is right for new emoji and ideographs.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array

TABLE = Path(__file__).with_name("unicode_14.npz")

# The kinds of character. A token has the kind of its first one.
LETTER, MARK, SPACE, JOINER, SYMBOL, UNKNOWN = range(6)
# No space stands between two tokens of these kinds in a feature's name.
UNSPACED, CHARACTER, GAP = range(6, 9)

# Parts the tokens that a user supplies, and ends each name in a vocabulary.
SEPARATOR = "\0"

_N_POINTS = 0x110000


class Alphabet(NamedTuple):
    """Tables by code point. Folding replaces a character with its plain, decomposed form."""

    kinds: Array
    mark_order: Array  # the canonical combining class
    replacement: Array  # 0 if there is none, or else 256 * start + length + 1, in `spellings`
    spellings: Array
    lowercase: bool


@cache
def alphabet(unit: str, lowercase: bool) -> Alphabet:
    """Return the tables that cut text into a "word", a "char" or a "given" token at a time."""
    replacement = np.zeros(_N_POINTS, np.uint32)
    if unit == "given":
        kinds = np.full(_N_POINTS, LETTER, np.uint8)
        kinds[ord(SEPARATOR)] = SPACE
        return Alphabet(kinds, np.zeros_like(kinds), replacement, replacement[:0], False)

    case = "lower" if lowercase else "cased"
    with np.load(TABLE) as table:
        kinds, lengths = table["kinds"], table[f"{case}_lengths"].astype(np.int64)
        if unit == "char":
            kinds = np.select([kinds == SPACE, kinds == MARK], [GAP, MARK], CHARACTER)
        starts = np.cumsum(lengths) - lengths
        replacement[np.cumsum(table[f"{case}_steps"])] = 256 * starts + lengths + 1
        return Alphabet(
            np.repeat(kinds.astype(np.uint8), table["kinds_runs"]),
            np.repeat(table["mark_order"], table["mark_order_runs"]),
            replacement,
            table[f"{case}_points"].astype(np.uint32),
            lowercase,
        )
