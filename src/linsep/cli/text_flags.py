"""The flags that say how text becomes features."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click


def _range(context: click.Context, flag: click.Parameter, value: str | None) -> Any:
    if value is None or value == "none":
        return value
    shortest, _, longest = value.replace(",", "-").partition("-")
    if not (shortest.isdecimal() and (longest or shortest).isdecimal()):
        raise click.BadParameter("give a range such as 1-3, or none.")
    return int(shortest), int(longest or shortest)


def named_values(context: click.Context, flag: click.Parameter, values: tuple[str, ...]) -> Any:
    if not all("=" in value for value in values):
        raise click.BadParameter(f"write it as {flag.metavar}.")
    return dict(value.split("=", 1) for value in values)


_RANGE: dict[str, Any] = {"metavar": "A-B|none", "callback": _range}
_NAMED: dict[str, Any] = {"multiple": True, "callback": named_values}

# Each text option's flag, help and other settings.
_FLAGS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "ngram_range": ("--ngram-range", "lengths of word n-grams (default 1-2).", _RANGE),
    "char_ngram_range": ("--char-ngram-range", "lengths of n-grams within words.", _RANGE),
    "min_df": ("--min-df", "fewest documents that an n-gram must be in.", {"type": int}),
    "weighting": ("--weighting", "auto, counts, binary, tfidf or nb.", {}),
    "n_features": ("--n-features", "hash n-grams into this many columns.", {"type": int}),
    "tokenizer": ("--tokenizer", "unicode, whitespace or sudachi.", {}),
    "lexicons": ("--lexicon", "count a file's words.", {"metavar": "NAME=FILE", **_NAMED}),
    "words": ("--word", "add an indicator of this word.", {"multiple": True}),
    "patterns": ("--pattern", "add an indicator of a match.", {"metavar": "NAME=REGEX", **_NAMED}),
    "pronouns": ("--pronouns", "count first- and second-person pronouns.", {"is_flag": True}),
    "log_length": ("--log-length", "add the log of the number of tokens.", {"is_flag": True}),
    "preset": ("--preset", "sentiment, the textbook's six features.", {}),
    "templates": ("--template", "features of a marked token's neighbours.", {"multiple": True}),
}


def text_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags to a command, which receives them as one dict, `text_options`."""

    @wraps(command)
    def with_text_options(*arguments: Any, **options: Any) -> Any:
        given = {name: options.pop(name) for name in _FLAGS}
        text_options = {
            name: None if value == "none" and name.endswith("range") else value
            for name, value in given.items()
            if value or type(value) is int
        }
        return command(*arguments, text_options=text_options, **options)

    for name, (flag, about, settings) in reversed(_FLAGS.items()):
        click.option(flag, name, help=f"Text: {about}", **settings)(with_text_options)
    return with_text_options
