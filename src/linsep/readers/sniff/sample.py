"""A sample of a column's distinct strings that depends neither on row order nor on batches."""

from dataclasses import dataclass, field

import polars as pl

from linsep.readers.cells import PROBE_ROWS

SAMPLE_SIZE = 1000
_LONGEST_STRING = 300
# From here on, a query counts more quickly than it is planned.
_MANY_CELLS = 250_000
_MOSTLY = 0.9
_N_HASHES = 2.0**64


def count_strings(strings: pl.Series) -> pl.DataFrame:
    """Each distinct `value`, with the `count` of its cells."""
    strings = strings.alias("value").drop_nulls()
    if len(strings) < _MANY_CELLS:
        return strings.value_counts(name="count")
    return strings.to_frame().lazy().group_by("value").len("count").collect(engine="streaming")


def rarely_recur(strings: pl.Series) -> bool:
    """Whether the first strings differ, so that counting them all would be slow."""
    head = strings.head(PROBE_ROWS)
    return len(strings) > SAMPLE_SIZE and head.n_unique() > _MOSTLY * len(head)


def sample_strings(strings: pl.Series) -> "Sample":
    """The sample of `count_strings`, for which only the sampled strings are counted."""
    strings = strings.drop_nulls()
    hashes = strings.hash()
    least = hashes.bottom_k(2 * SAMPLE_SIZE)
    if least.n_unique() < SAMPLE_SIZE:
        return Sample.of(count_strings(strings))
    sample = Sample.of(count_strings(strings.filter(hashes <= least.max())))
    return Sample(sample.counts, len(strings))


@dataclass(frozen=True)
class Sample:
    """The strings with the smallest hashes (a bottom-k sketch). Samples of two batches add.

    `counts` has the exact number of cells for each sampled hash and string. `n_cells` counts
    the cells of all strings, sampled or not.
    """

    counts: dict[tuple[int, str], int] = field(default_factory=dict)
    n_cells: int = 0

    @classmethod
    def of(cls, counted: pl.DataFrame) -> "Sample":
        """Sample what `count_strings` returned."""
        values, counts = counted["value"].cast(pl.String), counted["count"]
        hashes, n_cells = values.hash(), int(counts.sum())
        if len(values) > SAMPLE_SIZE:
            kept = hashes <= hashes.bottom_k(SAMPLE_SIZE).max()
            values, counts, hashes = (each.filter(kept) for each in (values, counts, hashes))
        starts = [value[:_LONGEST_STRING] for value in values.to_list()]
        keys = zip(hashes.to_list(), starts, strict=True)
        return cls(dict(sorted(zip(keys, counts.to_list(), strict=True))), n_cells)

    def __add__(self, other: "Sample") -> "Sample":
        if not self.n_cells or not other.n_cells:
            return self if self.n_cells else other
        keys = sorted(self.counts | other.counts)[:SAMPLE_SIZE]
        counts = {key: self.counts.get(key, 0) + other.counts.get(key, 0) for key in keys}
        return Sample(counts, self.n_cells + other.n_cells)

    @property
    def values(self) -> list[str]:
        """The sampled strings, in an order that is as good as random."""
        return [value for _, value in self.counts]

    @property
    def is_complete(self) -> bool:
        return len(self.counts) < SAMPLE_SIZE

    @property
    def is_verbatim(self) -> bool:
        """Whether no string was too long to keep whole."""
        return all(len(value) < _LONGEST_STRING for value in self.values)

    @property
    def n_distinct(self) -> float:
        """The number of distinct strings: an estimate, unless the sample is complete."""
        if self.is_complete:
            return len(self.counts)
        return min(self.n_cells, (SAMPLE_SIZE - 1) * _N_HASHES / max(self.counts)[0])
