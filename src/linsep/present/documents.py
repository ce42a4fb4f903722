"""A table as a file for a paper: Word, LaTeX, HTML, Markdown or CSV. Users' text stays text."""

import os
import re
from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path
from typing import BinaryIO

import polars as pl

from linsep.base.atomic import replacing
from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed, warn
from linsep.present.html import as_html
from linsep.present.spreadsheet import write_csv
from linsep.present.tables import TextTable, indentation
from linsep.present.text import printable, width

_MARKDOWN_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$#!@:]|^[-+=]")
# So many rows fit a page of LaTeX's, whose plain tables do not break.
_ROWS_OF_A_PAGE = 36
# A longer name wraps.
_WIDEST_NAME = 28
# A table of this width fits both A4 and US Letter.
_MARGIN_CM, _TEXT_WIDTH_CM = 2.3, 16.4


def save_table(
    path: str | os.PathLike[str], cells: TextTable, note: str, frame: pl.DataFrame
) -> None:
    """Write `cells` and a note in the format of the path's ending; CSV holds `frame` instead."""
    ending = check_ending(path)
    with replacing(path) as file:
        if ending == "csv":
            write_csv(frame, file)
        elif ending == "docx":
            _write_docx(cells, note, file)
        else:
            file.write(_TEXTS[ending](cells, note).encode())


def check_ending(path: str | os.PathLike[str]) -> str:
    if (ending := Path(path).suffix[1:].lower()) not in ("docx", "csv", *_TEXTS):
        raise InputError(
            f"A table's name must end in .docx, .tex, .html, .md or .csv, unlike {path}."
        )
    return ending


def _page(cells: TextTable, note: str) -> str:
    title = escape(printable(cells.caption or "Table"))
    return (
        f'<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n<title>{title}</title>\n'
        f'<body style="font-family:sans-serif">\n{as_html([cells, note])}\n</body>\n</html>\n'
    )


def markdown_table(cells: TextTable, literal: Callable[[str], str]) -> str:
    """`literal` escapes a cell's text."""
    rule = ["---" if place < cells.left else "--:" for place in range(len(cells.header))]
    lines = [[*map(literal, cells.header)], rule]
    for name, *others in cells.rows:
        depth, name = indentation(name)
        lines.append(["&emsp;" * depth + literal(name), *map(literal, others)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _markdown(cells: TextTable, note: str) -> str:
    def literal(text: str) -> str:
        return _MARKDOWN_MARKUP.sub(r"\\\g<0>", printable(text))

    blocks = [literal(cells.caption), markdown_table(cells, literal), literal(note)]
    return "\n\n".join(filter(None, blocks)) + "\n"


# Found by compiling all that pylatexenc spells: letters that LaTeX's default font lacks, and all
# but the Latin and Greek letters and the common signs.
_ONLY_IN_T1 = re.compile("[«»ÐÞðþĄąĐđĘęĮįŊŋŲų‚„‹›]")
_NEEDS_A_PACKAGE = re.compile("[^ -ňŊ-žΑ-Ωα-ω–—‘’“”‚„‹›…‰€™−≤≥≠≈∞←→↑↓]+")
# Once a document has begun, \@nodocument is \relax.
_LATEX = r"""% Compile this file alone, or \input it. It needs no package.
\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\linsepend{}
\else
  \documentclass{article}
  \addtolength{\textwidth}{4cm}\addtolength{\hoffset}{-2cm}
  \def\linsepend{\end{document}}
  \begin{document}
\fi
% Only XeLaTeX and LuaLaTeX can set other scripts; pdfLaTeX shows their code points.
\providecommand\linsepforeign[2]{\ifdefined\Umathchar#1\else[#2]\fi}
TABLES
\linsepend
"""


def _latex(cells: TextTable, note: str) -> str:
    literal = _latex_encoder()

    def line(row: Sequence[str]) -> str:
        depth, name = indentation(row[0])
        indent = rf"\raggedright\leftskip={depth}em" if wraps else r"\quad" * depth
        # Braces keep a leading [ or * from being read as part of the last row's \\.
        return " & ".join([f"{indent}{{{literal(name)}}}", *map(literal, row[1:])]) + r" \\"

    wraps = max(width(row[0]) for row in cells.rows) > _WIDEST_NAME
    columns = (r"p{0.3\linewidth}" if wraps else "l") + "r" * (len(cells.header) - 1)
    tables = []
    for start in range(0, len(cells.rows), _ROWS_OF_A_PAGE):
        rows = cells.rows[start : start + _ROWS_OF_A_PAGE]
        tables.append(r"\begin{table}[htbp]\centering\small")
        if cells.caption and not start:
            tables.append(rf"\caption{{{literal(cells.caption)}}}\smallskip")
        tables += [rf"\begin{{tabular}}{{{columns}}}", r"\hline", line(cells.header), r"\hline"]
        tables += [*map(line, rows), r"\hline", r"\end{tabular}"]
        if start + len(rows) < len(cells.rows):
            tables.append(r"\end{table}\clearpage")
    tables.append(rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {literal(note)}}}")
    tables.append(r"\end{table}")
    text = _LATEX.replace("TABLES", "\n".join(tables))
    if foreign := list(dict.fromkeys(re.findall(r"[^\x00-\x7f]", text))):
        message = (
            f"pdfLaTeX has no letters such as {listed(foreign[:3])}, and will show their numbers. "
            "Compile the table with XeLaTeX or LuaLaTeX, and a font that has them."
        )
        warn([Notice("latex", (), message)])
    return text


def _latex_encoder() -> Callable[[str], str]:
    from pylatexenc import latexencode as encode

    def foreign(text: str) -> str:
        return rf"\linsepforeign{{{text}}}{{{' '.join(f'U+{ord(c):04X}' for c in text)}}}"

    def in_t1(match: re.Match[str]) -> str:
        return rf"{{\fontencoding{{T1}}\selectfont {encode.unicode_to_latex(match[0])}}}"

    own = [
        (re.compile(r"\|"), r"\\textbar{}"),
        (re.compile('"'), r'\\texttt{"}'),
        (re.compile("`"), r"\\textasciigrave{}"),
        (re.compile(r"'(?=\w)(?<!\w')"), "`"),
        (re.compile(r"-(?=-)"), "-{}"),  # two hyphens would make a dash
        (_ONLY_IN_T1, in_t1),
        (_NEEDS_A_PACKAGE, lambda match: foreign(match[0])),
    ]
    rules = [encode.UnicodeToLatexConversionRule(encode.RULE_REGEX, own), "defaults"]
    encoder = encode.UnicodeToLatexEncoder(
        conversion_rules=rules, unknown_char_policy=foreign, unknown_char_warning=False
    )
    return lambda text: encoder.unicode_to_latex(printable(text))


def _write_docx(cells: TextTable, note: str, file: BinaryIO) -> None:
    from docx import Document
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.shared import Cm, Pt

    document = Document()
    document.core_properties.author = document.core_properties.comments = ""
    document.sections[0].left_margin = document.sections[0].right_margin = Cm(_MARGIN_CM)
    font = document.styles["Normal"].font
    font.name, font.size = "Times New Roman", Pt(10)
    if cells.caption:
        document.add_paragraph().add_run(printable(cells.caption)).bold = True
    # This style has a journal's three rules. Its stripes and its bold first column are turned off.
    table = document.add_table(0, len(cells.header), style="Light Shading")
    table.autofit = False
    look = table._tbl.tblPr.xpath("w:tblLook")[0]
    look.attrib.clear()
    for name, value in {"val": "0620", "firstRow": "1", "noHBand": "1", "noVBand": "1"}.items():
        look.set(f"{{{look.nsmap['w']}}}{name}", value)
    lines = [cells.header, *cells.rows]
    sizes = [min(max(map(width, column)), _WIDEST_NAME) + 2 for column in zip(*lines, strict=True)]
    for column, size in zip(table.columns, sizes, strict=True):
        column.width = Cm(_TEXT_WIDTH_CM * size / sum(sizes))
    for line in lines:
        for place, (cell, text) in enumerate(zip(table.add_row().cells, line, strict=True)):
            (depth, text), paragraph = indentation(text), cell.paragraphs[0]
            paragraph.add_run(printable(text))
            layout = paragraph.paragraph_format
            layout.left_indent = Pt(12 * depth)
            layout.space_before = layout.space_after = Pt(1)
            if place >= cells.left:
                layout.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    header = table.rows[0]._tr.get_or_add_trPr()
    header.append(header.makeelement(f"{{{look.nsmap['w']}}}tblHeader"))  # repeated on each page
    paragraph = document.add_paragraph()
    paragraph.paragraph_format.space_before = Pt(6)
    paragraph.add_run(printable(note)).font.size = Pt(9)
    document.save(file)


_TEXTS = {"tex": _latex, "html": _page, "md": _markdown}
