"""Frozen dataclasses to JSON and back, under the names that `schema` gives them.

Reading is led by the annotations: a document can only yield the types that its root declares.
"""

import dataclasses
import math
import types
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from linsep.model.file.schema import LAYOUTS
from linsep.model.fitted import Fitted

TYPE = "@type"
_TAGS = {layout.class_name: tag for tag, layout in LAYOUTS.items()}
_ARRAYS = ("array", "sparse_array")
_SCALARS = (type(None), bool, int, float, str)


class UnknownPart(ValueError):
    """An object or a field that a later release may have added."""


def to_document(value: Any, store: Callable[[np.ndarray], Any]) -> Any:
    """Return what `json.dumps` can write. `store` turns an array into such a thing."""
    if isinstance(value, np.ndarray):
        return store(value)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {TYPE: "float", "value": str(value)}
    if isinstance(value, str) and not value.isascii():
        return value.encode(errors="backslashreplace").decode()  # a file's name may hold any byte
    if isinstance(value, _SCALARS):
        return value
    kind: type = Fitted if isinstance(value, Fitted) else type(value)
    if tag := _TAGS.get(kind.__name__):
        fields = _attributes(kind).items()
        return {TYPE: tag, **{k: to_document(getattr(value, v), store) for k, v in fields}}
    if isinstance(value, tuple | list):
        return [to_document(item, store) for item in value]
    if isinstance(value, dict):
        return {TYPE: "dict", "items": {k: to_document(v, store) for k, v in value.items()}}
    raise TypeError(f"A {kind.__name__} is neither plain data nor in model/file/schema.py.")


def from_document(node: Any, hint: Any, fetch: Callable[[dict], np.ndarray]) -> Any:
    """Rebuild a value of the type `hint`, or raise ValueError. `fetch` undoes `store`."""
    kind = node[TYPE] if isinstance(node, dict) else None
    if kind == "float":
        node, kind = float(node["value"]), None
    if isinstance(node, str) and not node.isascii():
        node.encode()  # JSON allows half of a surrogate pair, and nothing else does
    for origin, arguments in _alternatives(hint):
        if isinstance(node, _SCALARS):
            if _allows(origin, arguments, node):
                return float(node) if origin is float and isinstance(node, int) else node
        elif isinstance(node, list) and origin in (tuple, list):
            is_fixed = origin is tuple and arguments and arguments[-1] is not ...
            hints = arguments if is_fixed else (arguments or (Any,))[:1] * len(node)
            return origin(from_document(*pair, fetch) for pair in zip(node, hints, strict=True))
        elif kind in _ARRAYS and origin is np.ndarray:
            return fetch(node)
        elif kind == "dict" and origin is dict:
            return {k: from_document(v, arguments[1], fetch) for k, v in node["items"].items()}
        elif kind and kind == _TAGS.get(getattr(origin, "__name__", "")):
            return _object(node, origin, fetch)
    if isinstance(kind, str) and kind not in (*LAYOUTS, *_ARRAYS, "dict"):
        raise UnknownPart(f"an object of type {kind!r:.40}")
    raise ValueError(f"a value of type {kind or type(node).__name__!s:.40} is out of place")


def _object(node: dict, kind: type, fetch: Callable[[dict], np.ndarray]) -> Any:
    fields = _fields(kind)
    # Passing over a field could change the predictions.
    for name in node.keys() - fields.keys() - {TYPE}:
        raise UnknownPart(f"the field {name!r:.40} in its {node[TYPE]}")
    present = ((node[name], *field) for name, field in fields.items() if name in node)
    return kind(**{name: from_document(value, hint, fetch) for value, name, hint in present})


def _allows(origin: Any, arguments: tuple, value: Any) -> bool:
    if origin is Literal:
        return value in arguments
    return origin is type(value) or (origin is float and type(value) is int)


def _alternatives(hint: Any) -> list[tuple[Any, tuple]]:
    """Each type that an annotation admits, with its arguments. An int is tried before a float."""
    if hint in _SCALARS:
        return [(hint, ())]
    options = get_args(hint) if get_origin(hint) in (Union, types.UnionType) else (hint,)
    found = [(_origin(option), get_args(option)) for option in options]
    found += [(kin, ()) for origin, _ in list(found) for kin in _subclasses(origin)]
    return sorted(found, key=lambda alternative: alternative[0] is float)


def _origin(hint: Any) -> Any:
    """The class behind an annotation. Newer NumPy defines `NDArray` by a `type` statement."""
    origin = get_origin(hint) or hint
    return _origin(origin.__value__) if hasattr(origin, "__value__") else origin


def _subclasses(origin: Any) -> Iterator[type]:
    if getattr(origin, "__module__", "").startswith("linsep."):
        for subclass in origin.__subclasses__():
            yield subclass
            yield from _subclasses(subclass)


@cache
def _fields(kind: type) -> dict[str, tuple[str, Any]]:
    """The attribute that each field stands for, and its annotation."""
    hints = get_type_hints(kind)
    return {field: (name, hints[name]) for field, name in _attributes(kind).items()}


@cache
def _attributes(kind: type) -> dict[str, str]:
    layout = LAYOUTS[_TAGS[kind.__name__]]
    covered = {*layout.attributes.values(), *layout.unsaved.split()}
    if differing := covered ^ {field.name for field in dataclasses.fields(kind)}:
        raise TypeError(f"model/file/schema.py and {kind.__name__} differ in {sorted(differing)}.")
    return layout.attributes
