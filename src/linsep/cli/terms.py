"""`linsep importance`, `shape`, `strongest` and `scorecard`."""

from typing import Any

import click

from linsep.api.model import Model, load
from linsep.cli.options import given, memory_flag, read_flags, scale_flags
from linsep.cli.output import print_text
from linsep.cli.tables import (
    check_table_output,
    method_command,
    model_and_rows,
    print_table,
    table_flags,
)
from linsep.present.text import table, wrap


@click.command("importance")
@click.argument("model_file", metavar="MODEL")
@click.argument("data", nargs=-1)
@table_flags
@memory_flag
@read_flags
def importance(
    model_file: str, data: tuple[str, ...], output: str | None, as_json: bool, **options: Any
) -> None:
    """Rank MODEL's terms by how much they move its log odds.

    That is the mean size of their contributions over the training rows, or over DATA.
    """
    check_table_output(output, as_json, model_file, *data)
    model, rows = model_and_rows(model_file, data, options)
    print_table(model.importance(rows, **given(options)), output, as_json)


shape = method_command(
    Model.shape,
    "List what one TERM of MODEL adds to the log odds. `linsep plot shape` draws it.",
    click.argument("term"),
    click.option("--level", type=float, help="Of the band (default 0.95)."),
)
strongest = method_command(
    Model.strongest,
    "List the features that speak most for each class of MODEL.",
    click.option("-n", "--n", metavar="N", type=int, help="How many for each class (default 10)."),
)


@click.command("scorecard")
@click.argument("model_file", metavar="MODEL")
@scale_flags
@table_flags
def scorecard(model_file: str, output: str | None, as_json: bool, **scale: Any) -> None:
    """Turn a MODEL of bins and levels into points that add up."""
    from linsep.inference.scorecard import Scorecard

    check_table_output(output, as_json, model_file)
    card = Scorecard(load(model_file), **given(scale))
    points = card.table()
    if output or as_json:
        print_table(points, output, as_json)
        return
    decimals = 0 if scale["whole"] else 1
    rows = [(term, each, f"{amount:z.{decimals}f}") for term, each, amount in points.rows()]
    print_text(f"{table(points.columns, rows, left=2)}\n\n{wrap(card.meaning)}")
