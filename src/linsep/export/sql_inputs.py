"""Reading one column in SQL, whose type the query does not know.

A number is NULL if missing, and infinite if it cannot be read. A level's code is NULL if it cannot
be read. Either way the row gets no answer: an unreadable cell never passes for a missing one.
"""

from collections.abc import Iterable

from linsep.base.errors import InputError
from linsep.export.inputs import Input, Spellings
from linsep.export.sql_dialects import Dialect, case, double, first_of
from linsep.model.recipe.columns import Categories, Vector
from linsep.model.spelling import NO_NUMBER, PADDING

_SECONDS_A_DAY = "864e2"
# Only the commonest, since they are repeated for every numeric column. Others give no answer.
_USUAL_MISSING = ("", "na", "n/a", "nan", "null")
_PADDING = PADDING.replace("\0", "")
_MINUTE = "[0-2][0-9]:[0-5][0-9]"


def read_input(source: Input, cell: str, dialect: Dialect) -> str:
    if isinstance(source.column, Vector):
        raise InputError(f"SQL cannot express the vector column {source.name!r}. Use ONNX.")
    reader = _Reader(source, cell, dialect)
    if isinstance(source.column, Categories):
        return reader.code(Spellings(source, source.column))
    return reader.number()


def read_set(cell: str, dialect: Dialect) -> tuple[str, str]:
    """Return the name of a row's matched set, and the condition that linsep reads it so too."""
    text = dialect.text(cell)
    name = f"trim({text}, {dialect.string(_PADDING)})"
    words = ", ".join(map(dialect.string, _USUAL_MISSING))
    return name, f"{text} = {name} AND lower({name}) NOT IN ({words})"


class _Reader:
    def __init__(self, source: Input, cell: str, dialect: Dialect) -> None:
        self.source, self.cell, self.dialect = source, cell, dialect
        self.text = dialect.text(cell)

    def number(self) -> str:
        source, dialect, cell = self.source, self.dialect, self.cell
        words = self._strings([*_USUAL_MISSING, *map(str.lower, source.reading.na_values or ())])
        is_word = f"{dialect.holds(cell, 'string')} AND lower(trim({self.text})) IN ({words})"
        branches = {f"{cell} IS NULL OR {is_word}": "NULL"}
        missing, doubts = [*map(double, source.missing_numbers)], source.doubtful_numbers
        if source.measure == "number":
            value = dialect.number(cell)
            branches |= dict.fromkeys(self._has_doubtful_mark(), dialect.infinity)
            missing += dialect.nans
            if not missing and not doubts:  # most cells then need no further look
                branches = {
                    dialect.holds(cell, "number"): f"CAST({cell} AS DOUBLE PRECISION)"
                } | branches
        else:
            value = f"({self._seconds()}) / {_SECONDS_A_DAY}"
        # Not nullif, of which DuckDB makes two copies of its argument at each level of nesting.
        for codes, result in (missing, "NULL"), ([*map(double, doubts)], dialect.infinity):
            if codes:
                branches[f"{value} IN ({', '.join(codes)})"] = result
        return first_of(branches, f"coalesce({value}, {dialect.infinity})")

    def _seconds(self) -> str:
        dialect, cell, text = self.dialect, self.cell, self.text
        if self.source.measure == "date":
            if self.source.type.format.startswith("%Y-%d"):  # which would pass for ISO 8601
                return first_of({dialect.holds(cell, "string"): "NULL"}, dialect.epoch(cell))
            return dialect.epoch(cell)
        if self.source.measure == "duration":
            if (seconds := dialect.duration(cell)) is None:
                raise InputError(
                    f"{type(dialect).__name__} has no type for the durations in "
                    f"{self.source.name!r}. Fit that column as a number, or use another database."
                )
            return seconds
        hours, minutes = (f"CAST(substr({text}, {start}, 2) AS INTEGER)" for start in (1, 4))
        whole, rest = f"36e2 * {hours} + 6e1 * {minutes}", dialect.parsed(f"substr({text}, 7)")
        clock = {
            f"{text} >= '24'": "NULL",
            dialect.matches(text, _MINUTE): whole,
            dialect.matches(text, f"{_MINUTE}:[0-5][0-9]"): f"{whole} + {rest}",
            dialect.matches(text, f"{_MINUTE}:[0-5][0-9].*"): f"{whole} + {rest}",
        }
        return first_of(clock, "NULL")

    def code(self, spellings: Spellings) -> str:
        dialect, cell = self.dialect, self.cell
        by_text = {text: str(code) for text, code in spellings.by_text.items() if code is not None}
        is_nan = f"{dialect.holds(cell, 'number')} AND lower({self.text}) = 'nan'"
        missing = {f"{cell} IS NULL OR {is_nan}": str(spellings.missing)}
        if spellings.column.boolean:
            return self._looked_up(f"lower({self.text})", by_text, first_of(missing, "NULL"))
        if not spellings.are_numbers:
            for level in spellings.shared_numbers:
                by_text[level] = first_of({dialect.holds(cell, "text"): by_text[level]}, "NULL")
        code = self._looked_up(
            self.text, by_text, first_of(missing | self._others(spellings), "NULL")
        )
        doubts = self._has_doubtful_mark() if spellings.are_numbers else []
        return first_of(dict.fromkeys(doubts, "NULL"), code)

    def _others(self, spellings: Spellings) -> dict[str, str]:
        """The codes of cells that are spelt as no level: those in another form, and new ones."""
        source, dialect, cell, text = self.source, self.dialect, self.cell, self.text
        unseen, branches = str(spellings.unseen), {}
        if truths := {str(t).lower(): str(code) for t, code in spellings.by_truth.items()}:
            branches[dialect.holds(cell, "boolean")] = self._looked_up(text, truths, "NULL")
        if doubtful := [text for text, code in spellings.by_text.items() if code is None]:
            is_doubtful = f"{text} IN ({self._strings(doubtful)})"
            branches[f"{is_doubtful} AND NOT {dialect.holds(cell, 'number')}"] = "NULL"
        if spellings.are_numbers:
            is_word = f"lower(trim({text})) IN ({self._strings(sorted(NO_NUMBER))})"
            branches[is_word] = str(spellings.missing)
        if spellings.by_number:
            is_number = dialect.holds(cell, "number")
            if spellings.are_numbers:
                is_number += f" OR {dialect.matches(text, '*[0-9]*')}"
            # Read from its digits, a float of 32 bits equals the level that it was printed as.
            value = dialect.as_printed(cell)
            by_value = {double(key): _code(code) for key, code in spellings.by_number.items()}
            new = first_of({f"abs({value}) < {dialect.infinity}": unseen}, "NULL")
            branches[is_number] = case(value, by_value, new)
        for pattern in spellings.moment_patterns:
            branches[dialect.matches(text, pattern)] = unseen
        if source.type.kind != "date":
            is_new = dialect.holds(cell, "text")
            if source.is_from_file:
                is_new += f" AND {text} = trim({text}, {dialect.string(_PADDING)})"
            branches[is_new] = unseen
        return branches

    def _has_doubtful_mark(self) -> list[str]:
        """Where training had decimal commas, the text 1.234 is over a thousand."""
        if self.source.type.mark != ",":
            return []
        return [f"{self.dialect.holds(self.cell, 'text')} AND {self.text} LIKE '%.%'"]

    def _looked_up(self, text: str, codes: dict[str, str], otherwise: str) -> str:
        return case(
            text, {self.dialect.string(key): code for key, code in codes.items()}, otherwise
        )

    def _strings(self, words: Iterable[str]) -> str:
        return ", ".join(map(self.dialect.string, dict.fromkeys(words)))


def _code(code: int | None) -> str:
    return "NULL" if code is None else str(code)
