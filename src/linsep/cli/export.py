"""`linsep export`."""

import sys
from pathlib import Path
from typing import Any

import click

from linsep.api.model import load
from linsep.base.errors import InputError
from linsep.cli.options import given, scorecard_flags, take_scorecard
from linsep.cli.output import check_output
from linsep.present.text import printable

_FORMATS = ("sql", "onnx", "json")


@click.command("export")
@click.argument("model")
@click.option("-o", "--output", metavar="FILE", help="Where to write (default: standard output).")
@click.option(
    "--format", "format_", type=click.Choice(_FORMATS), help="Default: by FILE's ending, or sql."
)
@click.option("--dialect", metavar="NAME", help="SQL: duckdb (default), postgresql or sqlite.")
@click.option("--table", metavar="NAME", help="SQL: the table or view to predict (default: data).")
@click.option("--keep", metavar="COLUMN", multiple=True, help="SQL: also select this column.")
@scorecard_flags
def command(model: str, output: str | None, format_: str | None, **options: Any) -> None:
    """Write MODEL, with its whole recipe, as SQL, ONNX or JSON."""
    path = None if output == "-" else output
    check_output(path, model)
    ending = Path(path or "").suffix[1:].lower()
    format_ = format_ or (ending if ending in _FORMATS else "sql")
    scorecard = take_scorecard(options)
    result = load(model).export(format_, path, **given(options), **scorecard)
    if path is None:
        _print_exactly(result)


def _print_exactly(result: str | bytes) -> None:
    """Escaping a level's control characters would change the query, so a terminal gets none."""
    if sys.stdout.isatty() and (
        isinstance(result, bytes) or any(printable(line) != line for line in result.split("\n"))
    ):
        raise InputError("This export is not fit for a terminal; write it to a file with -o.")
    click.echo(result.encode() if isinstance(result, str) else result, nl=False)
