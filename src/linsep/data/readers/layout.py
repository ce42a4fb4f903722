"""Where the table lies among a sheet's rows: below titles and units, above totals and notes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.data.readers.missing import NO_NUMBER
from linsep.data.readers.options import option
from linsep.data.readers.part import Part

Row = Sequence[str]

# How far from either end of a file titles and notes are looked for.
MARGIN_ROWS = 50
_FIGURE = re.compile(r"[-+(−$€£¥]*[.,]?\d[\d.,:/'\s%)$€-]*([eE][-+]?\d+)?")
_TOTAL = re.compile(r"(grand )?totals?|sum|summe|gesamt|totale|totaal|合計|総計|总计", re.I)


@dataclass(frozen=True)
class Layout:
    names: list[str]
    # The number of rows above the first row of data.
    start: int


def find_layout(part: Part, rows: Sequence[Row], header: int | None) -> Layout:
    """Find the column names among the first rows. `header` is the user's word on it."""
    part.check_width(max(map(len, rows), default=0))
    rows = [[cell.strip() for cell in row] for row in rows]
    if not any(map(any, rows)):
        raise InputError(f"{part.name} is empty.")
    if header == 0:
        width = len(next(filter(any, rows)))
        return Layout([f"column_{j + 1}" for j in range(width)], 0)
    if header is not None and not any(map(any, rows[header - 1 : header])):
        raise InputError(f"{part.name} has no column names in row {header}. Check `header`.")

    figures = _figure_columns(rows)
    top = header - 1 if header else _header_row(rows, figures)
    if header is None and any(map(any, rows[:top])):
        part.note(
            f"the column names were taken from row {top + 1}, and the rows above were skipped. "
            f"To change that, pass {option('header', 1)}."
        )
    start = top + 1
    if start < len(rows) - 1 and _is_units(rows[start], figures):
        part.note(f"row {start + 1} was skipped as a row of units.")
        start += 1
    names = list(rows[top])
    body = [row for row in rows[start:] if any(row)]
    if len(body) > 1 and all(len(row) == len(names) + 1 for row in body):
        # R writes row names without a heading; other programs end each row with a delimiter.
        names.insert(0 if any(row[-1] for row in body) else len(names), "")
    return Layout(_distinct_names(part, names), start)


def _figure_columns(rows: Sequence[Row]) -> list[int]:
    """The columns that hold mostly numbers or dates, well below any title."""
    filled = [row for row in rows if any(row)]
    votes: Counter[int] = Counter()
    for row in filled[max(len(filled) // 2, len(filled) - 10) :]:
        for j, cell in enumerate(row):
            if cell.lower() not in NO_NUMBER:
                votes[j] += 1 if _FIGURE.fullmatch(cell) else -1
    return [j for j, vote in votes.items() if vote > 0]


def _is_word(cell: str) -> bool:
    return cell.lower() not in NO_NUMBER and not _FIGURE.fullmatch(cell)


def _header_row(rows: Sequence[Row], figures: list[int]) -> int:
    # The first cell is not counted: a column of row names often has no heading.
    breadths = [len(set(row[1:]) - {""}) for row in rows[:MARGIN_ROWS]]
    usual = Counter(sum(map(bool, row[1:])) for row in rows if any(row)).most_common(1)[0][0]
    first = next(i for i, row in enumerate(rows) if any(row))
    if first >= MARGIN_ROWS or usual == 0 or breadths[first] >= max(usual, 2):
        return first

    wide = [i for i, breadth in enumerate(breadths) if 2 * breadth > usual]
    named: list[int] = []
    n_data_rows = 0
    for i in wide:
        cells = [rows[i][j] for j in figures if j < len(rows[i]) and rows[i][j]]
        if cells and all(map(_is_word, cells)):
            named.append(i)
        elif breadths[i] >= usual and (n_data_rows := n_data_rows + 1) > 2:
            break
    if named:
        return max(named, key=lambda i: (breadths[i], i > 0 and not any(rows[i - 1]), -i))
    lacks_one_heading = len(rows[first]) == usual > 1 and all(map(_is_word, rows[first]))
    return wide[0] if wide and not lacks_one_heading else first


def _is_units(row: Row, figures: list[int]) -> bool:
    """Whether a row has words over the numbers, where a row of data would have a slip at most."""
    filled = [j for j, cell in enumerate(row) if cell.lower() not in NO_NUMBER]
    over_figures = sorted({*filled} & {*figures})
    if not over_figures or not all(_is_word(row[j]) for j in over_figures):
        return False
    if all(row[j][0] in "([" for j in filled):
        return True
    distinct = {row[j] for j in over_figures}
    return len(distinct) > 2 or (len(distinct) > 1 and filled == over_figures)


def _distinct_names(part: Part, cells: Row) -> list[str]:
    wanted = [
        unicodedata.normalize("NFC", cell) or f"column_{j + 1}" for j, cell in enumerate(cells)
    ]
    taken = set(wanted)
    seen: Counter[str] = Counter()
    names = []
    for name in wanted:
        seen[name] += 1
        if seen[name] > 1:
            name = f"{name}_{seen[name]}"
            while name in taken:
                name += "_"
            taken.add(name)
        names.append(name)
    if repeated := [name for name, count in seen.items() if count > 1]:
        part.note(f"several columns are called {listed(repeated)}; the later ones got a number.")
    return names


def without_empty_rows(part: Part, frame: pl.DataFrame) -> pl.DataFrame:
    if part.keeps_empty_rows or not all(column.has_nulls() for column in frame):
        return frame
    return frame.filter(pl.any_horizontal(pl.all().is_not_null()))


def without_footer(part: Part, frame: pl.DataFrame) -> pl.DataFrame:
    """Drop notes that an empty row sets off from the table, and a last row of totals."""
    if frame.width < 2:
        return frame
    tail = frame.tail(max(4, MARGIN_ROWS * 20 // frame.width)).tail(MARGIN_ROWS).rows()
    filled = [[cell for cell in row if cell not in (None, "")] for row in tail]
    end = len(tail)
    for i in reversed(range(len(tail))):
        if len(filled[i]) > 1 or (filled[i] and not _is_remark(tail[i][0])):
            break
        if not filled[i] and any(filled[i:]):
            end = i
    if end < len(tail):
        part.note("the notes below the table were skipped.")
    last = max((i for i in range(end) if filled[i]), default=0)
    if last and _is_total(frame, tail[last]):
        part.note(f"the last row ({tail[last][0]!r}) was skipped as a row of totals.")
        end = last
    return frame.head(frame.height - len(tail) + end)


def _is_remark(cell: object) -> bool:
    return isinstance(cell, str) and len(cell.split()) > 1 and _is_word(cell)


def _is_total(frame: pl.DataFrame, row: tuple) -> bool:
    first, *others = row
    if not isinstance(first, str) or not _TOTAL.fullmatch(first.strip(" :")):
        return False
    has_words = any(isinstance(cell, str) and _is_word(cell.strip()) for cell in others)
    return not has_words and (frame.to_series() == first).sum() == 1
