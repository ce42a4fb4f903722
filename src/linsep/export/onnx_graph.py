"""A model as an ONNX graph, in double precision."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from linsep import __version__
from linsep.base.errors import InputError, import_extra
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
    apply,
)
from linsep.export.inputs import CASES, Input, Spellings
from linsep.model.recipe.columns import MISSING_LEVEL, Categories, Numeric, Vector
from linsep.model.recipe.expressions import Piecewise

_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "^": "Pow"}
_COMPARISONS = {
    "<": "Less",
    "<=": "LessOrEqual",
    ">": "Greater",
    ">=": "GreaterOrEqual",
    "==": "Equal",
}
_REFUSAL = "a row has an infinite or unreadable cell, or lies outside the formula's domain"
# As an index it is the last, so such a row gets through its tables, to be refused at the end.
_UNREADABLE = -1
_OUTPUTS = ("prediction", "probabilities")
_OPSETS = {"": 17, "ai.onnx.ml": 2}


def to_onnx(scoring: Scoring) -> bytes:
    """Return a graph with an input for each column, and `prediction` and `probabilities`."""
    if scoring.target.sets:
        raise InputError("ONNX takes each row alone, so not within matched sets. Export as SQL.")
    if not scoring.inputs:
        raise InputError("ONNX cannot express a model that reads no column.")
    if scoring.abstain_below is not None:
        raise InputError(
            "ONNX has no null for a model that abstains. Export the model without with_abstain, "
            f"and set aside the predictions whose probability is below {scoring.abstain_below!r}."
        )
    for column in scoring.inputs:
        if column.name in ("", *_OUTPUTS):
            raise InputError(f"ONNX cannot have an input called {column.name!r}. Rename it.")
    return _Graph(scoring).serialised()


class _Graph:
    """Methods add nodes and return a tensor's name. A node's value has the shape (rows, 1)."""

    def __init__(self, scoring: Scoring) -> None:
        self.onnx = import_extra("onnx", "onnx")
        self.scoring = scoring
        self.inputs = {each.name: each for each in scoring.inputs}
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        # Inputs and inner tensors share one namespace.
        self.prefix = "t"
        while any(column.name.startswith(self.prefix + "#") for column in scoring.inputs):
            self.prefix += "t"
        self.value = cache(self._value)
        self.strings = cache(self._strings)
        self.index = cache(self._index)
        self.side_by_side = cache(self._side_by_side)

    def serialised(self) -> bytes:
        helper, double = self.onnx.helper, self.onnx.TensorProto.DOUBLE
        classes = self.scoring.target.classes
        scores = self.side_by_side(self.scoring.scores)
        cuts = self.scoring.label_cuts
        outputs = [
            self.add_class(scores) if cuts is None else self.add_labels(scores, cuts),
            helper.make_tensor_value_info(_OUTPUTS[1], double, ["rows", len(classes)]),
        ]
        inputs = [self.declaration(each.column) for each in self.scoring.inputs]
        model = helper.make_model(
            helper.make_graph(self.nodes, "linsep", inputs, outputs, self.constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=8,
            producer_name="linsep",
            producer_version=__version__,
        )
        return model.SerializeToString()

    def add_class(self, scores: str) -> Any:
        """Add both outputs, and return the declaration of the first."""
        helper, classes = self.onnx.helper, self.scoring.target.classes
        labels = np.array(classes, dtype=object if isinstance(classes[0], str) else None)
        # A label cannot be NaN, so a row without an answer asks for one that is not there.
        absent = self.constant(len(labels))
        winner = self.add("Where", self.has_answer(scores), self.winner(scores), absent)
        self.nodes += [
            helper.make_node("Gather", [self.constant(labels), winner], _OUTPUTS[:1], _REFUSAL),
            helper.make_node("Softmax", [scores], _OUTPUTS[1:], axis=1),
        ]
        kind = helper.np_dtype_to_tensor_dtype(labels.dtype)
        return helper.make_tensor_value_info(_OUTPUTS[0], kind, ["rows"])

    def add_labels(self, scores: str, cuts: Sequence[float]) -> Any:
        """The same for a multilabel model, whose prediction is a boolean for each label."""
        helper, row_cuts = self.onnx.helper, f"{self.prefix}#cuts"
        place = self.whole(self.add("Not", self.has_answer(scores)))  # which is not there
        one = self.constant(1.0)
        total = self.add("Add", one, self.add("Exp", self.add("Neg", scores)))
        self.nodes += [
            helper.make_node("Gather", [self.constant([cuts]), place], [row_cuts], _REFUSAL),
            helper.make_node("Greater", [scores, row_cuts], _OUTPUTS[:1]),
            helper.make_node("Div", [one, total], _OUTPUTS[1:]),
        ]
        kind = self.onnx.TensorProto.BOOL
        return helper.make_tensor_value_info(_OUTPUTS[0], kind, ["rows", len(cuts)])

    def declaration(self, column: Numeric | Categories | Vector) -> Any:
        types = self.onnx.TensorProto
        kind = types.STRING if isinstance(column, Categories) else types.DOUBLE
        shape = ["rows", len(column.fill)] if isinstance(column, Vector) else ["rows"]
        return self.onnx.helper.make_tensor_value_info(column.name, kind, shape)

    def has_answer(self, scores: str) -> str:
        guards = map(self.by_row, filter(self.can_fail, self.scoring.guards))
        sizes = self.add("Abs", self.add("Concat", scores, *guards, axis=1))
        total = self.add("ReduceSum", sizes, self.constant([1]), keepdims=0)
        return self.add("Less", total, self.constant(np.inf))

    def winner(self, scores: str) -> str:
        if len(self.scoring.scores) > 2:
            return self.add("ArgMax", scores, axis=1, keepdims=0)
        second = self.add("Gather", scores, self.constant(1), axis=1)
        wins = self.add("Greater", second, self.constant(self.scoring.cut))
        return self.whole(wins)

    def whole(self, tensor: str) -> str:
        return self.add("Cast", tensor, to=self.onnx.TensorProto.INT64)

    def double(self, tensor: str) -> str:
        return self.add("Cast", tensor, to=self.onnx.TensorProto.DOUBLE)

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{self.prefix}#n{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, value: Any) -> str:
        name = f"{self.prefix}#c{len(self.constants)}"
        self.constants.append(self.onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def _value(self, node: Node) -> str:
        match node:
            case Cell(column=Vector()):
                return self.add("Gather", node.column.name, self.constant([node.index]), axis=1)
            case Cell():
                return self.number(self.inputs[node.column.name])
            case IfMissing():
                missing = self.add("IsNaN", self.value(node.cell))
                return self.add("Where", missing, self.value(node.then), self.value(node.otherwise))
            case Code():
                codes = self.double(self.index(node))
                is_unreadable = self.add("Equal", codes, self.value(float(_UNREADABLE)))
                return self.add("Where", is_unreadable, self.constant(np.nan), codes)
            case Match():
                keys = self.constant(np.array(list(node.table), float))
                is_key = self.double(self.add("Equal", self.by_row(node.argument), keys))
                choices = self.add("Concat", is_key, self.by_row(1.0), axis=1)
                entries = self.constant(np.array([*node.table.values(), node.otherwise], float))
                return self.add("Gather", entries, self.add("ArgMax", choices, axis=1))
            case Lookup():
                places = self.add("Concat", *map(self.index, node.places), axis=1)
                return self.add("GatherND", self.constant(node.table[..., None]), places)
            case Curve():
                return self.curve(self.value(node.argument), node.shape)
            case Sum(terms=[]):
                return self.value(node.constant)
            case Sum():
                weights, parts = zip(*node.terms, strict=True)
                column = self.constant(np.array(weights, float)[:, None])
                products = self.add("MatMul", self.side_by_side(parts), column)
                return self.add("Add", products, self.value(node.constant))
            case Apply(function="!="):
                return self.value(apply("-", 1.0, apply("==", *node.arguments)))
            case Apply() if node.function in _COMPARISONS:
                holds = self.add(_COMPARISONS[node.function], *map(self.value, node.arguments))
                return self.double(holds)
            case Apply():
                operator = _OPERATORS.get(node.function, node.function.title())
                return self.add(operator, *map(self.value, node.arguments))
        return self.constant(float(node))

    def _index(self, node: Node) -> str:
        if not isinstance(node, Code):
            return self.whole(self.value(node))
        strings = self.strings(node.column.name)
        codes = self.add(
            "LabelEncoder",
            node.column.name,
            domain="ai.onnx.ml",
            keys_strings=[text for text in strings if text is not None],
            values_int64s=[code for text, code in strings.items() if text is not None],
            default_int64=strings[None],
        )
        return self.add("Unsqueeze", codes, self.constant([1]))

    def can_fail(self, guard: Node) -> bool:
        return (
            not isinstance(guard, Code) or _UNREADABLE in self.strings(guard.column.name).values()
        )

    def curve(self, x: str, shape: Piecewise) -> str:
        is_past = self.whole(self.add("GreaterOrEqual", x, self.constant(shape.knots)))
        piece = self.add("ReduceSum", is_past, self.constant([1]))
        start, width, horner, *lower = (
            self.add("Gather", self.constant(entries), piece)
            for entries in (shape.starts, shape.widths, *np.array(shape.pieces).T[::-1])
        )
        t = self.add("Div", self.add("Sub", x, start), width)
        for coefficient in lower:
            horner = self.add("Add", self.add("Mul", horner, t), coefficient)
        return horner

    def by_row(self, node: Node) -> str:
        """A node's value, repeated for every row if it is a constant."""
        return self.add("Expand", self.value(node), self.column_shape)

    @cached_property
    def column_shape(self) -> str:
        n_rows = self.add("Shape", self.scoring.inputs[0].name, end=1)
        return self.add("Concat", n_rows, self.constant([1]), axis=0)

    def _side_by_side(self, parts: Sequence[Node]) -> str:
        return self.add("Concat", *map(self.by_row, parts), axis=1)

    def number(self, source: Input) -> str:
        cells = self.add("Unsqueeze", source.name, self.constant([1]))
        codes = dict.fromkeys(source.missing_numbers, np.nan)
        for code, value in (codes | dict.fromkeys(source.doubtful_numbers, np.inf)).items():
            is_code = self.add("Equal", cells, self.constant(code))
            cells = self.add("Where", is_code, self.constant(value), cells)
        return cells

    def _strings(self, name: str) -> dict[str | None, int]:
        """The code of each string, and under None that of any other."""
        column = self.inputs[name].column
        assert isinstance(column, Categories)
        spellings = Spellings(self.inputs[name], column)
        known = spellings.numbers_as_text | spellings.by_text | {MISSING_LEVEL: spellings.missing}
        if column.boolean:
            known |= {case(text): known[text] for text in known for case in CASES}
        codes: dict[str | None, int] = {None: _UNREADABLE if column.boolean else spellings.unseen}
        return codes | {text: _UNREADABLE if c is None else c for text, c in known.items()}
