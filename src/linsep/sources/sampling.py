"""Random samples of any source, weighted so that their sums estimate the whole's."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.sources.source import Block, Source

# So many rows give a standard deviation to about 1%.
PREVIEW_ROWS = 10_000


def sample_by_chance(
    source: Source, seed: int, chance: Callable[..., Array], *arguments: Any
) -> Source:
    """Keep each row with probability `chance(block, *arguments)`, and divide its weight by that."""
    return source.derive(_draw, seed, chance, arguments)


def sample_by_class(source: Source, totals: Array, n_rows: float, seed: int) -> Source:
    """Draw about `n_rows` rows, as many from each class as it can give.

    `totals` holds each class's summed weight. Heavier rows are likelier, and rows of no weight
    are never drawn.
    """
    if source.sample is not None and source.sample.n_rows >= 0.9 * n_rows:
        return source.sample
    rates = n_rows / len(totals) / np.maximum(totals, np.finfo(float).tiny ** 0.5)
    return sample_by_chance(source, seed, _chance_by_class, rates)


def preview(source: Source, n_rows: int) -> Source:
    """Return about so many evenly spaced rows of each block, without reading any file again."""
    rows = source.sample or source
    return rows if rows.n_rows < 2 * n_rows else rows.map(spaced, n_rows)


def spaced(block: Block, n_rows: int) -> Block:
    """Return about so many of a block's rows, evenly spaced."""
    stride = block.n_rows // n_rows
    return block if stride <= 1 else block.take(np.arange(0, block.n_rows, stride))


def _chance_by_class(block: Block, rates: Array) -> Array:
    chance = rates[block.class_codes]
    return chance if block.weight is None else chance * block.weight


def _draw(
    block: Block, seed: int, chance_of: Callable[..., Array], arguments: tuple[Any, ...]
) -> Block:
    chance = chance_of(block, *arguments)
    luck = np.random.default_rng([seed, block.start]).random(len(chance))
    if block.sets is not None:  # a set is drawn whole, with the mean chance of its rows
        _, first, sets = np.unique(block.sets, return_index=True, return_inverse=True)
        luck, chance = luck[first][sets], (np.bincount(sets, chance) / np.bincount(sets))[sets]
    rows = np.flatnonzero(luck < chance)
    drawn = block.take(rows)
    return replace(drawn, weight=drawn.weights / np.minimum(chance[rows], 1))
