"""Where DuckDB, PostgreSQL and SQLite differ. Each method takes and returns pieces of SQL."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from linsep.base.errors import InputError

_NUMBER = " *[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)? *"


def quoted(text: str, quote: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot spell the NUL character in {text!r}.")
    return quote + text.replace(quote, 2 * quote) + quote


def double(value: float) -> str:
    """Spell every digit, with an exponent, without which DuckDB would read a DECIMAL."""
    if not math.isfinite(value):
        raise InputError(f"SQL cannot express the number {value} in this model.")
    digits = repr(float(value))
    return digits if "e" in digits else f"{digits}e0"


def case(subject: str, branches: Mapping[Any, str], otherwise: str) -> str:
    whens = "".join(f" WHEN {key} THEN {value}" for key, value in branches.items())
    return f"CASE {subject}".rstrip() + f"{whens} ELSE {otherwise} END" if branches else otherwise


def first_of(branches: Mapping[str, str], otherwise: str) -> str:
    """The value of the first condition that holds."""
    return case("", branches, otherwise)


def _as_regex(glob: str) -> str:
    return "^" + glob.replace(".", "[.]").replace("*", ".*") + "$"


class Dialect(ABC):
    most_columns: ClassVar[float]
    # Keeps the planner from pasting one step's expressions into each of their uses in the next.
    fence: ClassVar[str]
    functions: ClassVar[dict[str, str]] = {"max": "greatest", "min": "least"}
    infinity: ClassVar[str] = "CAST('Infinity' AS DOUBLE PRECISION)"
    nans: ClassVar[tuple[str, ...]] = ("CAST('NaN' AS DOUBLE PRECISION)",)
    # The collation that tells all strings apart.
    exact: ClassVar[str] = '"C"'

    def name(self, name: str) -> str:
        if not name:
            raise InputError("SQL cannot spell an empty name. Rename that column.")
        return quoted(name, '"')

    def same_name(self, name: str) -> bytes:
        """Return what tells names apart. DuckDB and SQLite ignore the case of ASCII letters."""
        return name.encode().lower()

    def string(self, text: str) -> str:
        return quoted(text, "'")

    def exp(self, x: str) -> str:
        return f"exp({x})"

    def text(self, cell: str) -> str:
        return f"(CAST({cell} AS TEXT) COLLATE {self.exact})"

    @abstractmethod
    def holds(self, cell: str, kind: str) -> str:
        """Whether the cell's type is a "number", a "boolean", a "string", or any "text".

        Text may also be an enumeration.
        """

    @abstractmethod
    def matches(self, text: str, glob: str) -> str: ...

    @abstractmethod
    def number(self, cell: str) -> str:
        """The cell as a double. One that is no number gives NULL or an error."""

    def parsed(self, text: str) -> str:
        """Text as a double, or NULL."""
        return self.number(text)

    def as_printed(self, cell: str) -> str:
        """A cell of any type as the double with the same digits, or NULL."""
        return self.parsed(f"CAST({cell} AS TEXT)")

    @abstractmethod
    def epoch(self, cell: str) -> str:
        """A date as seconds since 1970, UTC if it has no zone. All else gives NULL or an error."""

    def duration(self, cell: str) -> str | None:
        """The same for the seconds of an interval, if the database has such a type."""
        return None


class DuckDB(Dialect):
    most_columns = float("inf")
    fence = ""
    _types: ClassVar[dict[str, str]] = {
        "text": "VARCHAR|ENUM.*",
        "number": "[A-Z]*INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL.*",
        "boolean": "BOOLEAN",
        "date": "DATE|TIMESTAMP.*",
        "duration": "INTERVAL",
    }

    def holds(self, cell: str, kind: str) -> str:
        if kind == "string":  # asked of every number, where a pattern would slow the planning
            return f"typeof({cell}) = 'VARCHAR'"
        return f"regexp_full_match(typeof({cell}), '{self._types[kind]}', 's')"

    def matches(self, text: str, glob: str) -> str:
        return f"regexp_matches({text}, '{_as_regex(glob)}')"

    def number(self, cell: str) -> str:
        return f"TRY_CAST({cell} AS DOUBLE)"

    def epoch(self, cell: str) -> str:
        return f"CASE WHEN {self.holds(cell, 'date')} THEN epoch({cell}) END"

    def duration(self, cell: str) -> str:
        return f"CASE WHEN {self.holds(cell, 'duration')} THEN epoch({cell}) END"


class PostgreSQL(Dialect):
    most_columns = 1664
    fence = " OFFSET 0"
    _types: ClassVar[dict[str, str]] = {
        "string": "'text', 'varchar', 'bpchar'",
        "text": "SELECT oid FROM pg_type WHERE typcategory IN ('S', 'E')",
        "number": "'int2', 'int4', 'int8', 'float4', 'float8', 'numeric'",
        "boolean": "'bool'::regtype",
        "date": "'date', 'timestamp', 'timestamptz'",
        "duration": "'interval'::regtype",
    }

    def same_name(self, name: str) -> bytes:
        return name.encode()[:63]

    def string(self, text: str) -> str:
        # An E string means the same whatever standard_conforming_strings is set to.
        return "E" + quoted(text.replace("\\", "\\\\"), "'") if "\\" in text else quoted(text, "'")

    def exp(self, x: str) -> str:
        return f"CASE WHEN {x} < -745 THEN 0 ELSE exp({x}) END"  # underflow is an error here

    def holds(self, cell: str, kind: str) -> str:
        return f"pg_typeof({cell}) IN ({self._types[kind]})"

    def matches(self, text: str, glob: str) -> str:
        return f"{text} ~ '{_as_regex(glob)}'"

    def number(self, cell: str) -> str:
        return f"CAST({cell} AS float8)"

    def parsed(self, text: str) -> str:
        return f"""CASE WHEN {text} COLLATE "C" ~ '^{_NUMBER}$' THEN {self.number(text)} END"""

    def epoch(self, cell: str) -> str:
        return self._seconds(cell, "date")

    def duration(self, cell: str) -> str:
        return self._seconds(cell, "duration")

    def _seconds(self, cell: str, kind: str) -> str:
        seconds = self.number(f"extract(epoch FROM {cell})")
        return f"CASE WHEN {self.holds(cell, kind)} THEN {seconds} END"


class SQLite(Dialect):
    most_columns = 2000
    fence = " LIMIT -1 OFFSET 0"
    functions: ClassVar[dict[str, str]] = {}
    infinity = "9e999"
    nans = ()
    exact = "BINARY"

    def holds(self, cell: str, kind: str) -> str:
        types = {"string": "'text'", "text": "'text'", "number": "'integer', 'real'", "boolean": ""}
        return f"typeof({cell}) IN ({types[kind]})"

    def matches(self, text: str, glob: str) -> str:
        return f"{text} GLOB '{glob}'"

    def number(self, cell: str) -> str:
        # A bare cast would turn 'NA' or '' into 0.
        return f"CASE WHEN {cell} = CAST({cell} AS NUMERIC) THEN CAST({cell} AS REAL) END"

    def parsed(self, text: str) -> str:
        return self.number(f"CAST({text} AS TEXT)")

    def epoch(self, cell: str) -> str:
        # SQLite rounds to milliseconds, so the fraction of a second is taken out and added back.
        rest, day = f"substr({cell}, 20)", f"substr({cell}, 1, 10)"
        whole = f"substr({cell}, 1, 19) || ltrim({rest}, '.0123456789')"
        fraction = f"strftime('%s', {whole}) + CAST('0' || {rest} AS REAL)"
        # It would take February 31 for a day in March, and a number for a Julian day.
        is_other = f"date({day}, '+0 days') IS NOT {day} OR NOT {cell} GLOB '????-??-??*'"
        branches = {is_other: "NULL", f"{rest} GLOB '.*'": fraction}
        return first_of(branches, f"0 + strftime('%s', {cell})")

    def as_printed(self, cell: str) -> str:
        return self.number(cell)


DIALECTS = {"duckdb": DuckDB(), "postgresql": PostgreSQL(), "sqlite": SQLite()}
