"""Which of a table's rows take part in a fit."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from linsep.base.row_errors import refuse_rows
from linsep.features.cells import as_numbers, is_missing
from linsep.features.operands import FrameOperands
from linsep.features.responses import response_of
from linsep.model.recipe.expressions import Expression, evaluate
from linsep.model.recipe.target import Target


def read_weights(frame: pl.DataFrame, name: str | None) -> np.ndarray | None:
    return None if name is None else as_numbers(frame[name])


def labelled(frame: pl.DataFrame, target: Target) -> np.ndarray:
    """Mark the rows with an outcome. In a matched study it means nothing without its set."""
    outcome = [target.condition] if target.condition else target.variables
    return complete(frame, [*outcome, *target.sets])


def complete(frame: pl.DataFrame, needed: Iterable[Expression]) -> np.ndarray:
    """Mark the rows in which each of some columns or conditions has a value."""
    mask = np.ones(frame.height, bool)
    for each in needed:
        if not isinstance(each, str):
            mask &= ~np.isnan(evaluate(each, FrameOperands(frame)))
        elif (missing := is_missing(frame[each])) is not None:
            mask &= ~missing
    return mask


def kept_rows(
    frame: pl.DataFrame, target: Target, weights: str | None, needed: Iterable[Expression] = ()
) -> np.ndarray:
    """Mark the rows that have a label, some weight, and a value in each `needed` column."""
    kept = labelled(frame, target)
    if (weight := read_weights(frame, weights)) is not None:
        refuse_rows(
            kept & ~(np.isfinite(weight) & (weight >= 0)),
            f"the weight in column {weights!r} is missing, negative or infinite; "
            "give 0 to leave a row out.",
        )
        kept &= weight > 0
    if (trials := response_of(target).row_weights(frame, None)) is not None:
        kept &= trials > 0
    return kept & complete(frame, needed)


def only(frame: pl.DataFrame, kept: np.ndarray) -> pl.DataFrame:
    return frame if kept.all() else frame.filter(kept)
