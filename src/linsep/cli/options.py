"""Flags that several commands share. They mirror the arguments of `linsep.fit`."""

import csv
from collections.abc import Callable
from typing import Any

import click

from linsep.cli.text_flags import named_values, text_flags
from linsep.readers.options import READ_OPTIONS

Command = Callable[..., Any]


def _names(context: click.Context, flag: click.Parameter, values: tuple[str, ...]) -> Any:
    """Take a flag many times, or with commas. Double quotes protect a comma in a name."""
    return [name for row in csv.reader(values, skipinitialspace=True) for name in row] or None


def flags(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _flag(name: str, metavar: str | None, about: str, *more: str, **settings: Any) -> Any:
    return click.option(name, *more, metavar=metavar, help=about, **settings)


def columns_flag(name: str, about: str) -> Any:
    return _flag(name, "A,B", about, multiple=True, callback=_names)


def _number(context: click.Context, flag: click.Parameter, value: str | None) -> Any:
    """Pass a word on as it is, for the library to take or to name."""
    try:
        return value and float(value)
    except ValueError:
        return value


def _by_name(context: click.Context, flag: click.Parameter, values: tuple[str, ...]) -> Any:
    if values in ((), ("balanced",)):
        return next(iter(values), None)
    pairs = named_values(context, flag, values).items()
    return {name: _number(context, flag, value) for name, value in pairs}


def numbers_flag(name: str, key: str, about: str) -> Any:
    return _flag(name, f"{key}=NUMBER", about, multiple=True, callback=_by_name)


def _bounds(context: click.Context, flag: click.Parameter, values: tuple[str, ...]) -> Any:
    bounds = {}
    for value in values:
        term, _, ends = value.rpartition("=")
        if not term or ends.count(":") != 1:
            raise click.BadParameter(f"{value!r} is not of the form TERM=LOW:HIGH.")
        bounds[term] = [_number(context, flag, end or None) for end in ends.split(":")]
    return bounds or None


def _interactions(context: click.Context, flag: click.Parameter, values: tuple[str, ...]) -> Any:
    if len(values) == 1 and ":" not in values[0]:
        return int(values[0]) if values[0].isdecimal() else values[0]
    return [pair for value in values for pair in value.split(",")] or None


def _switch(name: str, about: str) -> Any:
    return _flag(f"--{name}/--no-{name}", None, about, default=None)


_READ_TYPES: dict[str, dict[str, Any]] = {
    **{name: {"type": int} for name in ("header", "skip_rows", "skip_footer")},
    "na_values": {"multiple": True},
}

read_flags = flags(
    *(
        _flag(f"--{name.replace('_', '-')}", None, f"Reading: {about}", **_READ_TYPES.get(name, {}))
        for name, about in READ_OPTIONS.items()
    )
)
json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
memory_flag = _flag("--memory", "SIZE", "The budget for data, such as 1GB; more is streamed.")
scale_flags = flags(
    _flag("--points", "NUMBER", "Scorecard: the points at --odds (default 600).", type=float),
    _flag("--odds", "NUMBER", "Scorecard: of good to bad (default 50).", type=float),
    _flag(
        "--pdo", "NUMBER", "Scorecard: the points that double the odds (default 20).", type=float
    ),
    _flag("--good", "CLASS", "Scorecard: the class that points favour (default: the commoner)."),
    _flag("--whole", None, "Scorecard: round each bin's points.", is_flag=True, default=None),
)
scorecard_flags = flags(
    _flag("--scorecard", None, "Add points and reasons, for a model of bins.", is_flag=True),
    _flag("--reasons", "N", "Scorecard: so many terms that cost most (default 3).", type=int),
    scale_flags,
)


def take_scorecard(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the `scorecard_flags`, and return them as `export` takes them. Any one asks."""
    scale = given({name: options.pop(name) for name in ("points", "odds", "pdo", "good", "whole")})
    is_asked = options.pop("scorecard")
    return given({"scorecard": scale or is_asked or None, "reasons": options.pop("reasons")})


# All of `linsep.fit`'s arguments but `model`.
fit_flags = flags(
    _flag("--target", "COLUMN", "The column to predict.", "-t"),
    _flag("--positive", "CLASS", "The class whose probability is modelled (default: the last)."),
    columns_flag("--order", "An ordinal model's classes, from the lowest."),
    _flag("--loss", "NAME", "An SVM's: squared_hinge (default) or hinge."),
    _flag(
        "--interactions",
        "N|A:B",
        "The additive model's pairs: auto (default), a number, or two columns.",
        multiple=True,
        callback=_interactions,
    ),
    numbers_flag("--monotone", "COLUMN", "1 if the risk may only rise with it; -1 to fall."),
    _flag("--bins", None, "Fit the additive model in steps.", is_flag=True, default=None),
    columns_flag("--features", "Use only these columns."),
    columns_flag("--ignore", "Leave these columns out."),
    _flag("--formula", "TERMS", "As in 'low ~ age + race * smoke + log(weight)'."),
    columns_flag("--text", "Take these columns as free text."),
    columns_flag("--categorical", "Take these columns as levels."),
    _flag(
        "--reference",
        "COLUMN=LEVEL",
        "The level to compare with.",
        multiple=True,
        callback=named_values,
    ),
    _flag("--purpose", "NAME", "auto (default), effects or prediction."),
    _flag("--weights", "COLUMN", "Counts of repeated rows, or sampling weights."),
    _flag("--weight-type", "NAME", "auto (default), counts or sampling."),
    _flag("--cluster", "COLUMN", "Its rows depend on each other, as a survey's units do."),
    _flag("--strata", "COLUMN", "A survey's strata, within which clusters nest."),
    _flag("--time", "COLUMN", "Dates or numbers, so that folds only look forward."),
    _flag("--validation", "FILE", "Held-out rows on which to choose C."),
    numbers_flag("--class-weight", "CLASS", "Multiply a class's weights; or 'balanced'."),
    _flag("--offset", "COLUMN", "A column that is added to the log odds as it is."),
    _flag("--missing", "POLICY", "auto (default), impute, drop or error."),
    _flag("--penalty", "NAME", "auto (default), none, firth, l2, l1 or elasticnet."),
    _flag(
        "--C",
        "NUMBER",
        "The penalty's inverse strength (default: cross-validated).",
        "-C",
        "C",
        type=float,
    ),
    _flag("--alpha", "NUMBER", "1 / C; or what naive Bayes adds to each count.", type=float),
    _flag("--l1-ratio", "NUMBER", "The share of L1 in an elastic net (default 0.5).", type=float),
    _flag("--prior-scale", "NUMBER", "The penalty as the scale of a prior.", type=float),
    columns_flag("--unpenalised", "Terms that the penalty leaves alone."),
    numbers_flag("--penalty-factor", "TERM", "Multiply a term's penalty."),
    _switch("standardize", "Penalise standardised columns (default)."),
    _switch("fit-intercept", "Fit an intercept (default)."),
    _flag(
        "--bounds",
        "TERM=LOW:HIGH",
        "Limits on a term's coefficients. Either may be left empty.",
        multiple=True,
        callback=_bounds,
    ),
    _flag("--shrinkage", "SHARE", "A discriminant's: 0 to 1, auto or diagonal.", callback=_number),
    numbers_flag("--priors", "CLASS", "A class's probability, for lda, qda and naive-bayes."),
    _flag("--groups", "COLUMN", "Keep its rows together in folds, and cluster errors by it."),
    _flag("--one-se", None, "Take the strongest penalty within one standard error.", is_flag=True),
    _flag(
        "--costs", "FP FN", "The costs of the two errors set the threshold.", type=float, nargs=2
    ),
    _flag("--solver", "NAME", "A regression's: auto (default), irls, gd or sgd."),
    _flag(
        "--tol",
        "NUMBER",
        "The relative distance from the minimum (default 1e-8; for text, 1e-4).",
        type=float,
    ),
    _flag("--max-iter", "N", "The most iterations (default 1000).", type=int),
    _flag("--n-jobs", "N", "Threads to use (default: all cores).", type=int),
    _flag("--random-state", "N", "The seed of folds and samples (default 0).", type=int),
    _switch("progress", "Show progress (default: on a terminal)."),
    memory_flag,
    _flag("--scheduler", "ADDRESS", "A Dask scheduler, or 'local'."),
    read_flags,
    text_flags,
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set, so that the library's defaults hold for the rest."""
    return {name: value for name, value in options.items() if value not in (None, ())}
