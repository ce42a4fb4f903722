"""A model's summary, laid out for a terminal."""

from collections.abc import Sequence
from itertools import compress

from linsep.model.fitted import Fitted
from linsep.present.coefficients import TextTable, coefficient_tables
from linsep.present.facts import column_kinds, facts, fit_facts, title
from linsep.present.text import (
    on_the_point,
    page_width,
    preformatted,
    printable,
    table,
    table_width,
    wrap,
)


class Summary(str):
    """Text that shows itself as it is at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return preformatted(self)


def summarise(model: Fitted) -> Summary:
    notices = [wrap(notice.message, "- ", "  ") for notice in model.notices]
    tables, reading_aid = coefficient_tables(model)
    sections = [
        "\n".join([printable(title(model)), _labelled([*facts(model), *column_kinds(model)])]),
        *(_laid_out(page) for cells in tables for page in _pages(_on_the_point(cells))),
        wrap(reading_aid),
        _labelled(fit_facts(model)),
        "\n".join(["Notices", *notices]) if notices else "",
    ]
    return Summary("\n\n".join(filter(None, sections)))


def _labelled(pairs: Sequence[tuple[str, str]]) -> str:
    indent = max((len(label) for label, _ in pairs), default=0) + 2
    return "\n".join(
        wrap(text, f"  {label:<{indent}}", " " * (indent + 2)) for label, text in pairs
    )


def _on_the_point(cells: TextTable) -> TextTable:
    terms, *numbers = zip(*cells.rows, strict=True) if cells.rows else [()]
    return cells._replace(rows=list(zip(terms, *map(on_the_point, numbers), strict=True)))


def _fits(cells: TextTable) -> bool:
    return table_width(cells.header, cells.rows) <= page_width()


def _only(cells: TextTable, chosen: Sequence[bool]) -> TextTable:
    header, *rows = (list(compress(row, chosen)) for row in (cells.header, *cells.rows))
    return TextTable(cells.caption, header, [row for row in rows if any(row[1:])])


def _pages(cells: TextTable) -> list[TextTable]:
    """A table that is too wide goes without z, or else is split, with the terms in each part."""
    places = range(len(cells.header))
    if _fits(cells) or len(places) <= 2:
        return [cells]
    without_z = _only(cells, [name != "z" for name in cells.header])
    if "std error" in cells.header and _fits(without_z):
        return [without_z]
    middle = (len(places) + 2) // 2
    halves = [j < middle for j in places], [j == 0 or j >= middle for j in places]
    return [page for half in halves for page in _pages(_only(cells, half))]


def _laid_out(cells: TextTable) -> str:
    return "\n".join(filter(None, [printable(cells.caption), table(cells.header, cells.rows)]))
