"""`linsep plot`."""

from collections.abc import Callable
from typing import Any

import click

from linsep.cli.evaluate import numbers_in, scoring_flags, thresholds_flag
from linsep.cli.inference import interval_flags, ratio_flags, values_flag
from linsep.cli.options import flags, given, memory_flag, read_flags
from linsep.cli.output import check_output, print_notices
from linsep.cli.tables import model_and_rows
from linsep.present.text import printable

figure_flag = click.option(
    "-o", "--output", metavar="FILE", required=True, help="The figure: .png, .svg or .pdf."
)


@click.group("plot")
def command() -> None:
    """Draw a figure from a saved model."""


def save_drawing(output: str, inputs: list[str], draw: Callable[[], Any]) -> None:
    """`draw` returns axes, on a figure of pyplot's."""
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    from linsep.plot.style import figure_format, save_figure

    check_output(output, *inputs)
    figure_format(output)
    figure = draw().figure
    save_figure(figure, output, dpi=300)
    pyplot.close(figure)
    click.echo(f"Wrote {printable(output)}.", err=True)


@command.command("forest")
@click.argument("model_file", metavar="MODEL")
@click.argument("data", nargs=-1)
@click.option("--crude", is_flag=True, help="Also draw each variable's ratio alone.")
@flags(figure_flag, ratio_flags, read_flags)
def forest(model_file: str, data: tuple[str, ...], output: str, **options: Any) -> None:
    """Draw MODEL's odds ratios on a log axis.

    Crude ratios and the quartiles of a spline need the training rows as DATA.
    """
    from linsep import plot

    model, rows = model_and_rows(model_file, data, options)
    save_drawing(output, [model_file, *data], lambda: plot.forest(model, rows, **given(options)))


@command.command("effect")
@click.argument("model_file", metavar="MODEL")
@click.argument("variable")
@click.argument("data", nargs=-1)
@click.option("--scale", metavar="NAME", help="risk (default) or odds_ratio.")
@click.option("--reference", metavar="VALUE", help="Where the odds ratio is 1.")
@click.option("--by", metavar="COLUMN", help="Draw a curve for each of its levels.")
@values_flag("--at", "Hold another column here, not at its average.")
@flags(figure_flag, interval_flags, read_flags)
def effect(
    model_file: str, variable: str, data: tuple[str, ...], output: str, **options: Any
) -> None:
    """Draw the risk or the odds ratio along one VARIABLE.

    With the training rows as DATA, ticks show where they lie.
    """
    from linsep import plot

    model, rows = model_and_rows(model_file, data, options)
    save_drawing(
        output, [model_file, *data], lambda: plot.effect(model, variable, rows, **given(options))
    )


@command.command("shape")
@click.argument("model_file", metavar="MODEL")
@click.argument("term")
@click.argument("data", nargs=-1)
@click.option("--of", metavar="CLASS", help="Of more than two classes, the one to draw.")
@click.option("--level", type=float, help="Of the band (default 0.95).")
@flags(figure_flag, read_flags)
def shape(model_file: str, term: str, data: tuple[str, ...], output: str, **options: Any) -> None:
    """Draw what one TERM adds to the log odds: its curve, levels or heat map.

    A straight line or a spline takes the density of its rows from DATA.
    """
    from linsep import plot

    model, rows = model_and_rows(model_file, data, options)
    save_drawing(
        output, [model_file, *data], lambda: plot.shape(model, term, rows, **given(options))
    )


def _performance(name: str, about: str, *own_flags: Any) -> None:
    """Add the command that draws `plot.<name>` of a model's evaluation."""

    @command.command(name.replace("_", "-"), help=f"Draw {about} on the labelled rows of DATA.")
    @click.argument("model_file", metavar="MODEL")
    @click.argument("data", nargs=-1, required=True)
    @flags(figure_flag, *own_flags, scoring_flags, memory_flag, read_flags)
    def draw(model_file: str, data: tuple[str, ...], output: str, **options: Any) -> None:
        from linsep import plot

        model, rows = model_and_rows(model_file, data, options)
        own = given({key: options.pop(key, None) for key in ("bins", "level", "thresholds")})
        if "thresholds" in own:
            own["thresholds"] = numbers_in(own["thresholds"])

        def drawn() -> Any:
            evaluation = model.evaluate(rows, **given(options))
            print_notices(evaluation.notices)
            return getattr(plot, name)(evaluation, **own)

        save_drawing(output, [model_file, *data], drawn)


_performance("roc", "MODEL's ROC curve")
_performance("precision_recall", "MODEL's precision against its recall")
_performance("confusion", "MODEL's confusion matrix")
_performance(
    "calibration",
    "observed against predicted risks, with a band,",
    click.option("--bins", metavar="N", type=int, help="How many dots (default 10)."),
    click.option("--level", metavar="P", type=float, help="The band's level (default 0.95)."),
)
_performance("decision_curve", "the net benefit of acting on MODEL's risks", thresholds_flag)
