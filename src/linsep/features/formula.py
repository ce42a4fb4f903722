"""R's formula notation, parsed into data. Nothing in a formula is ever run as code."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NoReturn

from linsep.base.errors import InputError
from linsep.features.bases import BASES, Basis
from linsep.features.expressions import FUNCTIONS, Expression, arity, call, variables_in

_NAME_PART = r"[^\s~+\-*/:^(),=`]"
_TOKEN = re.compile(
    rf"(?P<number>(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?!{_NAME_PART}))"
    rf"|`(?P<quoted>(?:[^`]|``)+)`|(?P<name>{_NAME_PART}+)|(?P<symbol>\*\*|\S)"
)
_MOST_CHARACTERS = 100_000
_MOST_TERMS = 5_000
_DEEPEST = 30
# Terms that are formed, even if they repeat others or are removed again.
_MOST_STEPS = 500_000


@dataclass(frozen=True)
class Atom:
    """A part of a term: a column, arithmetic on columns, or a basis over either."""

    label: str
    expression: Expression
    basis: Basis | None = None


Terms = list[frozenset[Atom]]


@dataclass(frozen=True)
class Formula:
    """`response` is empty, a column's name, or the successes and failures of grouped rows."""

    response: tuple[Expression, ...]
    terms: tuple[tuple[Atom, ...], ...]
    intercept: bool = True
    offset: Expression | None = None
    categorical: tuple[str, ...] = ()

    @property
    def atoms(self) -> list[Atom]:
        return list(dict.fromkeys(atom for term in self.terms for atom in term))


def main_effects(names: Iterable[str]) -> Formula:
    return Formula((), tuple((Atom(name, name),) for name in names))


def parse_formula(text: str, columns: Sequence[str] = ()) -> Formula:
    """Parse a formula. `.` stands for those of `columns` that are not in the response."""
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"A formula may have at most {_MOST_CHARACTERS:,} characters.")
    return _Parser(text, columns).formula()


class _Parser:
    """Recursive descent, with one method for each level of precedence."""

    def __init__(self, text: str, columns: Sequence[str]) -> None:
        self.text, self.columns = text, columns
        self.tokens = list(_TOKEN.finditer(text))
        self.at = self.depth = self.n_steps = 0
        self.intercept, self.adding = True, True
        self.offset: Expression | None = None
        self.categorical: list[str] = []
        self.ranks: dict[Atom, int] = {}

    def formula(self) -> Formula:
        has_tilde = any(token[0] == "~" for token in self.tokens)
        response = () if not has_tilde or self.peek() == "~" else self.response()
        if has_tilde:
            self.expect("~")
        used = {name for part in response for name in variables_in(part)}
        self.columns = [name for name in self.columns if name not in used]
        terms = sorted(self.terms(), key=len)
        if self.peek():
            self.fail("an operator is missing (a name with spaces or signs needs `backticks`)")
        ordered = tuple(tuple(sorted(term, key=self.ranks.__getitem__)) for term in terms)
        return Formula(response, ordered, self.intercept, self.offset, tuple(self.categorical))

    def response(self) -> tuple[Expression, ...]:
        if self.peek() == "cbind" and self.peek(1) == "(":
            self.at += 2
            successes = self.sum()
            self.expect(",")
            counts = successes, self.sum()
            self.expect(")")
            if not all(map(variables_in, counts)):
                self.fail("successes and failures must come from columns")
            return counts
        name = self.name()
        return (name, self.name()) if self.take("+") else (name,)

    def terms(self) -> Terms:
        self.descend()
        outside = self.adding
        terms: dict[frozenset[Atom], None] = {}
        sign: str | None = self.take("+", "-") or "+"
        while sign:
            self.adding = outside == (sign == "+")
            for term in self.crossing():
                if sign == "+":
                    terms[term] = None
                else:
                    terms.pop(term, None)
            self.limit(len(terms))
            sign = self.take("+", "-")
        self.adding = outside
        self.depth -= 1
        return list(terms)

    def crossing(self) -> Terms:
        terms = self.interaction()
        while operator := self.take("*", "/"):
            other = self.interaction()
            if operator == "*":
                terms = [*terms, *other, *self.products(terms, other)]
            else:
                terms = [*terms, *self.products([frozenset().union(*terms)], other)]
            self.spend(len(terms))
            terms = list(dict.fromkeys(terms))
        return terms

    def interaction(self) -> Terms:
        terms = self.up_to_order()
        while self.take(":"):
            terms = self.products(terms, self.up_to_order())
        return terms

    def up_to_order(self) -> Terms:
        terms = base = self.group()
        if self.take("^", "**"):
            if len(base) < 2:
                self.fail("outside I(), ^ crosses terms; for a power write I(x^2) or poly(x, 2)")
            for _ in range(min(self.whole_number(), len(base)) - 1):
                terms = list(dict.fromkeys([*terms, *self.products(terms, base)]))
        return terms

    def products(self, left: Terms, right: Terms) -> Terms:
        self.limit(len(left) * len(right))
        self.spend(len(left) * len(right))
        return list(dict.fromkeys(a | b for a in left for b in right))

    def group(self) -> Terms:
        if self.take("("):
            terms = self.terms()
            self.expect(")")
            return terms
        if constant := self.take("0", "1"):
            self.intercept = (constant == "1") == self.adding
            return []
        atoms = [Atom(name, name) for name in self.columns] if self.take(".") else self.atoms()
        self.spend(len(atoms))
        for atom in atoms:
            self.ranks.setdefault(atom, len(self.ranks))
        return [frozenset([atom]) for atom in atoms]

    def atoms(self) -> list[Atom]:
        if self.peek(1) != "(":
            name = self.name()
            return [Atom(name, name)]
        first, function, basis = self.at, self.peek(), None
        expression: Expression
        if function in ("C", "factor", "as.factor"):
            self.at += 2
            self.categorical.append(name := self.name())
            self.expect(")")
            return [Atom(name, name)]
        if function in BASES:
            self.at += 2
            expression, basis = self.sum(), self.basis(function)
        elif function == "offset":
            self.at += 1
            expression = self.operand()
        else:
            expression = self.operand()
        if not variables_in(expression):
            self.fail(f"{function}() names no column")
        if function == "offset":
            if self.offset is not None or not self.adding:
                self.fail("a formula takes one offset(), added to its terms")
            self.offset = expression
            return []
        return [Atom(self.label(first), expression, basis)]

    def basis(self, function: str) -> Basis:
        size, raw = None, False
        while self.take(","):
            if function == "poly" and self.take("raw"):
                self.expect("=")
                raw = self.expect("TRUE", "True", "T", "FALSE", "False", "F")[0] == "T"
            elif size is None:
                if self.take("degree" if function == "poly" else "df"):
                    self.expect("=")
                size = self.whole_number()
            else:
                self.fail(f"{function}() takes a column and one number")
        self.expect(")")
        return Basis.checked("powers" if raw else function, size)

    def sum(self) -> Expression:
        outside = self.depth
        value = self.product()
        while operator := self.take("+", "-"):
            self.descend()
            value = call(operator, value, self.product())
        self.depth = outside
        return value

    def product(self) -> Expression:
        outside = self.depth
        value = self.power()
        while operator := self.take("*", "/"):
            self.descend()
            value = call(operator, value, self.power())
        self.depth = outside
        return value

    def power(self) -> Expression:
        self.descend()
        value = call("neg", self.power()) if self.take("-") else self.operand()
        if self.take("^", "**"):
            value = call("^", value, self.power())
        self.depth -= 1
        return value

    def operand(self) -> Expression:
        if self.kind() == "number":
            return self.number()
        if self.take("("):
            value = self.sum()
            self.expect(")")
            return value
        if self.peek(1) != "(":
            return self.name()
        function = self.peek().removeprefix("np.")
        if function != "I" and function not in FUNCTIONS:
            self.fail(f"the functions known here are I, {', '.join([*FUNCTIONS, *BASES])} and C")
        self.at += 2
        arguments = [self.sum()]
        if function != "I" and arity(function) == 2:
            self.expect(",")
            arguments.append(self.sum())
        self.expect(")")
        return arguments[0] if function == "I" else call(function, *arguments)

    def name(self) -> str:
        if self.kind() not in ("name", "quoted"):
            self.fail("a column's name is expected (an unusual one needs `backticks`)")
        token = self.tokens[self.at]
        self.at += 1
        return token["name"] or token["quoted"].replace("``", "`")

    def number(self) -> float:
        if self.kind() != "number" or not math.isfinite(value := float(self.peek())):
            self.fail("a number is expected")
        self.at += 1
        return value

    def whole_number(self) -> int:
        if not (value := self.number()).is_integer() or value < 1:
            self.fail("a whole number from 1 up is expected")
        return int(value)

    def label(self, first: int) -> str:
        """The tokens from `first` on, spaced alike however they were typed."""
        spaced = {",": ", ", "+": " + ", "*": " * ", "**": "^"}
        return "".join(t["quoted"] or spaced.get(t[0], t[0]) for t in self.tokens[first : self.at])

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[self.at + ahead][0] if self.at + ahead < len(self.tokens) else ""

    def kind(self) -> str | None:
        return self.tokens[self.at].lastgroup if self.peek() else None

    def take(self, *choices: str) -> str | None:
        if (token := self.peek()) not in choices:
            return None
        self.at += 1
        return token

    def expect(self, *choices: str) -> str:
        return self.take(*choices) or self.fail(
            f"{choices[0]!r} is expected (a name with spaces or signs needs `backticks`)"
        )

    def descend(self) -> None:
        self.depth += 1
        if self.depth > _DEEPEST:
            self.fail(f"it nests more than {_DEEPEST} operations")

    def limit(self, n_terms: int) -> None:
        if n_terms > _MOST_TERMS:
            self.fail(f"it expands to more than {_MOST_TERMS:,} terms")

    def spend(self, n_terms: int) -> None:
        self.n_steps += n_terms
        if self.n_steps > _MOST_STEPS:
            self.fail(f"it forms more than {_MOST_STEPS:,} terms, counting those that repeat")

    def fail(self, reason: str) -> NoReturn:
        start = self.tokens[self.at].start() if self.peek() else None
        place = "at its end" if start is None else f"at {self.text[start : start + 20]!r}"
        raise InputError(f"The formula cannot be read {place}: {reason}.")
