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
    Node,
    Place,
    Scoring,
    Sum,
    apply,
)
from linsep.features.columns import MISSING_LEVEL, UNSEEN, Categories, Numeric, Vector
from linsep.features.expressions import Piecewise

_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "^": "Pow"}
_COMPARISONS = {
    "<": "Less",
    "<=": "LessOrEqual",
    ">": "Greater",
    ">=": "GreaterOrEqual",
    "==": "Equal",
}
_REFUSAL = "a row is infinite, or outside the domain of the formula"
_OUTPUTS = ("prediction", "probabilities")
_OPSETS = {"": 17, "ai.onnx.ml": 2}


def to_onnx(scoring: Scoring) -> bytes:
    """Return a graph with an input for each column, and `prediction` and `probabilities`."""
    if not scoring.inputs:
        raise InputError("ONNX cannot express a model that reads no column.")
    for column in scoring.inputs:
        if column.name in ("", *_OUTPUTS):
            raise InputError(f"ONNX cannot have an input called {column.name!r}. Rename it.")
    return _Graph(scoring).serialised()


class _Graph:
    """Methods add nodes and return a tensor's name. A node's value has the shape (rows, 1)."""

    def __init__(self, scoring: Scoring) -> None:
        self.onnx = import_extra("onnx", "onnx")
        self.scoring = scoring
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        # Inputs and inner tensors share one namespace.
        self.prefix = "t"
        while any(column.name.startswith(self.prefix + "#") for column in scoring.inputs):
            self.prefix += "t"
        self.value = cache(self._value)
        self.side_by_side = cache(self._side_by_side)

    def serialised(self) -> bytes:
        helper, double = self.onnx.helper, self.onnx.TensorProto.DOUBLE
        classes = self.scoring.target.classes
        labels = np.array(classes, dtype=object if isinstance(classes[0], str) else None)
        scores = self.side_by_side(self.scoring.scores)
        # A label cannot be NaN, so a row without an answer asks for one that is not there.
        absent = self.constant(len(labels))
        winner = self.add("Where", self.has_answer(scores), self.winner(scores), absent)
        self.nodes += [
            helper.make_node("Gather", [self.constant(labels), winner], _OUTPUTS[:1], _REFUSAL),
            helper.make_node("Softmax", [scores], _OUTPUTS[1:], axis=1),
        ]
        outputs = [
            helper.make_tensor_value_info(
                _OUTPUTS[0], helper.np_dtype_to_tensor_dtype(labels.dtype), ["rows"]
            ),
            helper.make_tensor_value_info(_OUTPUTS[1], double, ["rows", len(classes)]),
        ]
        inputs = [self.declaration(column) for column in self.scoring.inputs]
        model = helper.make_model(
            helper.make_graph(self.nodes, "linsep", inputs, outputs, self.constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=8,
            producer_name="linsep",
            producer_version=__version__,
        )
        return model.SerializeToString()

    def declaration(self, column: Numeric | Categories | Vector) -> Any:
        types = self.onnx.TensorProto
        kind = types.STRING if isinstance(column, Categories) else types.DOUBLE
        shape = ["rows", len(column.fill)] if isinstance(column, Vector) else ["rows"]
        return self.onnx.helper.make_tensor_value_info(column.name, kind, shape)

    def has_answer(self, scores: str) -> str:
        guards = [self.side_by_side(self.scoring.guards)] if self.scoring.guards else []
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
                return self.add("Unsqueeze", node.column.name, self.constant([1]))
            case IfMissing():
                missing = self.add("IsNaN", self.value(node.cell))
                return self.add("Where", missing, self.value(node.then), self.value(node.otherwise))
            case Code():
                return self.code(node.column)
            case Place():
                keys = self.constant(np.array(node.keys, float))
                is_key = self.double(self.add("Equal", self.by_row(node.argument), keys))
                return self.add(
                    "ArgMax", self.add("Concat", is_key, self.by_row(1.0), axis=1), axis=1
                )
            case Lookup():
                places = self.add("Concat", *map(self.whole, map(self.value, node.places)), axis=1)
                return self.add("GatherND", self.constant(node.table[..., None]), places)
            case Curve():
                return self.curve(self.value(node.argument), node.shape)
            case Sum(parts=()):
                return self.value(node.constant)
            case Sum():
                weights = self.constant(np.array(node.weights, float)[:, None])
                products = self.add("MatMul", self.side_by_side(node.parts), weights)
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

    def code(self, column: Categories) -> str:
        names = [*column.levels]
        if column.boolean:
            names += ["0", "1", "False", "True", "FALSE", "TRUE"]
        known = {name: column.code(name) for name in names} | {MISSING_LEVEL: column.code(None)}
        if not column.boolean and column.name in self.scoring.read_as_numbers:
            whole = {f"{name}.0": code for name, code in known.items() if name[-1].isdigit()}
            known = whole | known | dict.fromkeys(["nan", "NaN"], column.code(None))
        n_codes = len(column.levels) + 2
        codes = self.add(
            "LabelEncoder",
            column.name,
            domain="ai.onnx.ml",
            keys_strings=list(known),
            values_int64s=[code % n_codes for code in known.values()],
            default_int64=UNSEEN % n_codes,
        )
        return self.add("Unsqueeze", codes, self.constant([1]))
