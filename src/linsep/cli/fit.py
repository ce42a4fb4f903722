"""`linsep fit`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from linsep.api.fitting import fit
from linsep.cli.options import check_output, fit_flags, given, json_flag, model_flag
from linsep.cli.output import print_notices, working
from linsep.cli.summary import print_summary
from linsep.data.readers import READ_OPTIONS


@click.command("fit")
@click.argument("data", nargs=-1, required=True)
@click.option("-o", "--output", metavar="FILE", help="Save the model here.")
@click.option("--report", metavar="FILE", help="Also write an HTML report.")
@json_flag
@model_flag
@fit_flags
def command(
    data: tuple[str, ...], output: str | None, report: str | None, as_json: bool, **options: Any
) -> None:
    """Fit a model to DATA and print its summary.

    DATA is one or more files, a quoted glob, or - for standard input.
    """
    check_output(output, *data)
    check_output(report, *data)
    model = fit(list(data), **given(options))
    if output is not None:
        model.save(output)
    if report is not None:
        reading = given({name: options[name] for name in READ_OPTIONS})
        is_used_up = any(name == "-" or Path(name).is_fifo() for name in data)
        with working(options["progress"]):
            # A model keeps no budget, but this report should keep to the fit's.
            frugal = replace(model, settings=replace(model.settings, memory=options["memory"]))
            frugal.report(report, None if is_used_up else list(data), **reading)
    print_summary(model, as_json)
    if as_json or not sys.stdout.isatty():  # or else they are on the screen already
        print_notices(model.notices)
