"""Write the tokeniser's table of characters. Run it with Python 3.11, which has Unicode 14.

Saved models depend on the table, so it must come out the same each time. Its contents derive from
the Unicode Character Database, © Unicode, Inc. (https://www.unicode.org/license.txt).
"""

import sys
import unicodedata

import numpy as np

from linsep.model.text import alphabets
from linsep.model.text.alphabets import JOINER, LETTER, MARK, SPACE, SYMBOL, UNKNOWN, UNSPACED


def characters(ranges: str) -> set[str]:
    ends = [[int(end, 16) for end in part.split("-")] for part in ranges.split()]
    return {chr(point) for pair in ends for point in range(pair[0], pair[-1] + 1)}


# Thai, Lao, Tibetan, Myanmar, Khmer, the Tai scripts, Balinese, Javanese, kana, Bopomofo and Yi.
UNSPACED_SCRIPTS = characters(
    "0E00-109F 1780-17FF 1950-19DF 1A20-1AAF 1B00-1B7F 3005-3007 3021-303C 3040-312F 31A0-31FF "
    "A000-A48F A980-A9FF AA60-AADF 1AFF0-1B16F"
)
# Unicode reserves these for ideographs, so the ones that it adds later are covered too.
IDEOGRAPHS = characters("3400-4DBF 4E00-9FFF F900-FAFF 20000-3FFFD")
# Hangul's vowels and final consonants complete the syllable before them.
HANGUL_ENDINGS = characters("1160-11FF D7B0-D7FF")
# Variation selectors and fillers are as invisible as the format characters.
INVISIBLE = characters("034F 115F-1160 17B4-17B5 180B-180F FE00-FE0F E0100-E01EF")
# The zero-width space is how Thai and Khmer mark the end of a word, if they do.
PLAINER = {"\u2019": "'", "\u02bc": "'", "\u2010": "-", "\u200b": " "}
# This mark folds to a letter, which would make the order of marks matter.
IOTA_SUBSCRIPT = "\u0345"


def kind(character: str) -> int:
    category = unicodedata.category(character)
    if character in IDEOGRAPHS:
        return UNSPACED
    if category == "Cn":
        return UNKNOWN
    if category[0] == "Z" or category == "Cc":
        return SPACE
    if category[0] == "M" or character in HANGUL_ENDINGS:
        return MARK
    if character in UNSPACED_SCRIPTS and (category[0] == "L" or category == "Nl"):
        return UNSPACED
    if category[0] in "LN" or character == "_":
        return LETTER
    return JOINER if character in "'-" else SYMBOL


def folded(character: str, lowercase: bool) -> str:
    text = unicodedata.normalize("NFKD", character)
    if lowercase:
        text = "".join(c if c == IOTA_SUBSCRIPT else c.casefold() for c in text)
    text = "".join(PLAINER.get(c, c) for c in unicodedata.normalize("NFKD", text))
    return "".join(c for c in text if c not in INVISIBLE and unicodedata.category(c) != "Cf")


def replacements(everything: list[str], lowercase: bool) -> dict[str, np.ndarray]:
    changed = {c: new for c in everything if (new := folded(c, lowercase)) != c}
    name = "lower" if lowercase else "cased"
    return {
        f"{name}_steps": np.diff([0, *map(ord, changed)]).astype("<u4"),
        f"{name}_lengths": np.array([len(new) for new in changed.values()], np.uint8),
        f"{name}_points": np.array([ord(c) for new in changed.values() for c in new], "<u4"),
    }


def runs(name: str, values: list[int]) -> dict[str, np.ndarray]:
    starts = np.flatnonzero(np.diff(values, prepend=-1))
    return {
        name: np.array(values, np.uint8)[starts],
        f"{name}_runs": np.diff(starts, append=len(values)).astype("<i4"),
    }


if __name__ == "__main__":
    if unicodedata.unidata_version != "14.0.0":
        sys.exit("The table is that of Unicode 14: run this with Python 3.11.")
    everything = [chr(point) for point in range(sys.maxunicode + 1)]
    np.savez_compressed(
        alphabets.TABLE,
        **runs("kinds", [kind(c) for c in everything]),
        **runs("mark_order", [unicodedata.combining(c) for c in everything]),
        **replacements(everything, lowercase=True),
        **replacements(everything, lowercase=False),
    )
