"""`linsep explain`."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import click

from linsep.api.model import load
from linsep.base.arrays import Array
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
@click.option(
    "--class", "named", metavar="CLASS", multiple=True, help="Explain this class's decision value."
)
@json_flag
@memory_flag
@read_flags
def command(
    model_file: str,
    data: tuple[str, ...],
    top: int | None,
    centre: bool,
    named: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Show what each feature adds to each row's decision value.

    DATA may be - for standard input, which is read as plain lines if the model's only input is
    text. With --json, each row is one line of JSON, with the shares of every class's score; of
    over 20 classes, those of the 3 likeliest; and of a multilabel model, those of its predictions.
    """
    from linsep.pipeline.results.explain import Explanations

    model = load(model_file)
    top = _TOP if top is None and not as_json else top
    contrast = len(linear_part(model.rule).coef) > 1 and not (
        as_json or named or model.is_multilabel
    )
    explanations = Explanations(
        model, list(data), top or None, contrast, centre, named or None, **given(options)
    )
    for batch in explanations:
        for record in _records(model, batch):
            if as_json:
                print_json(record)
            else:
                print_text(_layout(model, batch, record))
    print_notices(explanations.notices)


def _records(model: "Model", batch: "Explained") -> Iterator[dict[str, Any]]:
    rows = batch.shares.partition_by("row", maintain_order=True, include_key=False)
    names, labels = model.recipe.target.class_names, model.labels_of(batch.proba)
    for position, label in enumerate(labels if model.is_multilabel else labels.tolist()):
        yield {
            "row": batch.start + position,
            "prediction": label,
            "probabilities": dict(zip(names, batch.proba[position].tolist(), strict=True)),
            "shares": rows[position].to_dicts(),
        }


def _layout(model: "Model", batch: "Explained", record: dict[str, Any]) -> str:
    position = record["row"] - batch.start
    lines = [printable(f"Row {record['row'] + 1:,}: {_verdict(model, batch.proba[[position]])}")]
    for text in model.recipe.texts.values():
        document = batch.frame[text.name][position]
        if isinstance(document, str):
            excerpt = document if len(document) < 400 else document[:200] + document[-200:]
            lines.append(shorten(printable(f"{text.name}: {excerpt}"), page_width()))
    names = model.recipe.target.class_names
    rule = linear_part(model.rule)
    for name, found in groupby(record["shares"], itemgetter("class")):
        shares = list(found)
        cells = [(s["term"], number(s["value"]), f"{s['contribution']:+.4f}") for s in shares]
        rival = shares[0].get("against", names[0] if len(rule.coef) == 1 else None)
        own = name if rule.spacings is None else "the higher classes"
        score = f"score of {own}" if rival is None else f"score of {own} against {rival}"
        cells.append((score, "", f"{sum(share['contribution'] for share in shares):+.4f}"))
        lines += ["", table(["term", "value", "contribution"], cells)]
    return "\n".join([*lines, ""])


def _verdict(model: "Model", proba: Array) -> str:
    """Say what is predicted for a single row."""
    names, (decided,) = model.recipe.target.class_names, model.decide(proba)
    if model.is_multilabel:
        labels = [f"{names[k]} ({proba[0, k]:.4f})" for k in decided.nonzero()[0]]
        return ", ".join(labels) or "no label"
    verdict = f"{names[decided]}, probability {proba[0, decided]:.4f}"
    return f"no answer; the likeliest is {verdict}" if model.abstains(proba)[0] else verdict
