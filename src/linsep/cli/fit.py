"""`linsep fit`."""

import sys
from pathlib import Path
from typing import Any

import click

from linsep.api.fitting import fit
from linsep.base.errors import InputError
from linsep.classifiers.catalogue import DEFAULT_MODEL, MODELS
from linsep.cli.options import fit_flags, given, json_flag
from linsep.cli.output import check_output, print_notices
from linsep.cli.summary import print_summary
from linsep.present.progress import showing_progress
from linsep.readers import READ_OPTIONS


@click.command("fit")
@click.argument("data", nargs=-1, required=True)
@click.option("-o", "--output", metavar="FILE", help="Save the model here.")
@click.option("--report", metavar="FILE", help="Also write an HTML report.")
@json_flag
@click.option("--model", metavar="NAME", help=f"{', '.join(MODELS)} (default: {DEFAULT_MODEL}).")
@fit_flags
def command(
    data: tuple[str, ...], output: str | None, report: str | None, as_json: bool, **options: Any
) -> None:
    """Fit a model to DATA and print its summary.

    DATA is one or more files, a quoted glob, or - for standard input.
    """
    inputs = [*data, *filter(None, [options["validation"]])]
    check_output(output, *inputs)
    check_output(report, *inputs)
    if output and report and Path(output).resolve() == Path(report).resolve():
        raise InputError("The model and the report need a file each; give two names.")
    model = fit(list(data), **given(options))
    if output is not None:
        model.save(output)
    if report is not None:
        reading = given({name: options[name] for name in ("memory", *READ_OPTIONS)})
        is_used_up = any(name == "-" or Path(name).is_fifo() for name in data)
        with showing_progress(options["progress"]):
            model.report(report, None if is_used_up else list(data), **reading)
    print_summary(model, as_json)
    if as_json or not sys.stdout.isatty():  # or else they are on the screen already
        print_notices(model.notices)
