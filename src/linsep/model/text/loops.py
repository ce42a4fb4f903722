"""Loops that Python interprets while there is little text, and Numba compiles once there is more.

Importing Numba takes longer than interpreting a few documents, and compiling takes seconds. Both
run the same source, so the choice never changes a result.
"""

import os
import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numpy as np

# About as many steps (bytes times n-gram lengths) as Python runs while Numba would load.
_STEPS_WORTH_COMPILING = 150_000

_steps = 0
_compiling = threading.Lock()
# A child that was forked while another thread held the lock would wait for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


def expect_steps(count: int) -> None:
    """Announce work. It adds up, so a server that reads one line at a time compiles in the end."""
    global _steps
    _steps += count


def is_compiled() -> bool:
    return _steps >= _STEPS_WORTH_COMPILING


def loop(function: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a function that is both valid Numba and valid Python on NumPy's scalars."""

    @wraps(function)
    def run(*arguments: Any) -> Any:
        if not is_compiled():
            with np.errstate(over="ignore"):  # hashes wrap around on purpose
                return function(*arguments)
        with _compiling:
            compiled = compile_loop(function)
        return compiled(*arguments)

    return run


def prefetch(array: Any, index: Any) -> None:
    """In compiled code, start loading `array[index]`."""


@cache
def compile_loop(function: Callable[..., Any]) -> Any:
    from linsep.base.compiled import kernel

    _define_prefetch()
    return kernel(function, fastmath=False)  # sums in Python's order, to the last bit


@cache
def _define_prefetch() -> None:
    from numba.extending import overload

    from linsep.base import compiled

    instruction: Any = compiled.prefetch
    overload(prefetch)(lambda array, index: lambda array, index: instruction(array, index))
