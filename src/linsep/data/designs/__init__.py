"""Designs: a block of rows behind a few products, however it is stored."""

from linsep.data.designs.categorical import Categorical
from linsep.data.designs.combine import as_design, side_by_side, stack
from linsep.data.designs.dense import Dense
from linsep.data.designs.design import Array, Design, Rows
from linsep.data.designs.side_by_side import SideBySide, parts_of, placed_parts
from linsep.data.designs.sparse import Sparse

__all__ = [
    "Array",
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
