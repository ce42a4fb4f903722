"""Tables of text, laid out for a terminal or a notebook."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple

from linsep.present.text import on_the_point, page_width, printable, table, table_width, wrap


class TextTable(NamedTuple):
    """The first `left` columns name a row, and the others hold numbers."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: int = 1


# A paragraph or a table.
Part = str | TextTable
# This begins the name of a row that stands under a heading.
INDENT = "  "


def indentation(name: str) -> tuple[int, str]:
    """Return how deeply a name is indented, and the name itself."""
    bare = name.lstrip(" ")
    return (len(name) - len(bare)) // len(INDENT), bare


def as_text(parts: Iterable[Part]) -> str:
    """Fold paragraphs to the page, and split the tables that are wider than it."""
    return "\n\n".join(
        wrap(part) if isinstance(part, str) else "\n\n".join(map(_laid_out, _pages(part)))
        for part in parts
    )


def aligned(cells: TextTable) -> TextTable:
    """Line up the decimal points."""
    columns = list(zip(*cells.rows, strict=True))
    columns[cells.left :] = map(tuple, map(on_the_point, columns[cells.left :]))
    return cells._replace(rows=list(zip(*columns, strict=True)))


def _fits(cells: TextTable) -> bool:
    return table_width(cells.header, cells.rows) <= page_width()


def _only(cells: TextTable, chosen: Sequence[bool]) -> TextTable:
    is_first = chosen[cells.left]  # the part that names every row, even one without numbers
    header, *rows = (list(compress(row, chosen)) for row in (cells.header, *cells.rows))
    return cells._replace(
        header=header, rows=[row for row in rows if is_first or any(row[cells.left :])]
    )


def _pages(cells: TextTable) -> list[TextTable]:
    """A summary's table that is too wide goes without z. Any other is split, names and all."""
    places, left = range(len(cells.header)), cells.left
    if _fits(cells) or len(places) <= left + 1:
        return [cells]
    without_z = _only(cells, [name != "z" for name in cells.header])
    if "std error" in cells.header and _fits(without_z):
        return [without_z]
    ratios = [j for j in places if cells.header[j] in ("odds_ratio", "odds ratio") and j > left]
    middle = ratios[0] if ratios else (len(places) + left + 1) // 2
    halves = [j < middle for j in places], [j < left or j >= middle for j in places]
    return [page for half in halves for page in _pages(_only(cells, half))]


def _laid_out(cells: TextTable) -> str:
    lines = table(cells.header, cells.rows, cells.left)
    return "\n".join(filter(None, [printable(cells.caption), lines]))
