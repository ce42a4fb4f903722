"""Which rows a model got wrong, and which classes it takes for each other."""

import polars as pl

from linsep.base.checks import check_number


def first_rows(table: pl.DataFrame, n: int | None) -> pl.DataFrame:
    return table if check_number(n, "n", 1, whole=True, or_else=(None,)) is None else table[:n]


def commonest(pairs: pl.DataFrame, n: int | None) -> pl.DataFrame:
    pairs = pairs.select("actual", "predicted", "rows", "share")
    return first_rows(pairs.sort(-pl.col("rows"), -pl.col("share"), "actual", "predicted"), n)
