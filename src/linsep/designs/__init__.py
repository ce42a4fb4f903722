"""Designs: a block of rows behind a few products, however it is stored."""

from linsep.designs.categorical import Categorical
from linsep.designs.combine import as_design, side_by_side, stack
from linsep.designs.dense import Dense
from linsep.designs.design import Design, Rows
from linsep.designs.side_by_side import SideBySide, parts_of, placed_parts
from linsep.designs.sparse import Sparse

__all__ = [
    "Categorical",
    "Dense",
    "Design",
    "Rows",
    "SideBySide",
    "Sparse",
    "as_design",
    "parts_of",
    "placed_parts",
    "side_by_side",
    "stack",
]
