"""The few operations on raw columns that an export format has to spell out.

Nodes compare by identity, so that a format can cheaply compute a shared one only once.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from linsep.export.inputs import Input
from linsep.model.recipe.columns import Categories, Numeric, Vector
from linsep.model.recipe.expressions import Piecewise
from linsep.model.recipe.target import Target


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
class Code:
    """The place of a cell among the levels. Unseen levels come next, then missing ones."""

    column: Categories


@dataclass(frozen=True, eq=False)
class Match:
    """The entry of `table` for a number, or `otherwise` if it has none."""

    argument: Node
    table: Mapping[float, float]
    otherwise: float


@dataclass(frozen=True, eq=False)
class Lookup:
    """The entry of `table` at the `places`, one for each axis."""

    places: tuple[Node, ...]
    table: np.ndarray


@dataclass(frozen=True, eq=False)
class Curve:
    """The knots and pieces of `shape`, at another argument."""

    argument: Node
    shape: Piecewise


@dataclass(frozen=True, eq=False)
class Sum:
    constant: float
    terms: Sequence[tuple[float, Node]]  # each a weight and what it multiplies


@dataclass(frozen=True, eq=False)
class Apply:
    """`function` is one of + - * / ^ neg log exp sqrt abs sin cos floor max min, or a comparison.

    A comparison gives 1 or 0.
    """

    function: str
    arguments: tuple[Node, ...]


Node = Cell | IfMissing | Code | Match | Lookup | Curve | Sum | Apply | float


@dataclass(frozen=True)
class Points:
    """A scorecard: the `base` points, those of each term by its label, and the reasons' columns."""

    base: float
    terms: Sequence[tuple[str, Node]]
    reasons: Sequence[str]


@dataclass(frozen=True)
class Scoring:
    """A score for each class, whose softmax is the probabilities, and the columns they read.

    The highest score wins. With two classes, the first score is 0, and the second class wins
    if its score is above `cut`. A row has an answer only if its scores and `guards` are finite.
    If the target has matched sets, the softmax is of the second score, over a set's rows.
    The nodes of the `stages` are worth computing ahead, and each reads only earlier stages.

    With `label_cuts`, each score is the log odds of a label, which is given above its cut.
    """

    inputs: tuple[Input, ...]
    target: Target
    scores: tuple[Node, ...]
    guards: tuple[Node, ...]
    cut: float
    stages: tuple[tuple[Node, ...], ...]
    points: Points | None = None
    label_cuts: tuple[float, ...] | None = None
    abstain_below: float | None = None


def apply(function: str, *arguments: Node) -> Apply:
    return Apply(function, arguments)
