"""`linsep shape`."""

import click

from linsep.api.model import Model, load
from linsep.base.errors import InputError
from linsep.cli.options import json_flag
from linsep.cli.output import check_output, print_json, print_text
from linsep.present.text import number, on_the_point, table


@click.command("shape")
@click.argument("model_file", metavar="MODEL")
@click.argument("term")
@click.option("--plot", metavar="FILE", help="Draw it in this .png, .svg or .pdf file instead.")
@click.option("--of", metavar="CLASS", help="Of more than two classes, the one to draw.")
@click.option("--level", type=float, default=0.95, help="Of the band (default 0.95).")
@json_flag
def command(
    model_file: str, term: str, plot: str | None, of: str | None, level: float, as_json: bool
) -> None:
    """Show what one TERM of MODEL adds to the score: its curve, levels or surface."""
    check_output(plot, model_file)
    model = load(model_file)
    if plot is not None:
        _save_plot(model, term, plot, of, level)
        return
    if of is not None:
        raise InputError("--of chooses the class to draw, so it needs --plot.")
    shape = model.shape(term, level=level)
    if as_json:
        print_json(shape)
        return
    columns = {
        cells.name: on_the_point([number(x) for x in cells])
        if cells.dtype.is_float()
        else cells.cast(str).to_list()
        for cells in shape
        if cells.null_count() < len(cells)
    }
    for name in shape.columns[1:-4]:  # the variables
        columns[name] = [cell or "(missing)" for cell in columns[name]]
    print_text(table(list(columns), list(zip(*columns.values(), strict=True))))


def _save_plot(model: Model, term: str, path: str, of: str | None, level: float) -> None:
    from matplotlib.figure import Figure

    from linsep.plot import shape, style

    figure = Figure((5.6, 4.2), layout="constrained")
    shape(model, term, of=of, level=level, ax=figure.add_subplot())
    style.save_figure(figure, path)
