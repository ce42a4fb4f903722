"""A model as an ONNX graph, in double precision."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from linsep import __version__
from linsep.base.errors import InputError, import_extra
from linsep.export.arithmetic import Apply, Cell, IfMissing, Lookup, Node, Scoring, Sum
from linsep.features.columns import Categories, Numeric, Vector

_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "^": "Pow"}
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
        self.codes: dict[str, str] = {}

    def serialised(self) -> bytes:
        helper, double = self.onnx.helper, self.onnx.TensorProto.DOUBLE
        classes = self.scoring.target.classes
        labels = np.array(classes, dtype=object if isinstance(classes[0], str) else None)
        scores = self.side_by_side(self.scoring.scores)
        self.nodes += [
            helper.make_node("Gather", [self.constant(labels), self.winner(scores)], _OUTPUTS[:1]),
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

    def winner(self, scores: str) -> str:
        if len(self.scoring.scores) > 2:
            return self.add("ArgMax", scores, axis=1, keepdims=0)
        second = self.add("Gather", scores, self.constant(1), axis=1)
        wins = self.add("Greater", second, self.constant(self.scoring.cut))
        return self.add("Cast", wins, to=self.onnx.TensorProto.INT64)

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
            case Lookup():
                codes = self.add("Concat", *map(self.code, node.columns), axis=1)
                return self.add("GatherND", self.constant(node.table[..., None]), codes)
            case Sum(parts=()):
                return self.value(node.constant)
            case Sum():
                weights = self.constant(np.array(node.weights, float)[:, None])
                products = self.add("MatMul", self.side_by_side(node.parts), weights)
                return self.add("Add", products, self.value(node.constant))
            case Apply():
                operator = _OPERATORS.get(node.function, node.function.title())
                return self.add(operator, *map(self.value, node.arguments))
        return self.constant(float(node))

    def _side_by_side(self, parts: Sequence[Node]) -> str:
        """Join values into a matrix. Constants are first repeated for every row."""
        n_rows = self.add("Shape", self.scoring.inputs[0].name, end=1)
        shape = self.add("Concat", n_rows, self.constant([1]), axis=0)
        columns = [self.add("Expand", self.value(part), shape) for part in parts]
        return self.add("Concat", *columns, axis=1)

    def code(self, column: Categories) -> str:
        """The place of each cell among the levels, or the place after them."""
        if column.name not in self.codes:
            unknown = len(column.levels)
            known = {name: column.code(name) for name in column.levels}
            if column.boolean:
                spellings = ["0", "1", "False", "True", "FALSE", "TRUE"]
                known |= {name: column.code(name) for name in spellings}
            elif column.name in self.scoring.read_as_numbers:
                whole = {f"{name}.0": code for name, code in known.items() if name[-1].isdigit()}
                known = whole | known | dict.fromkeys(["nan", "NaN"], column.code(None))
            codes = self.add(
                "LabelEncoder",
                column.name,
                domain="ai.onnx.ml",
                keys_strings=list(known),
                values_int64s=[unknown if code < 0 else code for code in known.values()],
                default_int64=unknown,
            )
            self.codes[column.name] = self.add("Unsqueeze", codes, self.constant([1]))
        return self.codes[column.name]
