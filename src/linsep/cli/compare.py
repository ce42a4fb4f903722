"""`linsep compare`."""

from typing import Any

import click

from linsep.cli.options import columns_flag, fit_flags, given, json_flag
from linsep.cli.output import print_json, print_text


@click.command("compare")
@click.argument("data", nargs=-1, required=True)
@columns_flag("--models", "The models to compare (default: all).")
@click.option("--cv", metavar="N", type=int, default=5, help="The number of folds (default 5).")
@json_flag
@fit_flags
def command(data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Cross-validate several models on the same folds of DATA."""
    from linsep.api.compare import compare
    from linsep.present.evaluation import comparison_text

    table = compare(list(data), **given(options))
    if as_json:
        print_json(table)
    else:
        print_text(comparison_text(table, options["cv"]))
