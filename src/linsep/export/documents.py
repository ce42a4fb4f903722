"""Frozen dataclasses to JSON and back.

Reading is led by the annotations: a document can only yield the types that its root declares.
"""

import dataclasses
import math
import types
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

TYPE = "@type"
_SCALARS = (type(None), bool, int, float, str)


def to_document(value: Any, store: Callable[[np.ndarray], Any]) -> Any:
    """Return what `json.dumps` can write. `store` turns an array into such a thing."""
    if isinstance(value, np.ndarray):
        return store(value)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {TYPE: "float", "value": str(value)}
    if isinstance(value, _SCALARS):
        return value
    kind: type = type(value)
    if names := _field_names(kind):
        fields = {name: to_document(getattr(value, name), store) for name in names}
        return {TYPE: kind.__name__, **fields}
    if isinstance(value, tuple | list):
        return [to_document(item, store) for item in value]
    if isinstance(value, dict):
        return {TYPE: "dict", "items": {k: to_document(v, store) for k, v in value.items()}}
    raise TypeError(f"A {kind.__name__} is not plain data.")


def from_document(node: Any, hint: Any, fetch: Callable[[dict], np.ndarray]) -> Any:
    """Rebuild a value of the type `hint`, or raise ValueError. `fetch` undoes `store`."""
    kind = node[TYPE] if isinstance(node, dict) else None
    if kind == "float":
        node, kind = float(node["value"]), None
    for origin, arguments in _alternatives(hint):
        if isinstance(node, _SCALARS):
            if _allows(origin, arguments, node):
                return float(node) if origin is float and isinstance(node, int) else node
        elif isinstance(node, list) and origin in (tuple, list):
            is_fixed = origin is tuple and arguments and arguments[-1] is not ...
            hints = arguments if is_fixed else (arguments or (Any,))[:1] * len(node)
            return origin(from_document(*pair, fetch) for pair in zip(node, hints, strict=True))
        elif kind == "array" and origin is np.ndarray:
            return fetch(node)
        elif kind == "dict" and origin is dict:
            return {k: from_document(v, arguments[1], fetch) for k, v in node["items"].items()}
        elif _field_names(origin) and kind == origin.__name__:
            fields = _field_hints(origin)
            if node.keys() - {TYPE} != fields.keys():
                raise ValueError(f"a {kind} has other fields than it should")
            return origin(**{k: from_document(node[k], fields[k], fetch) for k in fields})
    raise ValueError(f"a {kind or type(node).__name__!s:.40} is out of place")


def _allows(origin: Any, arguments: tuple, value: Any) -> bool:
    if origin is Literal:
        return value in arguments
    return origin in (Any, type(value)) or (origin is float and type(value) is int)


def _alternatives(hint: Any) -> list[tuple[Any, tuple]]:
    """Each type that an annotation admits, with its arguments. An int is tried before a float."""
    if hint in _SCALARS:
        return [(hint, ())]
    options = get_args(hint) if get_origin(hint) in (Union, types.UnionType) else (hint,)
    found = [(get_origin(option) or option, get_args(option)) for option in options]
    found += [(kin, ()) for origin, _ in list(found) for kin in _subclasses(origin)]
    return sorted(found, key=lambda alternative: alternative[0] is float)


def _subclasses(origin: Any) -> Iterator[type]:
    if getattr(origin, "__module__", "").startswith("linsep."):
        for subclass in origin.__subclasses__():
            yield subclass
            yield from _subclasses(subclass)


@cache
def _field_names(kind: Any) -> tuple[str, ...]:
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind))
    return getattr(kind, "_fields", ())


@cache
def _field_hints(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {name: hints[name] for name in _field_names(kind)}
