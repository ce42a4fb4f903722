"""Each link's log odds, in the arithmetic that every export format has.

Scores are capped where a probability is within 1e-280 of 0 or 1: PostgreSQL refuses underflow.
"""

from collections.abc import Callable

from linsep.base.errors import InputError
from linsep.export.arithmetic import Node, Sum, apply
from linsep.model.links import Cumulative
from linsep.model.normal import ROOT_TWO_PI, SHIFT, mills_polynomial
from linsep.model.rules import LinearRule

_FARTHEST_PROBIT = 36.0
_LEAST_LOG_RATE, _GREATEST_LOG_RATE = -650.0, 6.5
_SMALL_RATE = 1e-6  # below it, exp(rate) - 1 loses more digits than two terms of its series


def class_scores(rule: LinearRule, score: Node) -> list[Node]:
    """Return a score for each class, whose softmax is the rule's probabilities."""
    if rule.spacings is not None:
        return _ordered(Cumulative(rule.spacings), score)
    if rule.link not in _LOG_ODDS:
        raise InputError(f"SQL and ONNX cannot express the link {rule.link!r}. Export as JSON.")
    return [0.0, _LOG_ODDS[rule.link](score)]


def _ordered(link: Cumulative, score: Node) -> list[Node]:
    """Return the log probabilities that `Cumulative` gives."""
    if len(link.cuts) == 1:
        return [0.0, score]
    terms: list[list[tuple[float, Node]]] = [[] for _ in link.log_shares]
    for k, cut in enumerate(link.cuts.tolist()):
        above = apply("-", score, cut)
        exponent = apply("max", apply("neg", apply("abs", above)), _LEAST_LOG_RATE)
        tail = apply("log", apply("+", apply("exp", exponent), 1.0))
        terms[k] += [(-1.0, apply("max", above, 0.0)), (-1.0, tail)]
        terms[k + 1] += [(1.0, apply("min", above, 0.0)), (-1.0, tail)]
    return [Sum(share, own) for share, own in zip(link.log_shares.tolist(), terms, strict=True)]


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
