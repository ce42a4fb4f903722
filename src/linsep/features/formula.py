"""R's formula notation, parsed into data. Nothing in a formula is ever run as code."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from linsep.base.errors import InputError
from linsep.features.bases import BASES, SMOOTH, Basis
from linsep.features.formula_expressions import LOGICAL, ExpressionParser
from linsep.features.formula_specials import (
    FACTORS,
    Grouping,
    parse_basis,
    parse_cut,
    parse_groupings,
    parse_strata,
)
from linsep.model.recipe.expressions import Expression, is_condition, variables_in

_MOST_CHARACTERS = 100_000
_MOST_TERMS = 5_000
# Terms that are formed, even if they repeat others or are removed again.
_MOST_STEPS = 500_000
# Each pair of groupings adds a column to every row, and each smooth term a variance to learn.
_MOST_GROUPINGS, _MOST_SMOOTHS = 20, 100
_ONLY_ADDED = "(1 | site) and strata() can only be added to the other terms"


@dataclass(frozen=True)
class Atom:
    """A part of a term: a column, arithmetic on columns, or a basis over either.

    A condition, a number in `factor()` and the `bands` of `cut()` are `derived` columns of levels.
    """

    label: str
    expression: Expression
    basis: Basis | None = None
    derived: bool = False
    bands: tuple[str, ...] = ()

    @property
    def levels_of(self) -> str | None:
        """The column that `factor()` or `cut()` turns into levels."""
        names = variables_in(self.expression)
        is_one_column = len(names) == 1 and not is_condition(self.expression)
        return names[0] if self.derived and is_one_column else None

    @property
    def is_smooth(self) -> bool:
        return self.basis is not None and self.basis.kind == SMOOTH


Terms = list[frozenset[Atom]]


@dataclass(frozen=True)
class Formula:
    """`response` is empty, a column, a condition, or the successes and failures of grouped rows."""

    response: tuple[Atom, ...]
    terms: tuple[tuple[Atom, ...], ...]
    intercept: bool = True
    offset: Expression | None = None
    categorical: tuple[str, ...] = ()
    reference: dict[str, str | float] = field(default_factory=dict)
    random: tuple[Grouping, ...] = ()  # each has a random intercept for each of its groups
    sets: Grouping = ()  # the columns in `strata()`, which name the matched sets

    @property
    def smooths(self) -> list[Atom]:
        """The terms in `s()`. Each is a whole term."""
        return [atom for atom in self.atoms if atom.is_smooth]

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


def without_factors(terms: Iterable[Sequence[Atom]], names: set[str]) -> list[tuple[Atom, ...]]:
    """Put the columns themselves in place of `factor()` of those that are levels anyway."""
    plain = {factor_of(name): Atom(name, name) for name in names}
    distinct: dict[frozenset[Atom], tuple[Atom, ...]] = {}
    for term in terms:
        atoms = tuple(dict.fromkeys(plain.get(atom, atom) for atom in term))
        distinct.setdefault(frozenset(atoms), atoms)
    return sorted(distinct.values(), key=len)


def factor_of(name: str) -> Atom:
    return Atom(f"factor({name})", name, derived=True)


class _Parser(ExpressionParser):
    def __init__(self, text: str, columns: Sequence[str]) -> None:
        super().__init__(text)
        self.columns, self.n_steps = columns, 0
        self.intercept, self.adding = True, True
        self.offset: Expression | None = None
        self.reference: dict[str, str | float] = {}
        self.ranks: dict[Atom, int] = {}
        # The atoms that were written out, not those that came from a dot.
        self.written: set[Atom] = set()
        self.random: dict[frozenset[str], Grouping] = {}
        self.sets: Grouping = ()

    def formula(self) -> Formula:
        has_tilde = any(token[0] == "~" for token in self.tokens)
        response = () if not has_tilde or self.peek() == "~" else self.response()
        if has_tilde:
            self.expect("~")
        used = {name for part in response for name in variables_in(part.expression)}
        self.columns = [name for name in self.columns if name not in used]
        terms = [sorted(term, key=self.ranks.__getitem__) for term in self.terms()]
        if self.peek():
            self.fail("an operator is missing (a name with spaces or signs needs `backticks`)")
        # A dot does not stand for the columns that name groups.
        grouping = {Atom(name, name) for name in chain(self.sets, *self.random)} - self.written
        terms = [term for term in terms if grouping.isdisjoint(term)]
        if any(len(term) > 1 and atom.is_smooth for term in terms for atom in term):
            self.fail("s() cannot be in an interaction, but ns() can")
        if sum(atom.is_smooth for term in terms for atom in term) > _MOST_SMOOTHS:
            self.fail(f"it has more than {_MOST_SMOOTHS} terms in s(); use model='additive'")
        levels = self.only_in_factors({atom for term in terms for atom in term})
        ordered, categorical = tuple(without_factors(terms, levels)), tuple(sorted(levels))
        groups = tuple(self.random.values()), self.sets
        return Formula(
            response, ordered, self.intercept, self.offset, categorical, self.reference, *groups
        )

    def only_in_factors(self, atoms: set[Atom]) -> set[str]:
        factors = {a for a in atoms if a.derived and isinstance(a.expression, str)}
        others = [atom.expression for atom in (atoms & self.written) - factors]
        as_numbers = {name for each in [*others, self.offset or 0] for name in variables_in(each)}
        return {str(atom.expression) for atom in factors} - as_numbers

    def response(self) -> tuple[Atom, ...]:
        first = self.at
        if self.take_call("cbind"):
            counts = [self.expression()]
            self.require(",", "cbind() takes the successes and the failures")
            counts.append(self.expression())
            self.close("cbind")
            if not all(map(variables_in, counts)):
                self.fail("successes and failures must come from columns")
            return tuple(Atom(self.label(first), each) for each in counts)
        if self.peek(1) == "+" and self.peek(3) == "~":
            successes, _, failures = self.name(), self.take("+"), self.name()
            return Atom(successes, successes), Atom(failures, failures)
        if self.peek() in (*FACTORS, "relevel") and self.at_call():
            outcome = self.factor().expression
        else:
            outcome = self.name() if self.peek(1) == "~" else self.expression()
        if isinstance(outcome, str):
            return (Atom(outcome, outcome),)
        if not is_condition(outcome) or not variables_in(outcome):
            self.at = first
            self.fail("the outcome is a column, a comparison such as I(y > 0), or cbind() of two")
        return (Atom(self.label(first), outcome, derived=True),)

    def terms(self) -> Terms:
        self.descend()
        outside = self.adding
        terms: dict[frozenset[Atom], None] = {}
        sign: str | None = self.take("+", "-") or "+"
        while sign:
            self.adding = outside == (sign == "+")
            for term in () if self.takes_groups() else self.crossing():
                if sign == "+":
                    terms[term] = None
                else:
                    terms.pop(term, None)
            self.limit(len(terms))
            sign = self.take("+", "-")
        if self.peek() in LOGICAL:
            self.fail("a comparison goes inside I(), as in I(a > 5); nested terms are a / b")
        self.adding = outside
        self.depth -= 1
        return list(terms)

    def takes_groups(self) -> bool:
        """Read a random intercept or `strata()`, if one comes next."""
        if self.depth > 1 or not self.adding or not self.opens_groups():
            return False
        if self.peek() == "(":
            for grouping in parse_groupings(self):
                self.random.setdefault(frozenset(grouping), grouping)
            if len(self.random) > _MOST_GROUPINGS:
                self.fail(f"it has more than {_MOST_GROUPINGS} random intercepts")
        else:
            self.sets = tuple(dict.fromkeys([*self.sets, *parse_strata(self)]))
        if self.peek() in ("*", ":", "/", "^", "**"):
            self.fail(_ONLY_ADDED)
        return True

    def opens_groups(self) -> bool:
        if self.peek() == "(":
            return self.bracketed_signs() == {"|"}
        return self.peek() == "strata" and self.at_call()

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
        if self.opens_groups():
            self.fail(_ONLY_ADDED + "; for 'a or b' write I(a | b)")
        if self.peek() == "(" and not self.bracketed_signs():
            self.at += 1
            terms = self.terms()
            self.expect(")")
            return terms
        if constant := self.take("0", "1"):
            self.intercept = (constant == "1") == self.adding
            return []
        if self.take("."):
            atoms = [Atom(name, name) for name in self.columns]
        else:
            self.written.update(atoms := self.atoms())
        self.spend(len(atoms))
        for atom in atoms:
            self.ranks.setdefault(atom, len(self.ranks))
        return [frozenset([atom]) for atom in atoms]

    def bracketed_signs(self) -> set[str]:
        """The logical signs in the bracket at hand. R takes a comparison there without I()."""
        depth, ahead, signs = 1, 1, set()
        while depth and (token := self.peek(ahead)):
            depth += {"(": 1, ")": -1}.get(token, 0)
            if depth == 1 and token in LOGICAL:
                signs.add(token)
            ahead += 1
        return signs

    def atoms(self) -> list[Atom]:
        first, function, basis = self.at, self.peek(), None
        bands: tuple[str, ...] = ()
        if function == "!":
            self.fail("a comparison goes inside I(), as in I(!a)")
        if function != "(" and not self.at_call():
            name = self.name()
            return [Atom(name, name)]
        if function in (*FACTORS, "relevel"):
            return [self.factor()]
        if function == "cut":
            expression, bands = parse_cut(self)
        elif self.take_call(*BASES):
            expression, basis = self.expression(), parse_basis(self, function)
        else:
            self.take("offset")
            expression = self.operand()
        if not variables_in(expression):
            self.fail(f"{self.label(first):.40} names no column")
        if function == "offset":
            if self.offset is not None or not self.adding:
                self.fail("a formula takes one offset(), added to its terms")
            self.offset = expression
            return []
        derived = bool(bands) or (basis is None and is_condition(expression))
        return [Atom(self.label(first), expression, basis, derived, bands)]

    def factor(self) -> Atom:
        """`factor(a)`, `C(a, Treatment("x"))` or `relevel(factor(a), ref="x")`."""
        first, function = self.at, self.take_call(*FACTORS, "relevel")
        is_wrapped = function == "relevel" and self.take_call(*FACTORS)
        expression = self.expression()
        if is_wrapped:
            self.close("factor")
        if is_condition(expression) and variables_in(expression):
            self.close(f"Around a comparison, {function}")
            return Atom(self.label(first), expression, derived=True)
        if not isinstance(expression, str):
            self.fail(f"{function}() takes a column or a comparison")
        if self.take(","):
            self.reference_of(expression, function == "relevel")
        self.close(str(function))
        return factor_of(expression)

    def reference_of(self, name: str, is_relevel: bool) -> None:
        complaint = (
            "levels are compared with a reference, which C(a, Treatment('x')), "
            "relevel(a, ref='x') or the option reference names; no other coding is known"
        )
        if not is_relevel and self.peek(1) == ")" and self.take("Treatment"):
            return
        if not is_relevel and not self.take_call("Treatment"):
            self.fail(complaint)
        if self.take_keyword() not in (None, "ref", "reference"):
            self.fail(complaint)
        if is_relevel and self.kind() != "string":
            self.fail("to R, a number in relevel() is a position; write the level in quotes")
        if self.peek() != ")":
            level = self.value()
            if self.reference.setdefault(name, level) != level:
                self.fail(f"{name!r} is given two references")
        if not is_relevel:
            self.close("Treatment")

    def limit(self, n_terms: int) -> None:
        if n_terms > _MOST_TERMS:
            self.fail(f"it expands to more than {_MOST_TERMS:,} terms")

    def spend(self, n_terms: int) -> None:
        self.n_steps += n_terms
        if self.n_steps > _MOST_STEPS:
            self.fail(f"it forms more than {_MOST_STEPS:,} terms, counting those that repeat")
