"""A formula's parts with a syntax of their own: `(1 | g)`, `strata()`, bases and `cut()`."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from linsep.features.bases import BASES, SMOOTH, Basis
from linsep.features.formula_expressions import ExpressionParser
from linsep.model.recipe.expressions import Expression, call

# The columns whose joint values make one kind of group.
Grouping = tuple[str, ...]

FACTORS = ("C", "factor", "as.factor")
_MOST_BREAKS = 100
_MOST_GROUPING_COLUMNS = 10
_CUT_KEYWORDS = ("breaks", "labels", "include.lowest", "right")
# The first keyword of each may be left out.
_BASIS_KEYWORDS = {
    "poly": ("degree", "raw"),
    "bs": ("df", "knots", "Boundary.knots", "degree"),
    "ns": ("df", "knots", "Boundary.knots"),
    "spline": ("df", "knots", "Boundary.knots"),
    SMOOTH: ("k",),
}


def parse_groupings(parser: ExpressionParser) -> list[Grouping]:
    """Read `(1 | a)`, `(1 | a:b)`, or `(1 | a/b)`, which is `(1 | a) + (1 | a:b)`."""
    parser.expect("(")
    if not (parser.take("1") and parser.take("|")):
        parser.fail(
            "random slopes are not known, only random intercepts such as (1 | site); "
            "for 'a or b' write I(a | b)"
        )
    parser.take("|")  # lme4's || uncorrelates slopes, and changes nothing here
    columns, groupings = [_grouping_column(parser)], []
    while sign := parser.take("/", ":"):
        if sign == "/":
            groupings.append(tuple(dict.fromkeys(columns)))
        columns.append(_grouping_column(parser))
        if len(columns) > _MOST_GROUPING_COLUMNS:
            parser.fail(f"a group is made of {_MOST_GROUPING_COLUMNS} columns at most")
    parser.require(")", "the groups are a column, a/b for b within a, or a:b for their pairs")
    return [*groupings, tuple(dict.fromkeys(columns))]


def parse_strata(parser: ExpressionParser) -> Grouping:
    parser.take_call("strata")
    columns = [_grouping_column(parser)]
    while parser.take(","):
        columns.append(_grouping_column(parser))
    parser.require(")", "strata() takes the columns that name each row's matched set")
    return tuple(dict.fromkeys(columns))


def _grouping_column(parser: ExpressionParser) -> str:
    """Any column's values serve as names, so `factor()` around it changes nothing."""
    is_wrapped = parser.take_call(*FACTORS)
    name = parser.name()
    if is_wrapped:
        parser.close("factor")
    return name


def parse_basis(parser: ExpressionParser, function: str) -> Basis:
    """Read the arguments that follow the column."""
    keywords, given = _BASIS_KEYWORDS.get(function, ("df",)), dict[str, Any]()
    while parser.take(","):
        keyword = parser.take_keyword() or keywords[0]
        if keyword not in keywords or keyword in given:
            parser.fail(f"{function}() takes a column and {', '.join(keywords)}, each once")
        if keyword == "raw":
            given[keyword] = parser.truth()
        elif keyword == "k":
            given[keyword] = _smooth_size(parser)
        else:
            is_size = keyword in ("df", "degree")
            given[keyword] = (
                parser.whole_number() if is_size else parser.vector(lambda: _knot(parser))
            )
    parser.expect(")")
    names = {"Boundary.knots": "boundary", keywords[0]: "size"}
    kind = "powers" if given.pop("raw", False) else function
    return Basis.checked(kind, **{names.get(key, key): given[key] for key in given})


def _smooth_size(parser: ExpressionParser) -> int:
    least, _, most = BASES[SMOOTH]
    if not least <= (size := parser.whole_number() - 1) <= most:
        parser.fail(f"s() takes a k from {least + 1} to {most + 1}")
    return size


def _knot(parser: ExpressionParser) -> float:
    return parser.days(parser.string()) if parser.kind() == "string" else parser.number()


def parse_cut(parser: ExpressionParser) -> tuple[Expression, tuple[str, ...]]:
    """Read `cut(x, c(20, 30))`. Return the number of a row's band, and the bands' names.

    Where R leaves the values beyond the outer breaks without a band, each end gets one here.
    """
    parser.take_call("cut")
    x, given = parser.expression(), dict[str, Any]()
    while parser.take(","):
        keyword = parser.take_keyword() or ("labels" if "breaks" in given else "breaks")
        if keyword not in _CUT_KEYWORDS or keyword in given:
            parser.fail(f"cut() takes a column and {', '.join(_CUT_KEYWORDS)}, each once")
        if keyword == "labels":
            given[keyword] = parser.vector(parser.string)
        elif keyword != "breaks":
            given[keyword] = parser.truth()
        elif parser.peek() == "c":
            given[keyword] = sorted(parser.vector(lambda: _break(parser)))
        else:
            break
    if "breaks" not in given:
        parser.fail("cut() takes its breaks in c(), as in cut(age, c(20, 30))")
    breaks, right = given["breaks"], given.get("right", True)
    finite = [each for each in breaks if math.isfinite(each[0])]
    if not 0 < len(finite) <= _MOST_BREAKS or len(dict(breaks)) < len(breaks):
        parser.fail(f"cut() takes from 1 to {_MOST_BREAKS} finite breaks, all different")

    # Whether each break belongs to the band below it.
    closes = [right] * len(finite)
    outer = 0 if right else -1
    if given.get("include.lowest") and len(breaks) > 1 and finite[outer] == breaks[outer]:
        closes[outer] = not right
    names = _band_names([spelling for _, spelling in finite], closes)
    if labels := given.get("labels"):
        first = 0 if len(labels) == len(names) or breaks[0] != finite[0] else 1
        is_whole = len(labels) in (len(names), len(breaks) - 1)
        names[first : first + len(labels)] = labels
        if not is_whole or len(set(names)) < len(names) or not all(names):
            parser.fail("cut() takes a label for each band, all different")
    parser.expect(")")
    passed = zip(finite, closes, strict=True)
    count = _sum([call(">" if is_closed else ">=", x, at) for (at, _), is_closed in passed])
    return call("+", 0, count), tuple(names)  # a number, even if one comparison makes it


def _break(parser: ExpressionParser) -> tuple[float, str]:
    """Return its value and its spelling."""
    if parser.kind() == "string":
        return parser.days(date := parser.string()), date
    if parser.peek() == "Inf" or (parser.peek(), parser.peek(1)) == ("-", "Inf"):
        value = -math.inf if parser.take("-") else math.inf
        parser.take("Inf")
    else:
        value = parser.number()
    return value, repr(value).removesuffix(".0")


def _band_names(breaks: Sequence[str], closes: Sequence[bool]) -> list[str]:
    ends = [("-Inf", True), *zip(breaks, closes, strict=True), ("Inf", False)]
    return [
        f"{'(' if is_open else '['}{low},{high}{']' if is_closed else ')'}"
        for (low, is_open), (high, is_closed) in pairwise(ends)
    ]


def _sum(parts: Sequence[Expression]) -> Expression:
    """Add in a balanced tree, since model files and SQL both limit how deep expressions nest."""
    if len(parts) == 1:
        return parts[0]
    half = len(parts) // 2
    return call("+", _sum(parts[:half]), _sum(parts[half:]))
