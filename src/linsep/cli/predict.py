"""`linsep predict`."""

import json
import sys
from contextlib import nullcontext
from typing import IO, Any

import click
import polars as pl

from linsep.api.model import load
from linsep.base.arrays import Array
from linsep.base.atomic import replacing
from linsep.base.errors import InputError
from linsep.base.progress import report_progress
from linsep.cli.options import (
    columns_flag,
    given,
    json_flag,
    memory_flag,
    read_flags,
    scorecard_flags,
    take_scorecard,
)
from linsep.cli.output import check_output, print_notices
from linsep.model.fitted import Fitted
from linsep.pipeline.results.ranks import ranked
from linsep.present.progress import showing_progress
from linsep.present.spreadsheet import write_csv

_RANKED = ("row", "rank", "class", "probability")


@click.command("predict")
@click.argument("model_file", metavar="MODEL")
@click.argument("data", nargs=-1, required=True)
@click.option("-o", "--output", metavar="FILE", help="Write here, not to standard output.")
@columns_flag("--keep", "Copy these columns of DATA, such as an identifier, to the output.")
@click.option(
    "--top", metavar="K", type=int, help="Give only the K likeliest classes, a line each."
)
@scorecard_flags
@json_flag
@memory_flag
@read_flags
def command(
    model_file: str,
    data: tuple[str, ...],
    output: str | None,
    keep: list[str] | None,
    top: int | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Predict each row of DATA with a saved MODEL.

    Writes CSV, or JSON Lines with --json: one row for each input row, in order, with the
    prediction and then each class's probability. DATA may be - for standard input. A list of
    labels is written as JSON, and a model that abstains leaves the prediction empty.
    """
    destination = None if output == "-" else output
    check_output(destination, model_file, *data)
    model, keep = load(model_file), list(dict.fromkeys(keep or ()))
    names = [f"p_{name}" for name in model.recipe.target.class_names]
    card, n_reasons, added = None, 0, []
    if asked := take_scorecard(options):
        from linsep.inference.scorecard import reason_names, scorecard_asked

        card, n_reasons = scorecard_asked(model, **asked)
        added = ["points", *reason_names(n_reasons)]
    if top is not None and card is not None:
        raise InputError("--top lists classes, and a scorecard has a line for each row; give one.")
    taken = ("prediction", *names, *added) if top is None else _RANKED
    if clashes := [name for name in keep if name in taken]:
        raise InputError(f"The output has a column {clashes[0]!r} already, so it cannot be kept.")
    n_rows = 0
    predictions = model.predictions(list(data), keep=keep, **given(options))
    with (
        replacing(destination) if destination else nullcontext(sys.stdout.buffer) as stream,
        showing_progress(False if stream.isatty() else None),
    ):
        for number, (frame, read, design, offset) in enumerate(predictions.read_batches()):
            proba = predictions.proba(design, offset)
            kept = pl.DataFrame([_writable(frame[name], as_json) for name in keep])
            if top is None:
                scores = [_prediction(model, proba, as_json), *map(pl.Series, names, proba.T)]
                if card is not None:
                    scores += card.of_rows(read, frame.height, n_reasons).get_columns()
                scored = pl.DataFrame([*scores, *kept])
            else:
                scored = ranked(model, proba, top, n_rows)
                scored = scored.with_columns(each.gather(scored["row"] - n_rows) for each in kept)
            if as_json:
                _write_json_lines(scored, stream)
            else:
                write_csv(scored, stream, header=number == 0)
            n_rows += frame.height
            report_progress(f"Predicted {n_rows:,} rows")
        stream.flush()
    print_notices(predictions.notices)


def _prediction(model: Fitted, proba: Array, as_json: bool) -> pl.Series:
    labels = pl.Series("prediction", model.classes)
    if not model.is_multilabel:
        predicted = labels.gather(model.decide(proba))
        if model.abstain_below is None:
            return predicted
        return predicted.set(pl.Series(model.abstains(proba)), None)
    lists = model.labels_of(proba)
    if as_json:
        return pl.Series(labels.name, lists, pl.List(labels.dtype))
    spelt = [json.dumps(each, ensure_ascii=False, separators=(",", ":")) for each in lists]
    return pl.Series(labels.name, spelt, pl.String)


def _writable(column: pl.Series, as_json: bool) -> pl.Series:
    """Spell what neither format has a type for: bytes in hexadecimal, and spans as ISO 8601."""
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    if column.dtype.is_nested() and not as_json:
        raise InputError(f"CSV cannot hold the lists or records in {column.name!r}; use --json.")
    return column


def _write_json_lines(frame: pl.DataFrame, stream: IO[bytes]) -> None:
    lines = frame.write_ndjson().encode()
    if stream.isatty():  # Polars escapes only the controls of ASCII
        lines = "".join(f"{json.dumps(json.loads(line))}\n" for line in lines.splitlines()).encode()
    stream.write(lines)
