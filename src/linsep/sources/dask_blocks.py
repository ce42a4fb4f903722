"""A source whose blocks stay on Dask workers. Parameters go out, and sums come back."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from dask.sizeof import sizeof

from linsep.base.blas import serial_blas
from linsep.base.errors import InputError
from linsep.base.notices import Column
from linsep.sources.cluster import gather_sum, run_each
from linsep.sources.files import Steps, StoredSource
from linsep.sources.source import (
    Block,
    Source,
    SourceTotals,
    Total,
    add_up,
    block_totals,
    split_for_threads,
)
from linsep.sources.spool import pickled_size
from linsep.sources.stamps import Changed

Place = tuple[int, float]  # a block's first row, and its checksum
_ROUNDING = 1e-12  # another processor may add in another order

# Dask decides by size what to spill, and what is cheap to move between workers.
sizeof.register(Block, pickled_size)


class DaskSource(StoredSource):
    """`futures` are the workers' blocks, in the order of the rows.

    Dask builds a lost block again from the data, which may have changed, so each has a checksum.
    """

    def __init__(self, client: Any, futures: list, classes: Any, names: Sequence[Column]) -> None:
        self.client = client
        measures = run_each(client, _measure, futures, shared=len(classes))
        sizes, checksums, n_bytes, self.totals = gather_sum(client, measures)
        filled = [i for i, n_rows in enumerate(sizes) if n_rows] or [0]
        self.futures = [futures[i] for i in filled]
        super().__init__([sizes[i] for i in filled], n_bytes, classes, names, budget=0)
        self.places = [(at, checksums[i]) for at, i in zip(self.starts, filled, strict=True)]

    def sum_over(self, function: Callable[..., Total], *arguments: Any) -> Total:
        job = self.steps, function, arguments, self.n_classes
        sums = run_each(self.client, _sum_over_block, self.futures, self.places, shared=job)
        return gather_sum(self.client, sums)

    def derive(self, function: Callable[..., Block], *arguments: Any) -> Source:
        steps = self.steps.then(function, arguments)
        futures = run_each(self.client, _derive_block, self.futures, self.places, shared=steps)
        return DaskSource(self.client, futures, self.classes, self.names)

    def blocks(self) -> Iterator[Block]:
        raise InputError(
            "SGD and the perceptron visit the rows one after another, which a cluster cannot "
            "speed up. Fit without a scheduler: they stream from files."
        )

    def whole(self, purpose: str) -> Block:
        raise InputError(
            f"{purpose} needs all rows in memory, and these stay on Dask's workers. "
            "Leave it out, or fit without a scheduler."
        )


def _measure(block: Block, n_classes: int) -> tuple[list[int], list[float], int, SourceTotals]:
    return [block.n_rows], [_checksum(block)], pickled_size(block), block_totals(block, n_classes)


def _checksum(block: Block) -> float:
    """A sum to which every value adds. It is kept with the block, so it costs one pass."""
    if "checksum" not in vars(block):
        mix = np.random.default_rng(0).uniform(1, 2, block.design.shape[1])
        with serial_blas(), np.errstate(all="ignore"):
            by_row = np.abs(np.nan_to_num(block.design.matvec(mix))) + 1
            if block.offset is not None and block.n_rows:
                by_row += np.abs(block.offset).reshape(block.n_rows, -1).sum(axis=1)
            labels = block.label if block.label.ndim == 1 else block.label.sum(axis=1)
            vars(block)["checksum"] = float((by_row * block.weights) @ (labels + 1.0))
    return vars(block)["checksum"]


def _placed(block: Block, place: Place, steps: Steps) -> Block:
    start, checksum = place
    if not math.isclose(_checksum(block), checksum, rel_tol=_ROUNDING):
        raise Changed.of("The data")
    return steps(block, start)


def _sum_over_block(block: Block, place: Place, job: tuple[Steps, Callable, tuple, int]) -> Any:
    steps, function, arguments, n_classes = job
    with serial_blas():
        block = _placed(block, place, steps)
        pieces = split_for_threads(block, n_classes, 1)
        return add_up(function(piece, *arguments) for piece in pieces)


def _derive_block(block: Block, place: Place, steps: Steps) -> Block:
    with serial_blas():
        return _placed(block, place, steps)
