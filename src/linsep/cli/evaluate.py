"""`linsep evaluate`."""

from typing import Any

import click

from linsep.cli.options import given, json_flag, memory_flag, read_flags
from linsep.cli.output import print_json, print_notices, print_text
from linsep.present.progress import showing_progress


@click.command("evaluate")
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@click.option("--cv", metavar="N", type=int, help="Refit and score on this many folds of DATA.")
@click.option("--groups", metavar="COLUMN", help="Keep its rows together in the folds.")
@json_flag
@memory_flag
@read_flags
def command(model: str, data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Score MODEL on the labelled rows of DATA.

    Give rows that the model has not seen, or the training rows with --cv.
    """
    from linsep.api.model import load

    with showing_progress():
        evaluation = load(model).evaluate(list(data), **given(options))
    if as_json:
        print_json(evaluation.to_dict())
    else:
        print_text(evaluation.tables())
    print_notices(evaluation.notices)
