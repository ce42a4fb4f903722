"""A decorator for the methods that return tables. It imports what prints them on first use."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

import polars as pl

from linsep.base.forks import require_polars_threads

Arguments = ParamSpec("Arguments")


def readable(method: Callable[Arguments, pl.DataFrame]) -> Callable[Arguments, pl.DataFrame]:
    """Make the frame that a method returns print and display all its columns."""

    @wraps(method)
    def wrapper(*arguments: Arguments.args, **options: Arguments.kwargs) -> pl.DataFrame:
        from linsep.present.frames import ResultFrame

        require_polars_threads()
        return ResultFrame(method(*arguments, **options))

    return wrapper
