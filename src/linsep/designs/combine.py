"""Making designs from the caller's matrices, and from other designs."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, cast

import numpy as np

from linsep.base.errors import InputError
from linsep.designs.categorical import Categorical
from linsep.designs.dense import Dense
from linsep.designs.design import Design
from linsep.designs.side_by_side import SideBySide, parts_of
from linsep.designs.sparse import Sparse, wrap

# Below this, sorting a copy is quicker than loading a kernel.
_ENTRIES_WORTH_A_KERNEL = 100_000


def as_design(matrix: Any, *, only_for_matvec: bool = False) -> Design:
    """Wrap a two-dimensional NumPy array or SciPy sparse matrix, without changing it.

    Repeated sparse entries are summed, which `matvec` does by itself.
    """
    if isinstance(matrix, Design):
        return matrix
    if not hasattr(matrix, "tocsr"):
        return Dense(np.asarray(matrix))
    rows = matrix.tocsr()
    size = rows.indptr[-1]
    data = np.ascontiguousarray(rows.data[:size], np.float64)
    design = Sparse(wrap("csr", data, rows.indices[:size], rows.indptr, rows.shape))
    unsigned = design.matrix.indices.view(f"u{rows.indices.itemsize}")  # negative ones are huge
    if size and unsigned.max() >= rows.shape[1]:
        raise InputError("The sparse matrix is damaged: a column index lies outside its shape.")
    if only_for_matvec or design.matrix.has_canonical_format:
        return design
    if size >= _ENTRIES_WORTH_A_KERNEL:
        from linsep.designs.sparse_kernels import has_duplicates

        if not has_duplicates(design.for_kernels(), rows.shape[1]):
            return design
    summed = design.matrix.copy()
    summed.sum_duplicates()
    return Sparse(summed)


def side_by_side(parts: Sequence[Design]) -> Design:
    """Join designs column-wise. Neighbouring dense ones merge, so that BLAS takes them at once."""
    flat = [piece for part in parts for piece in parts_of(part)]
    joined: list[Design] = []
    filled = [part for part in flat if part.shape[1]] or flat[:1]
    for is_dense, group in groupby(filled, lambda part: isinstance(part, Dense)):
        run = list(group)
        if is_dense and len(run) > 1:
            run = [Dense(np.vstack([_stored(part).T for part in run]).T)]
        joined += run
    return joined[0] if len(joined) == 1 else SideBySide(joined)


def _stored(dense: Any) -> Any:
    """The values, still in float32 if they came so."""
    is_single = dense.centre is None and dense.values.dtype == np.float32
    return dense.values if is_single else dense.to_dense()


def stack(designs: Sequence[Design]) -> Design:
    """Join designs of the same columns row-wise."""
    alike: Sequence[Any] = designs
    first = alike[0]
    if len(designs) == 1:
        return first
    if all(isinstance(design, Dense) for design in designs):
        return Dense(np.concatenate([design.to_dense() for design in designs]))
    if all(isinstance(design, Categorical) for design in designs):
        return Categorical(np.concatenate([design.codes for design in alike]), first.shape[1])
    if hasattr(first, "stacked"):  # a storage that is imported only on demand
        return cast(Design, first.stacked(designs))
    if all(isinstance(design, SideBySide) and design.spans == first.spans for design in designs):
        return SideBySide([stack(parts) for parts in zip(*(d.parts for d in alike), strict=True)])
    from scipy.sparse import vstack

    return Sparse(vstack([design.to_sparse() for design in designs], format="csr"))
