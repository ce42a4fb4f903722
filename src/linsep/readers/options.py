"""What the user says about a file, and what a model remembers of how it was read."""

import codecs
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from linsep.base.checks import check_choice, check_number
from linsep.base.errors import InputError
from linsep.base.notices import listed

FORMATS = (
    *("csv", "tsv", "parquet", "arrow", "jsonl", "xlsx", "stata", "spss", "sas"),
    *("svmlight", "fasttext", "lines"),
)
# The options that say where the table lies in a file. A model remembers them.
_LAYOUT = ("delimiter", "encoding", "header", "skip_rows", "skip_footer", "sheet")

READ_OPTIONS = {
    "format": f"The kind of file: {', '.join(FORMATS)}. By default, from its name or content.",
    "delimiter": "The character between cells; 'tab' for a tab.",
    "decimal": "The decimal mark, '.' or ','.",
    "encoding": "The text encoding, such as cp1251. UTF-8, UTF-16, cp1252 and cp932 need none.",
    "header": "The row that holds the column names, counted from 1; 0 if there is none.",
    "skip_rows": "How many rows between the column names and the data to skip.",
    "skip_footer": "How many rows at the end to skip, not counting blank ones.",
    "sheet": "The name of the sheet to read from a workbook.",
    "na_values": "The words and numbers that mean 'missing', in place of NA and its kin.",
    "date_format": "How dates are written, such as %d/%m/%Y.",
}


@dataclass(frozen=True)
class Options:
    """The settings of `READ_OPTIONS`. None leaves the choice to the reader."""

    format: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: int | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    sheet: str | None = None
    na_values: tuple[str, ...] | None = None
    date_format: str | None = None
    # The layout of the training file, which settles what a later file leaves open.
    remembered: dict[str, Any] = field(default_factory=dict)

    @property
    def layout(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _LAYOUT if getattr(self, name) is not None}


def checked_options(given: dict[str, Any]) -> Options:
    if unknown := sorted(given.keys() - READ_OPTIONS.keys()):
        raise InputError(
            f"There is no option {listed(unknown)}. "
            f"The options for reading are {listed(list(READ_OPTIONS))}."
        )
    given = {name: value for name, value in given.items() if value is not None}
    if given.get("delimiter") in ("tab", r"\t"):
        given["delimiter"] = "\t"
    if (words := given.get("na_values")) is not None:
        given["na_values"] = _words(words)
    for name in given.keys() & {"header", "skip_rows", "skip_footer"}:
        given[name] = check_number(given[name], name, whole=True)
    options = Options(**given)

    for name in ("delimiter", "encoding", "date_format"):
        if not isinstance(given.get(name, ""), str):
            raise InputError(f"{name} is {given[name]!r}; give it as text.")
    check_choice(given.get("format", "csv"), "format", FORMATS)
    check_choice(given.get("decimal", "."), "decimal", (".", ","))
    if options.delimiter is not None and (
        len(options.delimiter.encode()) != 1 or options.delimiter in '"\r\n'
    ):
        raise InputError(f"delimiter is {options.delimiter!r}; give one character, such as ';'.")
    if options.encoding is not None:
        try:
            "a".encode(options.encoding)
            codecs.getincrementaldecoder(options.encoding)
        except LookupError:
            raise InputError(f"{options.encoding!r} is not the name of an encoding.") from None
    return options


def _words(na_values: Any) -> tuple[str, ...] | None:
    if isinstance(na_values, Mapping):
        raise InputError("na_values holds for all columns; give a list, such as ['-999'].")
    is_one = isinstance(na_values, str) or not isinstance(na_values, Iterable)
    return tuple(map(str, [na_values] if is_one else na_values)) or None


def option(name: str, value: object) -> str:
    """Spell a remedy for Python and the command line: "decimal=',' (--decimal ',')"."""
    typed = value[0] if isinstance(value, list) else value
    return f"{name}={value!r} (--{name.replace('_', '-')} {typed!r})"
