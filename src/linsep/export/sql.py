"""A model as one SELECT statement."""

import math
import re
from collections.abc import Sequence

import numpy as np

from linsep.base.errors import InputError
from linsep.export.arithmetic import (
    Apply,
    Cell,
    Code,
    Curve,
    IfMissing,
    Lookup,
    Node,
    Place,
    Scoring,
    Sum,
)
from linsep.export.sql_dialects import DIALECTS, Dialect
from linsep.features.columns import Categories, Date, Numeric, Vector
from linsep.features.expressions import COMPARISONS, Piecewise
from linsep.features.target import Label

_FLOAT = re.compile(r"-?\d+(\.\d+)?(e[+-]?\d+)?")
_CLOCK_TIME = re.compile(r"(\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d\.\d+.*")
_LONGEST_CHAIN = 32  # of additions; databases limit the depth of an expression


def to_sql(
    scoring: Scoring, *, dialect: str = "duckdb", table: str = "data", keep: Sequence[str] = ()
) -> str:
    """Return a query of `table` that gives the `keep` columns, `prediction` and `p_<class>`."""
    name = {"postgres": "postgresql"}.get(dialect, dialect)
    if name not in DIALECTS:
        raise InputError(f"dialect must be one of {', '.join(DIALECTS)}, not {dialect!r}.")
    return _Query(scoring, DIALECTS[name], [keep] if isinstance(keep, str) else keep).text(table)


class _Query:
    """Columns get names of our own in the first step, so no user's name can clash with ours."""

    def __init__(self, scoring: Scoring, dialect: Dialect, keep: Sequence[str]) -> None:
        self.scoring, self.dialect = scoring, dialect
        self.kept = {f"k{i}": name for i, name in enumerate(keep)}
        self.aliases = {column.name: f"x{i}" for i, column in enumerate(scoring.inputs)}
        self.outputs = ["prediction", *(f"p_{name}" for name in scoring.target.class_names)]
        self._check_names(list(self.aliases))
        self._check_names([*keep, *self.outputs])

    def text(self, table: str) -> str:
        source = ".".join(map(self.dialect.name, table.split(".")))
        classes = range(len(self.scoring.scores))
        scores, odds = [f"s{k}" for k in classes], [f"e{k}" for k in classes]
        inputs = {self.aliases[column.name]: self._read(column) for column in self.scoring.inputs}
        kept = {alias: self._cell(name) for alias, name in self.kept.items()}
        passed = {alias: alias for alias in self.kept}
        # An infinite or undefined score makes the whole row NULL rather than wrong.
        is_finite = " AND ".join(f"abs({each}) < 1e308" for each in [*scores, "guard"])
        guard = _sum(["0e0", *(f"abs({self._spell(each)})" for each in self.scoring.guards)])
        top = f"CASE WHEN {is_finite} THEN {self._greatest(scores)} END"
        # exp(-700) is 1e-304: nothing, yet short of the underflow that PostgreSQL refuses.
        exponent = "CASE WHEN {0} - top < -700 THEN -7e2 ELSE {0} - top END".format
        steps = {
            "inputs": kept | inputs or {"nothing": "0"},
            "scores": passed
            | dict(zip(scores, map(self._double, self.scoring.scores), strict=True))
            | {"guard": guard},
            "highest": passed | {score: score for score in scores} | {"top": top},
            "odds": passed
            | {"prediction": self._prediction(scores)}
            | {f"e{k}": f"exp({exponent(scores[k])})" for k in classes},
            "totals": passed
            | {name: name for name in ["prediction", *odds]}
            | {"total": _sum(odds)},
        }
        parts, source = [], f"{source} AS t"
        for step, columns in steps.items():
            parts.append(
                f"linsep_{step} AS (\n{self._select(columns, source)}{self.dialect.fence}\n)"
            )
            source = f"linsep_{step}"
        names = map(self.dialect.name, [*self.kept.values(), *self.outputs])
        values = [*self.kept, "prediction", *(f"{each} / total" for each in odds)]
        final = self._select(dict(zip(names, values, strict=True)), source)
        return "WITH " + ", ".join(parts) + f"\n{final}\n"

    def _select(self, columns: dict[str, str], source: str) -> str:
        if len(columns) > self.dialect.most_columns:
            raise InputError(
                f"{type(self.dialect).__name__} allows {self.dialect.most_columns:,} columns in a "
                f"query, and this model needs {len(columns):,}. Export it to DuckDB or ONNX."
            )
        items = (name if value == name else f"{value} AS {name}" for name, value in columns.items())
        return "  SELECT\n    " + ",\n    ".join(items) + f"\n  FROM {source}"

    def _check_names(self, names: list[str]) -> None:
        seen: dict[bytes, str] = {}
        for name in names:
            if (key := self.dialect.same_name(name)) in seen:
                raise InputError(
                    f"{type(self.dialect).__name__} cannot tell the columns {seen[key]!r} and "
                    f"{name!r} apart. Rename one of them."
                )
            seen[key] = name

    def _cell(self, name: str) -> str:
        # Unqualified, SQLite would take the name of an absent column for a string.
        return f"t.{self.dialect.name(name)}"

    def _read(self, column: Numeric | Categories | Vector) -> str:
        cell = self._cell(column.name)
        if isinstance(column, Vector):
            raise InputError(f"SQL cannot express the vector column {column.name!r}. Use ONNX.")
        if isinstance(column, Categories):
            return self._code(column, cell)
        if isinstance(column, Date):
            return f"{self.dialect.seconds(cell)} / 864e2"
        return self.dialect.number(cell)

    def _code(self, column: Categories, cell: str) -> str:
        """The place of a cell among the levels, as `Code` counts."""
        if any(map(_CLOCK_TIME.fullmatch, column.levels)):
            raise InputError(
                f"SQL cannot express the levels of {column.name!r}: databases spell times in "
                "different ways. Fit that column as a date, or as text of your own."
            )
        names = [*column.levels, "0", "1"] if column.boolean else column.levels
        text, missing = f"CAST({cell} AS TEXT)", column.code(None) % (len(column.levels) + 2)
        by_text = {
            self.dialect.string(name): column.code(name) % (len(column.levels) + 2)
            for name in names
        }
        unknown = f"CASE WHEN {{}} IS NULL THEN {missing} ELSE {len(column.levels)} END"
        otherwise = unknown.format(cell)
        if column.boolean:
            text, by_text["''"] = f"lower({text})", missing
        elif column.name in self.scoring.read_as_numbers:
            # However a database prints 2.0, it has to match the level "2".
            value = self.dialect.as_printed(cell)
            by_value = {_float(float(n)): column.code(n) for n in names if _FLOAT.fullmatch(n)}
            otherwise = unknown.format(value)
            otherwise = _case(value, by_value, otherwise) if by_value else otherwise
        return _case(text, by_text, otherwise)

    def _double(self, node: Node) -> str:
        return f"CAST({self._spell(node)} AS DOUBLE PRECISION)"

    def _spell(self, node: Node) -> str:
        match node:
            case Cell():
                return self.aliases[node.column.name]
            case IfMissing() if node.otherwise is node.cell:
                return f"coalesce({self._spell(node.cell)}, {self._spell(node.then)})"
            case IfMissing():
                cell, then, otherwise = map(self._spell, (node.cell, node.then, node.otherwise))
                return f"CASE WHEN {cell} IS NULL THEN {then} ELSE {otherwise} END"
            case Code():
                return self.aliases[node.column.name]
            case Place():
                places = {_float(key): place for place, key in enumerate(node.keys)}
                return _case(self._spell(node.argument), places, str(len(node.keys)))
            case Lookup():
                return self._lookup([*map(self._spell, node.places)], node.table)
            case Curve():
                return _curve(self._spell(node.argument), node.shape)
            case Sum():
                terms = [
                    self._spell(part) if weight == 1 else f"{_float(weight)} * {self._spell(part)}"
                    for weight, part in zip(node.weights, node.parts, strict=True)
                ]
                return _sum([_float(node.constant), *terms], "\n      + ")
            case Apply():
                return self._apply(node.function, *map(self._spell, node.arguments))
        return _float(node)

    def _lookup(self, places: Sequence[str], table: np.ndarray) -> str:
        if not places:
            return _float(float(table))
        *entries, last = (self._lookup(places[1:], entry) for entry in table)
        branches = {place: entry for place, entry in enumerate(entries) if entry != last}
        return _case(places[0], branches, last)

    def _apply(self, function: str, *arguments: str) -> str:
        if function in COMPARISONS:
            sign = {"==": "=", "!=": "<>"}.get(function, function)
            return f"CASE WHEN {arguments[0]} {sign} {arguments[1]} THEN 1e0 ELSE 0e0 END"
        if function in ("+", "-", "*", "/"):
            return f"({arguments[0]} {function} {arguments[1]})"
        if function == "neg":
            return f"(- {arguments[0]})"
        if function == "exp":
            return self.dialect.exp(*arguments)
        name = ({"^": "power", "log": "ln"} | self.dialect.functions).get(function, function)
        return f"{name}({', '.join(arguments)})"

    def _greatest(self, values: list[str]) -> str:
        if len(values) > 100:  # functions take about that many arguments
            values = [self._greatest(values[::2]), self._greatest(values[1::2])]
        return self._apply("max", *values)

    def _prediction(self, scores: list[str]) -> str:
        labels = [self._label(label) for label in self.scoring.target.classes]
        if len(labels) > 2:
            return _case("top", dict(zip(scores, labels, strict=True)), "NULL")
        wins = f"s1 > {_float(self.scoring.cut)}"
        return f"CASE WHEN top IS NULL THEN NULL WHEN {wins} THEN {labels[1]} ELSE {labels[0]} END"

    def _label(self, label: Label) -> str:
        if isinstance(label, str):
            return self.dialect.string(label)
        return _float(label) if isinstance(label, float) else str(label).upper()


def _float(value: float) -> str:
    """Spell every digit, with an exponent, without which DuckDB would read a DECIMAL."""
    if not math.isfinite(value):
        raise InputError(f"SQL cannot express the number {value} in this model.")
    digits = repr(float(value))
    return digits if "e" in digits else f"{digits}e0"


def _case(subject: str, branches: dict, otherwise: str) -> str:
    whens = "".join(f" WHEN {key} THEN {value}" for key, value in branches.items())
    return f"CASE {subject}{whens} ELSE {otherwise} END" if branches else otherwise


def _curve(x: str, shape: Piecewise) -> str:
    polynomials = []
    for piece, start, width in zip(shape.pieces, shape.starts, shape.widths, strict=True):
        t, horner = f"(({x} - {_float(start)}) / {_float(width)})", _float(piece[-1])
        for coefficient in piece[-2::-1]:
            horner = f"({horner} * {t} + {_float(coefficient)})"
        polynomials.append(horner)
    branches = zip(shape.knots, polynomials, strict=False)
    whens = "".join(f" WHEN {x} < {_float(knot)} THEN {value}" for knot, value in branches)
    return f"CASE{whens} ELSE {polynomials[-1]} END"


def _sum(terms: list[str], plus: str = " + ") -> str:
    if len(terms) > _LONGEST_CHAIN:
        starts = range(0, len(terms), _LONGEST_CHAIN)
        return _sum([_sum(terms[start : start + _LONGEST_CHAIN], plus) for start in starts], plus)
    return f"({plus.join(terms)})"
