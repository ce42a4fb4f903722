"""The features of one document."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.model.text.alphabets import SEPARATOR
from linsep.model.text.column import NgramView, TextColumn
from linsep.model.text.designed import Designed
from linsep.model.text.documents import Matcher, cut_words
from linsep.model.text.single import NgramKeys, split_words, tokeniser
from linsep.model.text.templates import Templates
from linsep.model.text.weights import POWERS

# A string, or a list of the user's own tokens.
Document = str | list[str]
# The columns in which a row is not 0, and its values there.
Entries = tuple[Array, Array]

_BEYOND_ALL_KEYS = np.array([2**64 - 1], np.uint64)


class ViewFeatures:
    """The weighted n-grams of one view of a document."""

    def __init__(self, view: NgramView) -> None:
        self._bag = view.bag
        self._keys_in = NgramKeys(view.bag.ngrams, for_vocabulary=view.bag.vocabulary is not None)
        self._scale, self._power = view.weights.scale, POWERS[view.weights.norm]
        if not view.weights.has_effect:
            self._scale, self._power = None, 0
        if view.bag.vocabulary is not None:
            self._columns = view.bag.vocabulary.keys.argsort()
            self._keys = np.append(view.bag.vocabulary.keys[self._columns], _BEYOND_ALL_KEYS)

    def __call__(self, document: str) -> Entries:
        keys, bag = self._keys_in(document), self._bag
        if bag.vocabulary is None:
            columns, counts = _tally(((keys >> 1) % bag.n_buckets).astype(np.intp))
        else:
            keys, counts = _tally(keys)
            places = self._keys.searchsorted(keys)
            known = (self._keys.take(places) == keys).nonzero()[0]
            columns = self._columns.take(places.take(known), mode="clip")
            counts = counts.take(known)
        if bag.frequency == "log":
            values = np.log(counts)
            values += 1.0
        else:
            values = counts.astype(float) if bag.frequency == "count" else np.ones(len(counts))
        if self._scale is not None:
            values *= self._scale.take(columns)
        if self._power:
            length = math.sqrt(values.dot(values)) if self._power == 2 else values.sum()
            if length > 0:
                values /= length
        return columns, values


def _tally(keys: Array) -> tuple[Array, Array]:
    """Sort the keys in place, and count each. `np.unique` takes twice as long on a few."""
    keys.sort()
    is_edge = np.empty(len(keys) + 1, bool)
    is_edge[0] = is_edge[-1] = True
    np.not_equal(keys[1:], keys[:-1], out=is_edge[1:-1])
    edges = is_edge.nonzero()[0]
    starts = edges[:-1]
    return keys.take(starts), edges[1:] - starts


class DocumentFeatures:
    """Each of the `parts` gives the entries of one span of a text column, from its own `view`."""

    def __init__(self, column: TextColumn, matcher: Matcher | None) -> None:
        self.column = column
        self._templates = Templates(column.templates, column.lexicons, split_words)
        self.parts: list[Callable[[str], Entries]] = list(map(ViewFeatures, column.views))
        self._views = [view.name for view in column.views]
        self._reads_as_it_is = column.tokenizer == "unicode" and "templates" not in self._views
        if column.designed:
            self.parts.append(_DesignedFeatures(column.designed, matcher))
            self._views.append("chars")

    def views(self, document: Document) -> list[str]:
        """Return the string that each part reads."""
        if self._reads_as_it_is and isinstance(document, str):
            return [document] * len(self._views)
        text = document if isinstance(document, str) else " ".join(document)
        return [
            text if view == "chars" else self._words(view, text, document) for view in self._views
        ]

    def _words(self, view: str, text: str, document: Document) -> str:
        if view == "templates":
            return self._templates.fill([text])[0]
        if self.column.tokenizer == "unicode":
            return text
        if isinstance(document, str):
            (tokens,) = cut_words([text], self.column.tokenizer)
            return SEPARATOR.join(tokens)
        return SEPARATOR.join(document)


class _DesignedFeatures:
    def __init__(self, features: Sequence[Designed], matcher: Matcher | None) -> None:
        self._matcher = matcher
        self._features, self._words = features, tokeniser("word", True)
        # For each phrase, the features that list it.
        self._listed: dict[tuple[str, ...], set[int]] = defaultdict(set)
        for place, feature in enumerate(features):
            if feature.kind == "pattern" and matcher is None:
                raise InputError(
                    f"The feature {feature.name!r} is a regular expression, which needs Polars. "
                    "Predict with linsep.load, or fit with words or lexicons in place of patterns."
                )
            for entry in feature.entries if feature.kind != "pattern" else ():
                self._listed[tuple(self._words.tokens(entry))].add(place)
        self._lengths = set(map(len, self._listed)) - {0}

    def __call__(self, document: str) -> Entries:
        tokens, values = tuple(self._words.tokens(document)), [0.0] * len(self._features)
        for length in self._lengths:
            for start in range(len(tokens) + 1 - length):
                for place in self._listed.get(tokens[start : start + length], ()):
                    values[place] += 1
        for place, feature in enumerate(self._features):
            if feature.kind == "has":
                values[place] = min(values[place], 1.0)
            elif feature.kind == "log_length":
                values[place] = math.log(max(len(tokens), 1))
            elif feature.kind == "pattern" and self._matcher:
                values[place] = float(self._matcher(feature.entries[0], [document])[0])
        return np.arange(len(values)), np.array(values)
