"""`linsep evaluate`."""

from typing import Any

import click
import polars as pl

from linsep.base.errors import InputError
from linsep.cli.options import columns_flag, flags, given, memory_flag, read_flags
from linsep.cli.output import print_json, print_notices, print_text
from linsep.cli.tables import check_table_output, model_and_rows, print_table, table_flags
from linsep.metrics.evaluation import Evaluation
from linsep.pipeline.results.prediction import numbered_batches
from linsep.present.progress import showing_progress

# The tables of an evaluation, and the options that each takes.
_TABLES = {
    "intervals": ("cls", "level", "bootstrap", "random_state"),
    "calibration": ("cls", "bins"),
    "calibration-curve": ("cls", "level"),
    "decision-curve": ("cls", "thresholds"),
    "roc": ("cls",),
    "precision-recall": ("cls",),
    "per-class": (),
    "mistakes": ("top", "keep"),
    "confused-pairs": ("top",),
}
_OF_TABLES = ("cls", "level", "bootstrap", "random_state", "bins", "thresholds", "top", "keep")
_OF_LABEL_SETS = ("intervals", "per-class", "mistakes", "confused-pairs")

scoring_flags = flags(
    click.option("--cv", metavar="N", type=int, help="Refit and evaluate on N folds of DATA."),
    click.option("--groups", metavar="COLUMN", help="Keep its rows together in the folds."),
    click.option("--cluster", metavar="COLUMN", help="Resample its rows together for intervals."),
)
thresholds_flag = columns_flag(
    "--thresholds", "The risks of a decision curve (default: 1% to 99%)."
)


def numbers_in(words: list[str]) -> list[float]:
    try:
        return list(map(float, words))
    except ValueError:
        raise InputError("--thresholds takes numbers, as in 0.05,0.1,0.2.") from None


def class_named(evaluation: Evaluation, word: str) -> Any:
    from linsep.features.kinds import find_level
    from linsep.model.recipe.target import Target

    names = Target("", evaluation.classes).class_names
    return evaluation.classes[names.index(find_level(word, names, "the outcome", "--class"))]


@click.command("evaluate")
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@scoring_flags
@columns_flag("--by", "Give a row of metrics for each segment of these columns.")
@click.option("--intervals", is_flag=True, help="Give each metric's interval: --table intervals.")
@click.option("--table", type=click.Choice(list(_TABLES)), help="Give this table alone.")
@click.option("--class", "cls", metavar="NAME", help="The class that the table is of.")
@click.option("--level", metavar="P", type=float, help="The confidence level (default 0.95).")
@click.option("--bootstrap", metavar="N", type=int, help="Samples for intervals (default 1000).")
@click.option("--random-state", metavar="N", type=int, help="The seed of those samples.")
@click.option("--bins", metavar="N", type=int, help="The bins of calibration (default 10).")
@click.option("--top", metavar="N", type=int, help="List only so many mistakes or pairs.")
@columns_flag("--keep", "Show these columns of DATA, such as the text, beside each mistake.")
@flags(thresholds_flag, table_flags, memory_flag, read_flags)
def command(
    model: str,
    data: tuple[str, ...],
    intervals: bool,
    table: str | None,
    output: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Evaluate MODEL on the labelled rows of DATA.

    Give rows that the model has not seen, or the training rows with --cv.
    """
    if len(list(filter(None, [intervals, table, options["by"]]))) > 1:
        raise click.UsageError("Give only one of --intervals, --table and --by.")
    table = "intervals" if intervals else table
    own = _table_options(table, given({name: options.pop(name) for name in _OF_TABLES}))
    if output and not (table or options["by"]):
        raise click.UsageError("-o writes a table, so it needs --intervals, --table or --by.")
    check_table_output(output, as_json, model, *data)
    fitted, rows = model_and_rows(model, data, options)
    if table and fitted.is_multilabel and table not in _OF_LABEL_SETS:
        fitted.require_single_label(f"The table of {table}")
    if "cls" in own:
        fitted.require_single_label("--class")
    with showing_progress():
        evaluation = fitted.evaluate(rows, **given(options))
    if options["by"]:
        print_table(evaluation, output, as_json)
        return
    if table:
        if "cls" in own:
            own["cls"] = class_named(evaluation, own["cls"])
        keep, top = own.pop("keep", ()), [own.pop("top")] if "top" in own else []
        found = getattr(evaluation, table.replace("-", "_"))(*top, **own)
        print_table(_with_columns(found, rows, keep) if keep else found, output, as_json)
    elif as_json:
        print_json(evaluation.to_dict())
    else:
        print_text(evaluation.tables())
    print_notices(evaluation.notices)


def _with_columns(mistakes: pl.DataFrame, rows: Any, keep: list[str]) -> pl.DataFrame:
    """Add the cells of the rows that are listed, without holding the others."""
    if clashes := [name for name in keep if name in mistakes.columns]:
        raise InputError(f"The output has a column {clashes[0]!r} already, so it cannot be kept.")
    wanted, found = mistakes["row"].implode(), []
    for start, frame in numbered_batches(rows, keep):
        numbered = frame.with_columns(row=pl.int_range(start, start + frame.height))
        found.append(numbered.filter(pl.col("row").is_in(wanted)))
    cells = pl.concat(found, how="vertical_relaxed")
    return mistakes.join(cells, "row", "left", maintain_order="left")


def _table_options(table: str | None, options: dict[str, Any]) -> dict[str, Any]:
    for name in options.keys() - _TABLES.get(table or "", ()):
        flag = "--class" if name == "cls" else f"--{name.replace('_', '-')}"
        takers = " or ".join(each for each, taken in _TABLES.items() if name in taken)
        raise click.UsageError(f"{flag} is for --table {takers}.")
    if "thresholds" in options:
        options["thresholds"] = numbers_in(options["thresholds"])
    return options
