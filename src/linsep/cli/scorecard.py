"""`linsep scorecard`."""

from typing import Any

import click

from linsep.api.model import load
from linsep.base.atomic import replacing
from linsep.cli.options import given, json_flag, scale_flags
from linsep.cli.output import check_output, print_json, print_text
from linsep.inference.scorecard import Scorecard
from linsep.present.spreadsheet import write_csv
from linsep.present.text import table, wrap


@click.command("scorecard")
@click.argument("model")
@click.option("-o", "--output", metavar="FILE", help="Write the table here, as CSV.")
@scale_flags
@json_flag
def command(model: str, output: str | None, as_json: bool, **scale: Any) -> None:
    """Turn a MODEL of bins and levels into points that add up."""
    check_output(output, model)
    card = Scorecard(load(model), **given(scale))
    points = card.table()
    if output is not None:
        with replacing(output) as file:
            write_csv(points, file, header=True)
    if as_json:
        print_json(points)
    elif output is None:
        decimals = 0 if scale["whole"] else 1
        rows = [(term, each, f"{amount:z.{decimals}f}") for term, each, amount in points.rows()]
        print_text(f"{table(points.columns, rows, left=2)}\n\n{wrap(card.meaning)}")
