"""A model's summary, laid out for a terminal."""

from collections.abc import Sequence

from linsep.model.fitted import Fitted
from linsep.present.coefficients import coefficient_tables
from linsep.present.facts import column_kinds, facts, fit_facts, title
from linsep.present.tables import aligned, as_text
from linsep.present.text import (
    preformatted,
    printable,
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
        as_text(map(aligned, tables)),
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
