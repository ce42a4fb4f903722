"""Documents to a sparse matrix, for scikit-learn's pipelines."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, hstack
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from linsep.base.arrays import Array
from linsep.base.checks import check_choice
from linsep.base.errors import InputError
from linsep.estimators.documents import as_texts, read_documents
from linsep.estimators.fixed_vocabulary import fixed_bag
from linsep.estimators.parameters import parameters
from linsep.features.text import options as check
from linsep.features.text.bags import Limits, learn_bag
from linsep.features.text.documents import pattern_matches
from linsep.model.text.alphabets import SEPARATOR
from linsep.model.text.bag import MOST_COLUMNS, Bag
from linsep.model.text.designed import Designed, designed_values
from linsep.model.text.documents import cut_words
from linsep.model.text.ngrams import NGrams
from linsep.model.text.weights import Weights, count_presence

_NEGATIONS = "no nor not never neither none nobody noone nothing nowhere cannot cant couldnt hasnt"
_NEGATIONS += " without"


@parameters
class TextVectorizer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn documents into weighted n-grams, as `TfidfVectorizer` does, in any script.

    Tokens are words, which keep an inner apostrophe or hyphen, and single symbols such as "!" and
    emoji. Text is first normalised (NFKC) by a table that is the same on every platform. In
    scripts without spaces, n words stand for up to 2n characters.

    Documents are strings or bytes, in a sequence or a one-column table. A list of strings
    is a document of the user's own tokens, which are taken as they are.

    Parameters
    ----------
    analyzer : {"word", "char", "char_wb"} or callable, default="word"
        N-grams of tokens, of characters, or of characters within words. A callable returns a
        document's features itself.
    tokenizer : {"whitespace", "sudachi"} or callable, optional
        Cuts a document into tokens, in place of the built-in rule.
    token_pattern : str, optional
        A regular expression that matches one token, in place of the built-in rule.
    lowercase : bool, default=True
    strip_accents : {"ascii", "unicode"} or callable, optional
    preprocessor : callable, optional
        Rewrites each document, in place of `lowercase` and `strip_accents`.
    input : {"content", "filename", "file"}, default="content"
    encoding, decode_error : str, default="utf-8" and "strict"
        How bytes and files are decoded.
    stop_words : "english" or list of str, optional
        Single tokens to leave out. "english" is scikit-learn's list without its negations.
    ngram_range : (int, int) or None, default=(1, 1)
        The shortest and longest n-grams. None leaves only the designed features.
    min_df, max_df : int or float, default=1 and 1.0
        The fewest and most documents that an n-gram may be in; a float is a share of them.
    max_features : int, optional
        Keep only this many n-grams: those that are in most documents.
    vocabulary : list of str or dict, optional
        The n-grams to count, or each one's column. The three limits above then do not apply.
    n_features : int, optional
        Hash n-grams into this many columns, and keep no vocabulary.
    binary : bool, default=False
        Count an n-gram once in each document.
    sublinear_tf : bool, default=False
        Replace a count by 1 + log(count).
    use_idf : bool, default=True
        Multiply by 1 + log((1 + documents) / (1 + documents with the n-gram)).
    smooth_idf : bool, default=True
        If false, neither number of documents gets its 1 added.
    log_count_ratio : bool, default=False
        Multiply by the absolute naive-Bayes log-count ratio. `fit` then needs labels.
    norm : {"l2", "l1"} or None, default="l2"
        Scale each document's n-grams to length 1.
    designed : dict, optional
        Features to put after the n-grams, under the keys `lexicons`, `words`, `patterns`,
        `pronouns`, `log_length` and `preset`, as in `linsep.fit`'s `text_options`.
    dtype : NumPy type, default=float64
    n_jobs : int, optional
        The number of threads, by default one for each core. It never changes the result.

    Attributes
    ----------
    vocabulary_ : dict
        Each feature's column, by name. Columns are in alphabetical order, unless given.
    fixed_vocabulary_ : bool
        Whether they were given.
    weights_ : ndarray of shape (n_ngrams,)
        What each n-gram's frequency is multiplied by.
    idf_ : ndarray of shape (n_ngrams,)
        The inverse document frequencies, if `use_idf`.
    """

    _: KW_ONLY
    analyzer: str | Callable[[Any], Iterable[str]] = "word"
    tokenizer: str | Callable[[str], Iterable[str]] | None = None
    token_pattern: str | None = None
    lowercase: bool = True
    strip_accents: str | Callable[[str], str] | None = None
    preprocessor: Callable[[Any], Any] | None = None
    input: str = "content"
    encoding: str = "utf-8"
    decode_error: str = "strict"
    stop_words: str | Iterable[str] | None = None
    ngram_range: tuple[int, int] | None = (1, 1)
    min_df: float = 1
    max_df: float = 1.0
    max_features: int | None = None
    vocabulary: Iterable[str] | Mapping[str, int] | None = None
    n_features: int | None = None
    binary: bool = False
    sublinear_tf: bool = False
    use_idf: bool = True
    smooth_idf: bool = True
    log_count_ratio: bool = False
    norm: str | None = "l2"
    designed: Mapping[str, Any] | None = None
    dtype: Any = np.float64
    n_jobs: int | None = None

    def fit(self, raw_documents: Any, y: Any = None) -> "TextVectorizer":
        """Learn the vocabulary and the weights."""
        self.fit_transform(raw_documents, y)
        return self

    def fit_transform(self, raw_documents: Any, y: Any = None) -> csr_matrix:
        """Learn the vocabulary and the weights, and return the documents' features."""
        documents = read_documents(self, raw_documents)
        designed = self._designed_features()
        bag, matrix = None, None
        if self.ngram_range is not None:
            bag, matrix = self._learn_bag(documents)
            self._learn_weights(matrix, y)
        elif not designed:
            raise InputError("With ngram_range=None, give some designed features.")
        self._bag, self.designed_ = bag, designed
        self.fixed_vocabulary_ = self.vocabulary is not None
        self.__dict__.pop("vocabulary_", None)
        return self._features(matrix, documents)

    def transform(self, raw_documents: Any) -> csr_matrix:
        """Return the documents' features. N-grams that `fit` did not keep are ignored."""
        check_is_fitted(self)
        documents, bag = read_documents(self, raw_documents), self._bag
        matrix = bag and bag.matrix(self._cut(documents, bag.ngrams), self.n_jobs)
        return self._features(matrix, documents)

    def inverse_transform(self, X: Any) -> list[Array]:
        """Return the names of each row's non-zero columns."""
        names, rows = self.get_feature_names_out(), csr_matrix(X) != 0
        if rows.shape[1] != len(names):
            raise InputError(f"X needs {len(names):,} columns, but has {rows.shape[1]:,}.")
        return np.split(names[rows.indices], rows.indptr[1:-1])

    def get_stop_words(self) -> frozenset[str] | None:
        """Return the tokens that `stop_words` stands for."""
        if not isinstance(self.stop_words, str):
            return None if self.stop_words is None else frozenset(self.stop_words)
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        check_choice(self.stop_words, "stop_words, if not a list,", ("english",))
        return ENGLISH_STOP_WORDS - set(_NEGATIONS.split())

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return each column's name. A hashed one is named "#" and its number."""
        check_is_fitted(self)
        ngrams = self._bag.names() if self._bag else []
        return np.array([*ngrams, *(feature.name for feature in self.designed_)], dtype=object)

    def build_analyzer(self) -> Callable[[Any], list[str]]:
        """Return a function that lists the n-grams of a document, each as often as it occurs."""

        def analyse(document: Any) -> list[str]:
            documents = read_documents(self, [document])
            ngrams = self._ngrams(documents)
            found = ngrams.listed(self._cut(documents, ngrams)[0])
            return [name for _, name, count in found for _ in range(count)]

        return analyse

    @property
    def idf_(self) -> Any:
        """Read-only, since assigning it would not change `transform`."""
        if not (self.use_idf and "_idf" in vars(self)):
            raise AttributeError("idf_ exists only after a fit of n-grams with use_idf=True.")
        return self._idf

    @cached_property
    def vocabulary_(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.get_feature_names_out())}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _designed_features(self) -> tuple[Designed, ...]:
        known = ("lexicons", *check.DESIGNED_KEYS)
        for key in self.designed or ():
            check_choice(key, "A key of designed", known)
        return check.text_options(self.designed).designed

    def _ngrams(self, documents: list[Any]) -> NGrams:
        if callable(self.analyzer):
            return NGrams("given", 1, 1)
        unit = check_choice(self.analyzer, "analyzer", ("word", "char", "char_wb"))
        if not callable(self.tokenizer):
            check_choice(self.tokenizer, "tokenizer", (None, *check.TOKENIZERS))
        has_rule = self.tokenizer not in (None, "unicode") or self.token_pattern
        if unit == "word" and (has_rule or set(map(type, documents)) & {list}):
            unit = "given"
        stop_words = self.get_stop_words() if self.analyzer == "word" else None
        lengths = check.ngram_range(self.ngram_range, "ngram_range")
        lowercase = bool(self.lowercase) and self.preprocessor is None
        return NGrams(unit, *lengths, lowercase, tuple(sorted(stop_words or ())))

    def _cut(self, documents: list[Any], ngrams: NGrams) -> list[str]:
        """Return the strings that `ngrams` reads, with any tokens cut by another rule parted."""
        if ngrams.unit != "given":
            return as_texts(documents)
        if callable(self.analyzer):
            return [SEPARATOR.join(self.analyzer(document)) for document in documents]
        texts = [text.lower() if ngrams.lowercase else text for text in as_texts(documents)]
        tokenizer = self.tokenizer
        if self.token_pattern and not (callable(tokenizer) or tokenizer == "sudachi"):
            tokenizer = re.compile(self.token_pattern).findall
        pairs = zip(documents, cut_words(texts, tokenizer), strict=True)
        return [SEPARATOR.join(own if isinstance(own, list) else tokens) for own, tokens in pairs]

    def _learn_bag(self, documents: list[Any]) -> tuple[Bag, Any]:
        ngrams = self._ngrams(documents)
        texts = self._cut(documents, ngrams)
        frequency = "binary" if self.binary else "log" if self.sublinear_tf else "count"
        if self.vocabulary is not None:
            if self.n_features is not None:
                raise InputError("n_features hashes, and keeps no vocabulary: give only one.")
            bag = fixed_bag(self.vocabulary, ngrams, frequency, callable(self.analyzer))
            return bag, bag.matrix(texts, self.n_jobs)
        limits = Limits(
            check.count_or_share(self.min_df, "min_df"),
            check.count_or_share(self.max_df, "max_df"),
            check.whole_number(self.max_features, "max_features"),
        )
        if n_buckets := check.whole_number(self.n_features, "n_features", MOST_COLUMNS):
            if limits.has_ceiling or limits.fewest(len(texts)) > 1:
                raise InputError(
                    "min_df, max_df and max_features need a vocabulary: drop n_features."
                )
            bag = Bag(ngrams, frequency, None, n_buckets)
            return bag, bag.matrix(texts, self.n_jobs)
        bag, matrix = learn_bag(texts, ngrams, frequency, limits, n_jobs=self.n_jobs)
        if not bag.n_columns:
            raise InputError("The vocabulary is empty: no n-gram is within min_df and max_df.")
        return bag, matrix

    def _learn_weights(self, matrix: Any, y: Any) -> None:
        n_rows, n_columns = matrix.shape
        label = np.zeros(n_rows, np.int64)
        if self.log_count_ratio:
            if y is None or np.shape(y) != (n_rows,):
                raise InputError("log_count_ratio needs y, with one label for each document.")
            label = np.unique(y, return_inverse=True)[1]
        norm = check_choice(self.norm, "norm", ("l2", "l1", None)) or "none"
        n_classes = label.max(initial=0) + 1
        presence = count_presence(matrix, label, np.ones(n_rows), n_classes, slice(0, n_columns))
        scheme = "idf" if self.use_idf else "none"
        if self.log_count_ratio:
            scheme = "idf*ratio" if self.use_idf else "ratio"
        # As in scikit-learn, an n-gram of a given vocabulary counts even if training lacks it.
        learning = presence, n_rows, bool(self.smooth_idf), self.n_features is None
        self._weights = Weights(scheme, norm).learn(*learning)
        self.weights_: Any = self._weights.scale
        self._idf = Weights("idf").learn(*learning).scale if self.log_count_ratio else self.weights_

    def _features(self, matrix: Any, documents: list[Any]) -> csr_matrix:
        parts = [] if matrix is None else [csr_matrix(self._weights.apply(matrix, overwrite=True))]
        if self.designed_:
            texts = as_texts(documents)
            values = designed_values(self.designed_, texts, pattern_matches, self.n_jobs)
            parts.append(csr_matrix(values))
        joined = parts[0] if len(parts) == 1 else hstack(parts, format="csr")
        return joined if joined.dtype == self.dtype else joined.astype(self.dtype)
