"""Where the table begins among a sheet's rows: below titles, column names and units."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.model.spelling import NO_NUMBER
from linsep.readers.options import Options, option
from linsep.readers.part import Part

Row = Sequence[str]

# How far from either end of a file titles and notes are looked for.
MARGIN_ROWS = 50
# Fewer rows do not show what is usual in a column.
TELLING_ROWS = 10
_FIGURE = re.compile(r"[-+(−$€£¥]*[.,]?\d[\d.,:/'\s%)$€-]*([eE][-+]?\d+)?")
_YEAR = re.compile(r"(1[89]|20)\d\d")
# What SurveyMonkey writes in the second row of its exports, and Qualtrics in the third.
_ANSWER_HEADINGS = {"Response", "Open-Ended Response"}
_IMPORT_ID = '{"ImportId":'


@dataclass(frozen=True)
class Layout:
    names: list[str]
    # The number of rows above the first row of data.
    start: int


def head_length(options: Options) -> int:
    """How many rows `find_layout` needs."""
    return 2 * MARGIN_ROWS + (options.header or 0) + (options.skip_rows or 0)


def is_figure(cell: str) -> bool:
    return _FIGURE.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return cell.lower() not in NO_NUMBER and not is_figure(cell)


def find_layout(part: Part, rows: Sequence[Row], options: Options) -> Layout:
    """Find the column names among the first rows, and stop if they leave doubt."""
    part.check_width(max(map(len, rows), default=0))
    rows, header = [[cell.strip() for cell in row] for row in rows], options.header
    if not any(map(any, rows)):
        raise InputError(f"{part.name} is empty.")
    if options.skip_rows and options.skip_rows >= len(rows) - (options.header or 0):
        raise InputError(f"skip_rows is {options.skip_rows}, beyond the start of {part.name}.")
    figures = _figure_columns(rows)
    if header == 0:
        first, start = next(filter(any, rows)), options.skip_rows or 0
        has_names = figures and all(is_word(cell) for cell in _over(figures, first))
        if has_names and options.remembered.get("header") == 0 and not start:
            raise InputError(f"{part.name} has column names, and the training file had none.")
        return Layout([f"column_{j + 1}" for j in range(len(first))], start)
    if header is not None and not any(map(any, rows[header - 1 : header])):
        raise InputError(f"{part.name} has no column names in row {header}. Check `header`.")

    top = header - 1 if header else _header_row(rows, figures)
    if header is None and _is_data(rows[top], rows[top + 1 :], figures):
        raise InputError(
            f"{part.name}, row {top + 1} looks like data, not like column names. If the file has "
            f"no names, pass {option('header', 0)}, which calls the columns column_1 to "
            f"column_{len(rows[top])}. If these are the names, pass {option('header', top + 1)}."
        )
    if header is None and any(map(any, rows[:top])):
        part.note(
            f"the column names were taken from row {top + 1}, and the rows above were skipped. "
            f"To change that, pass {option('header', 1)}."
        )
    start = top + 1 + _more_headings(part, rows, top, figures, options)
    start = min(start, len(rows))
    names = list(rows[top])
    body = [row for row in rows[start:] if any(row)]
    if len(body) > 1 and all(len(row) == len(names) + 1 for row in body):
        # R writes row names without a heading; other programs end each row with a delimiter.
        names.insert(0 if any(row[-1] for row in body) else len(names), "")
    blanks = [j for j, name in enumerate(names) if not name]
    if start > top + 1 and _has_answers(rows[top + 1 :], figures):
        names = _with_answers(names, rows[top + 1])
    names = _distinct_names(part, names)
    part.unnamed = {f"column_{j + 1}": names[j] for j in blanks}
    return Layout(names, start)


def _over(columns: Sequence[int], row: Row) -> list[str]:
    return [row[j] if j < len(row) else "" for j in columns]


def _figure_columns(rows: Sequence[Row]) -> list[int]:
    """The columns that hold mostly numbers or dates, well below any title."""
    filled = [row for row in rows if any(row)]
    votes: Counter[int] = Counter()
    for row in filled[max(len(filled) // 2, len(filled) - TELLING_ROWS) :]:
        for j, cell in enumerate(row):
            if cell.lower() not in NO_NUMBER:
                votes[j] += 1 if is_figure(cell) else -1
    return sorted(j for j, vote in votes.items() if vote > 0)


def _levels(body: Sequence[Row], figures: list[int]) -> dict[int, set[str]]:
    """The values of each column of words in which they recur."""
    rows = [row for row in body if any(row)]
    words = set(range(max(map(len, rows), default=0))).difference(figures)
    columns = {j: [row[j] for row in rows if j < len(row) and row[j]] for j in words}
    return {j: {*cells} for j, cells in columns.items() if 0 < 4 * len({*cells}) <= len(cells)}


def _header_row(rows: Sequence[Row], figures: list[int]) -> int:
    # The first cell is not counted: a column of row names often has no heading.
    breadths = [len(set(row[1:]) - {""}) for row in rows[:MARGIN_ROWS]]
    usual = Counter(sum(map(bool, row[1:])) for row in rows if any(row)).most_common(1)[0][0]
    first = next(i for i, row in enumerate(rows) if any(row))
    if first >= MARGIN_ROWS or usual == 0 or breadths[first] >= max(usual, 2):
        return first
    if _has_answers(rows[first + 1 :], figures) and not rows[first + 1][0]:
        return first

    wide = [i for i, breadth in enumerate(breadths) if 2 * breadth > usual]
    named: list[int] = []
    n_data_rows = 0
    for i in wide:
        cells = list(filter(None, _over(figures, rows[i])))
        if cells and all(map(is_word, cells)):
            named.append(i)
        elif breadths[i] >= usual and (n_data_rows := n_data_rows + 1) > 2:
            break
    if named:
        return max(named, key=lambda i: (breadths[i], i > 0 and not any(rows[i - 1]), -i))
    lacks_one_heading = len(rows[first]) == usual > 1 and all(map(is_word, rows[first]))
    return wide[0] if wide and not lacks_one_heading else first


def _is_data(row: Row, body: Sequence[Row], figures: list[int]) -> bool:
    """Whether the supposed names are numbers over numbers, and levels over levels."""
    cells = _over(figures, row)
    if not row[0] or any(map(is_word, cells)) or not any(map(is_figure, cells)):
        return False
    # Columns may be numbered, or named after years.
    if len(cells) > 2 and all(map(str.isdecimal, cells)):
        steps = {float(b) - float(a) for a, b in pairwise(cells)}
        if steps == {1} or (min(steps) > 0 and all(map(_YEAR.fullmatch, cells))):
            return False
    levels = _levels(body, figures)
    return all(cell in levels[j] or not cell for j, cell in enumerate(row) if j in levels)


def _more_headings(
    part: Part, rows: Sequence[Row], top: int, figures: list[int], options: Options
) -> int:
    """The number of rows between the names and the data."""
    if options.skip_rows is not None:
        return options.skip_rows
    if len(rows) < top + 3:
        return 0
    row, keep = rows[top + 1], f"To keep it, pass {option('skip_rows', 0)}."
    for count in (1, 2):
        if any(cell.startswith(_IMPORT_ID) for cell in rows[top + count]):
            part.note(f"the survey's headings were skipped, down to row {top + count + 1}.")
            return count
    is_heading = _has_answers(rows[top + 1 :], figures) or _is_units(row, figures)
    if not is_heading and not _is_foreign(row, rows[top + 2 :], figures):
        return 0
    if not is_heading and "skip_rows" not in options.remembered:
        raise InputError(
            f"{part.name}, row {top + 2} is unlike the rows below it, and may be a second row of "
            f"headings: {listed([cell[:40] for cell in row if cell], 3)}. To skip it, pass "
            f"{option('skip_rows', 1)}. {keep}"
        )
    count = options.remembered.get("skip_rows", 1)
    for number in range(top + 2, top + 2 + min(count, MARGIN_ROWS)):
        part.note(f"row {number} was skipped as a row of units or headings. {keep}")
    return count


def _has_answers(rows: Sequence[Row], figures: list[int]) -> bool:
    """Whether the first of these rows has SurveyMonkey's headings, and not a level of that name."""
    if not rows or "" not in rows[0] or any(map(is_figure, _over(figures, rows[0]))):
        return False
    columns = [j for j, cell in enumerate(rows[0]) if cell in _ANSWER_HEADINGS]
    below = (cell for row in rows[1:] for cell in _over(columns, row))
    return bool(columns) and _ANSWER_HEADINGS.isdisjoint(below)


def _with_answers(questions: Row, answers: Row) -> list[str]:
    """A question with several columns heads only the first. The others go by their answers."""
    names, question = [], ""
    for heading, answer in zip_longest(questions, answers[: len(questions)], fillvalue=""):
        question = heading or question
        names.append(heading or (answer and f"{question}: {answer}"))
    return names


def _is_units(row: Row, figures: list[int]) -> bool:
    """Whether a row has several words over numbers, where data would have one stray word."""
    filled = [j for j, cell in enumerate(row) if cell.lower() not in NO_NUMBER]
    over_figures = sorted({*filled} & {*figures})
    if not over_figures or not all(is_word(row[j]) for j in over_figures):
        return False
    if all(row[j][0] in "([" for j in filled):
        return True
    distinct = {row[j] for j in over_figures}
    return len(distinct) > 2 or (len(distinct) > 1 and filled == over_figures)


def _is_foreign(row: Row, body: Sequence[Row], figures: list[int]) -> bool:
    """Whether a row has no number or level of the rows below, and several other words."""
    if len(body) < TELLING_ROWS or any(map(is_figure, _over(figures, row))):
        return False
    levels = _levels(body, figures)
    if any(cell in levels.get(j, ()) for j, cell in enumerate(row)):
        return False
    return sum(map(is_word, _over([*figures, *levels], row))) > 1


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
