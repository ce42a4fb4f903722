"""Numbers as people write them: 1,234.5 and 1.234,5, (12), 12 %, $3, −4 and １２."""

import math
import re

import polars as pl

from linsep.model.spelling import (
    DASHES,
    THOUSANDS,
    decorations,
    is_countable,
    unit_pattern,
    written_with,
)
from linsep.readers.cells import FEW_LEVELS, PROBE_ROWS

MOST_DIGITS = 18
_WITH_UNIT = re.compile(r"[-+]?[0-9][0-9.,]* ?((?:[^\W\d_]|°)(?:[^\W\d_]|/){0,9})")


def plain_numbers(cells: pl.Series, decimal: str | None = ".") -> pl.Series:
    """Parse numbers that have no mark but the decimal one. Other cells become null."""
    if decimal is not None and _has_floats(cells.head(PROBE_ROWS), decimal):
        return _floats(cells, decimal)
    integers = cells.cast(pl.Int64, strict=False)
    if decimal is None or integers.null_count() == cells.null_count():
        return integers
    is_float = _has_floats(cells.filter(integers.is_null()), decimal)
    return _floats(cells, decimal) if is_float else integers


def _has_floats(cells: pl.Series, decimal: str) -> bool:
    others = cells.filter(cells.cast(pl.Int64, strict=False).is_null())
    return _floats(others, decimal).is_not_nan().any()


def _floats(cells: pl.Series, decimal: str) -> pl.Series:
    if decimal == ",":
        cells = cells.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False)


def has_padding(cells: pl.Series) -> bool:
    """Whether some digits have leading zeros, or are more than a number keeps."""
    lengths = cells.str.len_bytes()
    suspects = cells.filter((cells.str.starts_with("0") & (lengths > 1)) | (lengths > MOST_DIGITS))
    return suspects.str.contains(f"^0[0-9]+$|^[0-9]{{{MOST_DIGITS + 1},}}$").any()


def undecorated(cells: pl.Series, unit: str, edition: int) -> pl.Series:
    """Leave a sign, digits, marks and an exponent."""
    if unit not in ("", "%"):
        cells = cells.str.replace(unit_pattern(unit), "")
    bare = cells = cells.str.normalize("NFKC").str.strip_chars().str.replace_all(DASHES, "-")
    for pattern, replacement in decorations(edition):
        bare = bare.str.replace(pattern, replacement)
    if edition == 1 or not (is_percent := cells.str.contains("%", literal=True)).any():
        return bare
    # An exponent gives the float that a workbook holds, which a division may miss by a bit.
    return (bare + "e-2").zip_with(is_percent, bare)


def shared_unit(cells: pl.Series) -> str:
    """The unit that follows every number, if the cells are too varied to be levels."""
    figures = [cell for cell in cells.to_list() if re.search(r"\d", cell)]
    units = set()
    for cell in figures:
        if not (match := _WITH_UNIT.fullmatch(cell)):
            return ""
        units.add(match[1])
    unit = max(units, key=len, default="")
    if is_countable(unit):
        units.discard(unit.removesuffix("s"))
    has_fractions = len(figures) > 2 and any("." in cell or "," in cell for cell in figures)
    is_masked = not unit.strip("xX")  # as in the postcode 100xx
    is_measured = len(figures) > FEW_LEVELS or has_fractions
    return unit if units <= {unit} and is_measured and not is_masked else ""


def is_number(cells: pl.Series) -> pl.Series:
    """Mark the undecorated cells that are numbers with either decimal mark."""
    return cells.str.contains(f"{written_with('.')}|{written_with(',')}")


def read_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Parse undecorated cells with the given decimal mark. Other cells become null."""
    digits = cells.str.replace_all(THOUSANDS[decimal], "").str.replace(",", ".", literal=True)
    return plain_numbers(digits.set(~cells.str.contains(written_with(decimal)), None))


def mark_shown(cells: pl.Series) -> str | None:
    """The decimal mark of most undecorated cells that are numbers with one mark only."""
    point, comma = (cells.str.contains(written_with(mark)) for mark in ".,")
    n_points, n_commas = (point & ~comma).sum(), (comma & ~point).sum()
    if n_commas > n_points:
        return ","
    return "." if n_points else None


def with_nulls(numbers: pl.Series, codes: tuple[float, ...]) -> pl.Series:
    """Make NaN null, and the `codes` that stand for a missing value. Other types pass."""
    dtype = numbers.dtype
    if dtype.is_float() and math.isnan(numbers.sum()):
        numbers = numbers.fill_nan(None)
    if not codes or not dtype.is_numeric():
        return numbers
    floats = dtype if dtype.is_float() else pl.Float64
    is_code = numbers.cast(floats).is_in(pl.Series(codes).cast(floats).implode())
    return numbers.set(is_code.fill_null(False), None) if is_code.any() else numbers
