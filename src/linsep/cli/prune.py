"""`linsep prune`."""

from pathlib import Path

import click

from linsep.api.model import load
from linsep.cli.output import check_output, print_notices, print_text


@click.command("prune")
@click.argument("model")
@click.option("--max-size", metavar="SIZE", required=True, help="The largest file, such as 2MB.")
@click.option("-o", "--output", metavar="FILE", required=True, help="Save the pruned model here.")
def command(model: str, max_size: str, output: str) -> None:
    """Make a small copy of a text MODEL, without its least weights."""
    check_output(output, model)
    pruned = load(model).prune(max_size)
    pruned.save(output)
    print_notices(notice for notice in pruned.notices if notice.kind == "pruned")
    if Path(output).is_file():
        print_text(f"Saved {output}: {Path(output).stat().st_size:,} bytes.")
