"""Tables of classes that stay short, however many the classes are."""

from collections.abc import Sequence

import polars as pl

from linsep.present.tables import TextTable
from linsep.present.text import counted

MOST_CLASSES = 20
_N_WORST = _N_PAIRS = 10


def class_table(by_class: pl.DataFrame, noun: str = "classes") -> TextTable:
    """All the rows of `per_class`, or of very many, the classes that cost the most errors."""
    caption = ""
    if by_class.height > MOST_CLASSES:
        caption = f"The {_N_WORST} of {by_class.height:,} {noun} with most errors; see per_class()."
        # Twice the hits are F1 times the sum of the actual and the predicted rows.
        hits = pl.col("rows") * pl.col("recall")
        errors = (2 * hits * (1 / pl.col("f1") - 1)).fill_nan(None).fill_null(pl.col("rows"))
        by_class = by_class.sort(-errors.round(9), maintain_order=True).head(_N_WORST)
    rows = [
        [str(name), counted(n_rows), *("" if m is None else f"{m:.4f}" for m in measures)]
        for name, n_rows, *measures in by_class.rows()
    ]
    return TextTable(caption, by_class.columns, rows)


def pairs_table(pairs: pl.DataFrame, names: Sequence[str] = ("actual", "predicted")) -> TextTable:
    """The first rows of `confused_pairs`."""
    rows = [
        [str(actual), str(predicted), counted(n_rows), f"{share:.0%}"]
        for actual, predicted, n_rows, share in pairs.head(_N_PAIRS).rows()
    ]
    caption = "The commonest confusions; see confused_pairs()."
    return TextTable(caption, [*names, "rows", "share"], rows, left=2)
