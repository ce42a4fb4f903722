"""A model's summary, laid out for a terminal."""

from collections.abc import Sequence

from linsep.model.fitted import Fitted
from linsep.present.coefficients import coefficient_tables
from linsep.present.facts import column_kinds, facts, fit_facts, title
from linsep.present.tables import Part, TextTable, aligned, as_text
from linsep.present.text import printable, wrap


class Summary(str):
    """Text that shows itself as it is at a prompt and in a notebook."""

    parts: Sequence[Part] = ()
    heading = ""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from linsep.present.html import as_html

        return as_html(self.parts, self.heading)


def summarise(model: Fitted) -> Summary:
    notices = [notice.message for notice in model.notices]
    tables, reading_aid = coefficient_tables(model)
    above, below = [*facts(model), *column_kinds(model)], fit_facts(model)
    sections = [
        "\n".join([printable(title(model)), _labelled(above)]),
        as_text(map(aligned, tables)),
        wrap(reading_aid),
        _labelled(below),
        "\n".join(["Notices", *(wrap(each, "- ", "  ") for each in notices)]) if notices else "",
    ]
    summary = Summary("\n\n".join(filter(None, sections)))
    below = [*below, *(("Notice", each) for each in notices)]
    first, last = (TextTable("", (), pairs, left=2) for pairs in (above, below))
    summary.heading, summary.parts = title(model), [first, *tables, reading_aid, last]
    return summary


def _labelled(pairs: Sequence[tuple[str, str]]) -> str:
    indent = max((len(label) for label, _ in pairs), default=0) + 2
    return "\n".join(
        wrap(text, f"  {label:<{indent}}", " " * (indent + 2)) for label, text in pairs
    )
