"""How the `linsep` program ends. The library leaves signals and streams to its host."""

import _thread
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
_STATUS_OF_SIGNAL_0 = 128
# One event often sends several signals. For so many seconds, they do not disturb the clean-up.
_GRACE = 2.0
_RETRY = 0.02  # seconds


class _Stop(BaseException):
    """Unwinds the stack, so that unfinished files are removed."""

    def __del__(self) -> None:
        # An exception is dropped if it is raised in a destructor or in a callback from C.
        _signals.repeat()


class _Signals:
    def __init__(self) -> None:
        self.received: int | None = None
        self.deaf_until = 0.0
        self.has_ended = False

    def handle(self, number: int, _frame: Any) -> None:
        if self.has_ended or time.monotonic() < self.deaf_until:
            return
        self.received, self.deaf_until = self.received or number, time.monotonic() + _GRACE
        sys.unraisablehook = lambda _: None
        threading.excepthook = lambda _: None
        raise _Stop

    def repeat(self) -> None:
        if not self.has_ended:
            _thread.start_new_thread(self._repeat_soon, ())

    def _repeat_soon(self) -> None:
        time.sleep(_RETRY)
        self.deaf_until = 0.0
        _thread.interrupt_main(signal.Signals(self.received or signal.SIGINT))


_signals = _Signals()


def run_to_its_end(main: Callable[[], object]) -> NoReturn:
    """Run a program so that no signal and no closed or full stream gives a traceback."""
    try:
        try:
            for number in _SIGNALS:
                if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                    signal.signal(number, _signals.handle)
            _replace_closed_streams()
            status = _status_of(main)
        finally:
            _signals.has_ended = True
    except BaseException:  # a library may have turned `_Stop` into an error of its own
        if _signals.received is None:
            raise
    if _signals.received is not None:
        status = _STATUS_OF_SIGNAL_0 + _signals.received
        _discard(sys.stdout)
        if _signals.received == signal.SIGINT:
            _say("Interrupted.")
    sys.exit(status)


def let_ctrl_c_end_waits() -> None:
    """Importing Polars makes system calls restart after Ctrl-C, such as a read from a pipe."""
    if hasattr(signal, "siginterrupt") and signal.getsignal(signal.SIGINT) == _signals.handle:
        signal.siginterrupt(signal.SIGINT, True)


def is_stopping() -> bool:
    """Whether a signal has come, after which errors are only its echoes."""
    return _signals.received is not None


def _status_of(main: Callable[[], object]) -> int | str | None:
    status: int | str | None = 0
    try:
        try:
            main()
        except SystemExit as end:
            status = end.code
        if not is_stopping():
            sys.stdout.flush()
    except OSError as error:
        _discard(sys.stdout)
        if not status and not isinstance(error, BrokenPipeError):
            _say(f"Error: Standard output cannot be written: {error.strerror}.")
        return status or 1
    return status


def _replace_closed_streams() -> None:
    """Otherwise the next file to be opened would take the stream's number, and get its text."""
    # Reading input and writing results still fail, but notices have nowhere to be missed.
    streams = (
        ("stdin", os.O_WRONLY, "r"),
        ("stdout", os.O_RDONLY, "w"),
        ("stderr", os.O_WRONLY, "w"),
    )
    for name, access, mode in streams:
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, access)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode, errors="backslashreplace"))


def _say(message: str) -> None:
    try:
        print(message, file=sys.stderr, flush=True)
    except OSError:
        _discard(sys.stderr)


def _discard(stream: Any) -> None:
    """Drop what is still buffered, which Python would try to write as it exits."""
    with suppress(AttributeError, OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
