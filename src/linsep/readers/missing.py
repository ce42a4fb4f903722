"""The ways in which people and programs write "no value"."""

import polars as pl

# Missing in any column. "None" and "-" are absent: they are often real levels.
MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N", "?")

# Missing in a column of numbers, dates or booleans, in any letter case.
NO_NUMBER = frozenset(word.lower() for word in MISSING) | {
    *("", ".", "..", "-", "--", "–", "—", "n.a.", "none", "nil", "nat", "missing"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
    *("#spill!", "#calc!"),
}


def missing_words(na_values: tuple[str, ...] | None) -> set[str]:
    """The cells that are missing in any column."""
    return {"", *(MISSING if na_values is None else na_values)}


def without_codes(numbers: pl.Series, codes: tuple[float, ...]) -> pl.Series:
    """Make the numbers null that stand for a missing value."""
    if not codes:
        return numbers
    floats = numbers.dtype if numbers.dtype.is_float() else pl.Float64
    is_code = numbers.cast(floats).is_in(pl.Series(codes).cast(floats).implode())
    return numbers.set(is_code.fill_null(False), None) if is_code.any() else numbers
