"""Japanese words from Sudachi, an optional extra."""

from collections.abc import Sequence

from linsep.base.errors import import_extra
from linsep.model.text.tokens import encode

# Sudachi refuses input of more than about 48 kB.
_LONGEST_PIECE = 8000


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
