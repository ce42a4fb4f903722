"""How a text column is to become features: the user's settings, checked."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

from linsep.base.checks import check_choice, check_number
from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.features.text.documents import is_pattern
from linsep.model.settings import TextOptions
from linsep.model.text.bag import MOST_COLUMNS
from linsep.model.text.designed import PRONOUNS, Designed
from linsep.model.text.ngrams import LONGEST_NGRAM, NGrams
from linsep.model.text.templates import parse_template

TOKENIZERS = ("unicode", "whitespace", "sudachi")

# Each weighting's term frequency, scheme and norm.
WEIGHTINGS = {
    "auto": ("log", "auto", "l2"),
    "counts": ("count", "none", "none"),
    "binary": ("binary", "none", "none"),
    "tfidf": ("log", "idf", "l2"),
    "nb": ("binary", "ratio", "l2"),
}

# With up to this many characters, rare n-grams and parts of words improve a model, and cost little.
_LITTLE_TEXT = 2_000_000
_WORDS, _PARTS_OF_WORDS = (1, 2), (2, 5)
DESIGNED_KEYS = ("words", "patterns", "pronouns", "log_length", "preset")


def text_options(given: Mapping[str, Any] | TextOptions | None = None) -> TextOptions:
    """Check the settings, and read the lexicon files that they name."""
    if isinstance(given, TextOptions):
        return given
    if not isinstance(given, Mapping | None):
        raise InputError("text_options must be a dict, such as {'ngram_range': (1, 3)}.")
    given = dict(given or {})
    known = [*(f.name for f in fields(TextOptions) if f.name != "designed"), *DESIGNED_KEYS]
    if unknown := [key for key in given if key not in known]:
        raise InputError(f"{unknown[0]!r} is not a text option. Those are {listed(known, 20)}.")

    lexicons = {name: _lexicon(name, source) for name, source in _named(given, "lexicons").items()}
    templates = _strings(given.get("templates"), "templates")
    in_templates = {name for t in templates for name, _ in parse_template(t, list(lexicons))}
    counted = {name: entries for name, entries in lexicons.items() if name not in in_templates}
    designed = _designed(given, counted)

    # A preset and templates stand alone, unless n-grams are asked for too.
    ngrams = given.get("ngram_range", None if templates or given.get("preset") else _WORDS)
    ngrams = () if ngrams is None else ngram_range(ngrams, "ngram_range")
    characters = given.get("char_ngram_range", "auto")
    n_features = whole_number(given.get("n_features"), "n_features", MOST_COLUMNS)
    tokenizer = check_choice(given.get("tokenizer", "unicode"), "tokenizer", TOKENIZERS)
    if characters == "auto":
        characters = None if ngrams and not n_features else ()
    else:
        characters = () if characters is None else ngram_range(characters, "char_ngram_range")
    if not (ngrams or characters or templates or designed):
        raise InputError("These text options leave no features. Give an ngram_range.")
    return TextOptions(
        ngrams if "ngram_range" in given or not ngrams else None,
        characters,
        whole_number(given.get("min_df"), "min_df"),
        check_choice(given.get("weighting", "auto"), "weighting", WEIGHTINGS),
        n_features,
        tokenizer,
        {name: entries for name, entries in lexicons.items() if name in in_templates},
        templates,
        designed,
    )


def planned_ngrams(options: TextOptions, amount: int) -> dict[str, NGrams]:
    """Return the n-grams, by view, that so many characters of text get."""
    ngrams = {}
    characters, own_tokens = options.char_ngram_range, options.tokenizer == "whitespace"
    if characters is None and amount <= _LITTLE_TEXT and not own_tokens:
        characters = _PARTS_OF_WORDS
    if words := _WORDS if options.ngram_range is None else options.ngram_range:
        unit = "word" if options.tokenizer == "unicode" else "given"
        ngrams["words"] = NGrams(unit, words[0], words[1])
    if characters:
        ngrams["chars"] = NGrams("char_wb", characters[0], characters[1])
    if options.templates:
        ngrams["templates"] = NGrams("given", 1, 1)
    return ngrams


def planned_min_df(options: TextOptions, amount: int) -> int:
    return options.min_df or (1 if amount <= _LITTLE_TEXT else 2)


def ngram_range(value: Any, name: str) -> tuple[int, int]:
    ends = tuple(value) if isinstance(value, tuple | list) else ()
    whole = len(ends) == 2 and all(isinstance(end, Integral) for end in ends)
    if not (whole and 1 <= ends[0] <= ends[1] <= LONGEST_NGRAM):
        raise InputError(
            f"{name} must be two whole numbers from 1 to {LONGEST_NGRAM}, the smaller first, "
            f"not {value!r}."
        )
    return int(ends[0]), int(ends[1])


def whole_number(value: Any, name: str, most: int = 2**31) -> int | None:
    return check_number(value, name, 1, most, whole=True, or_else=(None,))


def count_or_share(value: Any, name: str) -> int | float:
    if isinstance(value, Integral) and int(value) >= 1:
        return int(value)
    if not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise InputError(f"{name} must be a count, or a share from 0.0 to 1.0, not {value!r}.")
    return float(value)


def _designed(given: dict[str, Any], lexicons: dict[str, tuple[str, ...]]) -> tuple[Designed, ...]:
    counts = {name: Designed(f"count({name})", "count", words) for name, words in lexicons.items()}
    pronouns = Designed("count(pronouns)", "count", PRONOUNS)
    log_length = Designed("log(length)", "log_length")
    features = []
    if check_choice(given.get("preset"), "preset", (None, "sentiment")):
        if not {"positive", "negative"} <= counts.keys():
            raise InputError("The sentiment preset needs lexicons named 'positive' and 'negative'.")
        features += [counts["positive"], counts["negative"], _has("no"), pronouns, _has("!")]
        features.append(log_length)
    features += counts.values()
    features += map(_has, _strings(given.get("words"), "words"))
    features += [_pattern(name, pattern) for name, pattern in _named(given, "patterns").items()]
    flags = {"pronouns": pronouns, "log_length": log_length}
    features += [feature for name, feature in flags.items() if given.get(name)]
    features = list(dict.fromkeys(features))
    if len({feature.name for feature in features}) < len(features):
        raise InputError("A lexicon cannot be named 'pronouns' when the built-in ones are counted.")
    return tuple(features)


def _has(word: str) -> Designed:
    return Designed(f"has({word})", "has", (word,))


def _pattern(name: str, pattern: Any) -> Designed:
    if not is_pattern(str(pattern)):
        raise InputError(
            f"The pattern {name!r} is not a regular expression that linsep can use: {pattern!r}. "
            "Look-around and back-references are not available."
        )
    return Designed(f"matches({name})", "pattern", (str(pattern),))


def _lexicon(name: str, source: Any) -> tuple[str, ...]:
    """Read a list of entries, or a file with one to a line and comments that start with ";"."""
    if not isinstance(source, str | PathLike):
        entries = _strings(source, f"The lexicon {name!r}")
    else:
        try:
            lines = Path(source).read_bytes().decode("utf-8-sig").splitlines()
        except OSError as error:
            raise InputError(f"Cannot read the lexicon {source}: {error.strerror}.") from None
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(f"{source}, line {line}: save the lexicon as UTF-8.") from None
        entries = tuple(line.strip() for line in lines if line.strip()[:1] not in ("", ";"))
    if not entries:
        raise InputError(f"The lexicon {name!r} is empty.")
    return tuple(sorted(set(entries)))


def _named(given: dict[str, Any], key: str) -> Mapping[str, Any]:
    value = given.get(key) or {}
    if not (isinstance(value, Mapping) and all(isinstance(name, str) for name in value)):
        raise InputError(f"{key} must be a dict with a name for each, not {value!r}.")
    return value


def _strings(value: Any, name: str) -> tuple[str, ...]:
    if value is None:
        return ()
    items = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if not all(isinstance(item, str) for item in items):
        raise InputError(f"{name} must be a list of strings.")
    return tuple(map(str, items))
