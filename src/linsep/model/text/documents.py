"""The strings of a text column, as each kind of feature reads them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from linsep.base.arrays import Array
from linsep.model.text.alphabets import SEPARATOR
from linsep.model.text.sudachi import sudachi_words
from linsep.model.text.templates import fill_templates

VIEWS = ("words", "chars", "templates")
# Marks the documents in which a regular expression matches.
Matcher = Callable[[str, Sequence[str]], Array]


@dataclass(frozen=True)
class Documents:
    """If the cells were lists of tokens, `tokenised` joins them by `SEPARATOR`."""

    texts: list[str]
    tokenizer: str
    templates: Sequence[str]
    lexicons: Mapping[str, Sequence[str]]
    matcher: Matcher
    tokenised: list[str] | None = None

    def view(self, view: str) -> list[str]:
        if view == "templates":
            return fill_templates(self.templates, self.lexicons, self.texts)
        if view == "chars" or self.tokenizer == "unicode":
            return self.texts
        if self.tokenised is not None:
            return self.tokenised
        words = sudachi_words(self.texts) if self.tokenizer == "sudachi" else None
        return list(map(SEPARATOR.join, words or map(str.split, self.texts)))
