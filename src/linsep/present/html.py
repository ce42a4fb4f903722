"""Paragraphs and tables as HTML, for a notebook or a page. Users' text stays text."""

from collections.abc import Iterable
from html import escape

from linsep.present.tables import Part, TextTable, indentation
from linsep.present.text import WIDEST_CELL, printable

# Styles are inline, since notebooks drop style sheets. Colours are the host's, light or dark.
_RULE = "1px solid #888"
_CELL = "padding:0.2em 0.5em;vertical-align:top"
_NUMBER = f"{_CELL};text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums"
_NAME = f"{_CELL};text-align:left;overflow-wrap:break-word;max-width:50em"


def as_html(parts: Iterable[Part], title: str = "") -> str:
    blocks = [f"<p><strong>{_text(title)}</strong></p>"] if title else []
    blocks += [_paragraph(part) if isinstance(part, str) else html_table(part) for part in parts]
    # In these classes, `$` starts no formula.
    return '<div class="tex2jax_ignore mathjax_ignore">{}</div>'.format("\n".join(blocks))


def _text(text: object) -> str:
    return escape(printable(text))


def _paragraph(text: str) -> str:
    return text and f'<p style="max-width:50em">{_text(text)}</p>'


def html_table(cells: TextTable) -> str:
    """A table that is wider than the window scrolls. One without a header has no rules."""

    def line(tag: str, row: Iterable[object], extra: str = "") -> str:
        found = []
        for place, cell in enumerate(row):
            depth, text = indentation(str(cell)) if place == 0 else (0, str(cell))
            style = (_NAME if place < cells.left or len(text) > WIDEST_CELL else _NUMBER) + extra
            style += f";padding-left:{0.5 + 1.2 * depth:g}em" if depth else ""
            found.append(f'<{tag} style="{style}">{_text(text.rstrip())}</{tag}>')
        return f"<tr>{''.join(found)}</tr>"

    caption = _text(cells.caption)
    caption = caption and f'<caption style="text-align:left;caption-side:top">{caption}</caption>'
    head = rules = ""
    if cells.header:
        head = f"<thead>{line('th', cells.header, f';border-bottom:{_RULE}')}</thead>"
        rules = f";border-top:{_RULE};border-bottom:{_RULE}"
    body = "\n".join(line("td", row) for row in cells.rows)
    return (
        '<div style="overflow-x:auto;margin:0.8em 0">'
        f'<table style="border-collapse:collapse;table-layout:auto;margin:0{rules}">'
        f"{caption}{head}<tbody>\n{body}</tbody></table></div>"
    )
