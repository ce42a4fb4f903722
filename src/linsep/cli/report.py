"""`linsep report`."""

from pathlib import Path
from typing import Any

import click

from linsep.api.model import load
from linsep.cli.options import columns_flag, given, memory_flag, read_flags
from linsep.cli.output import check_output
from linsep.present.progress import showing_progress
from linsep.present.text import printable


@click.command("report")
@click.argument("model")
@click.argument("data", nargs=-1)
@click.option("-o", "--output", metavar="FILE", help="Default: MODEL's name, ending in .html.")
@click.option("--development", metavar="FILE", multiple=True, help="Rows to set beside DATA.")
@columns_flag("--by", "Also evaluate each segment of these columns.")
@click.option("--bootstrap", metavar="N", type=int, help="Correct for optimism, with N samples.")
@memory_flag
@read_flags
def command(model: str, data: tuple[str, ...], output: str | None, **options: Any) -> None:
    """Write one HTML file about MODEL, with its performance on the labelled rows of DATA."""
    fitted = load(model)
    output = output or str(Path(model).with_suffix(".html"))
    options["development"] = list(options["development"]) or None
    check_output(output, model, *data, *(options["development"] or ()))
    with showing_progress():
        fitted.report(output, list(data) or None, **given(options))
    click.echo(f"Wrote {printable(output)}.", err=True)
