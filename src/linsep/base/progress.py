"""Long work says what it is doing; whoever started it decides whether to show that."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def report_progress(message: str) -> None:
    if listener := _listener.get():
        listener(message)


def print_progress(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def listening(listener: Callable[[str], None]) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
