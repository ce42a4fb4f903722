"""Each link's log odds, in the arithmetic that every export format has.

Scores are capped where a probability is within 1e-280 of 0 or 1: PostgreSQL refuses underflow.
"""

from collections.abc import Callable

from linsep.base.errors import InputError
from linsep.export.arithmetic import Node, Sum, apply
from linsep.model.normal import ROOT_TWO_PI, SHIFT, mills_polynomial

_FARTHEST_PROBIT = 36.0
_LEAST_LOG_RATE, _GREATEST_LOG_RATE = -650.0, 6.5
_SMALL_RATE = 1e-6  # below it, exp(rate) - 1 loses more digits than two terms of its series


def log_odds(link: str | None, score: Node) -> Node:
    if link not in _LOG_ODDS:
        raise InputError(f"SQL and ONNX cannot express the link {link!r}. Export as JSON.")
    return _LOG_ODDS[link](score)


def _probit(score: Node) -> Node:
    """SQLite and DuckDB have no error function, so this spells out `mills_ratio`."""
    x = apply("min", apply("abs", score), _FARTHEST_PROBIT)
    t = apply("/", SHIFT, apply("+", x, SHIFT))
    u, polynomial = Sum(-1.0, [(2.0, t)]), mills_polynomial()
    horner: Node = polynomial[0]
    for coefficient in polynomial[1:]:
        horner = apply("+", apply("*", horner, u), coefficient)
    inverse_density = apply("*", apply("exp", apply("/", apply("*", x, x), 2.0)), ROOT_TWO_PI)
    inverse_tail = apply("/", inverse_density, apply("*", horner, t))
    sign = apply("-", apply(">", score, 0.0), apply("<", score, 0.0))
    return apply("*", apply("log", apply("-", inverse_tail, 1.0)), sign)


def _cloglog(score: Node) -> Node:
    rate = apply("exp", apply("max", apply("min", score, _GREATEST_LOG_RATE), _LEAST_LOG_RATE))
    series = apply("*", rate, Sum(1.0, [(0.5, rate)]))
    # The series falls short of exp(rate) - 1, so it is the larger only where `exact` is made 0.
    exact = apply("*", apply(">", rate, _SMALL_RATE), apply("-", apply("exp", rate), 1.0))
    return apply("log", apply("max", series, exact))


_LOG_ODDS: dict[str | None, Callable[[Node], Node]] = {"probit": _probit, "cloglog": _cloglog}
