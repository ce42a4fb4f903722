"""The strings of a text column, as each kind of feature reads them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from linsep.base.arrays import Array
from linsep.base.errors import import_extra
from linsep.model.text.alphabets import SEPARATOR
from linsep.model.text.templates import Templates
from linsep.model.text.tokens import encode

VIEWS = ("words", "chars", "templates")
# Marks the documents in which a regular expression matches.
Matcher = Callable[[str, Sequence[str]], Array]
Cutter = Callable[[str], Iterable[str]]
# Sudachi refuses input of more than about 48 kB.
_LONGEST_PIECE = 8000


@dataclass(frozen=True)
class Documents:
    """`strings(separator)` gives each cell as a string, and joins lists of tokens by that."""

    strings: Callable[[str], list[str]]
    are_tokens: bool
    tokenizer: str
    templates: Sequence[str]
    lexicons: Mapping[str, Sequence[str]]
    matcher: Matcher

    @cached_property
    def texts(self) -> list[str]:
        return self.strings(" ")

    def view(self, view: str) -> list[str]:
        if view == "templates":
            return Templates(self.templates, self.lexicons).fill(self.texts)
        if view == "chars" or self.tokenizer == "unicode":
            return self.texts
        if self.are_tokens:
            return self.strings(SEPARATOR)
        return list(map(SEPARATOR.join, cut_words(self.texts, self.tokenizer)))


def cut_words(texts: list[str], tokenizer: str | Cutter | None) -> Iterable[Iterable[str]]:
    """Cut texts by Sudachi, by a function of the user's, or else at white space."""
    if tokenizer == "sudachi":
        return sudachi_words(texts)
    return map(tokenizer if callable(tokenizer) else str.split, texts)


def sudachi_words(documents: Sequence[str]) -> list[list[str]]:
    """Return the normalised form of each word, so that inflections and spellings share one."""
    encode(documents)  # for its error, which names the row
    tokenizer = import_extra("sudachipy", "sudachi").Dictionary().tokenizer()
    return [
        [
            morpheme.normalized_form()
            for start in range(0, len(document), _LONGEST_PIECE)
            for morpheme in tokenizer.tokenize(document[start : start + _LONGEST_PIECE])
            if not morpheme.surface().isspace()
        ]
        for document in documents
    ]
