"""`linsep validate`, `linsep recalibrate` and `linsep drift`."""

from typing import Any

import click

from linsep.api.model import load
from linsep.cli.options import flags, given, memory_flag, read_flags
from linsep.cli.output import check_output, print_notices
from linsep.cli.tables import check_table_output, print_table, table_flags
from linsep.present.facts import recalibration
from linsep.present.progress import showing_progress
from linsep.present.text import printable

_model_and_data = flags(click.argument("model"), click.argument("data", nargs=-1, required=True))


@click.command("validate")
@_model_and_data
@click.option("--bootstrap", metavar="N", type=int, help="How many samples to fit (default 200).")
@click.option("--random-state", metavar="N", type=int, help="Their seed (default: the fit's).")
@flags(table_flags, memory_flag, read_flags)
def validate(
    model: str, data: tuple[str, ...], output: str | None, as_json: bool, **options: Any
) -> None:
    """Correct MODEL's metrics on its training rows, DATA, for their optimism."""
    check_table_output(output, as_json, model, *data)
    with showing_progress():
        table = load(model).validate(list(data), **given(options))
    print_table(table, output, as_json)


@click.command("recalibrate")
@_model_and_data
@click.option("-o", "--output", metavar="FILE", required=True, help="Save the new model here.")
@flags(memory_flag, read_flags)
def recalibrate(model: str, data: tuple[str, ...], output: str, **options: Any) -> None:
    """Update MODEL's slope and intercept to the labelled rows of DATA."""
    check_output(output, model, *data)
    with showing_progress():
        updated = load(model).recalibrate(list(data), **given(options))
    updated.save(output)
    print_notices(notice for notice in updated.notices if notice.kind == "recalibration")
    click.echo(printable(f"{recalibration(updated)} Wrote {output}."), err=True)


@click.command("drift")
@_model_and_data
@click.option(
    "--reference", metavar="FILE", multiple=True, help="Compare with these rows, not training's."
)
@flags(table_flags, memory_flag, read_flags)
def drift(
    model: str,
    data: tuple[str, ...],
    reference: tuple[str, ...],
    output: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Measure how far DATA's columns and predictions have moved from MODEL's training rows."""
    check_table_output(output, as_json, model, *data, *reference)
    with showing_progress():
        table = load(model).drift(list(data), reference=list(reference) or None, **given(options))
    print_table(table, output, as_json)
