"""What the commands that give a table share."""

import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import click
import polars as pl

from linsep.api.model import Model, load
from linsep.base.atomic import replacing
from linsep.cli.options import Command, flags, given, json_flag, read_flags
from linsep.cli.output import check_output, print_json, print_text
from linsep.present.frames import frame_text
from linsep.present.progress import showing_progress
from linsep.present.spreadsheet import write_csv
from linsep.readers import Table
from linsep.readers.options import READ_OPTIONS


def table_flags(command: Command) -> Command:
    about = "Write CSV here, or to standard output with -."
    return json_flag(click.option("-o", "--output", metavar="FILE", help=about)(command))


def check_table_output(output: str | None, as_json: bool, *inputs: str) -> None:
    """Call this before the work."""
    if output and as_json:
        raise click.UsageError("--json prints to standard output, so it takes no -o.")
    check_output(None if output == "-" else output, *inputs)


def print_table(frame: pl.DataFrame, output: str | None, as_json: bool) -> None:
    if as_json:
        print_json(frame)
    elif output is None:
        print_text(frame_text(frame, frame.height))
    else:
        with nullcontext(sys.stdout.buffer) if output == "-" else replacing(output) as stream:
            write_csv(frame, stream)


def model_and_rows(
    model_file: str, data: Sequence[str], options: dict[str, Any]
) -> tuple[Model, Table | None]:
    """Load a model and open any data for it, taking the flags for reading out of `options`."""
    reading = given({name: options.pop(name) for name in READ_OPTIONS})
    model = load(model_file)
    return model, model.table(list(data), **reading) if data else None


def method_command(method: Callable[..., pl.DataFrame], about: str, *own: Any) -> click.Command:
    """Make a command of a method of `Model` that takes no rows. `own` are its other arguments."""

    @click.command(method.__name__.replace("_", "-"), help=about)
    @click.argument("model_file", metavar="MODEL")
    @flags(*own, table_flags)
    def command(model_file: str, output: str | None, as_json: bool, **options: Any) -> None:
        check_table_output(output, as_json, model_file)
        print_table(method(load(model_file), **given(options)), output, as_json)

    return command


def table_command(name: str, *own: Any, needs_data: bool = False) -> Callable[[Command], Any]:
    """Make a command of a function from a model, its rows and options to a frame."""

    def decorate(function: Command) -> click.Command:
        @click.command(name, help=function.__doc__)
        @click.argument("model_file", metavar="MODEL")
        @click.argument("data", nargs=-1, required=needs_data)
        @flags(*own, table_flags, read_flags)
        def command(
            model_file: str,
            data: tuple[str, ...],
            output: str | None,
            as_json: bool,
            **options: Any,
        ) -> None:
            check_table_output(output, as_json, model_file, *data, *options.get("new", ()))
            with showing_progress():
                model, rows = model_and_rows(model_file, data, options)
                frame = function(model, rows, **given(options))
            print_table(frame, output, as_json)

        return command

    return decorate
