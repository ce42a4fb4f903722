"""The commands that give a regression's tables. Each mirrors the method of its name."""

import csv
from typing import Any

import click
import polars as pl

from linsep.api import inference
from linsep.api.model import Model, load
from linsep.cli.options import columns_flag, flags, given, numbers_flag, read_flags
from linsep.cli.output import print_text
from linsep.cli.tables import (
    check_table_output,
    method_command,
    model_and_rows,
    print_table,
    table_command,
    table_flags,
)
from linsep.cli.text_flags import named_values
from linsep.present.progress import showing_progress
from linsep.readers import Table

_errors = flags(
    click.option("--cov", metavar="NAME", help="model, hc0, hc1, hc3 or augmented."),
    click.option("--cluster", metavar="COLUMN", help="Cluster the errors (default: as fitted)."),
)
_level = click.option("--level", type=float, metavar="NUMBER", help="Of intervals (default 0.95).")
_interval = click.option("--interval", metavar="NAME", help="wald or profile.")
_test = click.option("--test", metavar="NAME", help="lr or wald (default: as the design allows).")
interval_flags = flags(_errors, _level)


def values_flag(name: str, about: str, metavar: str = "COLUMN=VALUE", **more: Any) -> Any:
    more = {"callback": named_values} | more
    return click.option(name, metavar=metavar, multiple=True, help=about, **more)


def _lists(context: click.Context, flag: click.Parameter, values: tuple[str, ...]) -> Any:
    pairs = named_values(context, flag, values).items()
    return {name: next(csv.reader([text], skipinitialspace=True), []) for name, text in pairs}


ratio_flags = flags(
    columns_flag("--variables", "Show only these, in this order."),
    numbers_flag("--per", "COLUMN", "Give a number's odds ratio for this many units."),
    values_flag(
        "--at", "The values to compare, the reference first.", "COLUMN=A,B", callback=_lists
    ),
    values_flag("--labels", "What to call a variable.", "COLUMN=TEXT"),
    _interval,
    interval_flags,
)


@table_command("coefficients", columns_flag("--terms", "Only these."), _interval, interval_flags)
def coefficients(model: Model, rows: Table | None, **options: Any) -> pl.DataFrame:
    """Give MODEL's estimates, errors and intervals.

    Other errors and intervals than the saved ones need the training rows as DATA.
    """
    return model.coefficients(rows, **options)


@table_command("tests", _test, _errors)
def tests(model: Model, rows: Table | None, **options: Any) -> pl.DataFrame:
    """Test each term of MODEL, and each spline against a line.

    Likelihood-ratio tests need the training rows as DATA.
    """
    return model.tests(rows, **options)


@table_command(
    "effects",
    columns_flag("--variables", "Only these."),
    columns_flag("--by", "Average within each subgroup of these columns."),
    click.option("--scale", metavar="NAME", help="difference (default), risk_ratio or odds_ratio."),
    interval_flags,
    needs_data=True,
)
def effects(model: Model, rows: Table, **options: Any) -> pl.DataFrame:
    """Give each variable's average effect on the risk in the training rows, DATA."""
    return model.effects(rows, **options)


@table_command(
    "contrast",
    values_flag("--first", "One side's value of a column.", required=True),
    values_flag("--second", "The other side's, which is the reference.", required=True),
    _interval,
    interval_flags,
)
def contrast(model: Model, rows: Table | None, **options: Any) -> pl.DataFrame:
    """Compare two sets of values, through splines and interactions.

    Other errors and intervals than the saved ones need the training rows as DATA.
    """
    return model.contrast(data=rows, **options)


@table_command(
    "predict-interval",
    click.option(
        "--new", metavar="FILE", multiple=True, help="The rows to predict (default: DATA)."
    ),
    interval_flags,
    needs_data=True,
)
def predict_interval(model: Model, rows: Table, **options: Any) -> pl.DataFrame:
    """Give the probabilities of DATA's rows, with intervals.

    With --new, those rows are predicted, and DATA holds the training rows, for other errors.
    """
    if "new" in options:
        return model.predict_interval(list(options.pop("new")), rows, **options)
    needs_rows = "cov" in options or "cluster" in options
    return model.predict_interval(rows, rows if needs_rows else None, **options)


@table_command("diagnostics", needs_data=True)
def diagnostics(model: Model, rows: Table) -> pl.DataFrame:
    """Give the leverage and influence of each training row in DATA."""
    return model.diagnostics(rows)


@table_command("covariance", _errors)
def covariance(model: Model, rows: Table | None, **options: Any) -> pl.DataFrame:
    """Give the covariance of MODEL's coefficients, with a row and a column for each.

    Other errors than the saved ones need the training rows as DATA.
    """
    matrix, terms = model.covariance(rows, **options), model.coefficients(rows, **options)
    # These columns are numbered, since terms repeat for each class and may have any name.
    numbers = pl.DataFrame(matrix, [str(j + 1) for j in range(len(matrix))], orient="row")
    return terms.select("class", "term").with_row_index("row", 1).hstack(numbers.fill_nan(None))


vif = method_command(Model.vif, "Give each term's variance inflation factor.")
variances = method_command(Model.variances, "Give the variance of each random intercept.", _level)
group_effects = method_command(Model.group_effects, "Give each group's random intercept.")


@click.command("odds-ratios")
@click.argument("model_file", metavar="MODEL")
@click.argument("data", nargs=-1, required=True)
@click.option("-o", "--output", metavar="FILE", help="Write .docx, .tex, .html, .md or .csv.")
@click.option("--caption", metavar="TEXT", default="", help="The title of the table in FILE.")
@click.option("--crude/--no-crude", default=True, help="Also fit each variable alone (default).")
@flags(ratio_flags, click.option("--json", "as_json", is_flag=True, help="Print JSON."), read_flags)
def odds_ratios(
    model_file: str,
    data: tuple[str, ...],
    output: str | None,
    caption: str,
    as_json: bool,
    **options: Any,
) -> None:
    """Make a paper's table of counts and odds ratios from the training rows, DATA."""
    from linsep.present.documents import check_ending

    check_table_output(output, as_json, model_file, *data)
    if is_saved := output not in (None, "-"):
        check_ending(str(output))
    with showing_progress():
        model, rows = model_and_rows(model_file, data, options)
        table = model.odds_ratios(rows, **given(options))
    if is_saved:
        table.save(str(output), caption)
    elif output or as_json:
        print_table(table.frame, output, as_json)
    else:
        print_text(table)


@click.command("anova")
@click.argument("small")
@click.argument("large")
@click.argument("data", nargs=-1)
@flags(_test, table_flags, read_flags)
def anova(
    small: str, large: str, data: tuple[str, ...], output: str | None, as_json: bool, **options: Any
) -> None:
    """Test the model LARGE against a SMALL one that it contains.

    Firth's method needs the training rows as DATA.
    """
    check_table_output(output, as_json, small, large, *data)
    model, rows = model_and_rows(large, data, options)
    print_table(inference.anova(load(small), model, rows, **given(options)), output, as_json)


@click.command("pool")
@click.argument("models", nargs=-1, required=True)
@flags(_level, table_flags)
def pool(models: tuple[str, ...], output: str | None, as_json: bool, **options: Any) -> None:
    """Pool the MODELS of imputed copies by Rubin's rules."""
    check_table_output(output, as_json, *models)
    print_table(inference.pool(map(load, models), **given(options)), output, as_json)
