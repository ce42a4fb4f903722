"""The operands of a formula's expressions, from a frame."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from linsep.features.cells import as_days, as_numbers, factorise, is_words
from linsep.model.recipe.expressions import Expression, Operand, column_of, evaluate, is_condition
from linsep.model.recipe.operands import is_among, matches


class FrameOperands(dict[Operand, np.ndarray]):
    """From a frame, whose columns' kinds need not be known yet."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame = frame

    def __missing__(self, operand: Operand) -> np.ndarray:
        series = self.frame[column_of(operand)]
        if isinstance(operand, str):
            numbers = (as_days if series.dtype in (pl.Date, pl.Datetime) else as_numbers)(series)
        elif is_words(series):
            names, places = factorise(series)
            numbers = matches(operand, names)[places]
        else:
            numbers = is_among(operand, self[operand.column])
        return self.setdefault(operand, numbers)


def derived_series(
    label: str,
    expression: Expression,
    operands: Mapping[Operand, np.ndarray],
    bands: tuple[str, ...] = (),
) -> pl.Series:
    """The cells of a derived column: booleans for a condition, bands, or numbers."""
    cells = pl.Series(label, evaluate(expression, operands), pl.Float64, nan_to_null=True)
    if bands:
        return pl.Series(label, bands, pl.Enum(bands)).gather(cells.cast(pl.UInt32))
    return cells.cast(pl.Boolean) if is_condition(expression) else cells
