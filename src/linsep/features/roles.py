"""Which column does what, as far as the settings and the header tell."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from linsep.base.errors import InputError
from linsep.base.notices import did_you_mean, listed
from linsep.features.formula import Atom, Formula, factor_of, main_effects, parse_formula
from linsep.features.table_summary import Plan
from linsep.model.recipe.expressions import Among, operands_in, variables_in
from linsep.model.recipe.operands import number_in
from linsep.model.recipe.target import Target
from linsep.model.settings import Settings


@dataclass(frozen=True)
class Roles:
    formula: Formula
    plan: Plan
    design: tuple[str, ...] = ()  # the columns that tie rows together

    @property
    def wanted(self) -> list[str]:
        """The columns to read."""
        others = filter(None, [self.plan.weights, *self.design, *self.formula.sets])
        return list(dict.fromkeys([*self.plan.target.variables, *others, *self.plan.columns]))

    @property
    def as_levels(self) -> list[str]:
        """The columns in which a word among numbers is a value."""
        target = self.plan.target
        is_column = target.counts is None and target.condition is None
        outcome = [target.name] if is_column else _compared_with_words(self.formula.response)
        return [*self.plan.categorical, *outcome]


def roles_of(settings: Settings, header: Sequence[str]) -> Roles:
    target, formula, features = settings.target, settings.formula, settings.features
    ignore, text, categorical = settings.ignore, settings.text, settings.categorical
    weights, offset, reference = settings.weights, settings.offset, settings.reference
    design = settings.design_columns
    if formula is not None and features is not None:
        raise InputError("Give either features or a formula, not both.")
    special = [name for name in (target, weights, offset, *design) if name is not None]
    _require(header, [*special, *(features or ()), *ignore, *text, *categorical, *reference])
    others = {*special, *ignore}
    free = [name for name in header if name not in others]
    if formula is not None:
        parsed = parse_formula(formula, free)
    else:
        parsed = main_effects(dict.fromkeys(free if features is None else features))
        parsed = replace(parsed, terms=tuple(t for t in parsed.terms if t[0].label not in ignore))
    if parsed.sets:  # each has an intercept of its own, so levels have a reference, as in R
        parsed = replace(parsed, intercept=True)
    elif not settings.fit_intercept:
        parsed = replace(parsed, intercept=False)
    if offset is not None:
        if parsed.offset is not None:
            raise InputError("Give the offset either in the formula or as an option, not both.")
        parsed = replace(parsed, offset=offset)

    outcome = replace(_target(parsed.response, target, header), sets=parsed.sets)
    expressions = [atom.expression for atom in parsed.atoms]
    predictors = [name for expression in expressions for name in variables_in(expression)]
    in_offset = () if parsed.offset is None else variables_in(parsed.offset)
    grouping = dict.fromkeys(name for names in parsed.random for name in names)
    columns = tuple(dict.fromkeys([*predictors, *in_offset, *grouping]))
    _require(header, [*outcome.variables, *columns, *parsed.sets])
    for name in (*outcome.variables, *columns):
        if name.startswith("^") and name.endswith("$"):
            raise InputError(f"Polars takes the column name {name!r} for a pattern; rename it.")
    if outcome.counts is None and set(outcome.variables).issubset(columns):
        raise InputError(f"{outcome.variables[0]!r} is the target, so it cannot also be a feature.")
    # A column that names groups may also be a number, as in `year + (1 | year)`.
    both = {*predictors, *in_offset}.difference(categorical, parsed.categorical)
    atoms = [*parsed.atoms, *(factor_of(name) for name in grouping if name in both)]
    derived = tuple(atom for atom in dict.fromkeys(atoms) if atom.derived)
    _refuse_clashes(derived, columns)
    # The reference of a number that stands in factor() or cut() belongs to those levels.
    referred = set(reference).difference(atom.levels_of for atom in derived)
    levels = {*categorical, *parsed.categorical, *referred, *_compared_with_words(parsed.atoms)}
    levels = levels.intersection(columns) | (grouping.keys() - both)
    if texts := levels.intersection(text):
        raise InputError(f"{listed(sorted(texts))} cannot be both text and categorical.")
    functions = [atom.expression for atom in parsed.atoms if atom.label != atom.expression]
    is_chosen = formula is not None or features is not None
    plan = Plan(
        outcome,
        weights,
        columns,
        categorical=frozenset(levels),
        text=frozenset(text),
        infer=frozenset(() if is_chosen else set(predictors).difference(levels, text)),
        bases=tuple(atom for atom in parsed.atoms if atom.basis and not atom.is_smooth),
        derived=derived,
        computed=frozenset([*in_offset, *(n for e in functions for n in variables_in(e))]),
    )
    return Roles(parsed, plan, tuple(design))


def _compared_with_words(atoms: Iterable[Atom]) -> list[str]:
    operands = (operand for atom in atoms for operand in operands_in(atom.expression))
    tests = (operand for operand in operands if isinstance(operand, Among))
    return [test.column for test in tests if None in map(number_in, test.values)]


def _refuse_clashes(derived: Sequence[Atom], columns: Sequence[str]) -> None:
    taken = set(columns)
    for atom in derived:
        if atom.label in taken:
            raise InputError(f"{atom.label!r} stands for two things; rename the column.")
        taken.add(atom.label)


def _target(response: tuple[Atom, ...], name: str | None, header: Sequence[str]) -> Target:
    if not response:
        if name is None:
            raise InputError(
                "Say which column to predict, with target= (--target). "
                f"The columns are {listed(header, 20)}."
            )
        return Target(name)
    if name is not None and [variables_in(atom.expression) for atom in response] != [(name,)]:
        raise InputError(f"The target is {name!r}, but the formula has another left of its ~.")
    if len(response) == 1:
        (outcome,) = response
        return Target(outcome.label, condition=outcome.expression if outcome.derived else None)
    successes, failures = (atom.expression for atom in response)
    if isinstance(successes, str) and isinstance(failures, str) and successes != failures:
        return Target(f"{successes} and {failures}", (failures, successes), (successes, failures))
    return Target(variables_in(successes)[0], ("failure", "success"), (successes, failures))


def _require(header: Sequence[str], names: Iterable[str]) -> None:
    known = set(header)
    for name in names:
        if name not in known:
            hint = did_you_mean(name, header, "columns")
            raise InputError(f"There is no column {name!r}. {hint}")
