"""Results go to standard output; notices and progress go to standard error."""

import json
import math
import sys
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, is_dataclass
from typing import Any

import click

from linsep.present.progress import showing_progress
from linsep.present.text import printable


def print_text(text: object) -> None:
    """Print what is laid out already. A character that the terminal lacks becomes an escape."""
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(str(text).encode(encoding, "backslashreplace").decode(encoding))


def print_notices(notices: Iterable[object]) -> None:
    for notice in notices:
        click.echo(f"Notice: {printable(notice)}", err=True)


def print_json(value: Any) -> None:
    """Print strict JSON: frames as lists of rows, NaN as null, infinities as "inf" and "-inf"."""
    click.echo(json.dumps(_plain(value), allow_nan=False))


def _plain(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return _plain(asdict(value))
    for convert in ("to_dicts", "tolist"):
        if hasattr(value, convert):
            return _plain(getattr(value, convert)())
    return [_plain(item) for item in value] if isinstance(value, Iterable) else str(value)


def working(progress: bool | None = None) -> AbstractContextManager[None]:
    return showing_progress(progress)
