"""A model's summary, laid out for a terminal. `model` is a `linsep.Model` throughout."""

import html
from collections.abc import Sequence
from typing import Any

from linsep.present.coefficients import Cells, coefficient_tables
from linsep.present.facts import column_kinds, facts, fit_facts, title
from linsep.present.text import on_the_point, printable, table, wrap


class Summary(str):
    """Text that shows itself as it is at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f'<pre class="tex2jax_ignore mathjax_ignore">{html.escape(self)}</pre>'


def summarise(model: Any) -> Summary:
    notices = [wrap(notice.message, "- ", "  ") for notice in model.notices]
    tables, reading_aid = coefficient_tables(model)
    sections = [
        "\n".join([printable(title(model)), _labelled([*facts(model), *column_kinds(model)])]),
        *map(_laid_out, tables),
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


def _laid_out(cells: Cells) -> str:
    terms, *numbers = zip(*cells.rows, strict=True) if cells.rows else [()]
    rows = list(zip(terms, *map(on_the_point, numbers), strict=True))
    return "\n".join(filter(None, [printable(cells.caption), table(cells.header, rows)]))
