"""A source whose blocks stay on Dask workers. Parameters go out, and sums come back."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from dask.sizeof import sizeof

from linsep.base.errors import InputError
from linsep.base.notices import Column
from linsep.base.threads import serial_blas
from linsep.data.cluster import gather_sum, run_each
from linsep.data.file_source import Steps, StoredSource
from linsep.data.sources import Block, Census, Source, Total, add_up, block_census, block_count
from linsep.data.spool import pickled_size

# Dask decides by size what to spill, and what is cheap to move between workers.
sizeof.register(Block, pickled_size)


class DaskSource(StoredSource):
    """`futures` are the workers' blocks, in the order of the rows."""

    def __init__(self, client: Any, futures: list, classes: Any, names: Sequence[Column]) -> None:
        self.client = client
        measures = run_each(client, _measure, futures, shared=len(classes))
        sizes, n_bytes, self.census = gather_sum(client, measures)
        filled = [i for i, n_rows in enumerate(sizes) if n_rows] or [0]
        self.futures = [futures[i] for i in filled]
        super().__init__([sizes[i] for i in filled], n_bytes, classes, names, budget=0)

    def sum_over(self, function: Callable[..., Total], *arguments: Any) -> Total:
        job = self.steps, function, arguments
        sums = run_each(self.client, _sum_over_block, self.futures, self.starts, shared=job)
        return gather_sum(self.client, sums)

    def derive(self, function: Callable[..., Block], *arguments: Any) -> Source:
        steps = self.steps.then(function, arguments)
        futures = run_each(self.client, _derive_block, self.futures, self.starts, shared=steps)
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


def _measure(block: Block, n_classes: int) -> tuple[list[int], int, Census]:
    return [block.n_rows], pickled_size(block), block_census(block, n_classes)


def _sum_over_block(block: Block, start: int, job: tuple[Steps, Callable, tuple]) -> Any:
    steps, function, arguments = job
    with serial_blas():
        block = steps(block, start)
        pieces = block.split_into(block_count(block.design, 1))
        return add_up(function(piece, *arguments) for piece in pieces)


def _derive_block(block: Block, start: int, steps: Steps) -> Block:
    with serial_blas():
        return steps(block, start)
