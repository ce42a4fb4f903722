"""`linsep explain`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from linsep.api.model import load
from linsep.cli.options import given, json_flag, memory_flag, read_flags
from linsep.cli.output import print_json, print_notices, print_text
from linsep.model.gaussian_rules import linear_part
from linsep.present.text import number, page_width, printable, shorten, table

if TYPE_CHECKING:
    from linsep.api.model import Model
    from linsep.pipeline.results.explain import Explained

_TOP = 10


@click.command("explain")
@click.argument("model_file", metavar="MODEL")
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--top",
    type=click.IntRange(0),
    metavar="N",
    help=f"List the N largest shares and sum the rest; 0 lists all (default {_TOP}; JSON: all).",
)
@click.option(
    "--centre/--no-centre",
    default=True,
    help="Measure from the average training row (the default), or from 0.",
)
@json_flag
@memory_flag
@read_flags
def command(
    model_file: str,
    data: tuple[str, ...],
    top: int | None,
    centre: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Show each feature's share of each row's score.

    DATA may be - for standard input, which is read as plain lines if the model's only input is
    text. With --json, each row is one line of JSON, with the shares of every class's score.
    """
    from linsep.pipeline.results.explain import Explanations

    model = load(model_file)
    top = _TOP if top is None and not as_json else top
    contrast = len(linear_part(model.rule).coef) > 1 and not as_json
    explanations = Explanations(model, list(data), top or None, contrast, centre, **given(options))
    for batch in explanations:
        for record in _records(model, batch):
            if as_json:
                print_json(record)
            else:
                print_text(_layout(model, batch, record))
    print_notices(explanations.notices)


def _records(model: "Model", batch: "Explained") -> Iterator[dict[str, Any]]:
    rows = batch.shares.partition_by("row", maintain_order=True, include_key=False)
    names, labels = model.recipe.target.class_names, model.classes
    for position, code in enumerate(model.decide(batch.proba)):
        yield {
            "row": batch.start + position,
            "prediction": labels[code],
            "probabilities": dict(zip(names, batch.proba[position].tolist(), strict=True)),
            "shares": rows[position].to_dicts(),
        }


def _layout(model: "Model", batch: "Explained", record: dict[str, Any]) -> str:
    target, shares = model.recipe.target, record["shares"]
    predicted = target.class_names[model.classes.index(record["prediction"])]
    probability = record["probabilities"][predicted]
    lines = [printable(f"Row {record['row'] + 1:,}: {predicted}, probability {probability:.4f}")]
    for text in model.recipe.texts.values():
        document = batch.frame[text.name][record["row"] - batch.start]
        if isinstance(document, str):
            excerpt = document if len(document) < 400 else document[:200] + document[-200:]
            lines.append(shorten(printable(f"{text.name}: {excerpt}"), page_width()))
    cells = [(s["term"], number(s["value"]), f"{s['contribution']:+.4f}") for s in shares]
    against = shares[0].get("against", target.class_names[0])
    total = sum(share["contribution"] for share in shares)
    own = (
        "the higher classes" if linear_part(model.rule).spacings is not None else shares[0]["class"]
    )
    cells.append((f"score of {own} against {against}", "", f"{total:+.4f}"))
    return "\n".join([*lines, "", table(["term", "value", "contribution"], cells), ""])
