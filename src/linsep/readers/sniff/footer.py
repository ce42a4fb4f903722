"""Where the table ends among a sheet's rows: above totals, summaries and notes."""

import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.readers.options import Options, option
from linsep.readers.part import Part
from linsep.readers.sniff.layout import MARGIN_ROWS, TELLING_ROWS, Row, is_figure, is_word

_TOTAL = re.compile(r"(grand )?totals?|sum|summe|gesamt|totale|totaal|合計|総計|总计", re.I)
_STATISTIC = re.compile(
    r"mean|average|avg|median|mode|min(imum)?|max(imum)?|range|n|count|var(iance)?|s\.?[de]\.?m?"
    r"|std|st(d|andard)?\.? ?(dev(iation)?|err(or)?)\.?",
    re.I,
)
_FRACTION = re.compile(r"-?\d+[.,]\d*[1-9]\d*")
_WHOLE = re.compile(r"-?\d+([.,]0+)?")
# Of a wide table, fewer rows are looked at.
_TAIL_CELLS = 1000


def tail_length(width: int) -> int:
    """How many rows `footer_length` needs."""
    return min(MARGIN_ROWS, max(2 * TELLING_ROWS, _TAIL_CELLS // max(width, 1)))


def without_empty_rows(part: Part, frame: pl.DataFrame) -> pl.DataFrame:
    if part.keeps_empty_rows or not all(column.has_nulls() for column in frame):
        return frame
    return frame.filter(pl.any_horizontal(pl.all().is_not_null()))


def footer_length(part: Part, tail: Sequence[Sequence[Any]], options: Options) -> int:
    """How many of the last rows are no data. Stop if that is in doubt."""
    last = next((row for row in reversed(tail) if any(cell is not None for cell in row)), ())
    first = next((cell for cell in last if cell is not None), None)
    has_empty_row = any(all(cell is None for cell in row) for row in tail)
    if len(last) < 2 or not (has_empty_row or (isinstance(first, str) and is_word(first.strip()))):
        return 0
    rows = [["" if cell is None else str(cell).strip() for cell in row] for row in tail]
    end = _above_notes(rows)
    if end < len(rows):
        part.note("the notes below the table were skipped.")
    start, is_certain = _summaries(rows[:end])
    if not (labels := [_label(row)[:40] for row in rows[start:end] if any(row)]):
        return len(rows) - end
    keep = f"To keep every row, pass {option('skip_footer', 0)}."
    remembered = options.remembered.get("skip_footer")
    if remembered == 0:
        return len(rows) - end
    if not is_certain and remembered is None:
        raise InputError(
            f"{part.name} ends with {listed(labels)}, unlike the rows above: totals or summaries, "
            f"perhaps. To skip that, pass {option('skip_footer', sum(map(any, rows[start:])))}. "
            + keep
        )
    part.note(f"{listed(labels)} at the end was skipped, as totals or summaries. {keep}")
    return len(rows) - start


def _label(row: Row) -> str:
    return next(filter(None, row), "").strip(" :")


def _above_notes(rows: Sequence[Row]) -> int:
    """The end of the table, if an empty row sets off lines of prose from it."""
    end = len(rows)
    for i in reversed(range(len(rows))):
        if any(rows[i][1:]) or (rows[i][0] and not (" " in rows[i][0] and is_word(rows[i][0]))):
            break
        if not any(rows[i]) and any(map(any, rows[i:])):
            end = i
    return end


def _summaries(rows: Sequence[Row]) -> tuple[int, bool]:
    """Where the rows begin that look like summaries, and whether they surely are."""
    filled = [i for i, row in enumerate(rows) if any(row)]
    n_data = len(filled)
    while n_data > 1 and _is_summary(rows[filled[n_data - 1]], [rows[i] for i in filled[:n_data]]):
        n_data -= 1
    is_named = n_data < len(filled)
    if not is_named:
        breaks = [k for k in range(1, len(filled)) if filled[k] > filled[k - 1] + 1]
        n_data = (
            breaks[-1] if breaks and len(filled) - breaks[-1] <= TELLING_ROWS else len(filled) - 1
        )
    if n_data < 1:
        return len(rows), False
    start, above = filled[n_data - 1] + 1, [rows[i] for i in filled[:n_data]]
    below, is_set_off = [rows[i] for i in filled[n_data:]], filled[n_data] > start
    fractions = _fractions_among_integers(below, above)
    is_foreign = any(fractions) or _has_word_among_numbers(below, above)
    if is_named:
        has_total = any(_TOTAL.fullmatch(_label(row)) for row in below)
        is_certain = has_total or is_set_off or is_foreign
        return start if is_certain or len(below) > 1 else len(rows), is_certain
    if is_set_off:
        return start if is_foreign else len(rows), False
    is_average = len(fractions) > 1 and all(fractions) and _has_one_word(below[0])
    return start if is_average else len(rows), False


def _has_one_word(row: Row) -> bool:
    return is_word(_label(row)) and sum(map(is_word, row)) == 1


def _is_summary(row: Row, rows: Sequence[Row]) -> bool:
    label = _label(row)
    is_named = _TOTAL.fullmatch(label) or _STATISTIC.fullmatch(label)
    return bool(is_named) and _has_one_word(row) and list(map(_label, rows)).count(label) == 1


def _fractions_among_integers(below: Sequence[Row], above: Sequence[Row]) -> list[bool]:
    """For each column of whole numbers that goes on below, whether it has a fraction there."""
    found = []
    for upper, lower in zip(zip(*above, strict=True), zip(*below, strict=True), strict=True):
        cells = list(filter(None, upper))
        is_whole = len(cells) >= TELLING_ROWS and all(map(_WHOLE.fullmatch, cells))
        if is_whole and any(map(is_figure, lower)):
            found.append(any(map(_FRACTION.fullmatch, lower)))
    return found


def _has_word_among_numbers(below: Sequence[Row], above: Sequence[Row]) -> bool:
    columns = zip(zip(*above, strict=True), zip(*below, strict=True), strict=True)
    return any(
        any(map(is_word, lower))
        and not any(map(is_word, upper))
        and sum(map(is_figure, upper)) >= TELLING_ROWS
        for upper, lower in columns
    )
