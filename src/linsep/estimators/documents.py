"""From what a `TextVectorizer` is given to a string, or a list of tokens, for each document."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from linsep.base.checks import choice
from linsep.base.errors import InputError
from linsep.base.row_errors import RowError


def read_documents(vectorizer: Any, data: Any) -> list[Any]:
    """Read, decode and preprocess the documents as the vectorizer's parameters ask."""
    cells = _cells(data)
    if choice(vectorizer, "input", "content", "filename", "file") == "filename":
        cells = (Path(name).read_bytes() for name in cells)
    elif vectorizer.input == "file":
        cells = (file.read() for file in cells)
    if prepare := _preprocessor(vectorizer):
        cells = (prepare(_decoded(vectorizer, cell, row)) for row, cell in enumerate(cells))
    return [
        cell if type(cell) is str else _as_document(_decoded(vectorizer, cell, row), row)
        for row, cell in enumerate(cells)
    ]


def as_texts(documents: list[Any]) -> list[str]:
    return [" ".join(each) if isinstance(each, list) else each for each in documents]


def _cells(data: Any) -> Iterable[Any]:
    is_collection = isinstance(data, Iterable) or hasattr(data, "shape")
    if isinstance(data, str | bytes | Mapping) or not is_collection:
        raise InputError(f"Give a list of documents, not one {type(data).__name__}.")
    if len(shape := getattr(data, "shape", (0,))) != 1:
        if shape[1:] != (1,):
            raise InputError(f"Give one column of documents, not a table of shape {shape}.")
        data = np.asarray(data, dtype=object)[:, 0]
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(data, method):
            data = getattr(data, method)()
    return data


def _preprocessor(vectorizer: Any) -> Callable[[Any], Any] | None:
    if callable(vectorizer.analyzer):
        return None
    if own := vectorizer.preprocessor or vectorizer.strip_accents:
        if callable(own):
            return own
        from sklearn.feature_extraction import text

        kind = choice(vectorizer, "strip_accents", "ascii", "unicode")
        strip = text.strip_accents_ascii if kind == "ascii" else text.strip_accents_unicode
        return lambda cell: strip(cell) if isinstance(cell, str) else cell
    return None


def _decoded(vectorizer: Any, cell: Any, row: int) -> Any:
    if not isinstance(cell, bytes):
        return cell
    try:
        return cell.decode(vectorizer.encoding, vectorizer.decode_error)
    except UnicodeDecodeError as error:
        problem = f"byte {error.start} of the text is not {vectorizer.encoding.upper()}."
        raise RowError(row, f"{problem} Give its own encoding.") from None


def _as_document(cell: Any, row: int) -> str | list[str]:
    if isinstance(cell, str):
        return str(cell)
    if isinstance(cell, list | tuple | np.ndarray) and all(isinstance(t, str) for t in cell):
        return list(cell)
    raise RowError(row, f"{cell!r:.40} is not a document. For a missing one, give an empty string.")
