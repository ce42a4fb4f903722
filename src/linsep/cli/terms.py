"""`linsep importance`, `shape`, `strongest` and `scorecard`."""

from typing import Any

import click
import polars as pl

from linsep.api.model import Model, load
from linsep.cli.options import given, memory_flag, scale_flags
from linsep.cli.output import print_text
from linsep.cli.tables import (
    check_table_output,
    method_command,
    print_table,
    table_command,
    table_flags,
)
from linsep.present.text import table, wrap
from linsep.readers import Table


@table_command("importance", memory_flag)
def importance(model: Model, rows: Table | None, **options: Any) -> pl.DataFrame:
    """Rank MODEL's terms by how much they move its log odds.

    That is the mean size of their contributions over the training rows, or over DATA.
    """
    return model.importance(rows, **options)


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
