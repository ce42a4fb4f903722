"""Results go to standard output; notices and progress go to standard error."""

import json
import math
import sys
from collections.abc import Iterable, Mapping
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

import click

from linsep.base.errors import InputError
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


def check_output(path: str | None, *inputs: str) -> None:
    """Fail before the work, not after it; and never write over a file that `inputs` name."""
    if path is None:
        return
    output = Path(path)
    if path == "-":
        raise InputError("This cannot go to standard output; give the name of a file.")
    if output.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file.")
    if not output.parent.is_dir():
        raise InputError(f"{path} cannot be written, as there is no folder {output.parent}.")
    if output.is_file():
        from linsep.readers.paths import files_named

        read = (Path(name).expanduser() for each in inputs for name in files_named(each))
        if any(file.is_file() and output.samefile(file) for file in read):
            raise InputError(f"{path} is also an input; give another name for the output.")
