"""Where DuckDB, PostgreSQL and SQLite differ. Each method takes and returns pieces of SQL."""

from abc import ABC, abstractmethod
from typing import ClassVar

from linsep.base.errors import InputError


def quoted(text: str, quote: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot spell the NUL character in {text!r}.")
    return quote + text.replace(quote, 2 * quote) + quote


class Dialect(ABC):
    most_columns: ClassVar[float]
    # Keeps the planner from pasting one step's expressions into each of their uses in the next.
    fence: ClassVar[str]
    functions: ClassVar[dict[str, str]] = {"max": "greatest", "min": "least"}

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

    @abstractmethod
    def number(self, cell: str) -> str:
        """The cell as a double; NULL if it is missing."""

    @abstractmethod
    def seconds(self, cell: str) -> str:
        """A date or time as seconds since 1970, UTC if it has no zone."""

    def as_printed(self, cell: str) -> str:
        """A float as the double with the same digits, so that a 32-bit 0.1 equals 0.1."""
        return self.number(f"CAST({cell} AS TEXT)")


class DuckDB(Dialect):
    most_columns = float("inf")
    fence = ""

    def number(self, cell: str) -> str:
        return f"nullif(TRY_CAST({cell} AS DOUBLE), CAST('NaN' AS DOUBLE))"

    def seconds(self, cell: str) -> str:
        return f"epoch({cell})"


class PostgreSQL(Dialect):
    most_columns = 1664
    fence = " OFFSET 0"

    def same_name(self, name: str) -> bytes:
        return name.encode()[:63]

    def string(self, text: str) -> str:
        # An E string means the same whatever standard_conforming_strings is set to.
        return "E" + quoted(text.replace("\\", "\\\\"), "'") if "\\" in text else quoted(text, "'")

    def exp(self, x: str) -> str:
        return f"CASE WHEN {x} < -745 THEN 0 ELSE exp({x}) END"  # underflow is an error here

    def number(self, cell: str) -> str:
        return f"nullif(CAST({cell} AS float8), 'NaN')"

    def seconds(self, cell: str) -> str:
        return f"CAST(extract(epoch FROM {cell}) AS float8)"


class SQLite(Dialect):
    most_columns = 2000
    fence = " LIMIT -1 OFFSET 0"
    functions: ClassVar[dict[str, str]] = {}

    def number(self, cell: str) -> str:
        # A bare cast would turn 'NA' or '' into 0.
        return f"CASE WHEN {cell} = CAST({cell} AS NUMERIC) THEN CAST({cell} AS REAL) END"

    def seconds(self, cell: str) -> str:
        # SQLite rounds to milliseconds, so the fraction of a second is taken out and added back.
        whole = f"substr({cell}, 1, 19) || ltrim(substr({cell}, 20), '.0123456789')"
        seconds = f"strftime('%s', {whole}) + CAST('0' || substr({cell}, 20) AS REAL)"
        return f"CASE WHEN {cell} GLOB '????-??-??*' THEN {seconds} END"

    def as_printed(self, cell: str) -> str:
        return self.number(cell)


DIALECTS = {"duckdb": DuckDB(), "postgresql": PostgreSQL(), "sqlite": SQLite()}
