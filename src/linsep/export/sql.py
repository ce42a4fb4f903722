"""A model as one SELECT statement."""

import json
import math
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from linsep.base.errors import InputError
from linsep.export.arithmetic import (
    Apply,
    Cell,
    Code,
    Curve,
    IfMissing,
    Lookup,
    Match,
    Node,
    Scoring,
    Sum,
)
from linsep.export.sql_dialects import DIALECTS, Dialect, case, double, first_of
from linsep.export.sql_inputs import read_input, read_set
from linsep.export.sql_points import reason_name, reason_steps
from linsep.model.recipe.expressions import COMPARISONS, Piecewise
from linsep.model.recipe.target import Label

_LONGEST_CHAIN = 32  # of additions; databases limit the depth of an expression
# exp(-700) is 1e-304: nothing, yet short of the underflow that PostgreSQL refuses.
_ODDS = "exp(CASE WHEN s{0} - top < -700 THEN -7e2 ELSE s{0} - top END)"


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
        self.sets = {f"g{i}": name for i, name in enumerate(scoring.target.sets)}
        self.aliases = {column.name: f"x{i}" for i, column in enumerate(scoring.inputs)}
        self.carried = [*self.kept, *self.sets, *(f"{alias}_ok" for alias in self.sets)]
        self.computed: dict[Node, str] = {}
        self.steps: dict[str, dict[str, str]] = {}
        self.outputs = ["prediction", *(f"p_{name}" for name in scoring.target.class_names)]
        if scoring.points is not None:
            self.outputs += ["points", *scoring.points.reasons]
        self._check_names(list(self.aliases))
        self._check_names([*keep, *self.outputs])

    def text(self, table: str) -> str:
        self._read_inputs()
        classes = range(len(self.scoring.scores))
        scores = dict(
            zip((f"s{k}" for k in classes), map(self._score, self.scoring.scores), strict=True)
        )
        guard = _sum(["0e0", *(f"abs({self._spell(each)})" for each in self.scoring.guards)])
        last = self._add_scores(scores | {"guard": guard})
        # An infinite or undefined score or guard makes the whole row NULL rather than wrong.
        is_finite = _sum([f"abs({each}) < 1e308" for each in [*scores, "guard"]], " AND ")
        if (cuts := self.scoring.label_cuts) is not None:
            return self._joined(
                table, self._of_labels(dict(zip(scores, cuts, strict=True)), is_finite)
            )
        if self.sets:
            return self._within_sets(table, is_finite)
        top = f"CASE WHEN {is_finite} THEN {self._extreme('max', [*scores])} END"
        self._add_step("highest", scores, {"top": top})
        odds = {f"e{k}": _ODDS.format(k) for k in classes}
        self._add_step("odds", [], {"prediction": self._prediction([*scores])} | odds)
        self._add_step("totals", ["prediction", *odds], {"total": _sum([*odds])})
        answer = self._answer([*odds])
        return self._joined(table, [answer, *(f"{each} / total" for each in odds), *last])

    def _answer(self, odds: list[str]) -> str:
        """The prediction, unless the model abstains. The highest score has the odds 1."""
        if (least := self.scoring.abstain_below) is None:
            return "prediction"
        own = "1e0"
        if len(odds) == 2:  # costs may favour the less likely class
            own = case("prediction", {self._label(self.scoring.target.classes[1]): "e1"}, "e0")
        return f"CASE WHEN {own} / total >= {double(least)} THEN prediction END"

    def _of_labels(self, cuts: dict[str, float], is_finite: str) -> list[str]:
        """The predicted labels as the text of a JSON list, and then their probabilities."""
        self._add_step("checked", cuts, {"sound": f"CASE WHEN {is_finite} THEN 1e0 END"})
        spelt = (json.dumps(label, ensure_ascii=False) for label in self.scoring.target.classes)
        items = [
            f"CASE WHEN {score} > {double(cut)} THEN {self.dialect.string(',' + label)} ELSE '' END"
            for (score, cut), label in zip(cuts.items(), spelt, strict=True)
        ]
        labels = f"CASE WHEN sound = 1e0 THEN '[' || substr({_sum(items, ' || ')}, 2) || ']' END"
        exponent = "CASE WHEN {0} > 700 THEN -7e2 WHEN {0} < -700 THEN 7e2 ELSE -{0} END".format
        return [labels, *(f"sound / (1e0 + exp({exponent(score)}))" for score in cuts)]

    def _within_sets(self, table: str, is_finite: str) -> str:
        """Share out each set's chance among its rows. One without an answer leaves the set none."""
        if self.scoring.points is not None:
            raise InputError("A conditional model has no points, since it has no intercept.")
        window = f"OVER (PARTITION BY {', '.join(self.sets)})"
        is_sound = " AND ".join([is_finite, *(f"{alias}_ok = 1" for alias in self.sets)])
        all_sound = f"min(CASE WHEN {is_sound} THEN 1 ELSE 0 END) {window} = 1"
        self._add_step(
            "highest", ["s1"], {"top": f"CASE WHEN {all_sound} THEN max(s1) {window} END"}
        )
        self._add_step("odds", [], {"e1": _ODDS.format(1)})
        self._add_step("chances", [], {"p": f"e1 / sum(e1) {window}"})
        no, yes = map(self._label, self.scoring.target.classes)
        least = double(1 / (1 + math.exp(-self.scoring.cut)))
        prediction = f"CASE WHEN p > {least} THEN {yes} WHEN p IS NOT NULL THEN {no} END"
        return self._joined(table, [prediction, "1 - p", "p"])

    def _read_inputs(self) -> None:
        inputs = {alias: self._cell(name) for alias, name in self.kept.items()}
        for alias, name in self.sets.items():
            inputs[alias], is_plain = read_set(self._cell(name), self.dialect)
            inputs[f"{alias}_ok"] = f"CASE WHEN {is_plain} THEN 1 END"
        for each in self.scoring.inputs:
            inputs[self.aliases[each.name]] = read_input(each, self._cell(each.name), self.dialect)
        self.steps["inputs"] = inputs or {"nothing": "0"}
        for number, nodes in enumerate(self.scoring.stages, start=1):
            aliases = {node: f"d{i}" for i, node in enumerate(nodes, start=len(self.computed))}
            columns = {alias: self._spell(node) for node, alias in aliases.items()}
            self._add_step(f"stage{number}", [*inputs, *self.computed.values()], columns)
            self.computed |= aliases

    def _add_scores(self, scores: dict[str, str]) -> list[str]:
        """Add them with any scorecard's columns, and return its outputs."""
        if (card := self.scoring.points) is None:
            self._add_step("scores", [], scores)
            return []
        terms = {f"q{i}": self._score(node) for i, (_, node) in enumerate(card.terms)}
        self._add_step("scores", [], scores | terms)
        passed = [*scores, *terms]
        steps = reason_steps([*terms], len(card.reasons), partial(self._extreme, "min"))
        for number, columns in enumerate(steps, start=1):
            self._add_step(f"reasons{number}", passed, columns)
            passed += columns
        labels = [label for label, _ in card.terms]
        results = {"points": _sum([double(card.base), *terms])}
        for rank, name in enumerate(card.reasons):
            results[name] = reason_name(f"r{rank}", labels, self.dialect)
        self._add_step("points", scores, results)
        self.carried += results
        return [f"CASE WHEN total IS NOT NULL THEN {name} END" for name in results]

    def _add_step(self, name: str, passed_on: Iterable[str], columns: dict[str, str]) -> None:
        self.steps[name] = {alias: alias for alias in [*self.carried, *passed_on]} | columns

    def _joined(self, table: str, outputs: list[str]) -> str:
        parts, source = [], ".".join(map(self.dialect.name, table.split("."))) + " AS t"
        for step, columns in self.steps.items():
            parts.append(
                f"linsep_{step} AS (\n{self._select(columns, source)}{self.dialect.fence}\n)"
            )
            source = f"linsep_{step}"
        names = map(self.dialect.name, [*self.kept.values(), *self.outputs])
        final = self._select(dict(zip(names, [*self.kept, *outputs], strict=True)), source)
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

    def _score(self, node: Node) -> str:
        return f"CAST({self._spell(node)} AS DOUBLE PRECISION)"

    def _spell(self, node: Node) -> str:
        if node in self.computed:
            return self.computed[node]
        match node:
            case Cell() | Code():
                return self.aliases[node.column.name]
            case IfMissing() if node.otherwise is node.cell:
                return f"coalesce({self._spell(node.cell)}, {self._spell(node.then)})"
            case IfMissing():
                cell, then, otherwise = map(self._spell, (node.cell, node.then, node.otherwise))
                return f"CASE WHEN {cell} IS NULL THEN {then} ELSE {otherwise} END"
            case Match():
                branches = {double(key): double(value) for key, value in node.table.items()}
                return case(self._spell(node.argument), branches, double(node.otherwise))
            case Lookup():
                return self._lookup([*map(self._spell, node.places)], node.table)
            case Curve():
                return _curve(self._spell(node.argument), node.shape)
            case Sum():
                terms = [
                    self._spell(part) if weight == 1 else f"{double(weight)} * {self._spell(part)}"
                    for weight, part in node.terms
                ]
                return _sum([double(node.constant), *terms], "\n      + ")
            case Apply():
                return self._apply(node.function, *map(self._spell, node.arguments))
        return double(node)

    def _lookup(self, places: Sequence[str], table: np.ndarray) -> str:
        if not places:
            return double(float(table))
        *entries, last = (self._lookup(places[1:], entry) for entry in table)
        branches = {place: entry for place, entry in enumerate(entries) if entry != last}
        return case(places[0], branches, last)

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

    def _extreme(self, function: str, values: list[str]) -> str:
        if len(values) > 100:  # functions take about that many arguments
            values = [self._extreme(function, half) for half in (values[::2], values[1::2])]
        return self._apply(function, *values)

    def _prediction(self, scores: list[str]) -> str:
        labels = [self._label(label) for label in self.scoring.target.classes]
        if len(labels) > 2:
            return case("top", dict(zip(scores, labels, strict=True)), "NULL")
        wins = f"s1 > {double(self.scoring.cut)}"
        return f"CASE WHEN top IS NULL THEN NULL WHEN {wins} THEN {labels[1]} ELSE {labels[0]} END"

    def _label(self, label: Label) -> str:
        if isinstance(label, str):
            return self.dialect.string(label)
        return double(label) if isinstance(label, float) else str(label).upper()


def _curve(x: str, shape: Piecewise) -> str:
    *inner, last = map(partial(_polynomial, x), shape.pieces, shape.starts, shape.widths)
    # Where a piece is the same as the next, as on a flat stretch, the knot between them is spared.
    pieces = zip(shape.knots, inner, [*inner[1:], last], strict=True)
    return first_of({f"{x} < {double(k)}": own for k, own, next_ in pieces if own != next_}, last)


def _polynomial(x: str, piece: Sequence[float], start: float, width: float) -> str:
    if not any(piece[1:]):
        return double(piece[0])
    if len(piece) == 2:
        return f"({double(piece[0])} + {double(piece[1] / width)} * ({x} - {double(start)}))"
    t, horner = f"(({x} - {double(start)}) / {double(width)})", double(piece[-1])
    for coefficient in piece[-2::-1]:
        horner = f"({horner} * {t} + {double(coefficient)})"
    return horner


def _sum(terms: list[str], plus: str = " + ") -> str:
    if len(terms) > _LONGEST_CHAIN:
        starts = range(0, len(terms), _LONGEST_CHAIN)
        return _sum([_sum(terms[start : start + _LONGEST_CHAIN], plus) for start in starts], plus)
    return f"({plus.join(terms)})"
