"""Plain text for a terminal: harmless whatever the data holds, and aligned in any script."""

import math
import re
import shutil
import unicodedata
from collections.abc import Sequence
from itertools import zip_longest

# Controls, line separators, the marks that reorder text, and what XML forbids.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
WIDEST_CELL = 60
_NARROWEST_NAME = 20


def printable(text: object) -> str:
    """Spell control characters as escapes, so that text cannot move a cursor or start a line."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def width(text: str) -> int:
    """The number of terminal cells that printable text takes."""
    return len(text) if text.isascii() else sum(map(_cells, text))


def _cells(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def page_width() -> int:
    return max(60, min(100, shutil.get_terminal_size((100, 24)).columns))


def shorten(text: str, most: int) -> str:
    """Cut the middle out of long text: the end of a term's name holds its level."""
    if width(text) <= most:
        return text
    keep = most // 2
    while width(short := f"{text[:keep]}…{text[-keep:]}") > most and keep > 1:
        keep -= 1
    return short


def wrap(text: str, first: str = "", rest: str = "") -> str:
    """Fold text to the page, with `first` before its first line and `rest` before the others."""
    return "\n".join(_filled(printable(text).split(" "), page_width(), first, rest))


def _filled(words: Sequence[str], most: int, first: str = "", rest: str = "") -> list[str]:
    lines = [first + words[0]]
    for word in words[1:]:
        if width(lines[-1]) + 1 + width(word) > most:
            lines.append(rest + word)
        else:
            lines[-1] += " " + word
    return lines


def _folded(cell: str, most: int) -> list[str]:
    """Break a cell into lines between its words, and within any word that is wider than a line."""
    if width(cell) <= most:
        return [cell]
    lines = []
    for line in _filled(cell.split(" "), most):
        lines.append("")
        for character in line:
            if width(lines[-1] + character) > most:
                lines.append("")
            lines[-1] += character
    return lines


def number(value: float | None, digits: int = 4) -> str:
    """Spell a number to so many significant digits; what is absent is left blank."""
    if value is None or math.isnan(value):
        return ""
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e7:
        return f"{value:.{digits - 2}e}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def counted(count: float, noun: str = "") -> str:
    """Spell an amount, which may be a sum of weights: "1 row", "1,200 rows", "0.5000 rows"."""
    amount = number(count) if count % 1 and count < 1000 else f"{count:,.0f}"
    return f"{amount} {noun}{'' if count == 1 else 's'}" if noun else amount


def on_the_point(cells: Sequence[str]) -> list[str]:
    """Pad numbers on the right, so that in a table their decimal points line up."""
    tails = [len(cell) - cell.find(".") if "." in cell else 0 for cell in cells]
    longest = max(tails, default=0)
    return [cell and cell + " " * (longest - tail) for cell, tail in zip(cells, tails, strict=True)]


def table_width(header: Sequence[str], rows: Sequence[Sequence[object]]) -> int:
    """The least width that `table` can give to these cells, with one column to the left."""
    first, *others = _widths([[printable(cell) for cell in row] for row in (header, *rows)])
    return min(first, _NARROWEST_NAME) + sum(others) + 2 * len(others)


def _widths(cells: Sequence[Sequence[str]]) -> list[int]:
    return [min(WIDEST_CELL, max(map(width, column))) for column in zip(*cells, strict=True)]


def table(header: Sequence[str], rows: Sequence[Sequence[object]], left: int = 1) -> str:
    """Align cells under a header: the first `left` columns to the left, the rest to the right.

    No text is cut. A first cell that is too long gets a line to itself, and any other is folded.
    """
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = _widths(cells)
    if left:
        excess = sum(widths) + 2 * (len(widths) - 1) - page_width()
        longest = max(range(left), key=widths.__getitem__)
        narrowest = min(widths[longest], _NARROWEST_NAME)
        widths[longest] = max(narrowest, widths[longest] - max(excess, 0))
    cells.insert(1, ["-" * size for size in widths])

    def aligned(position: int, cell: str) -> str:
        padding = " " * (widths[position] - width(cell))
        is_text = position < left or widths[position] == WIDEST_CELL
        return cell + padding if is_text else padding + cell

    lines = []
    for row in cells:
        if left and width(row[0]) > widths[0]:
            lines += _folded(row[0], page_width())
            row[0] = ""
            if not any(row):
                continue
        for line in zip_longest(*map(_folded, row, widths), fillvalue=""):
            lines.append("  ".join(map(aligned, range(len(line)), line)).rstrip())
    return "\n".join(lines)
