"""`linsep abstain`."""

from typing import Any

import click

from linsep.api.model import load
from linsep.cli.options import given, memory_flag, read_flags
from linsep.cli.output import check_output, print_text
from linsep.present.progress import showing_progress


@click.command("abstain")
@click.argument("model_file", metavar="MODEL")
@click.argument("data", nargs=-1, required=True)
@click.option("-o", "--output", metavar="FILE", required=True, help="Save the new model here.")
@click.option("--precision", metavar="P", type=float, help="Of the answers (default 0.95).")
@memory_flag
@read_flags
def command(model_file: str, data: tuple[str, ...], output: str, **options: Any) -> None:
    """Save a copy of MODEL that gives no answer where it is unsure.

    It answers as many of the labelled rows of DATA as it can with the precision that is asked for.
    """
    check_output(output, model_file, *data)
    with showing_progress():
        model = load(model_file).with_abstain(list(data), **given(options))
    model.save(output)
    print_text(f"The model abstains below a probability of {model.abstain_below:.4g}.")
