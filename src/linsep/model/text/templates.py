"""Feature templates (SLP 5.1.1): features of the neighbours of one marked token.

A document marks its token as in "Prof[[.]] Smith". The template "word[-1] shape[1]" then gives the
feature "word[-1]=prof shape[1]=Capitalised", and a column for each such value seen in training.
"""

import re
from collections.abc import Callable, Mapping, Sequence

from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.base.row_errors import RowError
from linsep.model.text.alphabets import LETTER, SEPARATOR, alphabet
from linsep.model.text.ngrams import NGrams

_PART = re.compile(r"(\w+)\[([-+]?[0-9]{1,3})\]")
_BEYOND_THE_TEXT = "(none)"

# Gives the words of each of some documents, in lower case or not.
Splitter = Callable[[Sequence[str], bool], list[list[str]]]


def parse_template(template: str, lexicons: Sequence[str]) -> list[tuple[str, int]]:
    """Return each part's property and its distance from the marked token."""
    known = ["word", "shape", *lexicons]
    parts = [_PART.fullmatch(part) for part in template.split()]
    if not parts or not all(part and part[1] in known for part in parts):
        raise InputError(
            f"The template {template!r} must look like 'word[-1] shape[1]', with properties among "
            f"{listed(known)}."
        )
    return [(part[1], int(part[2])) for part in parts if part]


def _split_many(documents: Sequence[str], lowercase: bool) -> list[list[str]]:
    return NGrams("word", 1, 1, lowercase).split(documents)


class Templates:
    def __init__(
        self,
        templates: Sequence[str],
        lexicons: Mapping[str, Sequence[str]],
        split: Splitter = _split_many,
    ) -> None:
        self._split = split
        self._parsed = [parse_template(template, list(lexicons)) for template in templates]
        self._members = {name: set(self._lowered(entries)) for name, entries in lexicons.items()}

    def fill(self, documents: Sequence[str]) -> list[str]:
        """Return each document's features, as given tokens."""
        pieces = [piece for row, text in enumerate(documents) for piece in _around_mark(text, row)]
        cased = self._split(pieces, False)
        distinct = list({token for tokens in cased for token in tokens})
        lower = dict(zip(distinct, self._lowered(distinct), strict=True))

        def value(name: str, token: str) -> str:
            if name == "word":
                return lower[token]
            if name == "shape":
                return _shape(token, lower[token])
            return "yes" if lower[token] in self._members[name] else "no"

        filled = []
        for before, marked, after in zip(cased[::3], cased[1::3], cased[2::3], strict=True):
            near = dict(enumerate([*before, *(marked[:1] or [""]), *after], start=-len(before)))
            features = [
                " ".join(
                    f"{name}[{at}]={value(name, near[at]) if near.get(at) else _BEYOND_THE_TEXT}"
                    for name, at in parts
                )
                for parts in self._parsed
            ]
            filled.append(SEPARATOR.join(features))
        return filled

    def _lowered(self, words: Sequence[str]) -> list[str]:
        """A list of abbreviations may have "Prof.", but the full stop is a token of its own."""
        return ["".join(tokens).removesuffix(".") or "." for tokens in self._split(words, True)]


def _around_mark(document: str, row: int) -> tuple[str, str, str]:
    before, _, rest = document.partition("[[")
    marked, closing, after = rest.partition("]]")
    if document and not closing:
        raise RowError(row, "templates need one token to be marked, as in 'Prof[[.]] Smith'.")
    return before, marked, after


def _shape(token: str, lower: str) -> str:
    if token != lower:
        return "Capitalised" if token[1:] == lower[1:] else "UPPER"
    if "0" <= token[0] <= "9":
        return "number"
    return "lower" if alphabet("word", True).kinds[ord(token[0])] == LETTER else "symbol"
