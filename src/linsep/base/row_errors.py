"""Errors about one row, which learn its place in the file on their way out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from linsep.base.errors import InputError


class RowError(InputError):
    """`row` counts from 0 within the frame at hand."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row, self.problem = row, problem

    def __str__(self) -> str:
        return f"Row {self.row}: {self.problem}"


def refuse_rows(faulty: np.ndarray, problem: str) -> None:
    """Raise an error at the first row that a mask marks, if it marks any."""
    if faulty.any():
        raise RowError(int(np.nonzero(faulty)[0][0]), problem)


@contextmanager
def located(where: Callable[[int], str], start: int = 0) -> Iterator[None]:
    """Name the file and row, for a frame that begins at row `start` of its table."""
    try:
        yield
    except RowError as error:
        raise InputError(f"{where(start + error.row)}: {error.problem}") from None


@contextmanager
def among(kept: np.ndarray) -> Iterator[None]:
    """Count rows as they stood before a mask picked some of them."""
    try:
        yield
    except RowError as error:
        raise RowError(int(np.flatnonzero(kept)[error.row]), error.problem) from None
