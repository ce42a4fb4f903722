"""svmlight (LIBSVM) files: `label index:value ...`, read into one column of sparse rows.

Commas part the labels of a line that has several.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from linsep.model.recipe.columns import LARGEST_INDEX
from linsep.readers.formats.lines import LinePart

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SPARSE_ROWS = pl.List(pl.Struct({"index": pl.Int32, "value": pl.Float64}))


class Svmlight(LinePart):
    has_cells = True
    default_target = "label"

    @property
    def columns(self) -> list[str]:
        return ["label", "features"]

    def parse(self, lines: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        line = pl.col("line")
        lines = lines.with_columns(line.str.replace_all(r"#.*|\bqid:\S*", "").str.strip_chars())
        lines = lines.filter(line != "").with_columns(label=line.str.extract(r"^([^\s:]+)(?:\s|$)"))
        words = line.str.replace(r"^[^\s:]+(?:\s|$)", "").str.extract_all(r"\S+")
        rows = lines.select("number", "label", line=words)
        labels, features = rows["label"], self._sparse_rows(rows)
        if labels.str.contains(",", literal=True).any():
            has_empty_label = pl.col("label").str.contains("^,|,,|,$")
            self.refuse(lines, has_empty_label, "{line} has a comma without a label beside it.")
            labels = self.as_label_lists(labels)
        return pl.DataFrame({"label": labels, "features": features})[list(columns)]

    def as_label_lists(self, labels: pl.Series) -> pl.Series:
        """A line that starts with its features has none of the labels."""
        lists = labels.cast(pl.String).str.split(",").fill_null(pl.lit([], pl.List(pl.String)))
        numbers = lists.cast(pl.List(pl.Float64), strict=False)
        are_whole = numbers.list.eval((pl.element() % 1 == 0).fill_null(False)).list.all().all()
        return numbers.cast(pl.List(pl.Int64)) if are_whole else lists

    def _sparse_rows(self, rows: pl.DataFrame) -> pl.Series:
        halves = pl.col("line").str.splitn(":", 2).struct
        pairs = (
            rows.lazy()
            .select("number", "line")
            .explode("line", empty_as_null=False)
            .with_columns(
                index=halves[0].cast(pl.Int32, strict=False),
                value=halves[1].cast(pl.Float64, strict=False),
            )
            .collect()
        )
        index, number = pl.col("index"), pl.col("number")
        is_valid = index.is_between(0, LARGEST_INDEX) & pl.col("value").is_finite()
        self.refuse(
            pairs,
            ~is_valid.fill_null(False),
            f"{{line}} is not index:value, with an index from 0 to {LARGEST_INDEX:,} "
            "and a finite value.",
        )
        is_unordered = (number == number.shift()) & (index <= index.shift())
        if pairs.select(is_unordered.any()).item():
            pairs = pairs.sort("number", "index")
            self.refuse(pairs, is_unordered, "{line} repeats an index. Give each index once.")
        entries = pairs.group_by("number").agg(features=pl.struct("index", "value"))
        joined = rows.select("number").join(entries, "number", "left", maintain_order="left")
        return joined["features"].fill_null(pl.lit([], SPARSE_ROWS))


def used_indices(rows: pl.Series) -> np.ndarray:
    """The indices that occur in a column of sparse rows, in rising order."""
    return _entries(rows).struct["index"].unique().sort().to_numpy()


def to_csr(rows: pl.Series, n_columns: int) -> "csr_array":
    """Column j holds index j. Indices beyond the last column are dropped."""
    from scipy.sparse import csr_array

    entries = _entries(rows)
    indices = entries.struct["index"].to_numpy(writable=True)
    values = entries.struct["value"].to_numpy(writable=True)
    starts = np.append(0, np.cumsum(rows.list.len().fill_null(0).to_numpy(), dtype=np.int64))
    if len(values) < 1 << 31:
        starts = starts.astype(np.int32)
    width = max(n_columns, int(indices.max(initial=-1)) + 1)
    matrix = csr_array((values, indices, starts), shape=(len(rows), width))
    return matrix if width == n_columns else matrix[:, :n_columns]


def _entries(rows: pl.Series) -> pl.Series:
    return rows.explode(empty_as_null=False, keep_nulls=False)
