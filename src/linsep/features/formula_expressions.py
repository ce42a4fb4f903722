"""A formula's tokens, and the arithmetic and comparisons within its terms."""

import math
import re
from collections.abc import Callable
from typing import NoReturn, TypeVar

from linsep.base.errors import InputError
from linsep.features.bases import BASES
from linsep.model.recipe.expressions import COMPARISONS, FUNCTIONS, Among, Expression, arity, call
from linsep.model.recipe.operands import days_in

_NAME_PART = r"(?:(?!%in%)[^\s~+\-*/:^(),=`<>!&|])"
_TOKEN = re.compile(
    rf"(?P<number>(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?!{_NAME_PART}))"
    r"|`(?P<quoted>(?:[^`]|``)+)`"
    r"""|(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
    r"|(?P<package>(?:splines|stats|base)::)"
    r"""|(?P<symbol>\*\*|[<>=!]=|%in%|["'])"""
    rf"|(?P<name>{_NAME_PART}+)|\S"
)
_DEEPEST = 30
_TERM_MAKERS = ("C", "factor", "cut", "offset", "strata")
# What to write for those of R's functions that studies use most.
_INSTEAD = {
    "cluster": "name the column in the option cluster, not in the formula",
    "ifelse": "write a condition in I(), as in I(age > 60), or bands in cut()",
    "interaction": "write a:b",
    "ordered": "give the column alone, and model='ordinal' for an ordered outcome",
    "rcs": "a restricted cubic spline with k knots is ns(x, k - 1), or ns(x, knots=c(...))",
    "Surv": "for events over time, use model='cloglog' with offset(log(time))",
}
_TRUTHS = {"TRUE": 1.0, "True": 1.0, "FALSE": 0.0, "False": 0.0}
LOGICAL = (*COMPARISONS, "%in%", "&", "|", "!")
_SPACED = {sign: f" {sign} " for sign in ("+", "*", *LOGICAL)} | {",": ", ", "**": "^", "!": "!"}

Item = TypeVar("Item")


class _Text(str):
    """What stood in quotes, as opposed to a column's name."""


class ExpressionParser:
    """Recursive descent, with one method for each level of precedence."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = [token for token in _TOKEN.finditer(text) if not token["package"]]
        self.at = self.depth = 0

    def expression(self) -> Expression:
        return self.chain(self.conjunction, "|")

    def conjunction(self) -> Expression:
        return self.chain(self.negation, "&")

    def negation(self) -> Expression:
        if not self.take("!"):
            return self.comparison()
        self.descend()
        value = call("!", self.negation())
        self.depth -= 1
        return value

    def comparison(self) -> Expression:
        left = self.side()
        if self.take("%in%"):
            if type(left) is not str:
                self.fail("%in% takes a column on its left")
            return Among(left, self.vector(self.value))
        if not (operator := self.take(*COMPARISONS)):
            if isinstance(left, _Text):
                self.fail("quotes are for a level that a column is compared with")
            return left
        right = self.side()
        if self.peek() in COMPARISONS:
            self.fail("comparisons are joined with & or |, as in I(a > 1 & a < 2)")
        for column, value in (left, right), (right, left):
            is_test = type(column) is str and isinstance(value, _Text | float)
            if is_test and operator in ("==", "!="):
                among = Among(str(column), (value if isinstance(value, float) else str(value),))
                return among if operator == "==" else call("!", among)
        return call(operator, self.ordered(left), self.ordered(right))

    def side(self) -> Expression:
        return _Text(self.string()) if self.kind() == "string" else self.sum()

    def ordered(self, side: Expression) -> Expression:
        return self.days(side) if isinstance(side, _Text) else side

    def days(self, text: str) -> float:
        if (days := days_in(text)) is None:
            self.fail(
                f"{text!r:.40} is no date like '2024-01-31', and a level can only be compared "
                "with a column, by ==, != or %in%"
            )
        return days

    def sum(self) -> Expression:
        return self.chain(self.product, "+", "-")

    def product(self) -> Expression:
        return self.chain(self.power, "*", "/")

    def chain(self, part: Callable[[], Expression], *operators: str) -> Expression:
        outside = self.depth
        value = part()
        while operator := self.take(*operators):
            self.descend()
            value = call(operator, value, part())
        self.depth = outside
        return value

    def power(self) -> Expression:
        self.descend()
        if self.take("-"):
            value = self.power()
            value = -value if isinstance(value, float) else call("neg", value)
        else:
            value = self.operand()
        if self.take("^", "**"):
            value = call("^", value, self.power())
        self.depth -= 1
        return value

    def operand(self) -> Expression:
        if self.kind() == "number" or self.peek() in _TRUTHS:
            return self.number()
        if self.take("("):
            value = self.expression()
            self.expect(")")
            return value
        if not self.at_call():
            return self.name()
        function = self.peek().removeprefix("np.")
        if function in (*BASES, *_TERM_MAKERS):
            self.fail(f"{function}() makes a term, so it cannot stand inside another function")
        if function != "I" and function not in FUNCTIONS:
            known = ", ".join([*FUNCTIONS, *BASES])
            self.fail(_INSTEAD.get(function, f"the functions known here are I, {known}, cut and C"))
        self.at += 2
        arguments = [self.expression()]
        if function != "I" and arity(function) == 2:
            self.require(",", f"{function}() takes two arguments")
            arguments.append(self.expression())
        self.close(function)
        return arguments[0] if function == "I" else call(function, *arguments)

    def at_call(self) -> bool:
        return self.kind() == "name" and self.peek(1) == "(" and self.peek() != "Q"

    def name(self) -> str:
        if self.take_call("Q"):  # patsy's way to quote a name
            name = self.string()
            self.close("Q")
            return name
        if self.kind() not in ("name", "quoted"):
            self.fail("a column's name is expected (an unusual one needs `backticks`)")
        token = self.tokens[self.at]
        self.at += 1
        return token["name"] or token["quoted"].replace("``", "`")

    def string(self) -> str:
        if self.kind() != "string":
            self.fail("a text in quotes is expected")
        self.at += 1
        return re.sub(r"""\\(["'\\])""", r"\1", self.peek(-1)[1:-1])

    def value(self) -> str | float:
        return self.string() if self.kind() == "string" else self.number()

    def number(self) -> float:
        sign = -1 if self.take("-") else 1
        if truth := self.take(*_TRUTHS):
            return sign * _TRUTHS[truth]
        if self.kind() != "number" or not math.isfinite(value := float(self.peek())):
            self.fail("a number is expected")
        self.at += 1
        return sign * value

    def truth(self) -> bool:
        return bool(self.take("T") or (not self.take("F") and self.number()))

    def whole_number(self) -> int:
        if not (value := self.number()).is_integer() or value < 1:
            self.fail("a whole number from 1 up is expected")
        return int(value)

    def vector(self, item: Callable[[], Item]) -> tuple[Item, ...]:
        """One item, or several in c()."""
        if not self.take_call("c"):
            return (item(),)
        items = [item()]
        while self.take(","):
            items.append(item())
        self.require(")", "c() takes values with commas between them")
        return tuple(items)

    def label(self, first: int) -> str:
        """The tokens from `first` on, spaced alike however they were typed."""
        return "".join(t["quoted"] or _SPACED.get(t[0], t[0]) for t in self.tokens[first : self.at])

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[self.at + ahead][0] if self.at + ahead < len(self.tokens) else ""

    def kind(self) -> str | None:
        return self.tokens[self.at].lastgroup if self.peek() else None

    def take(self, *choices: str) -> str | None:
        if (token := self.peek()) not in choices:
            return None
        self.at += 1
        return token

    def take_call(self, *functions: str) -> str | None:
        if self.peek(1) != "(" or (function := self.take(*functions)) is None:
            return None
        self.at += 1
        return function

    def take_keyword(self) -> str | None:
        if self.peek(1) != "=":
            return None
        self.at += 2
        return self.peek(-2)

    def expect(self, symbol: str) -> None:
        self.require(
            symbol, f"{symbol!r} is expected (a name with spaces or signs needs `backticks`)"
        )

    def require(self, symbol: str, complaint: str) -> None:
        if self.peek() == "=":
            self.fail("a comparison is written with ==")
        if self.peek().startswith("%"):
            self.fail("the only operator with % is %in%, as in I(a %in% c(1, 2))")
        if not self.take(symbol):
            self.fail(complaint)

    def close(self, function: str) -> None:
        if self.peek() == ",":
            self.fail(f"{function}() takes no further argument")
        self.expect(")")

    def descend(self) -> None:
        self.depth += 1
        if self.depth > _DEEPEST:
            self.fail(f"it nests more than {_DEEPEST} operations")

    def fail(self, reason: str) -> NoReturn:
        start = self.tokens[self.at].start() if self.peek() else None
        place = "at its end" if start is None else f"at {self.text[start : start + 20]!r}"
        raise InputError(f"The formula cannot be read {place}: {reason}.")
