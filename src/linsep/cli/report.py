"""`linsep report`."""

from pathlib import Path
from typing import Any

import click

from linsep.api.model import load
from linsep.cli.options import given, memory_flag, read_flags
from linsep.cli.output import check_output
from linsep.present.progress import showing_progress
from linsep.present.text import printable


@click.command("report")
@click.argument("model")
@click.argument("data", nargs=-1)
@click.option("-o", "--output", metavar="FILE", help="Default: MODEL's name, ending in .html.")
@memory_flag
@read_flags
def command(model: str, data: tuple[str, ...], output: str | None, **options: Any) -> None:
    """Write one HTML file about MODEL, with its performance on the labelled rows of DATA."""
    fitted = load(model)
    output = output or str(Path(model).with_suffix(".html"))
    check_output(output, model, *data)
    with showing_progress():
        fitted.report(output, list(data) or None, **given(options))
    click.echo(f"Wrote {printable(output)}.", err=True)
