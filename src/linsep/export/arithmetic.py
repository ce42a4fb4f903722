"""The few operations on raw columns that an export format has to spell out.

Nodes compare by identity, so that a format can cheaply compute a shared one only once.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from linsep.features.columns import Categories, Numeric, Vector
from linsep.features.target import Target


@dataclass(frozen=True, eq=False)
class Cell:
    """A number as it stands in the input, perhaps missing. `index` picks it from a vector."""

    column: Numeric | Vector
    index: int = 0


@dataclass(frozen=True, eq=False)
class IfMissing:
    cell: Cell
    then: Node
    otherwise: Node


@dataclass(frozen=True, eq=False)
class Lookup:
    """The entry of `table` for a row's levels. Each axis ends with one for unknown levels."""

    columns: tuple[Categories, ...]
    table: np.ndarray


@dataclass(frozen=True, eq=False)
class Sum:
    constant: float
    weights: tuple[float, ...]
    parts: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Apply:
    """`function` is one of + - * / ^ neg log exp sqrt abs sin cos max min."""

    function: str
    arguments: tuple[Node, ...]


Node = Cell | IfMissing | Lookup | Sum | Apply | float


@dataclass(frozen=True)
class Scoring:
    """A score for each class, whose softmax is the probabilities, and the columns they read.

    The highest score wins. With two classes, the first score is 0, and the second class wins
    if its score is above `cut`.
    """

    inputs: tuple[Numeric | Categories | Vector, ...]
    target: Target
    scores: tuple[Node, ...]
    cut: float
    read_as_numbers: frozenset[str]


def apply(function: str, *arguments: Node) -> Apply:
    return Apply(function, arguments)
