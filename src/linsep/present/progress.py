"""One line on standard error that says what long work is doing, and is erased after it."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from linsep.base.progress import listening
from linsep.present.text import page_width, printable, shorten, width

_PATIENCE = 0.7
_REFRESH = 0.2
_is_shown = ContextVar("is_shown", default=False)


@contextmanager
def showing_progress(wanted: bool | None = None) -> Iterator[None]:
    """By default, progress is shown on a terminal only. Work that ends soon shows none."""
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    if _is_shown.get() or not (is_terminal if wanted is None else wanted):
        yield
        return
    line, token = _Line(), _is_shown.set(True)
    line.start()
    try:
        with listening(line.hear):
            yield
    finally:
        line.done.set()
        line.join()
        _is_shown.reset(token)


class _Line(threading.Thread):
    """Drawn by a thread of its own, so that its clock runs on through a long step."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.message = "Working"
        self.done = threading.Event()

    def hear(self, message: str) -> None:
        self.message = message

    def run(self) -> None:
        began, drawn = time.monotonic(), 0
        while not self.done.wait(_REFRESH if drawn else _PATIENCE):
            text = printable(f"[{time.monotonic() - began:.0f} s] {self.message}")
            text = shorten(text, page_width() - 1)
            padding = " " * (drawn - width(text))
            print(f"\r{text}{padding}", end="", file=sys.stderr, flush=True)
            drawn = width(text)
        if drawn:
            print(f"\r{' ' * drawn}\r", end="", file=sys.stderr, flush=True)
