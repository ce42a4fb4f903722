"""`linsep importance`."""

from typing import Any

import click

from linsep.api.model import load
from linsep.cli.options import given, json_flag, memory_flag, read_flags
from linsep.cli.output import print_json, print_text
from linsep.present.text import table


@click.command("importance")
@click.argument("model")
@click.argument("data", nargs=-1)
@json_flag
@memory_flag
@read_flags
def command(model: str, data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """List MODEL's terms by the mean size of their contributions, in training or in DATA."""
    terms = load(model).importance(list(data) or None, **given(options))
    if as_json:
        print_json(terms)
    else:
        rows = [(term, "" if size is None else f"{size:.4f}") for term, size in terms.rows()]
        print_text(table(terms.columns, rows))
